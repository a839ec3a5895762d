//! The library's messages, and what they say of the heap as a whole.

use super::{Heap, protocol};
use crate::model::{Allocation, Context, Derived, Frame, Stack};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{CpuMode, Printable, Record, Sample};
use perfuse_sys::Arch;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStringExt;

/// The registers of a call's first four arguments, by perf's numbers.
const ARGUMENTS: [u32; 4] = if matches!(Arch::HOST, Some(Arch::X86_64)) { [5, 4, 3, 2] } else { [0, 1, 2, 3] };
/// How many programs are named as unwatched.
const NAMED: usize = 5;
/// A heap below this is next to nothing.
const TINY: u64 = 64 << 10;
/// What code, stacks and the allocator's own needs may take of a program's memory without a doubt.
const USUAL_REST: u64 = 32 << 20;

#[derive(Clone, Copy, Debug)]
pub(in crate::live) enum Message {
    Started,
    Bypassed,
    Allocated { allocation: Allocation, bytes: u64 },
    Freed { block: u32, bytes: u64 },
}

impl Message {
    pub(in crate::live) fn of(sample: &Sample) -> Option<Self> {
        let registers = sample.user_registers()?;
        let [kind, block, bytes, size] = ARGUMENTS.map(|number| registers.get(number).unwrap_or(0));
        let block = block as u32;
        Some(match kind {
            protocol::STARTED => Self::Started,
            protocol::BYPASSED => Self::Bypassed,
            protocol::FREED => Self::Freed { block, bytes },
            protocol::ALLOCATED | protocol::ALLOCATED_LARGE => {
                // Rounded at random, which leaves the sum without bias.
                let objects = (bytes.saturating_add(fastrand::u64(..size.max(1))) / size.max(1)) as u32;
                let allocation = Allocation { block, objects, is_exact: kind == protocol::ALLOCATED_LARGE };
                Self::Allocated { allocation, bytes }
            }
            _ => return None,
        })
    }
}

#[derive(Debug)]
pub(in crate::live) struct Allocations {
    library: Vec<u8>,
    /// The names of the processes that have started a program and not yet its library.
    silent: FxHashMap<u32, Vec<u8>>,
    unwatched: BTreeSet<Vec<u8>>,
    samples: u64,
    unfollowed: u64,
    /// In bytes, with what ended processes left.
    held: u64,
    most_held: u64,
    /// The most that one process had resident, by the caller's word.
    pub(in crate::live) resident: Option<u64>,
}

impl Allocations {
    pub(in crate::live) fn new(heap: &Heap) -> Self {
        Self {
            library: heap.library.clone().into_os_string().into_vec(),
            silent: FxHashMap::default(),
            unwatched: BTreeSet::new(),
            samples: 0,
            unfollowed: 0,
            held: 0,
            most_held: 0,
            resident: None,
        }
    }

    pub(in crate::live) fn observe(&mut self, record: &Record) {
        let ended = match *record {
            Record::Comm(comm) if comm.exec => self.silent.insert(comm.pid, comm.name.into()),
            Record::Exit(exit) if exit.pid == exit.tid => self.silent.remove(&exit.pid),
            _ => None,
        };
        ended.into_iter().for_each(|name| self.note_unwatched(name));
    }

    fn note_unwatched(&mut self, name: Vec<u8>) {
        if self.unwatched.len() < NAMED {
            self.unwatched.insert(name);
        }
    }

    pub(in crate::live) fn take(&mut self, pid: u32, message: Message) {
        match message {
            Message::Started => drop(self.silent.remove(&pid)),
            Message::Bypassed => self.silent.remove(&pid).into_iter().for_each(|name| self.note_unwatched(name)),
            Message::Allocated { allocation, bytes } => {
                self.samples += 1;
                self.unfollowed += u64::from(allocation.block == 0);
                self.held = self.held.saturating_add(bytes);
                self.most_held = self.most_held.max(self.held);
            }
            Message::Freed { bytes, .. } => self.held = self.held.saturating_sub(bytes),
        }
    }

    /// Makes a stack end at the program's call, and not in the library.
    pub(in crate::live) fn remove_own_frames(&self, pid: u32, stack: &mut Stack, context: &Context) {
        let is_ours = |frame: &&Frame| {
            let location = context.locate(Some(pid), **frame);
            location.is_some_and(|at| context.processes().module(at.module()).path() == self.library)
        };
        let ours = stack.frames.iter().take_while(is_ours).count();
        if ours == stack.frames.len() {
            return;
        }
        stack.frames.drain(..ours);
        if let Some(caller) = stack.frames.iter_mut().find(|frame| frame.mode().is_some()) {
            *caller = Frame::Instruction { mode: CpuMode::User, address: caller.lookup_address().unwrap_or(0) };
        }
    }

    /// Those at the end of the recording.
    pub(in crate::live) fn doubts(mut self) -> Vec<Doubt> {
        std::mem::take(&mut self.silent).into_values().for_each(|name| self.note_unwatched(name));
        let mut doubts = vec![Doubt::new(Kind::HEAP_ESTIMATED)];
        let names: Vec<_> = self.unwatched.iter().map(|name| format!("\"{}\"", Printable(name))).collect();
        let resident = self.resident.filter(|&resident| resident > self.most_held.saturating_mul(2) + USUAL_REST);
        if !names.is_empty() {
            doubts.push(Doubt::new(Kind::HEAP_UNWATCHED).detail(names.join(", ")));
        } else if resident.is_some() || self.most_held < TINY {
            let beside =
                resident.map(|bytes| format!(" while a process had {} resident", perfuse_records::text::size(bytes)));
            doubts.push(Doubt::new(Kind::HEAP_ELSEWHERE).amount(self.most_held).detail(beside.unwrap_or_default()));
        }
        if self.unfollowed > 0 {
            let doubt = Doubt::new(Kind::HEAP_UNFOLLOWED).event(Derived::Allocations.name());
            doubts.push(doubt.part(self.unfollowed, self.samples));
        }
        doubts
    }
}
