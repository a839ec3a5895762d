//! Side-band records, which any user may have of their own threads.

use super::plan::Flags;
use crate::open::{Descriptor, Request, Task, ring_error};
use crate::ring::{Mapping, Ring};
use crate::{Error, ErrorKind, Result, system};
use perfuse_records::{Layout, RawRecord, Record};
use perfuse_sys::*;
use std::os::fd::{AsFd, BorrowedFd};

/// What a set of rings is for. Both kinds also hear tasks begin and end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Switches,
    /// Each `exec`, and each mapping of code.
    Programs,
}

impl Topic {
    /// The size of a ring, where the limit on locked memory allows: some 6,500 switches, or the starts of 150 programs.
    fn ring_bytes(self) -> usize {
        match self {
            Self::Switches => 256 << 10,
            Self::Programs => 128 << 10,
        }
    }

    fn longest_record(self) -> usize {
        match self {
            Self::Switches => 64,
            Self::Programs => libc::PATH_MAX as usize + 128,
        }
    }
}

/// A program's name as the kernel keeps it, padded with zeroes.
pub(super) type Name = [u8; 16];

/// What happened to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Born {
        parent: u32,
    },
    In,
    Out,
    Exec(Name),
    MappedCode,
    /// It has ended, or the kernel has taken its events away.
    Exit,
}

/// A record, cut down to what is needed here.
#[derive(Clone, Copy, Debug)]
pub(super) struct Notice {
    pub(super) step: Step,
    pub(super) time: u64,
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) cpu: u32,
    /// One of the [`Tap::ids`], also if the thread only inherited that tap.
    pub(super) id: u64,
}

impl Notice {
    fn of(raw: &RawRecord<'_>, record: Record<'_>) -> Option<Self> {
        let trailer = raw.sample_id();
        let (time, cpu, id) = (trailer.time?, trailer.cpu?, trailer.id?);
        let step = match record {
            Record::Switch(switch) if switch.out => Step::Out,
            Record::Switch(_) => Step::In,
            Record::Mmap(_) => Step::MappedCode,
            Record::Exit(_) => Step::Exit,
            Record::Comm(comm) if comm.exec => {
                Step::Exec(std::array::from_fn(|index| comm.name.get(index).copied().unwrap_or(0)))
            }
            // The trailer of this record names the parent.
            Record::Fork(task) => {
                let step = Step::Born { parent: task.parent_pid };
                return Some(Self { step, time, pid: task.pid, tid: task.tid, cpu, id });
            }
            _ => return None,
        };
        Some(Self { step, time, pid: trailer.pid?, tid: trailer.tid?, cpu, id })
    }
}

/// The events that report on one thread, one for each ring.
#[derive(Debug)]
pub(super) struct Tap {
    pub(super) descriptors: Vec<Descriptor>,
    pub(super) ids: Vec<u64>,
}

#[derive(Debug)]
struct OwnedRing {
    ring: Ring,
    owner: Descriptor,
    cpu: Option<u32>,
}

/// Rings for any number of taps.
#[derive(Debug)]
pub(super) struct Rings {
    rings: Vec<OwnedRing>,
    pub(super) topic: Topic,
    bytes: usize,
    /// How often a ring was found full.
    pub(super) overflows: u64,
}

fn request(tid: u32, cpu: Option<u32>) -> Request<'static> {
    let mut request = Request { name: "side-band records", ..Request::dummy(Task::Thread(tid), cpu) };
    request.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    request.attr.set_sample_id_all(true);
    request.attr.set_use_clockid(true);
    request.attr.clockid = libc::CLOCK_MONOTONIC;
    request
}

impl Rings {
    /// One ring for a thread whose children do not count, or else one for each CPU.
    pub(super) fn open(topic: Topic, only_thread: Option<u32>, cpus: Option<&[u32]>) -> Result<Self> {
        let cpus: Vec<Option<u32>> = match (only_thread, cpus) {
            (Some(_), _) => vec![None],
            (None, Some(cpus)) => cpus.iter().copied().map(Some).collect(),
            (None, None) => system::present_cpus()?.into_iter().map(Some).collect(),
        };
        let page = system::page_size();
        let smallest = (4 * topic.longest_record()).next_power_of_two().max(page);
        let mut bytes = topic.ring_bytes().max(page);
        loop {
            let open_ring = |&cpu: &Option<u32>| {
                let request = request(only_thread.unwrap_or(0), cpu);
                let owner = request.open()?;
                let mapping = Mapping::new(owner.as_fd(), 0, page + bytes, true)
                    .map_err(|error| ring_error(&request.attr, cpu, bytes, error))?;
                Ok::<_, Error>(OwnedRing { ring: Ring::new(mapping, cpu)?, owner, cpu })
            };
            match cpus.iter().map(open_ring).collect::<Result<_>>() {
                Err(error) if error.kind() == ErrorKind::LockedMemory && bytes > smallest => bytes /= 2,
                rings => return Ok(Self { rings: rings?, topic, bytes, overflows: 0 }),
            }
        }
    }

    /// They become readable when a ring is half full.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|ring| ring.owner.as_fd())
    }

    pub(super) fn tap(&self, tid: u32, flags: Flags, enabled: bool) -> Result<Tap> {
        let mut tap = Tap { descriptors: Vec::new(), ids: Vec::new() };
        for OwnedRing { owner, cpu, .. } in &self.rings {
            let mut request = request(tid, *cpu);
            request.attr.set_context_switch(self.topic == Topic::Switches);
            request.attr.set_comm(self.topic == Topic::Programs);
            request.attr.set_mmap(self.topic == Topic::Programs);
            request.attr.set_task(true);
            request.attr.set_inherit(flags.inherit);
            request.attr.set_enable_on_exec(flags.enable_on_exec);
            request.attr.set_disabled(!enabled);
            let descriptor = request.open()?;
            descriptor.set_output(Some(owner.as_fd()))?;
            tap.ids.push(descriptor.id()?);
            tap.descriptors.push(descriptor);
        }
        Ok(tap)
    }

    /// Passes on the records that have come, ring by ring.
    pub(super) fn drain(&mut self, each: &mut dyn FnMut(Notice)) -> Result<()> {
        let layout = Layout::new(&request(0, None).attr);
        for OwnedRing { ring, .. } in &mut self.rings {
            let mut drained = 0;
            ring.drain(&mut |bytes| {
                drained += bytes.len();
                let Ok(raw) = RawRecord::new(bytes, &layout) else { return };
                match raw.parse() {
                    Ok(Record::Lost(_)) | Err(_) => self.overflows += 1,
                    Ok(record) => Notice::of(&raw, record).into_iter().for_each(&mut *each),
                }
            })?;
            // The kernel tells of a loss only before the next record, which may never come.
            self.overflows += u64::from(drained + 2 * self.topic.longest_record() > self.bytes);
        }
        Ok(())
    }
}
