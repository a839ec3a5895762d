//! The flags that say what to sample, for `record`, `profile` and `top`.

use crate::events::EventArgs;
use crate::failure::Failure;
use crate::target::{Selection, TargetArgs};
use crate::units;
use perfuse::event::EventGroup;
use perfuse::system;
use perfuse_recorder::{Config, FileOptions, Rate, Stacks};
use std::ffi::OsString;

#[derive(Debug, clap::Args)]
pub(crate) struct Sampling {
    /// The program to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    pub(crate) program: Vec<OsString>,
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
    /// The size of each CPU's ring, in pages or with a suffix K, M or G
    #[arg(short, long, value_name = "SIZE", value_parser = ring_pages)]
    mmap_pages: Option<usize>,
    #[command(flatten)]
    events: EventArgs,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, Debug)]
struct CallGraph {
    stacks: Stacks,
    dump_bytes: Option<u32>,
}

impl Sampling {
    /// Keeps a failure of ours from passing for the program's.
    pub(crate) fn own(&self, failure: Failure) -> Failure {
        if self.program.is_empty() { failure } else { failure.around_program() }
    }

    pub(crate) fn selection(&self) -> Result<Selection, Failure> {
        self.target.resolve(!self.program.is_empty())
    }

    pub(crate) fn groups(&self) -> Result<Vec<EventGroup>, Failure> {
        self.events.groups()
    }

    /// The rate, if one was asked for.
    pub(crate) fn rate(&self) -> Option<Rate> {
        self.freq.map(Rate::Frequency).or(self.count.map(Rate::Period))
    }

    pub(crate) fn config(&self, groups: &[EventGroup], selection: &Selection) -> Config {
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
            .off_cpu(self.off_cpu)
            .short_lived(true)
            .stop_threads(true);
        if let Some(rate) = self.rate() {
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

    pub(crate) fn file_options(groups: &[EventGroup]) -> FileOptions {
        let mut options =
            FileOptions::new().command(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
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
