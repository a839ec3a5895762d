//! The flags that choose samples.

use crate::units;
use perfuse_profile::{Filter, Options};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

/// No kernel can be built for more.
const MOST_CPUS: u32 = 1 << 16;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Filters (each takes a list, and may be repeated)")]
pub(crate) struct Selection {
    /// Only this event
    #[arg(short, long, value_name = "NAME")]
    event: Vec<String>,
    /// Only threads with this name
    #[arg(short, long, visible_alias = "comm", value_name = "NAME", value_delimiter = ',')]
    comms: Vec<String>,
    /// Only processes with this text in their command line (one text, not a list)
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    cmdline: Vec<String>,
    /// Only this process
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only this thread
    #[arg(long, value_delimiter = ',')]
    tid: Vec<u32>,
    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_delimiter = ',', value_parser = cpu_range)]
    cpu: Vec<RangeInclusive<u32>>,
    /// Only samples taken in this program or library
    #[arg(short, long, visible_alias = "dso", value_name = "NAME", value_delimiter = ',')]
    dsos: Vec<String>,
    /// Only samples taken in this function
    #[arg(short = 'S', long, visible_alias = "symbol", value_name = "FUNCTION")]
    symbols: Vec<String>,
    /// Only samples taken in this source file, or at this line of it
    #[arg(long, value_name = "FILE[:LINE]", value_delimiter = ',')]
    srcline: Vec<String>,
    /// Only samples with this function anywhere in their stack
    #[arg(long, value_name = "FUNCTION")]
    through: Vec<String>,
    /// Only this time: 2s..3.5s after the first sample, or START,STOP in the seconds that `script` prints. Either end
    /// may be left out
    #[arg(long, value_name = "RANGE", value_parser = time_range)]
    time: Option<Times>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Times {
    SinceFirst(Range<Duration>),
    Clock(Range<Duration>),
}

impl Selection {
    pub(crate) fn apply(&self, options: Options) -> Options {
        self.narrow(Filter::new(), options)
    }

    /// As [`Self::apply`], with another filter to start from.
    pub(crate) fn narrow(&self, mut filter: Filter, options: Options) -> Options {
        filter = self.event.iter().flat_map(|list| items(list, "//")).fold(filter, Filter::event);
        filter = self.comms.iter().fold(filter, Filter::comm);
        filter = self.cmdline.iter().fold(filter, Filter::command_line);
        filter = self.pid.iter().copied().fold(filter, Filter::pid);
        filter = self.tid.iter().copied().fold(filter, Filter::tid);
        filter = self.cpu.iter().cloned().flatten().fold(filter, Filter::cpu);
        filter = self.dsos.iter().fold(filter, Filter::dso);
        filter = self.symbols.iter().flat_map(|list| items(list, "<>()[]")).fold(filter, Filter::symbol);
        filter = self.through.iter().flat_map(|list| items(list, "<>()[]")).fold(filter, Filter::through);
        for place in &self.srcline {
            let numbered = place.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
            let (file, line) = numbered.unwrap_or((place, None));
            filter = filter.source(file, line);
        }
        let options = options.filter(filter);
        match self.time.clone() {
            Some(Times::SinceFirst(times)) => options.since_first(times),
            Some(Times::Clock(times)) => options.between(times),
            None => options,
        }
    }
}

/// Splits a list at the commas that are outside `brackets`, which are given in pairs.
fn items<'a>(list: &'a str, brackets: &'static str) -> impl Iterator<Item = &'a str> {
    let mut closers = Vec::new();
    list.split(move |c: char| {
        if closers.last() == Some(&c) {
            closers.pop();
        } else if let Some(at) = brackets.find(c).filter(|at| at % 2 == 0) {
            closers.push(char::from(brackets.as_bytes()[at + 1]));
        }
        c == ',' && closers.is_empty()
    })
}

fn cpu_range(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).filter(|&(first, last)| first <= last && last < MOST_CPUS);
    range.map(|(first, last)| first..=last).ok_or("expected CPUs such as 0,2-3")
}

fn time_range(text: &str) -> Result<Times, &'static str> {
    const EXPECTED: &str = "expected a range such as 2s..3.5s (after the first sample) or 8012.5,8014 (clock seconds)";
    let end = |text: &str, open| match text {
        "" => Ok(open),
        _ if text.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0) => Ok(Duration::ZERO),
        _ => text
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .map_or_else(|| units::duration(text).map_err(|_| EXPECTED), Ok),
    };
    let (start, stop) = text.split_once("..").or_else(|| text.split_once(',')).ok_or(EXPECTED)?;
    let times = end(start, Duration::ZERO)?..end(stop, Duration::MAX)?;
    match text.contains("..") {
        _ if times.is_empty() => Err("the range must end after it starts"),
        true => Ok(Times::SinceFirst(times)),
        false => Ok(Times::Clock(times)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_split_outside_brackets() {
        assert_eq!(items("f<a, b>(c, d),g", "<>()[]").collect::<Vec<_>>(), ["f<a, b>(c, d)", "g"]);
        assert_eq!(items("cpu/a=1,b=2/u,cycles", "//").collect::<Vec<_>>(), ["cpu/a=1,b=2/u", "cycles"]);
    }

    #[test]
    fn time_ranges_parse_or_are_refused() {
        let ms = Duration::from_millis;
        assert_eq!(time_range("0s..250ms"), Ok(Times::SinceFirst(ms(0)..ms(250))));
        assert_eq!(time_range("1.5.."), Ok(Times::SinceFirst(ms(1500)..Duration::MAX)));
        assert_eq!(time_range(",1700000000.5"), Ok(Times::Clock(ms(0)..ms(1_700_000_000_500))));
        for text in ["", "5", "2..1", "1,1", "a,b", "-1,2", "10%,20%"] {
            assert!(time_range(text).is_err(), "{text}");
        }
    }
}
