//! Trees that grow by whole paths, as stacks are added to them.

use rustc_hash::FxHashMap;

/// The way to a node from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    /// [`NONE`](crate::intern::NONE) at the top.
    pub(crate) parent: u32,
    /// What tells it from the parent's other children. It is below 2³¹.
    pub(crate) label: u32,
}

/// Marks a position in [`Trie::forks`].
const FORK: u32 = 1 << 31;

/// Numbers the nodes of a tree in the order of their first appearance.
///
/// The new part of a path is added in one go, so most nodes directly follow their parents, are found there, and take only
/// their labels. The others are *forks*, of which each path adds one at most.
#[derive(Debug, Default)]
pub(crate) struct Trie {
    /// For each node, its label, or [`FORK`] and its position among the forks.
    nodes: Vec<u32>,
    forks: Vec<Edge>,
    fork_numbers: FxHashMap<Edge, u32>,
}

impl Trie {
    /// The number of a node, which is added if it is new. Its parent must be there.
    #[inline]
    pub(crate) fn intern(&mut self, parent: u32, label: u32) -> u32 {
        let after_parent = parent.wrapping_add(1);
        match self.nodes.get(after_parent as usize) {
            Some(&other) if other != label => return self.intern_fork(Edge { parent, label }),
            Some(_) => {}
            None => self.nodes.push(label),
        }
        after_parent
    }

    fn intern_fork(&mut self, edge: Edge) -> u32 {
        *self.fork_numbers.entry(edge).or_insert_with(|| {
            self.nodes.push(FORK | self.forks.len() as u32);
            self.forks.push(edge);
            self.nodes.len() as u32 - 1
        })
    }

    #[inline]
    pub(crate) fn edge(&self, node: u32) -> Edge {
        match self.nodes[node as usize] {
            label @ ..FORK => Edge { parent: node.wrapping_sub(1), label },
            fork => self.forks[(fork - FORK) as usize],
        }
    }

    /// Those of all nodes, by their numbers.
    pub(crate) fn edges(&self) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator + Clone {
        (0..self.nodes.len() as u32).map(|node| self.edge(node))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intern::{Interner, NONE};

    #[test]
    fn nodes_are_numbered_as_a_hash_map_would() {
        let mut random = testkit::Random(1);
        let mut trie = Trie::default();
        let mut model = Interner::default();
        for _ in 0..5000 {
            let mut parent = NONE;
            for _ in 0..random.below(12) {
                let edge = Edge { parent, label: random.below(3) as u32 };
                parent = trie.intern(parent, edge.label);
                assert_eq!(parent, model.intern(edge));
            }
        }
        assert_eq!(trie.edges().collect::<Vec<_>>(), model.values);
        assert!(trie.forks.len() <= 5000);
    }
}
