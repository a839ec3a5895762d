//! What has been seen of one thread's stack.

use super::{Dump, Frame};
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

const NO_CALLER: u32 = u32::MAX;
/// Looks at the live process that are closer together than this count as one.
const MOMENT: Duration = Duration::from_millis(2);
/// Contents are kept of this much of a stack.
const MAX_CONTENTS: u64 = 1 << 20;
/// The C library's frames under `main`: `_start`, `__libc_start_main` and its helper.
const START_UP_FRAMES: usize = 3;
const OUTER_FRAMES: usize = 6;
const ATTENTION: u32 = 200;

#[derive(Default)]
pub(super) struct History {
    pub(super) life: u64,
    /// A tree of all the frames that have been seen with their callers.
    nodes: Vec<Node>,
    by_frame: FxHashMap<Frame, u32>,
    /// The latest stack that is known whole, outermost first.
    last: Vec<u32>,
    /// The latest contents of the stack, in words from the top down.
    contents: Vec<u64>,
    /// For how many more samples all is learnt. Most threads never need a join, and pay for only their outer frames.
    attention: u32,
    top: Option<u64>,
    last_moment: Option<Instant>,
}

struct Node {
    frame: Frame,
    caller: u32,
    /// Whether this frame has also been seen with other callers.
    is_ambiguous: bool,
    /// At how many moments the live process has shown it.
    moments: u8,
}

impl History {
    pub(super) fn new(life: u64) -> Self {
        Self { life, ..Self::default() }
    }

    pub(super) fn bytes(&self) -> usize {
        256 + 64 * self.nodes.len() + 8 * self.contents.capacity()
    }

    /// The stack pointer of the outermost frame.
    pub(super) fn top(&self) -> Option<u64> {
        self.top
    }

    pub(super) fn note_cut(&mut self) {
        self.attention = ATTENTION;
    }

    /// What was last seen at an address.
    pub(super) fn word(&self, address: u64) -> Option<u64> {
        self.contents.get(usize::try_from(self.top?.checked_sub(address)? / 8).ok()?).copied()
    }

    fn node(&mut self, frame: Frame, caller: u32) -> u32 {
        let known = self.by_frame.get(&frame).copied();
        known.filter(|&node| self.nodes[node as usize].caller == caller).unwrap_or_else(|| {
            known.into_iter().for_each(|other| self.nodes[other as usize].is_ambiguous = true);
            self.nodes.push(Node { frame, caller, is_ambiguous: known.is_some(), moments: 0 });
            self.by_frame.insert(frame, self.nodes.len() as u32 - 1);
            self.nodes.len() as u32 - 1
        })
    }

    /// A thread that runs coroutines has several stacks.
    fn move_to(&mut self, top: u64) {
        if self.top.replace(top) != Some(top) {
            self.last.clear();
            self.contents.clear();
        }
    }

    /// Takes in the callers of a sample, innermost first.
    pub(super) fn learn(&mut self, callers: &[Frame], dump: Dump<'_>) {
        let Some(top) = callers.last().map(|frame| frame.sp).filter(|&sp| sp != 0) else { return };
        self.move_to(top);
        self.attention = self.attention.saturating_sub(1);
        let wanted = if self.attention > 0 { usize::MAX } else { OUTER_FRAMES };
        let frames = callers.iter().rev().take(wanted).take_while(|frame| frame.sp != 0);
        let same = frames
            .clone()
            .zip(&self.last)
            .take_while(|&(frame, &node)| self.nodes[node as usize].frame == *frame)
            .count();
        self.last.truncate(same);
        for &frame in frames.skip(same) {
            let node = self.node(frame, self.last.last().copied().unwrap_or(NO_CALLER));
            self.last.push(node);
        }
        let depth = top.checked_sub(dump.start).filter(|&depth| depth < MAX_CONTENTS && self.attention > 0);
        self.contents.resize(depth.map_or(0, |depth| depth as usize / 8 + 1), 0);
        for (kept, word) in self.contents.iter_mut().rev().zip(dump.bytes.as_chunks().0) {
            *kept = u64::from_le_bytes(*word);
        }
    }

    /// Takes in an anchor and its callers as the live process shows them. Returns at how many moments it has.
    pub(super) fn witness(&mut self, frames: &[Frame]) -> u8 {
        let now = Instant::now();
        let is_new_moment = self.last_moment.is_none_or(|last| now - last >= MOMENT);
        if is_new_moment {
            self.last_moment = Some(now);
        }
        frames.last().into_iter().for_each(|outermost| self.move_to(outermost.sp));
        let (mut caller, mut moments) = (NO_CALLER, 0);
        for &frame in frames.iter().rev() {
            caller = self.node(frame, caller);
            let node = &mut self.nodes[caller as usize];
            node.moments = node.moments.saturating_add(is_new_moment.into());
            moments = node.moments;
        }
        moments
    }

    fn path(&self, frame: Frame) -> impl Iterator<Item = &Node> {
        let first = self.by_frame.get(&frame).map(|&node| &self.nodes[node as usize]);
        std::iter::successors(first, |node| self.nodes.get(node.caller as usize))
    }

    pub(super) fn is_ambiguous(&self, frame: Frame) -> bool {
        self.path(frame).any(|node| node.is_ambiguous)
    }

    pub(super) fn was_in_last(&self, frame: Frame) -> bool {
        self.by_frame.get(&frame).is_some_and(|node| self.last.contains(node))
    }

    pub(super) fn callers(&self, frame: Frame) -> Vec<Frame> {
        self.path(frame).skip(1).map(|node| node.frame).collect()
    }

    /// The kernel's chain ends in the C library's start-up code if that keeps no frame pointer. That code runs once,
    /// so what earlier samples have shown of it holds.
    pub(super) fn finish_start_up(&self, frames: &mut Vec<Frame>) -> bool {
        let Some(last) = frames.last().filter(|last| last.sp == 0) else { return false };
        let start_up = self.last.iter().take(START_UP_FRAMES).map(|&node| self.nodes[node as usize].frame);
        let Some(depth) = start_up.clone().position(|frame| frame.address == last.address) else { return false };
        // The last frame gets its stack pointer too: `learn` forgets one that has none, and the next sample needs it.
        frames.pop();
        frames.extend(start_up.take(depth + 1).rev());
        true
    }
}
