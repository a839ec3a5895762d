//! The cost of each part of a table with all that it calls.
//!
//! The stacks are walked as one tree, so that callers which many of them share are visited once. A part is *open* while
//! the walk is below its outermost frame, and gets all that is counted meanwhile: so recursion counts once.

use crate::intern::NONE;
use crate::model::Node;

/// Samples with one stack.
pub(super) struct Stack<'a> {
    /// Its place in the [`branch_order`].
    pub(super) order: u32,
    /// A node, or [`NONE`].
    pub(super) callers: u32,
    /// The parts at the sampled location.
    pub(super) leaf: &'a [u32],
    pub(super) samples: u64,
    pub(super) period: u64,
}

/// The samples with a part in their stacks.
pub(super) struct Total {
    pub(super) part: u32,
    pub(super) samples: u64,
    pub(super) period: u64,
}

/// For each node, a key that sorts the nodes of a branch together: where the branch ends in a depth-first walk.
pub(super) fn branch_order(nodes: &[Node]) -> Vec<u32> {
    // Each number is first the size of a branch, and then where its next child starts.
    let mut numbers = vec![1u32; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.parent != NONE) {
        numbers[node.parent as usize] += numbers[index];
    }
    let mut next_outermost = 0;
    for (index, node) in nodes.iter().enumerate() {
        let size = numbers[index];
        let next = numbers.get_mut(node.parent as usize).unwrap_or(&mut next_outermost);
        let start = *next;
        *next += size;
        numbers[index] = start + 1;
    }
    numbers
}

/// Running sums. They wrap, and have room for any real difference between two of them.
#[derive(Clone, Copy, Default)]
struct Count {
    samples: u64,
    period: u128,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unseen,
    Open,
    Closed,
}

/// A node on the way to the stack at hand.
struct Step {
    node: u32,
    /// How many parts were open above it.
    open: u32,
}

pub(super) struct Inclusive<'a, P> {
    nodes: &'a [Node],
    /// Gives the parts at a location.
    parts_at: P,
    path: Vec<Step>,
    /// For each node.
    is_on_path: Vec<bool>,
    /// Room for the nodes that are to be entered.
    pending: Vec<u32>,
    counted: Count,
    /// For each part.
    states: Vec<State>,
    /// For each part: its total, less what had been counted when it was opened.
    totals: Vec<Count>,
    /// Outermost first.
    open: Vec<u32>,
    seen: Vec<u32>,
}

impl<'a, P: Fn(u32) -> &'a [u32]> Inclusive<'a, P> {
    pub(super) fn new(nodes: &'a [Node], parts: usize, parts_at: P) -> Self {
        Self {
            nodes,
            parts_at,
            path: Vec::new(),
            is_on_path: vec![false; nodes.len()],
            pending: Vec::new(),
            counted: Count::default(),
            states: vec![State::Unseen; parts],
            totals: vec![Count::default(); parts],
            open: Vec::new(),
            seen: Vec::new(),
        }
    }

    /// Takes the stacks, and gives the total of each part that is in them.
    pub(super) fn sum(&mut self, stacks: &mut Vec<Stack>) -> impl Iterator<Item = Total> {
        stacks.sort_unstable_by_key(|stack| stack.order);
        for stack in stacks.drain(..) {
            self.move_to(stack.callers);
            let open = self.open.len();
            self.open_all(stack.leaf);
            self.counted.samples += stack.samples;
            self.counted.period += u128::from(stack.period);
            self.close_from(open);
        }
        self.move_to(NONE);
        self.seen.drain(..).map(|part| {
            self.states[part as usize] = State::Unseen;
            let Count { samples, period } = std::mem::take(&mut self.totals[part as usize]);
            Total { part, samples, period: period.try_into().unwrap_or(u64::MAX) }
        })
    }

    fn move_to(&mut self, mut node: u32) {
        while self.is_on_path.get(node as usize) == Some(&false) {
            self.pending.push(node);
            node = self.nodes[node as usize].parent;
        }
        let mut open = self.open.len();
        while let Some(left) = self.path.pop_if(|step| step.node != node) {
            self.is_on_path[left.node as usize] = false;
            open = left.open as usize;
        }
        self.close_from(open);
        while let Some(node) = self.pending.pop() {
            self.is_on_path[node as usize] = true;
            self.path.push(Step { node, open: self.open.len() as u32 });
            self.open_all((self.parts_at)(self.nodes[node as usize].location));
        }
    }

    #[inline]
    fn open_all(&mut self, parts: &[u32]) {
        for &part in parts {
            match std::mem::replace(&mut self.states[part as usize], State::Open) {
                State::Open => continue,
                State::Unseen => self.seen.push(part),
                State::Closed => {}
            }
            let total = &mut self.totals[part as usize];
            total.samples = total.samples.wrapping_sub(self.counted.samples);
            total.period = total.period.wrapping_sub(self.counted.period);
            self.open.push(part);
        }
    }

    #[inline]
    fn close_from(&mut self, first: usize) {
        for part in self.open.drain(first..) {
            self.states[part as usize] = State::Closed;
            let total = &mut self.totals[part as usize];
            total.samples = total.samples.wrapping_add(self.counted.samples);
            total.period = total.period.wrapping_add(self.counted.period);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trie::Trie;

    #[test]
    fn a_part_gets_each_stack_that_has_it_once() {
        const PARTS_AT: [&[u32]; 4] = [&[0], &[1, 0], &[2, 2], &[3]];
        let mut random = testkit::Random(1);
        let mut tree = Trie::default();
        let mut leaves = Vec::new();
        let mut expected = [0; 4];
        for _ in 0..500 {
            let locations: Vec<_> = (0..=random.below(6)).map(|_| random.below(4) as u32).collect();
            leaves.push(locations.iter().fold(NONE, |parent, &location| tree.intern(parent, location)));
            for (part, samples) in (0..).zip(&mut expected) {
                *samples += u64::from(locations.iter().any(|&at| PARTS_AT[at as usize].contains(&part)));
            }
        }
        let nodes = Node::all_of(&tree);
        let order = branch_order(&nodes);
        let mut totals = Inclusive::new(&nodes, 4, |location| PARTS_AT[location as usize]);
        for period in [7, u64::MAX] {
            let stack = |&leaf: &u32| {
                let Node { parent, location } = nodes[leaf as usize];
                Stack {
                    order: order[leaf as usize],
                    callers: parent,
                    leaf: PARTS_AT[location as usize],
                    samples: 1,
                    period,
                }
            };
            let mut found = [0; 4];
            for total in totals.sum(&mut leaves.iter().map(stack).collect()) {
                assert_eq!(total.period, period.saturating_mul(total.samples));
                found[total.part as usize] = total.samples;
            }
            assert_eq!(found, expected);
        }
    }
}
