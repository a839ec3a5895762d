//! What a file says about its samples: the header, and the names that they need.

use super::encode::{id_of, stored_attr};
use super::followers::events_with_followers;
use super::{FileOptions, NAMES};
use crate::model::{Context, Frame, InterpretedId, Sample};
use crate::stages::stored_frames;
use perfuse::sample::Clock;
use perfuse::system;
use perfuse_data::{Attachment, BuildId, ClockReference, Event, Header, Writer};
use perfuse_records::CpuMode;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::{Location, Module, ModuleId, ModuleKind, Names, running_kernel_build_id};
use perfuse_sys::Arch;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::collections::BTreeMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::ops::RangeInclusive;

const KERNEL_NAME: &str = "[kernel.kallsyms]";
/// If the samples span fewer nanoseconds than this, the kernel's names are left to the reader: it takes the kernel about
/// that long to print its symbols.
const BRIEF: u64 = 100_000_000;
/// How many addresses are remembered as having been added, once there are that many locations.
const RECENT: usize = 4096;

/// What a run of samples has touched.
#[derive(Debug, Default)]
pub(super) struct Contents {
    /// Those that have not been named yet.
    locations: FxHashSet<Location>,
    recent: Vec<Option<Address>>,
    /// The modules of those that have.
    released: FxHashSet<ModuleId>,
    interpreted: FxHashSet<InterpretedId>,
    times: Option<RangeInclusive<u64>>,
}

/// An address, and the generation of the mappings that give it its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Address {
    generation: u64,
    address: u64,
}

impl Contents {
    pub(super) fn add(&mut self, sample: &Sample, context: &Context) {
        self.add_time(sample.time.unwrap_or(0));
        if self.locations.len() >= RECENT {
            self.recent.resize(RECENT, None);
        }
        let user = context.space(sample.pid(), CpuMode::User);
        for &frame in &sample.stack.frames {
            let space = match (frame, frame.mode()) {
                (Frame::Interpreted(id), _) => {
                    self.interpreted.insert(id);
                    continue;
                }
                (_, Some(CpuMode::User)) => user,
                (_, mode) => mode.and_then(|mode| context.space(sample.pid(), mode)),
            };
            if let Some((space, address)) = space.zip(frame.lookup_address())
                && !self.is_recent(Address { generation: space.generation(), address })
            {
                self.locations.insert(space.locate(address));
            }
        }
    }

    /// It is from now on.
    fn is_recent(&mut self, address: Address) -> bool {
        let slot = self.recent.get_mut(FxBuildHasher.hash_one(address.address) as usize % RECENT);
        slot.is_some_and(|slot| slot.replace(address) == Some(address))
    }

    pub(super) fn add_time(&mut self, time: u64) {
        let so_far = self.times.take().unwrap_or(time..=time);
        self.times = Some(time.min(*so_far.start())..=time.max(*so_far.end()));
    }

    /// Takes in the other's locations, but not its times.
    pub(super) fn merge(&mut self, other: &Self) {
        self.locations.extend(&other.locations);
        self.released.extend(&other.released);
        self.interpreted.extend(&other.interpreted);
    }

    pub(super) fn size(&self) -> usize {
        self.locations.capacity() * size_of::<Location>()
            + size_of_val(&*self.recent)
            + (self.released.capacity() + self.interpreted.capacity()) * size_of::<u32>()
    }

    /// Removes and returns the locations in these modules, which the caller must name.
    pub(super) fn release(&mut self, modules: &[ModuleId]) -> Vec<Location> {
        self.recent.clear();
        let due: Vec<_> = self.locations.extract_if(|location| modules.contains(&location.module())).collect();
        self.released.extend(due.iter().map(|location| location.module()));
        due
    }

    /// Whether any of its locations has been released.
    pub(super) fn needs_earlier_names(&self) -> bool {
        !self.released.is_empty()
    }

    /// The header at the end. `names` has those of the released locations.
    pub(super) fn complete(
        &self,
        mut header: Header,
        mut names: Names,
        context: &Context,
        doubts: Vec<Doubt>,
    ) -> Header {
        let tracker = context.processes();
        let is_kernel = |module: ModuleId| tracker.module(module).kind() == ModuleKind::Kernel;
        let is_brief = self.times.as_ref().is_none_or(|times| times.end() - times.start() < BRIEF);
        let is_left_to_reader = |location: &Location| is_brief && is_kernel(location.module());
        header.doubts = doubts;
        if self.locations.iter().any(is_left_to_reader) {
            header.doubts.push(Doubt::new(Kind::KERNEL_NAMES_NOT_STORED));
        }
        names.add(tracker, self.locations.iter().copied().filter(|location| !is_left_to_reader(location)));
        header.attachments.push(Attachment::new(NAMES, names.encode()));
        if !self.interpreted.is_empty() {
            let described = stored_frames::encode(context, self.interpreted.iter().copied());
            header.attachments.push(Attachment::new(stored_frames::LANGUAGES, described));
        }

        let modules = self.locations.iter().map(|location| location.module()).chain(self.released.iter().copied());
        header.build_ids.extend(build_ids(modules.filter(|&module| !is_kernel(module)).map(|id| tracker.module(id))));
        header.sample_times = self.times.clone();
        header
    }
}

/// A header has one id for a path, so where two builds ran under one path it can have neither.
fn build_ids<'a>(modules: impl Iterator<Item = &'a Module>) -> impl Iterator<Item = BuildId> {
    let mut by_path = BTreeMap::new();
    for module in modules {
        let known = by_path.entry(module.path()).or_insert(module.build_id());
        if *known != module.build_id() {
            *known = None;
        }
    }
    by_path.into_iter().filter_map(|(path, id)| Some(BuildId::new(path, id?, CpuMode::User)))
}

/// The header at the start, which is all that a reader has if the recorder is killed.
pub(super) fn header(context: &Context, options: &FileOptions) -> Header {
    let mut header = Header::default();
    for (index, info) in events_with_followers(context, options).iter().enumerate() {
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
        Some(level) if options.is_piped => Writer::piped_compressed(file, &header, level)?,
        Some(level) => Writer::compressed(file, &header, level)?,
        None if options.is_piped => Writer::piped(file, &header)?,
        None => Writer::new(file, &header)?,
    };
    writer.flush().map(|()| writer)
}
