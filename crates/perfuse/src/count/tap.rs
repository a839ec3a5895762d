//! Switch records, which any user may have of their own threads.

use super::plan::Flags;
use crate::open::{Descriptor, Request, Task, ring_error};
use crate::sample::{memory::Mapping, ring::Ring};
use crate::{Error, ErrorKind, Result, system};
use perfuse_records::{Layout, RawRecord, Record};
use perfuse_sys::*;
use std::os::fd::{AsFd, BorrowedFd};

/// The size of a ring, where the limit on locked memory allows. It holds some 6,500 records.
const RING_BYTES: usize = 256 << 10;
/// No record here is longer.
const LONGEST_RECORD: usize = 64;

/// What happened to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    In,
    Out,
    Exit,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Switch {
    pub(super) step: Step,
    pub(super) time: u64,
    pub(super) tid: u32,
    pub(super) cpu: u32,
    /// One of the [`Tap::ids`], also if the thread only inherited that tap.
    pub(super) id: u64,
}

/// The events that report one thread's switches, one for each ring.
#[derive(Debug)]
pub(super) struct Tap {
    pub(super) descriptors: Vec<Descriptor>,
    pub(super) ids: Vec<u64>,
}

/// Rings for any number of taps.
#[derive(Debug)]
pub(super) struct Rings {
    rings: Vec<(Ring, Descriptor, Option<u32>)>,
    bytes: usize,
    /// How often a ring was found full.
    pub(super) overflows: u64,
}

fn request(tid: u32, cpu: Option<u32>) -> Request<'static> {
    let mut request = Request { name: "switch records", ..Request::dummy(Task::Thread(tid), cpu) };
    request.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    request.attr.set_sample_id_all(true);
    request.attr.set_use_clockid(true);
    request.attr.clockid = libc::CLOCK_MONOTONIC;
    request
}

impl Rings {
    /// One ring for a thread whose children do not count, or else one for each CPU.
    pub(super) fn open(only_thread: Option<u32>, cpus: Option<&[u32]>) -> Result<Self> {
        let cpus: Vec<Option<u32>> = match (only_thread, cpus) {
            (Some(_), _) => vec![None],
            (None, Some(cpus)) => cpus.iter().copied().map(Some).collect(),
            (None, None) => system::present_cpus()?.into_iter().map(Some).collect(),
        };
        let page = system::page_size();
        let mut bytes = RING_BYTES.max(page);
        loop {
            let ring = |&cpu: &Option<u32>| {
                let request = request(only_thread.unwrap_or(0), cpu);
                let owner = request.open()?;
                let mapping = Mapping::new(owner.as_fd(), 0, page + bytes, true)
                    .map_err(|error| ring_error(&request.attr, cpu, bytes, error))?;
                Ok::<_, Error>((Ring::new(mapping, cpu)?, owner, cpu))
            };
            match cpus.iter().map(ring).collect::<Result<_>>() {
                Err(error) if error.kind() == ErrorKind::LockedMemory && bytes > page => bytes /= 2,
                rings => return Ok(Self { rings: rings?, bytes, overflows: 0 }),
            }
        }
    }

    /// They become readable when a ring is half full.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|(_, owner, _)| owner.as_fd())
    }

    pub(super) fn tap(&self, tid: u32, flags: Flags, enabled: bool) -> Result<Tap> {
        let mut tap = Tap { descriptors: Vec::new(), ids: Vec::new() };
        for (_, owner, cpu) in &self.rings {
            let mut request = request(tid, *cpu);
            request.attr.set_context_switch(true);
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
    pub(super) fn drain(&mut self, each: &mut dyn FnMut(Switch)) -> Result<()> {
        let layout = Layout::new(&request(0, None).attr);
        for (ring, ..) in &mut self.rings {
            let mut drained = 0;
            ring.drain(&mut |bytes| {
                drained += bytes.len();
                let Ok(raw) = RawRecord::new(bytes, &layout) else { return };
                let step = match raw.parse() {
                    Ok(Record::Switch(switch)) if switch.out => Step::Out,
                    Ok(Record::Switch(_)) => Step::In,
                    Ok(Record::Exit(_)) => Step::Exit,
                    Ok(Record::Lost(_)) => return self.overflows += 1,
                    _ => return,
                };
                let trailer = raw.sample_id();
                if let (Some(time), Some(tid), Some(cpu), Some(id)) =
                    (trailer.time, trailer.tid, trailer.cpu, trailer.id)
                {
                    each(Switch { step, time, tid, cpu, id });
                }
            })?;
            // The kernel tells of a loss only before the next record, which may never come.
            self.overflows += u64::from(drained + 2 * LONGEST_RECORD > self.bytes);
        }
        Ok(())
    }
}
