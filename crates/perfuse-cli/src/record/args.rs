//! The flags that `record` and `profile` share.

use super::Sampling;
use super::explain::Explain;
use crate::target::Selection;
use crate::units::{self, Delay};
use perfuse::event::EventGroup;
use perfuse::sample::Clock;
use perfuse_recorder::rotation::STANDARD_OUTPUT;
use perfuse_recorder::{Config, FileOptions};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct SampleArgs {
    /// The recording, or - for a stream on standard output; an earlier one is kept as FILE.old [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Sample only inside the regions that the program marks
    #[arg(long, requires = "program", conflicts_with_all = ["off_cpu", "latency"])]
    pub(super) regions: bool,
    /// Start sampling after this many milliseconds, or sample only in ranges such as 100-200,500-600
    #[arg(short = 'D', long, value_name = "MS", value_parser = units::delay, allow_negative_numbers = true)]
    #[arg(conflicts_with = "regions")]
    pub(super) delay: Option<Delay>,
    /// Print nothing but failures; the recording still has the notes
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Record data addresses
    #[arg(short, long)]
    data: bool,
    /// The clock of timestamps: monotonic, monotonic_raw, realtime, boottime or tai
    #[arg(short = 'k', long, value_name = "CLOCK", default_value = "monotonic", value_parser = clock)]
    clockid: Clock,
    /// Compress the recording with zstd, at level 1 or the one given
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=22))]
    compression_level: Option<i32>,
    #[command(flatten)]
    pub(super) explain: Explain,
    #[command(flatten)]
    pub(crate) sampling: Sampling,
}

impl SampleArgs {
    /// The name that the recording is to have.
    pub(crate) fn output(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("perf.data"))
    }

    pub(crate) fn times_calls(&self) -> bool {
        self.explain.times_calls()
    }

    /// Whether the recording goes to standard output.
    pub(crate) fn is_piped(&self) -> bool {
        self.output() == Path::new(STANDARD_OUTPUT)
    }

    pub(super) fn config(&self, groups: &[EventGroup], selection: &Selection) -> Config {
        let starts_enabled = !self.regions && self.delay.is_none();
        self.sampling.config(groups, selection).addresses(self.data).clock(self.clockid).enabled(starts_enabled)
    }

    pub(super) fn file_options(&self, groups: &[EventGroup]) -> FileOptions {
        self.compression_level.into_iter().fold(Sampling::file_options(groups), FileOptions::compression)
    }
}

fn clock(text: &str) -> Result<Clock, &'static str> {
    match text.to_ascii_lowercase().trim_start_matches("clock_") {
        "monotonic" | "mono" | "1" => Ok(Clock::Monotonic),
        "monotonic_raw" | "raw" | "4" => Ok(Clock::MonotonicRaw),
        "realtime" | "real" | "0" => Ok(Clock::Realtime),
        "boottime" | "boot" | "7" => Ok(Clock::Boottime),
        "tai" | "11" => Ok(Clock::Tai),
        _ => Err("expected monotonic, monotonic_raw, realtime, boottime or tai"),
    }
}
