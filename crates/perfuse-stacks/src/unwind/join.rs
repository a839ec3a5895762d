//! Inferring the outer part of a stack that is deeper than its dump, from earlier samples of the thread.

use super::step::Dump;
use super::walk::Frame;
use rustc_hash::FxHashMap;

/// All is forgotten when this many frames are remembered.
const MAX_NODES: usize = 100_000;
const ROOT: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Joiner {
    threads: FxHashMap<u32, History>,
    nodes: usize,
}

#[derive(Default)]
struct History {
    life: u64,
    nodes: Vec<Node>,
    by_frame: FxHashMap<Frame, u32>,
    last: Vec<u32>,
}

struct Node {
    frame: Frame,
    caller: u32,
    is_ambiguous: bool,
}

pub(super) struct Thread<'a> {
    history: &'a mut History,
    nodes: &'a mut usize,
}

impl Joiner {
    pub(super) fn thread(&mut self, tid: u32, life: u64) -> Thread<'_> {
        if self.nodes + 16 * self.threads.len() > MAX_NODES {
            *self = Self::default();
        }
        let history = self.threads.entry(tid).or_default();
        if history.life != life {
            self.nodes -= history.nodes.len();
            *history = History { life, ..History::default() };
        }
        Thread { history, nodes: &mut self.nodes }
    }
}

impl Thread<'_> {
    pub(super) fn top(&self) -> Option<u64> {
        Some(self.history.nodes[*self.history.last.first()? as usize].frame.sp)
    }

    pub(super) fn learn(&mut self, frames: &[Frame], _: Dump<'_>) {
        let History { nodes, by_frame, last, .. } = self.history;
        let callers = frames[1..].iter().rev().take_while(|frame| frame.sp != 0);
        let same =
            callers.clone().zip(&*last).take_while(|&(frame, &node)| nodes[node as usize].frame == *frame).count();
        last.truncate(same);
        for &frame in callers.skip(same) {
            let caller = last.last().copied().unwrap_or(ROOT);
            let known = by_frame.get(&frame).copied();
            let node = known.filter(|&node| nodes[node as usize].caller == caller).unwrap_or_else(|| {
                nodes.push(Node { frame, caller, is_ambiguous: known.is_some() });
                *self.nodes += 1;
                by_frame.insert(frame, nodes.len() as u32 - 1);
                nodes.len() as u32 - 1
            });
            last.push(node);
        }
    }

    pub(super) fn join(&mut self, frames: &mut Vec<Frame>, _: Dump<'_>) -> bool {
        let History { nodes, by_frame, .. } = &*self.history;
        let Some((anchor, inner)) = frames.split_last() else { return false };
        let Some(node) = by_frame.get(anchor).map(|&node| &nodes[node as usize]) else { return false };
        let outer = std::iter::successors(Some(node), |node| nodes.get(node.caller as usize));
        if inner.iter().any(|frame| frame.address == anchor.address) || outer.clone().any(|node| node.is_ambiguous) {
            return false;
        }
        frames.extend(outer.skip(1).map(|node| node.frame));
        true
    }
}
