//! The call tree by function name, which every graph is drawn from.

use crate::intern::{Interner, NONE, Slots, Strings, pair};
use crate::model::{Profile, Reach, StackMap, TRUNCATED};
use crate::weight::Scale;

/// The node above all others.
pub(crate) const ROOT: u32 = 0;

/// What a name in the tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    User,
    Kernel,
    /// No function: the root, a thread's name, a label or the mark of a truncated stack.
    Heading,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) parent: u32,
    pub(crate) name: u32,
    /// The weight of the node with all below it.
    pub(crate) total: u64,
}

/// Stacks merged by name, with inlined functions as frames of their own. A parent comes before its children.
#[derive(Debug)]
pub(crate) struct Tree {
    /// The profile's strings under their own numbers, then the headings.
    pub(crate) names: Strings,
    pub(crate) kinds: Vec<Kind>,
    pub(crate) calls: Vec<Call>,
    /// The children of node `n` are `children[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    children: Vec<u32>,
}

impl Tree {
    /// With `threads`, stacks hang below the name of their thread, and their label.
    pub(crate) fn new(profile: &Profile, scale: &Scale, threads: bool) -> Self {
        let code = &profile.code;
        let mut names = code.strings.clone();
        let mut calls = vec![Call { parent: NONE, name: names.intern("all"), total: 0 }];
        let mut slots = Slots::default();
        let mut child = |calls: &mut Vec<Call>, parent, name| {
            slots.intern(calls, Call { parent, name, total: 0 }, |call| pair(call.parent, call.name))
        };

        let mut headings = Interner::default();
        let heading_of: Vec<u32> = (profile.contexts.iter())
            .map(|context| {
                let (comm, label) = if threads { (context.comm, code.label(context.labels)) } else { (NONE, NONE) };
                headings.intern((comm, label, context.reach == Reach::Truncated))
            })
            .collect();
        let mut order: Vec<_> = profile.entries.iter().filter(|entry| scale.of(profile, entry) > 0).collect();
        order.sort_by_key(|entry| heading_of[entry.context as usize]);

        let mut stacks = StackMap::new(profile, ROOT);
        for group in order.chunk_by(|a, b| heading_of[a.context as usize] == heading_of[b.context as usize]) {
            let heading = heading_of[group[0].context as usize];
            let (comm, label, truncated) = headings[heading];
            let label = code.strings.get(label).map(|label| format!("[{label}]"));
            let path = [code.strings.get(comm), label.as_deref(), truncated.then_some(TRUNCATED)];
            let top = path.iter().flatten().fold(ROOT, |parent, name| child(&mut calls, parent, names.intern(name)));
            for entry in group {
                let leaf = stacks.convert(entry.stack, heading, top, |parent, location| {
                    let frames = code.frames_at(location).iter();
                    frames.rfold(parent, |parent, frame| child(&mut calls, parent, frame.name))
                });
                let total = &mut calls[leaf as usize].total;
                *total = total.saturating_add(scale.of(profile, entry));
            }
        }
        drop((stacks, order, slots));

        let mut kinds = vec![Kind::Heading; names.values.len()];
        for location in 0..code.locations.len() as u32 {
            let kind = if code.module_at(location).kernel { Kind::Kernel } else { Kind::User };
            code.frames_at(location).iter().for_each(|frame| kinds[frame.name as usize] = kind);
        }
        Self::link(names, kinds, calls)
    }

    /// Adds each node's weight to its ancestors, and lists its children.
    fn link(names: Strings, kinds: Vec<Kind>, mut calls: Vec<Call>) -> Self {
        let mut starts = vec![0u32; calls.len() + 1];
        for node in (1..calls.len()).rev() {
            let Call { parent, total, .. } = calls[node];
            calls[parent as usize].total = calls[parent as usize].total.saturating_add(total);
            starts[parent as usize] += 1;
        }
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut children = vec![0; calls.len() - 1];
        for (node, call) in calls.iter().enumerate().skip(1).rev() {
            starts[call.parent as usize] -= 1;
            children[starts[call.parent as usize] as usize] = node as u32;
        }
        Self { names, kinds, calls, starts, children }
    }

    #[inline]
    pub(crate) fn call(&self, node: u32) -> Call {
        self.calls[node as usize]
    }

    #[inline]
    pub(crate) fn children(&self, node: u32) -> &[u32] {
        &self.children[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// The weight of the stacks that end at a node.
    pub(crate) fn own(&self, node: u32) -> u64 {
        self.children(node).iter().fold(self.call(node).total, |own, &child| own.saturating_sub(self.call(child).total))
    }

    /// Puts the children of every node in the order of their names.
    pub(crate) fn sort(&mut self) {
        let mut sorted: Vec<u32> = (0..self.names.values.len() as u32).collect();
        sorted.sort_unstable_by_key(|&name| &self.names[name]);
        let mut ranks = vec![0; sorted.len()];
        sorted.iter().enumerate().for_each(|(rank, &name)| ranks[name as usize] = rank as u32);
        for range in self.starts.windows(2) {
            let children = &mut self.children[range[0] as usize..range[1] as usize];
            children.sort_unstable_by_key(|&child| ranks[self.calls[child as usize].name as usize]);
        }
    }

    /// The nodes that weigh at least `least`, each before its children, with their depths. The root has depth 0.
    pub(crate) fn depth_first(&self, least: u64) -> impl Iterator<Item = (u32, usize)> {
        let mut pending = vec![(ROOT, 0)];
        std::iter::from_fn(move || {
            let (node, depth) = pending.pop()?;
            let heavy = self.children(node).iter().rev().filter(|&&child| self.call(child).total >= least);
            pending.extend(heavy.map(|&child| (child, depth + 1)));
            Some((node, depth))
        })
    }
}
