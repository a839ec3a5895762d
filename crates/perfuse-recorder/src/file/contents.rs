//! What a file says about its samples: the header, and the names that they need.

use super::FileOptions;
use super::encode::{id_of, stored_attr};
use crate::existing::KERNEL_NAME;
use crate::{Context, Sample};
use perfuse::sample::Clock;
use perfuse::system;
use perfuse_data::{Attachment, BuildId, ClockReference, Event, Header, Writer};
use perfuse_records::CpuMode;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::{Location, ModuleKind, Symbolizer, Tracker, running_kernel_build_id};
use perfuse_sys::Arch;
use rustc_hash::FxHashSet;
use std::fs::File;
use std::io;

/// If the samples span fewer nanoseconds than this, the kernel's names are left to the reader: it takes the kernel about
/// that long to print its symbols.
const BRIEF: u64 = 100_000_000;

/// What a run of samples has touched.
#[derive(Debug, Default)]
pub(super) struct Contents {
    locations: FxHashSet<Location>,
    pub(super) times: Option<(u64, u64)>,
}

impl Contents {
    pub(super) fn add(&mut self, sample: &Sample, context: &Context) {
        self.add_time(sample.time.unwrap_or(0));
        self.locations.extend(sample.stack.frames.iter().filter_map(|&frame| context.locate(sample.pid(), frame)));
    }

    pub(super) fn add_time(&mut self, time: u64) {
        self.times = Some(self.times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
    }

    /// Takes in the other's locations, but not its times.
    pub(super) fn merge(&mut self, other: &Self) {
        self.locations.extend(&other.locations);
    }

    pub(super) fn size(&self) -> usize {
        self.locations.capacity() * size_of::<Location>()
    }

    /// The header at the end.
    pub(super) fn complete(&self, mut header: Header, tracker: &Tracker, mut doubts: Vec<Doubt>) -> Header {
        let is_kernel = |location: &Location| tracker.module(location.module()).kind() == ModuleKind::Kernel;
        let brief = self.times.is_none_or(|(first, last)| last - first < BRIEF);
        if brief && self.locations.iter().any(is_kernel) {
            doubts.push(Doubt::new(Kind::KERNEL_NAMES_NOT_STORED));
        }
        let named = self.locations.iter().copied().filter(|at| !(brief && is_kernel(at)));
        header.attachments.push(Attachment::new("names", Symbolizer::new().export(tracker, named)));

        let modules: FxHashSet<_> = self.locations.iter().filter(|at| !is_kernel(at)).map(|at| at.module()).collect();
        let all = || modules.iter().map(|&id| tracker.module(id));
        for module in all() {
            // The header has one id for a path, so where two builds ran under one path it can have neither.
            let is_alone = all().all(|other| other.path() != module.path() || other.build_id() == module.build_id());
            if let Some(id) = module.build_id().filter(|_| is_alone) {
                header.build_ids.push(BuildId::new(module.path(), id, CpuMode::User));
            }
        }
        header.build_ids.sort_by(|a, b| a.path.cmp(&b.path));
        header.build_ids.dedup();
        header.sample_times = self.times.map(|(first, last)| first..=last);
        header.doubts = doubts;
        header
    }
}

/// The header at the start, which is all that a reader has if the recorder is killed.
pub(super) fn header(context: &Context, options: &FileOptions) -> Header {
    let mut header = Header::default();
    for (index, info) in context.events().iter().enumerate() {
        let mut event = Event::new(info.name(), stored_attr(index, info), vec![id_of(index)]);
        event.format = info.format.clone();
        header.events.push(event);
    }
    let count = |cpus: perfuse::Result<Vec<u32>>| cpus.ok().map(|cpus| cpus.len() as u32);
    header.arch = Arch::HOST.map(|arch| arch.machine().into());
    header.hostname = system::host_name();
    header.os_release = system::kernel_release();
    header.tool_version = Some(concat!("perfuse ", env!("CARGO_PKG_VERSION")).into());
    header.cpu_description = system::cpu_model();
    header.total_memory = system::total_memory();
    header.cpus_available = count(system::possible_cpus());
    header.cpus_online = count(system::online_cpus());
    header.command.clone_from(&options.command);
    header.build_ids.extend(running_kernel_build_id().map(|id| BuildId::new(KERNEL_NAME, id, CpuMode::Kernel)));
    let clock = Clock::from_id(context.events[0].attr().clockid);
    header.clock = clock.map(|clock| ClockReference::new(clock.id() as u32, clock.now(), Clock::Realtime.now()));
    header
}

/// Begins a file. Its header has the doubts so far, in case it is never completed.
pub(super) fn begin(file: File, header: &Header, options: &FileOptions, doubts: Vec<Doubt>) -> io::Result<Writer> {
    let mut header = header.clone();
    header.doubts = doubts;
    let mut writer = match options.compression {
        Some(level) => Writer::compressed(file, &header, level)?,
        None => Writer::new(file, &header)?,
    };
    writer.flush().map(|()| writer)
}
