//! Inferring the outer part of a stack that is deeper than its dump.
//!
//! The last frame that the dump shows is the *anchor*. Its callers can be read from the live process, a little later,
//! or remembered from the thread's previous sample, a little earlier. Either may be the stack of another call that
//! happens to pass through the same address, so a join needs all of this:
//!
//! - Neither the anchor nor any of its callers has ever been seen, at that place in the stack, with another caller.
//! - What the kernel's own chain shows beyond the dump agrees.
//! - Either the outer end of the dump holds the same heap pointers as the other view, and the anchor is not part of a
//!   recursion; or the process has shown the same callers at many different moments.

mod evidence;
mod history;

use super::calls::Calls;
use super::memory::{Dump, Memory};
use super::walk::{Frame, Walk};
use crate::cfi::cpu::Registers;
use history::History;
use rustc_hash::FxHashMap;

/// All is forgotten when the histories take this many bytes.
const MAX_BYTES: usize = 8 << 20;
/// A caller with a tenth of the time stays unseen in this many looks once in 150 runs.
const MANY_MOMENTS: u8 = 48;

#[derive(Default)]
pub(super) struct Joiner {
    threads: FxHashMap<u32, History>,
    bytes: usize,
    pub(super) calls: Calls,
    read: Vec<Frame>,
}

/// A sample that has been unwound as far as it goes.
pub(super) struct Walked {
    pub(super) tid: u32,
    pub(super) life: u64,
    pub(super) is_complete: bool,
    /// The number of frames that came from the dump, and the registers of the last, if the dump was too small.
    pub(super) cut: Option<(usize, Registers)>,
}

impl Joiner {
    /// Learns from a complete stack, or tries to complete one that was cut. Returns whether it has joined it, and
    /// where the thread's stack is known to end.
    pub(super) fn visit(&mut self, walk: &mut Walk<'_>, walked: &Walked) -> (bool, Option<u64>) {
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        let (mut history, before) = self.threads.remove(&walked.tid).map_or((History::default(), 0), |history| {
            let bytes = history.bytes();
            (history, bytes)
        });
        if history.life != walked.life {
            history = History::new(walked.life);
        }
        let is_joined = walked.cut.is_some_and(|(in_dump, anchor)| {
            history.note_cut();
            history.finish_start_up(walk.frames) || self.join(&mut history, walk, walked.tid, in_dump, anchor)
        });
        if is_joined || walked.is_complete {
            history.learn(&walk.frames[1..], walk.dump);
        }
        let top = history.top();
        self.bytes = self.bytes - before + history.bytes();
        self.threads.insert(walked.tid, history);
        (is_joined, top)
    }

    fn join(
        &mut self,
        history: &mut History,
        walk: &mut Walk<'_>,
        tid: u32,
        in_dump: usize,
        registers: Registers,
    ) -> bool {
        let (anchor, dump) = (walk.frames[in_dump - 1], walk.dump);
        if history.is_ambiguous(anchor) {
            return false;
        }
        let memory = walk.tracker.search().is_live().then(|| Memory::open(tid)).flatten();
        let memory = memory.filter(|memory| self.read_callers(walk, memory, anchor, registers));
        let moments = memory.as_ref().map(|_| history.witness(&self.read));
        if history.is_ambiguous(anchor) || memory.is_none() && !history.was_in_last(anchor) {
            return false;
        }
        let (callers, top) = (history.callers(anchor), history.top().unwrap_or(0));
        let pointers = match &memory {
            Some(memory) => evidence::compare(walk, top, |address| memory.word(address)),
            None => evidence::compare(walk, top, |address| history.word(address)),
        };
        let (inner, from_kernel) = walk.frames.split_at(in_dump);
        let is_recursive = inner[..in_dump - 1].iter().chain(&callers).any(|frame| frame.address == anchor.address);
        let is_steady = moments >= Some(MANY_MOMENTS) && !pointers.contradict();
        let agrees =
            from_kernel.len() <= callers.len() && from_kernel.iter().zip(&callers).all(|(a, b)| a.address == b.address);
        let is_joined = agrees && anchor.sp >= dump.start && (pointers.confirm() && !is_recursive || is_steady);
        if is_joined {
            walk.frames.truncate(in_dump);
            walk.frames.extend(callers);
        }
        is_joined
    }

    /// Unwinds from the anchor through the stack as it is now. If the thread has left the anchor, what is found there
    /// is a mix of old and new frames, which shows in calls that could not have been made.
    fn read_callers(&mut self, walk: &mut Walk<'_>, memory: &Memory, anchor: Frame, mut registers: Registers) -> bool {
        self.read.clear();
        let dump = Dump { beyond: Some(memory), ..walk.dump };
        let mut live = Walk { dump, frames: &mut self.read, rules: walk.rules, ..*walk };
        let is_complete = live.through_dump(&mut registers).is_ok();
        self.read[0] = anchor;
        is_complete && self.read.windows(2).all(|pair| self.calls.is_possible(walk, pair[1].address, pair[0].address))
    }
}
