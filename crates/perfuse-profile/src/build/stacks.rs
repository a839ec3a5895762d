//! The tree of all stacks.

use super::chains::{Chains, Fingerprint};
use crate::intern::{NONE, Slots, pair};
use crate::model::{Node, Reach};
use crate::resolve::Resolver;
use rustc_hash::FxHashMap;

/// With this many nodes, it pays to stop telling the addresses of a function apart.
const MERGE_FROM: usize = 1 << 14;
const RECENT_THREADS: usize = 16;

#[derive(Debug)]
pub(super) struct Stacks {
    pub(super) nodes: Vec<Node>,
    slots: Slots,
    chains: Chains,
    /// The last new chain of a few threads, outermost first, as locations and nodes. The next one mostly starts alike.
    recent: [Vec<(u32, u32)>; RECENT_THREADS],
    /// Without source lines, the first location of a function stands for all that have the same inlined frames.
    /// Memory then follows the distinct stacks of functions, which are far fewer than those of addresses.
    merge_from: usize,
    stand_ins: Vec<u32>,
    by_names: FxHashMap<Vec<u32>, u32>,
}

impl Stacks {
    /// With `merge`, symbols may be read while samples are added.
    pub(super) fn new(merge: bool) -> Self {
        let (nodes, slots, chains, recent, stand_ins, by_names) = Default::default();
        let merge_from = if merge { MERGE_FROM } else { usize::MAX };
        Self { nodes, slots, chains, recent, merge_from, stand_ins, by_names }
    }

    /// The node of the resolver's present stack, and how far it reaches, unless that is already `stated`.
    #[inline]
    pub(super) fn add(&mut self, resolver: &mut Resolver, pid: u32, tid: u32, stated: Option<Reach>) -> (u32, Reach) {
        // Leaves vary far more than their callers, so they are left out of the fingerprint.
        let (callers, reach) = match &resolver.steps[1..] {
            [] => (NONE, stated),
            steps => {
                let spaces = [resolver.tracker.space(pid).generation(), resolver.tracker.kernel().generation()];
                let print = Fingerprint::new(spaces, steps);
                let (node, judged) = self.chains.get(print).unwrap_or_else(|| {
                    let (node, judged) =
                        (self.add_callers(resolver, pid, tid), stated.is_none().then(|| resolver.judge(pid)));
                    self.chains.insert(print, node, judged);
                    (node, judged)
                });
                (node, stated.or(judged))
            }
        };
        let leaf = self.location(resolver, pid, 0);
        (self.child(callers, leaf), reach.unwrap_or_else(|| resolver.judge(pid)))
    }

    fn add_callers(&mut self, resolver: &mut Resolver, pid: u32, tid: u32) -> u32 {
        let mut path = std::mem::take(&mut self.recent[tid as usize % RECENT_THREADS]);
        let mut node = NONE;
        for (level, depth) in (1..resolver.steps.len()).rev().enumerate() {
            let location = self.location(resolver, pid, depth);
            if path.get(level).is_none_or(|&(known, _)| known != location) {
                path.truncate(level);
                path.push((location, self.child(node, location)));
            }
            node = path[level].1;
        }
        self.recent[tid as usize % RECENT_THREADS] = path;
        node
    }

    #[inline]
    fn child(&mut self, parent: u32, location: u32) -> u32 {
        self.slots.intern(&mut self.nodes, Node { parent, location }, |node| pair(node.parent, node.location))
    }

    #[inline]
    fn location(&mut self, resolver: &mut Resolver, pid: u32, depth: usize) -> u32 {
        let location = resolver.locate(pid, depth);
        match self.stand_ins.get(location as usize) {
            Some(&stand_in) => stand_in,
            None if self.nodes.len() < self.merge_from => location,
            None => self.merge(resolver, location),
        }
    }

    /// Names the new locations, finds their stand-ins, and returns that of `location`.
    #[cold]
    fn merge(&mut self, resolver: &mut Resolver, location: u32) -> u32 {
        resolver.places.name_new(&resolver.tracker);
        let code = &resolver.places.code;
        for new in self.stand_ins.len() as u32..code.locations.len() as u32 {
            let names = code.frames_at(new).iter().map(|frame| frame.name);
            let key = names.chain([code.locations[new as usize].module]).collect();
            self.stand_ins.push(*self.by_names.entry(key).or_insert(new));
        }
        self.stand_ins[location as usize]
    }
}
