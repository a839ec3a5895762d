//! The flags that `record` and `profile` share.

use crate::events::EventArgs;
use crate::failure::Failure;
use crate::target::{Selection, TargetArgs};
use perfuse::sample::Clock;
use perfuse::system;
use perfuse_recorder::{Config, FileOptions, Rate, Stacks};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub(crate) struct SampleArgs {
    /// The program to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    pub(crate) program: Vec<OsString>,
    /// The recording; an earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    pub(crate) output: PathBuf,
    /// Samples a second, or `max` [default: 999]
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
    call_graph: (Stacks, Option<u32>),
    /// Also record where threads wait, and for how long
    #[arg(long)]
    off_cpu: bool,
    /// Sample only inside the regions that the program marks
    #[arg(long, requires = "program", conflicts_with = "off_cpu")]
    pub(super) regions: bool,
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

impl SampleArgs {
    pub(super) fn config(&self, selection: &Selection) -> Result<Config, Failure> {
        let mut config = Config::new();
        for group in self.events.groups()? {
            let mut events = group.into_events().into_iter();
            if let Some(leader) = events.next() {
                config = config.sampled_group(leader, events);
            }
        }
        let (stacks, dump_bytes) = self.call_graph;
        config = config
            .stacks(stacks)
            .kernel_frames(stacks != Stacks::None)
            .addresses(self.data)
            .clock(self.clockid)
            .off_cpu(self.off_cpu)
            .short_lived(true)
            .enabled(!self.regions);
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
        Ok(config)
    }

    pub(super) fn file_options(&self) -> FileOptions {
        let mut options =
            FileOptions::new().command(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
        if let Some(level) = self.compression_level {
            options = options.compression(level);
        }
        options
    }
}

fn frequency(text: &str) -> Result<u64, &'static str> {
    let rate = if text == "max" { system::max_sample_rate() } else { text.parse().ok() };
    rate.filter(|&rate| rate > 0).ok_or("expected a whole number above 0, or `max`")
}

fn call_graph(text: &str) -> Result<(Stacks, Option<u32>), &'static str> {
    match text.split_once(',').map_or((text, None), |(how, bytes)| (how, Some(bytes.parse()))) {
        ("dwarf", None) => Ok((Stacks::Unwind, None)),
        ("dwarf", Some(Ok(bytes @ 8..=65_528))) => Ok((Stacks::Unwind, Some(bytes))),
        ("dwarf", _) => Err("the kernel copies from 8 to 65528 bytes of stack"),
        ("fp", None) => Ok((Stacks::FramePointers, None)),
        ("none" | "no", None) => Ok((Stacks::None, None)),
        _ => Err("expected dwarf, dwarf,BYTES, fp or none"),
    }
}

/// Parses a size with one of the suffixes B, K, M and G.
pub(super) fn bytes(text: &str) -> Option<u64> {
    let (number, shift) =
        ["B", "K", "M", "G"].iter().zip(0..).find_map(|(unit, n)| Some((text.strip_suffix(unit)?, n)))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * shift)).filter(|&bytes| bytes > 0)
}

fn ring_pages(text: &str) -> Result<usize, &'static str> {
    let page = system::page_size() as u64;
    let pages = bytes(text).map(|bytes| bytes.div_ceil(page)).or_else(|| text.parse().ok());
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
