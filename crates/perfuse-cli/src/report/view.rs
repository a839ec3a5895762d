//! The flags that `report` and `diff` share.

use super::{Own, Selection, Symbols};
use crate::doubts;
use crate::failure::Failure;
use crate::output::{self, Output, Place};
use perfuse_profile::{Filter, Key, Options, Profile, WaitKind, Weight, WeightError};
use perfuse_records::Printable;
use perfuse_records::doubt::Doubt;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

/// How many rows of each event a terminal gets.
const SCREEN_ROWS: usize = 40;

#[derive(Debug, clap::Args)]
pub(crate) struct View {
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show this many rows of each event; 0 for all [default: 40 on a terminal, or else all]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// What to measure [default: each event's period; for folded stacks, samples if all have the same period]
    #[arg(long)]
    weight: Option<WeightName>,
    /// Only waits of these kinds: lock, condition, poll, idle, file, network, pipe, sleep, child, page-fault, runnable, other
    #[arg(long, value_name = "KIND,…", value_delimiter = ',')]
    wait: Vec<WaitKind>,
    /// Leave out the waits of threads that have nothing to do, such as those of a pool
    #[arg(long)]
    no_idle: bool,
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    symbols: Symbols,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum WeightName {
    /// The number of samples
    Samples,
    /// The sum of their periods
    Period,
    /// Time spent waiting, from `record --off-cpu`
    OffCpu,
    /// Time on a CPU and waiting, from `record --off-cpu`
    Wall,
    /// The part of off-cpu in which threads were blocked
    Blocked,
    /// The part of off-cpu in which they only lacked a CPU
    Runnable,
    /// All bytes, from `record --heap`
    Allocated,
    /// The bytes that were still held at the end
    Live,
    /// The bytes that were held when the heap was largest
    Peak,
}

impl View {
    pub(crate) fn place(&self) -> Place {
        Place::named(self.output.as_deref().unwrap_or(Path::new("-")))
    }

    /// That of the output, or nothing.
    pub(crate) fn extension(&self) -> &str {
        self.output.as_deref().and_then(Path::extension).and_then(|extension| extension.to_str()).unwrap_or("")
    }

    pub(crate) fn row_limit(&self, out: &Output) -> Option<usize> {
        self.row_limit_or(out.is_terminal().then_some(SCREEN_ROWS))
    }

    pub(crate) fn row_limit_or(&self, usual: Option<usize>) -> Option<usize> {
        self.limit.or(usual).filter(|&rows| rows > 0)
    }

    /// The weight, if one was asked for.
    pub(crate) fn weight(&self) -> Option<Weight> {
        Some(match self.weight? {
            WeightName::Samples => Weight::Samples,
            WeightName::Period => Weight::Period,
            WeightName::OffCpu => Weight::OffCpu,
            WeightName::Wall => Weight::Wall,
            WeightName::Blocked => Weight::Blocked,
            WeightName::Runnable => Weight::Runnable,
            WeightName::Allocated => Weight::Allocated,
            WeightName::Live => Weight::Live,
            WeightName::Peak => Weight::Peak,
        })
    }

    /// Whether waits are picked by their kinds.
    pub(crate) fn picks_waits(&self) -> bool {
        !self.wait.is_empty() || self.no_idle
    }

    /// How to read the samples of one event, of those that are selected.
    pub(crate) fn options_for_event(&self, event: &str) -> Options {
        self.selection.narrow(Filter::new().event(event), self.symbols.options())
    }

    /// The profile as the weight that was asked for sees it.
    pub(crate) fn weigh(&self, profile: Profile) -> Result<Profile, Failure> {
        profile.weighed(self.weight().unwrap_or_default()).map_err(lacks_weight)
    }

    pub(crate) fn charges_own_code(&self) -> bool {
        self.own.charges()
    }

    /// Refuses flags about the user's code that cannot have their effect. `shows_kinds` is whether the output tells that
    /// code from other even without `--own`.
    pub(crate) fn check_own(&self, shows_kinds: bool) -> Result<(), Failure> {
        if self.own.charges() && self.symbols.hides_inlines() {
            return Err(Failure::usage("--own has to tell inlined libraries from your code; leave --no-inline out"));
        }
        if self.own.sets_boundary() && !self.own.charges() && !shows_kinds {
            return Err(Failure::usage(
                "--own-code and --library-code only say which code is yours; add --own or --sort kind",
            ));
        }
        Ok(())
    }

    /// How to read the samples for a table with these keys.
    pub(crate) fn options(&self, keys: &[Key]) -> Options {
        let waits = self.wait.iter().copied().fold(Filter::new(), Filter::wait);
        let waits = if self.no_idle { waits.without_idle() } else { waits };
        (self.own.apply(self.selection.narrow(waits, self.symbols.options())))
            .lines(keys.iter().any(|key| matches!(key, Key::Srcline | Key::Srcfile | Key::Kind)))
            .cpus(keys.contains(&Key::Cpu))
            .command_lines(keys.contains(&Key::Cmdline))
    }
}

/// Says which events a graph by this weight leaves out, or what to record in order to have the weight.
pub(crate) fn check_weight(profile: &Profile, weight: Weight) -> Result<Option<Doubt>, Failure> {
    let mut doubt = profile.weight_doubt(weight).map_err(lacks_weight)?;
    doubts::word(doubt.as_mut_slice());
    Ok(doubt)
}

pub(super) fn lacks_weight(error: WeightError) -> Failure {
    let cure = match error {
        WeightError::NoClock(_) => "record with -e cpu-clock",
        WeightError::NoHeap => "make one with `perfuse record --heap`",
        _ => "make one with `perfuse record --off-cpu`",
    };
    Failure::new(format!("{error}; {cure}"))
}

/// Writes notes below a table, so that they go wherever it goes.
pub(crate) fn write_notes(notes: Vec<String>, is_terminal: bool, out: &mut dyn Write) -> io::Result<()> {
    doubts::shown(notes, is_terminal).iter().try_for_each(|note| writeln!(out, "note: {}", Printable(note)))
}

/// Writes notes to standard error, beside a format that is not for people to read.
pub(crate) fn print_notes(notes: Vec<String>) {
    doubts::shown(notes, io::stderr().is_terminal()).iter().for_each(output::note);
}
