//! The flags of `stat`.

use crate::events::EventArgs;
use crate::failure::Failure;
use crate::target::{Selection, TargetArgs};
use crate::units;
use perfuse::event::{self, EventGroup};
use perfuse::stat::{Formula, Options, Start};
use perfuse::{ErrorKind, Event, Hardware, Software, Target, system};
use std::time::Duration;
use std::{ffi::OsString, path::PathBuf};

/// What each `-d` adds.
const DETAILS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

/// A deadline that any clock can hold.
const LONGEST: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  perfuse stat -- make -j4
  perfuse stat -e '{cycles,instructions}' -r 10 -- ./bench
  perfuse stat -M 'ipc,faults_per_ms=1e6*page-faults/task-clock' -- ./app
  perfuse stat -p 1234 --per-thread -I 1000 --duration 10s")]
pub(crate) struct Args {
    #[command(flatten)]
    events: EventArgs,
    /// Also count the data caches; with -dd the instruction cache and the TLBs; with -ddd the prefetches
    #[arg(short, long, action = clap::ArgAction::Count)]
    detailed: u8,
    /// Metrics by name (see `perfuse list metric`) or as [NAME=]FORMULA; their events are counted
    #[arg(short = 'M', long, value_name = "METRIC,…")]
    metrics: Vec<String>,
    /// The shares of the pipeline's slots: retiring, bad speculation, front-end and back-end bound
    #[arg(long)]
    topdown: bool,
    #[arg(long, hide = true, value_parser = topdown_level)]
    td_level: Option<u8>,
    /// Print the metrics of -M and --topdown without their counts
    #[arg(long)]
    pub(super) metric_only: bool,
    /// Count nothing, and give only the times
    #[arg(short, long, conflicts_with_all = ["event", "metrics", "topdown", "detailed"])]
    null: bool,
    /// Count user mode alone, in each event that names no mode
    #[arg(long)]
    all_user: bool,
    /// Count kernel mode alone, in each event that names no mode
    #[arg(long, conflicts_with = "all_user")]
    all_kernel: bool,
    /// Run the program N times, and print means with their standard errors; 0 repeats until Ctrl-C
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with_all = ["interval", "per_thread"])]
    pub(super) repeat: Option<u32>,
    /// Run this shell command before each run, uncounted
    #[arg(long, value_name = "COMMAND")]
    pub(super) pre: Option<OsString>,
    /// Run this shell command after each run, uncounted
    #[arg(long, value_name = "COMMAND")]
    pub(super) post: Option<OsString>,
    /// Write the page cache to disk before each run
    #[arg(short = 'S', long)]
    pub(super) sync: bool,
    /// Start counting only after this many milliseconds, or a time with a unit such as 2s
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay, allow_negative_numbers = true)]
    #[arg(conflicts_with = "regions")]
    delay: Option<Duration>,
    /// The same as --duration, in milliseconds
    #[arg(long, value_name = "MS", value_parser = milliseconds, conflicts_with_all = ["duration", "interval_count"])]
    timeout: Option<Duration>,
    /// Print the counts of each interval, in milliseconds or with a unit such as 2s
    #[arg(short = 'I', long = "interval-print", value_name = "MS", value_parser = milliseconds)]
    pub(super) interval: Option<Duration>,
    /// Stop after N intervals; a program is then ended
    #[arg(long, value_name = "N", requires = "interval", conflicts_with = "duration")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) interval_count: Option<u32>,
    /// A row for each thread of -p or -t; a thread that starts later is part of the one that started it
    #[arg(long)]
    per_thread: bool,
    /// A row for each CPU of -a or -C
    #[arg(short = 'A', long, alias = "per-cpu", conflicts_with = "per_thread")]
    no_aggr: bool,
    /// Leave out the threads and processes that are started while counting
    #[arg(short = 'i', long)]
    no_inherit: bool,
    /// Count only inside the regions that the program marks with perfuse::measure::region
    #[arg(long, requires = "command")]
    pub(super) regions: bool,
    /// Print perf's CSV, with this between the fields
    #[arg(short = 'x', long, value_name = "SEPARATOR", conflicts_with = "format", value_parser = separator)]
    pub(super) field_separator: Option<String>,
    /// Print perf's JSON, which has an object on each line
    #[arg(short, long, alias = "json", conflicts_with_all = ["format", "field_separator"])]
    pub(super) json_output: bool,
    /// The form of the results [default: by the extension of -o, or else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the results here, and not to standard error
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Add the results to the end of that file
    #[arg(long, requires = "output")]
    pub(super) append: bool,
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Csv,
}

fn milliseconds(text: &str) -> Result<Duration, String> {
    let time = units::duration(&if text.ends_with(char::is_alphabetic) { text.into() } else { format!("{text}ms") })?;
    if time < Duration::from_millis(1) { Err("the shortest time is 1 ms".into()) } else { Ok(time) }
}

fn delay(text: &str) -> Result<Duration, String> {
    match text {
        "0" => Ok(Duration::ZERO),
        "-1" => Err("nothing would start the count; let the program do so with --regions".into()),
        _ => milliseconds(text),
    }
}

fn topdown_level(text: &str) -> Result<u8, &'static str> {
    if text == "1" { Ok(1) } else { Err("only level 1 is built in; give the formulas of deeper levels to -M") }
}

fn separator(text: &str) -> Result<String, &'static str> {
    match text {
        "" => Err("expected a separator, such as , or ;"),
        "\\t" => Ok("\t".into()),
        _ => Ok(text.into()),
    }
}

/// A wrong name or formula is wrong usage. A right one that this machine lacks is a failure.
fn metric_failure(error: perfuse::Error) -> Failure {
    match error.kind() {
        ErrorKind::NoPmu | ErrorKind::UnsupportedEvent => Failure::new(error),
        _ => Failure::usage(error),
    }
}

impl Args {
    pub(super) fn selection(&self) -> Result<Selection, Failure> {
        let mut selection = self.target.resolve(!self.command.is_empty())?;
        if self.per_thread && !matches!(selection.targets.first(), Some(Target::Process(_) | Target::Thread(_))) {
            return Err(Failure::usage("--per-thread is for threads that already run; name them with -p or -t"));
        }
        if self.no_aggr && selection.targets != [Target::AllCpus] {
            return Err(Failure::usage("-A is for whole CPUs; choose them with -a or -C"));
        }
        let intervals =
            self.interval.zip(self.interval_count).map(|(step, count)| step.saturating_mul(count).min(LONGEST));
        selection.duration = selection.duration.or(self.timeout).or(intervals);
        Ok(selection)
    }

    pub(super) fn options(&self, selection: &Selection) -> Result<Options, Failure> {
        let formulas = self.formulas().map_err(metric_failure)?;
        if self.metric_only && formulas.is_empty() {
            return Err(Failure::usage("--metric-only needs metrics; name them with -M, or use --topdown"));
        }
        let mut groups = self.events.groups_or_stand_ins()?;
        if groups.is_empty() && formulas.is_empty() && !self.null {
            use {Hardware::*, Software::*};
            let clock = if selection.targets == [Target::AllCpus] { CpuClock } else { TaskClock };
            groups.extend([clock, ContextSwitches, CpuMigrations, PageFaults].map(Event::from).map(EventGroup::from));
            groups.extend([Cycles, Instructions, Branches, BranchMisses].map(Event::from).map(EventGroup::from));
        }
        for list in DETAILS.iter().take(self.detailed.into()) {
            groups.extend(event::parse_list(list)?);
        }
        let start = if self.regions {
            Start::InRegions
        } else if self.delay().is_some() {
            Start::Later
        } else if selection.targets.is_empty() {
            Start::AtExec
        } else {
            Start::Now
        };
        let mut options = Options::new(groups, start);
        options.add_metrics(&formulas, &perfuse_events::catalog().keep_unavailable()).map_err(metric_failure)?;
        if self.all_user || self.all_kernel {
            let confine = if self.all_user { Event::user_only } else { Event::kernel_only };
            let events = options.groups.iter_mut().flat_map(EventGroup::events_mut);
            for event in events.filter(|event| !event.has_explicit_modes()) {
                *event = confine(event.clone());
            }
        }
        options.cpus = selection.cpus.clone();
        options.inherit = !self.no_inherit;
        options.split = self.per_thread || self.no_aggr;
        options.tended = true;
        Ok(options)
    }

    fn formulas(&self) -> perfuse::Result<Vec<Formula>> {
        let mut formulas = if self.topdown || self.td_level.is_some() { Formula::topdown()? } else { Vec::new() };
        for list in &self.metrics {
            formulas.append(&mut Formula::parse_list(list)?);
        }
        Ok(formulas)
    }

    pub(super) fn delay(&self) -> Option<Duration> {
        self.delay.filter(|delay| !delay.is_zero())
    }

    pub(super) fn format(&self) -> Format {
        let by_extension = || clap::ValueEnum::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        self.format.or_else(by_extension).unwrap_or(Format::Text)
    }

    pub(super) fn words(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into()).collect()
    }

    /// What is measured, in words.
    pub(super) fn title(&self, selection: &Selection) -> String {
        let targets: Vec<String> = selection.targets.iter().map(Target::to_string).collect();
        let title = match selection.cpus.as_deref().map(system::format_cpu_list) {
            _ if targets.is_empty() => format!("'{}'", self.words().join(" ")),
            Some(cpus) if selection.targets == [Target::AllCpus] => format!("CPU {cpus}"),
            Some(cpus) => format!("{} on CPU {cpus}", targets.join(", ")),
            None => targets.join(", "),
        };
        match self.delay() {
            Some(delay) => format!("{title}, after the first {delay:?}"),
            None if self.regions => title + ", inside regions",
            None => title,
        }
    }
}
