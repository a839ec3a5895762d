//! The flags that `record` and `profile` share.

use crate::events::EventArgs;
use crate::failure::Failure;
use crate::target::{Selection, TargetArgs};
use crate::units::{self, Delay};
use perfuse::event::EventGroup;
use perfuse::sample::Clock;
use perfuse::system;
use perfuse_recorder::rotation::STANDARD_OUTPUT;
use perfuse_recorder::{Config, FileOptions, Rate, Stacks};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct SampleArgs {
    /// The program to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    pub(crate) program: Vec<OsString>,
    /// The recording, or - for a stream on standard output; an earlier one is kept as FILE.old [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Samples a second, or `max` [default: about 1000]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = frequency)]
    freq: Option<u64>,
    /// Take one sample in this many events
    #[arg(short, long, value_name = "N", conflicts_with = "freq")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=i64::MAX as u64))]
    count: Option<u64>,
    /// Record call stacks, which is the default
    #[arg(short = 'g')]
    stacks: bool,
    /// Where stacks come from: dwarf, dwarf,BYTES, fp (frame pointers) or none
    #[arg(long, value_name = "HOW", default_value = "dwarf", value_parser = call_graph)]
    call_graph: CallGraph,
    /// Also record where threads wait, and for how long
    #[arg(long)]
    off_cpu: bool,
    /// Sample only inside the regions that the program marks
    #[arg(long, requires = "program", conflicts_with = "off_cpu")]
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
    /// The size of each CPU's ring, in pages or with a suffix K, M or G
    #[arg(short, long, value_name = "SIZE", value_parser = ring_pages)]
    mmap_pages: Option<usize>,
    /// The clock of timestamps: monotonic, monotonic_raw, realtime, boottime or tai
    #[arg(short = 'k', long, value_name = "CLOCK", default_value = "monotonic", value_parser = clock)]
    clockid: Clock,
    /// Compress the recording with zstd, at level 1 or the one given
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=22))]
    compression_level: Option<i32>,
    #[command(flatten)]
    events: EventArgs,
    #[command(flatten)]
    pub(super) target: TargetArgs,
}

#[derive(Clone, Copy, Debug)]
struct CallGraph {
    stacks: Stacks,
    dump_bytes: Option<u32>,
}

impl SampleArgs {
    /// The name that the recording is to have.
    pub(crate) fn output(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("perf.data"))
    }

    /// Whether the recording goes to standard output.
    pub(crate) fn is_piped(&self) -> bool {
        self.output() == Path::new(STANDARD_OUTPUT)
    }

    /// Keeps a failure of ours from passing for the program's.
    pub(crate) fn own(&self, failure: Failure) -> Failure {
        if self.program.is_empty() { failure } else { failure.around_program() }
    }

    pub(super) fn groups(&self) -> Result<Vec<EventGroup>, Failure> {
        self.events.groups()
    }

    pub(super) fn config(&self, groups: &[EventGroup], selection: &Selection) -> Config {
        let mut config = Config::new();
        for group in groups {
            let leader = group.events()[0].clone();
            let members = group.events()[1..].to_vec();
            config = if group.only_leader_samples() {
                config.group(leader, members)
            } else {
                config.sampled_group(leader, members)
            };
        }
        let CallGraph { stacks, dump_bytes } = self.call_graph;
        config = config
            .stacks(stacks)
            .kernel_frames(stacks != Stacks::None)
            .addresses(self.data)
            .clock(self.clockid)
            .off_cpu(self.off_cpu)
            .short_lived(true)
            .stop_threads(true)
            .enabled(!self.regions && self.delay.is_none());
        if let Some(rate) = self.freq.map(Rate::Frequency).or(self.count.map(Rate::Period)) {
            config = config.rate(rate);
        }
        if let Some(bytes) = dump_bytes {
            config = config.dump_bytes(bytes);
        }
        if let Some(pages) = self.mmap_pages {
            config = config.ring_pages(pages);
        }
        if let Some(cpus) = &selection.cpus {
            config = config.cpus(cpus);
        }
        config
    }

    pub(super) fn file_options(&self, groups: &[EventGroup]) -> FileOptions {
        let mut options =
            FileOptions::new().command(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
        if let Some(level) = self.compression_level {
            options = options.compression(level);
        }
        let mut leader = 0;
        for group in groups {
            if group.only_leader_samples() {
                options = options.followers(leader, &group.events()[1..]);
                leader += 1;
            } else {
                leader += group.events().len();
            }
        }
        options
    }
}

fn frequency(text: &str) -> Result<u64, &'static str> {
    let rate = if text == "max" { system::max_sample_rate() } else { text.parse().ok() };
    rate.filter(|&rate| rate > 0).ok_or("expected a whole number above 0, or `max`")
}

fn call_graph(text: &str) -> Result<CallGraph, &'static str> {
    if let Some(bytes) = text.strip_prefix("dwarf,") {
        let bytes = bytes.parse().ok().filter(|bytes| (8..=65_528).contains(bytes));
        let bytes = bytes.ok_or("the kernel copies from 8 to 65528 bytes of stack")?;
        return Ok(CallGraph { stacks: Stacks::Unwind, dump_bytes: Some(bytes) });
    }
    let stacks = match text {
        "dwarf" => Stacks::Unwind,
        "fp" => Stacks::FramePointers,
        "none" | "no" => Stacks::None,
        "lbr" => return Err("lbr is not supported; dwarf, the default, needs no frame pointers either"),
        _ => return Err("expected dwarf, dwarf,BYTES, fp or none"),
    };
    Ok(CallGraph { stacks, dump_bytes: None })
}

fn ring_pages(text: &str) -> Result<usize, &'static str> {
    let page = system::page_size() as u64;
    let pages = units::bytes(text).map(|bytes| bytes.div_ceil(page)).or_else(|| text.parse().ok());
    let pages = pages.filter(|pages| (1..=(1 << 30) / page).contains(pages));
    pages
        .map(|pages| pages as usize)
        .ok_or("expected a number of pages above 0, or a size such as 512K or 8M, up to 1G")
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
