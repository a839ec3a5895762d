//! What was counted, summed over intervals and averaged over runs.

use super::Args;
use crate::{launch::Ending, target::Selection};
use perfuse::count::Doubt;
use perfuse::records::Printable;
use perfuse::{Count, Event, Software, Target, system};
use std::{fmt, path::PathBuf, time::Duration};

/// Whose count a row is.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Subject {
    All,
    Thread(u32, String),
    Cpu(u32),
    Cgroup(PathBuf),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => Ok(()),
            Self::Thread(tid, name) => write!(f, "{}-{tid}", Printable(name.as_str())),
            Self::Cpu(cpu) => write!(f, "CPU{cpu}"),
            Self::Cgroup(path) => Printable(path.as_os_str().as_encoded_bytes()).fmt(f),
        }
    }
}

/// The mean of some figures and their spread, kept up by Welford's method.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spread {
    n: u64,
    pub(super) mean: f64,
    squares: f64,
}

impl Spread {
    fn add(&mut self, value: f64) {
        self.n += 1;
        let before = value - self.mean;
        self.mean += before / self.n as f64;
        self.squares += before * (value - self.mean);
    }

    pub(super) fn standard_deviation(&self) -> Option<f64> {
        (self.n > 1).then(|| (self.squares / (self.n - 1) as f64).sqrt())
    }

    /// The standard error of the mean, as a percentage of the mean.
    pub(super) fn error_percent(&self) -> Option<f64> {
        let error = self.standard_deviation()? / (self.n as f64).sqrt();
        Some(if self.mean > 0.0 { 100.0 * error / self.mean } else { 0.0 })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) subject: Subject,
    pub(super) event: Event,
    /// The sum of all runs.
    pub(super) count: Count,
    pub(super) runs: u32,
    pub(super) spread: Spread,
    /// What there is to say beyond the count's doubts.
    details: Vec<String>,
}

impl Row {
    pub(super) fn new(subject: Subject, event: &Event, count: Count, note: Option<String>) -> Self {
        Self {
            subject,
            event: event.clone(),
            count,
            runs: 1,
            spread: Spread::default(),
            details: note.into_iter().collect(),
        }
    }

    pub(super) fn add_note(&mut self, note: String) {
        self.details.push(note);
    }

    /// The value, as the rounded mean of the runs.
    pub(super) fn value(&self) -> Option<u64> {
        let runs = u64::from(self.runs);
        self.count.value().map(|sum| sum.saturating_add(runs / 2) / runs)
    }

    /// The mean enabled and running times, in nanoseconds.
    pub(super) fn times(&self) -> (u64, u64) {
        let mean = |time: Duration| (time / self.runs).as_nanos() as u64;
        (mean(self.count.time_enabled()), mean(self.count.time_running()))
    }

    pub(super) fn is_clock(&self) -> bool {
        self.event.is_software(Software::TaskClock) || self.event.is_software(Software::CpuClock)
    }

    /// The value for people, if it is no plain count: the clocks in milliseconds, and a PMU's events in their units.
    pub(super) fn in_units(&self) -> Option<f64> {
        Some(self.value()? as f64 * if self.is_clock() { 1e-6 } else { self.event.scale()? })
    }

    pub(super) fn unit(&self) -> &str {
        if self.is_clock() { "msec" } else { self.event.unit().unwrap_or_default() }
    }

    /// All its doubts, in words.
    pub(super) fn notes(&self) -> Vec<String> {
        // For these two the details say the same, and more.
        let doubts =
            self.count.doubts().filter(|doubt| !matches!(doubt, Doubt::Unavailable | Doubt::KernelModeLeftOut));
        doubts.map(|doubt| doubt.to_string()).chain(self.details.iter().cloned()).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    pub(super) rows: Vec<Row>,
    /// The time for which the rows were counted.
    pub(super) elapsed: Duration,
}

impl Table {
    /// Adds the next interval.
    pub(super) fn extend(&mut self, mut next: Self) {
        for (row, before) in next.rows.iter_mut().zip(&self.rows) {
            // Nothing was missed before the first region.
            if !before.count.has(Doubt::NeverEnabled) {
                row.count += before.count;
            }
        }
        *self = Self { rows: next.rows, elapsed: self.elapsed + next.elapsed };
    }
}

/// All runs together.
#[derive(Debug, Default)]
pub(super) struct Summary {
    pub(super) command: Vec<String>,
    /// What was measured, in words.
    pub(super) title: String,
    /// Its `elapsed` is the mean.
    pub(super) table: Table,
    /// These three are in nanoseconds.
    pub(super) elapsed: Spread,
    pub(super) cpu_times: Option<[Spread; 2]>,
    /// That of the first run to fail.
    pub(super) exit_code: u8,
    pub(super) notes: Vec<String>,
}

impl Summary {
    pub(super) fn new(args: &Args, selection: &Selection) -> Self {
        let command: Vec<String> = args.command.iter().map(|word| word.to_string_lossy().into()).collect();
        let targets: Vec<String> = selection.targets.iter().map(Target::to_string).collect();
        let mut title = match selection.cpus.as_deref().map(system::format_cpu_list) {
            _ if targets.is_empty() => format!("'{}'", command.join(" ")),
            Some(cpus) if selection.targets == [Target::AllCpus] => format!("CPU {cpus}"),
            Some(cpus) => format!("{} on CPU {cpus}", targets.join(", ")),
            None => targets.join(", "),
        };
        if args.regions {
            title += ", inside regions";
        }
        Self { command, title, ..Self::default() }
    }

    pub(super) fn runs(&self) -> usize {
        self.elapsed.n as usize
    }

    pub(super) fn add(&mut self, mut table: Table, ending: &Ending) {
        if self.exit_code == 0 {
            self.exit_code = ending.exit_code();
        }
        let same_rows = table.rows.len() == self.table.rows.len();
        if self.runs() > 0 && (ending.interrupted || !same_rows) {
            let why = if same_rows { "was interrupted" } else { "had other CPUs or counters than the first" };
            return self.note(format!("a run {why}, and is left out"));
        }
        if let Some(note) = ending.note() {
            self.note(note);
        } else if self.runs() > 0 && self.exit_code != 0 {
            self.note(format!("the program failed with status {} in at least one run", self.exit_code));
        }

        for (index, row) in table.rows.iter_mut().enumerate() {
            let value = row.count.value();
            if let Some(before) = self.table.rows.get(index) {
                (row.count, row.runs, row.spread) = (row.count + before.count, before.runs + 1, before.spread);
            }
            value.into_iter().for_each(|value| row.spread.add(value as f64));
        }
        let runs = self.runs() as u32;
        self.table = Table { rows: table.rows, elapsed: (self.table.elapsed * runs + table.elapsed) / (runs + 1) };
        self.elapsed.add(ending.elapsed.as_nanos() as f64);
        if let Some(exit) = ending.exit {
            let [user, system] = self.cpu_times.get_or_insert_default();
            user.add(exit.user.as_nanos() as f64);
            system.add(exit.system.as_nanos() as f64);
        }
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Every note once, after the events that it is about.
    pub(super) fn all_notes(&self) -> Vec<String> {
        const MOST_NAMES: usize = 6;
        let mut shared: Vec<(String, Vec<&str>)> = Vec::new();
        for row in &self.table.rows {
            for note in row.notes() {
                match shared.iter_mut().find(|(other, _)| *other == note) {
                    Some((_, names)) if names.contains(&row.event.name()) => {}
                    Some((_, names)) => names.push(row.event.name()),
                    None => shared.push((note, vec![row.event.name()])),
                }
            }
        }
        let line = |(note, names): (String, Vec<&str>)| match names.split_at_checked(MOST_NAMES) {
            Some((first, rest @ [_, ..])) => format!("{} and {} more: {note}", first.join(", "), rest.len()),
            _ => format!("{}: {note}", names.join(", ")),
        };
        shared.into_iter().map(line).chain(self.notes.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spread_is_that_of_a_sample() {
        let mut spread = Spread::default();
        spread.add(2.0);
        assert_eq!(spread.error_percent(), None);
        [4.0, 4.0, 10.0].into_iter().for_each(|value| spread.add(value));
        assert_eq!(spread.mean, 5.0);
        assert!((spread.standard_deviation().unwrap() - 12f64.sqrt()).abs() < 1e-9);
        assert!((spread.error_percent().unwrap() - 10.0 * 12f64.sqrt()).abs() < 1e-9);
    }
}
