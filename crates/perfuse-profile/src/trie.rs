//! Trees that grow by whole paths, as stacks are added to them.

use rustc_hash::FxHashMap;

/// The way to a node from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    /// [`NONE`](crate::intern::NONE) at the top.
    pub(crate) parent: u32,
    /// What tells it from the parent's other children.
    pub(crate) label: u32,
}

/// Numbers the nodes of a tree in the order of their first appearance.
///
/// The new part of a path is added in one go, so most nodes directly follow their parents and are found there. Only the
/// others are in a hash table: at most one for each path.
#[derive(Debug)]
pub(crate) struct Trie<T> {
    pub(crate) nodes: Vec<T>,
    forks: FxHashMap<Edge, u32>,
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), forks: FxHashMap::default() }
    }
}

impl<T: Copy + Into<Edge>> Trie<T> {
    /// The number of a node, which is added if it is new. Its parent must be there.
    #[inline]
    pub(crate) fn intern(&mut self, node: T) -> u32 {
        let edge: Edge = node.into();
        let after_parent = edge.parent.wrapping_add(1);
        let end = self.nodes.len() as u32;
        let number = match self.nodes.get(after_parent as usize) {
            Some(&other) if other.into() != edge => *self.forks.entry(edge).or_insert(end),
            _ => after_parent,
        };
        if number == end {
            self.nodes.push(node);
        }
        number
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
                parent = trie.intern(edge);
                assert_eq!(parent, model.intern(edge));
            }
        }
        assert_eq!(trie.nodes, model.values);
        assert!(trie.forks.len() <= 5000);
    }
}
