//! From a profile's stacks of locations to paths of headings and functions.

use crate::intern::NONE;
use crate::model::{Entry, Profile};
use crate::tree::{Heading, Items, ROOT, Shape};
use crate::trie::Trie;
use rustc_hash::FxHashMap;

/// Adds stacks to a tree whose labels are [`Items`]. What stacks under one heading have in common is converted once.
pub(crate) struct Paths<'a> {
    profile: &'a Profile,
    shape: Shape,
    /// For each of the profile's nodes, whether two stacks may part there.
    is_junction: Vec<bool>,
    /// What junctions have become lately.
    converted: FxHashMap<u32, Converted>,
    /// Room for the nodes of a stack.
    pending: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Converted {
    /// The node of the innermost heading above it.
    top: u32,
    node: u32,
}

impl<'a> Paths<'a> {
    pub(crate) fn new(profile: &'a Profile, shape: Shape) -> Self {
        let mut is_junction = vec![false; profile.nodes.len()];
        for (number, node) in (0u32..).zip(profile.nodes.iter()) {
            // Of two children, only one can directly follow their parent.
            if node.parent != NONE && node.parent + 1 != number {
                is_junction[node.parent as usize] = true;
            }
        }
        profile.entries.iter().for_each(|entry| is_junction[entry.stack as usize] = true);
        Self { profile, shape, is_junction, converted: FxHashMap::default(), pending: Vec::new() }
    }

    /// A tree that has only its [`ROOT`].
    pub(crate) fn root(items: &mut Items) -> Trie {
        let mut tree = Trie::default();
        tree.intern(NONE, items.of_heading(Heading::All));
        tree
    }

    /// Makes it ready for another tree.
    pub(crate) fn forget(&mut self) {
        self.converted = FxHashMap::default();
    }

    /// Adds the wanted entries. Returns the node at which each entry ends, or [`NONE`].
    pub(crate) fn add_all(
        mut self,
        tree: &mut Trie,
        items: &mut Items,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Vec<u32> {
        let entries = &self.profile.entries;
        let mut tops = vec![NONE; self.profile.contexts.len()];
        let mut order = Vec::new();
        for (index, entry) in (0u32..).zip(entries).filter(|(_, entry)| is_wanted(entry)) {
            let top = &mut tops[entry.context as usize];
            if *top == NONE {
                *top = self.add_headings(tree, items, entry);
            }
            order.push((*top, index));
        }
        order.sort_by_key(|&(top, _)| top);
        let mut leaves = vec![NONE; entries.len()];
        for (top, index) in order {
            leaves[index as usize] = self.add_stack(tree, items, top, entries[index as usize].stack);
        }
        leaves
    }

    /// Adds one entry, and returns the node at which it ends.
    pub(crate) fn add(&mut self, tree: &mut Trie, items: &mut Items, entry: &Entry) -> u32 {
        let top = self.add_headings(tree, items, entry);
        self.add_stack(tree, items, top, entry.stack)
    }

    fn add_headings(&self, tree: &mut Trie, items: &mut Items, entry: &Entry) -> u32 {
        let headings = self.profile.headings(self.profile.context(entry)).filter(|&heading| self.shape.shows(heading));
        headings.fold(ROOT, |parent, heading| tree.intern(parent, items.of_heading(heading)))
    }

    fn add_stack(&mut self, tree: &mut Trie, items: &Items, top: u32, mut stack: u32) -> u32 {
        let Profile { nodes, code, .. } = self.profile;
        let mut node = top;
        while stack != NONE {
            if self.is_junction[stack as usize]
                && let Some(known) = self.converted.get(&stack).filter(|known| known.top == top)
            {
                node = known.node;
                break;
            }
            self.pending.push(stack);
            stack = nodes[stack as usize].parent;
        }
        while let Some(stack) = self.pending.pop() {
            for frame in code.frames_at(nodes[stack as usize].location).iter().rev() {
                node = tree.intern(node, items.of_function(frame.function));
            }
            if self.is_junction[stack as usize] {
                self.converted.insert(stack, Converted { top, node });
            }
        }
        node
    }
}
