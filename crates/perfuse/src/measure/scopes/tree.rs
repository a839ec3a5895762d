//! The tree of scopes that all threads share, and the cells through which each adds to it without a lock.

use crate::doubt::{Doubt, Kind};
use crate::{
    count::Count,
    measure::{Label, gauge::Tally},
};
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering, fence},
    },
};

pub(super) const DEEPEST: usize = 64;
pub(super) const MOST: usize = 10_000;

/// A node of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::measure) struct Place {
    pub(super) index: usize,
    pub(super) label: Label,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) name: String,
    depth: usize,
    pub(super) children: BTreeMap<String, Place>,
    /// The futures and spans that were made for it. Their polls and entries are not calls.
    pub(super) calls: u64,
    /// The share of threads that have ended.
    settled: Share,
    cells: Vec<Arc<Cell>>,
}

#[derive(Debug)]
pub(super) struct Tree {
    /// The first is the root, which is no scope.
    pub(super) nodes: Vec<Node>,
    events: usize,
    pub(super) doubts: Vec<Doubt>,
}

impl Tree {
    pub(super) fn new(events: usize) -> Self {
        Self { nodes: vec![Node { settled: Share::new(events), ..Node::default() }], events, doubts: Vec::new() }
    }

    pub(super) fn doubt(&mut self, doubt: Doubt) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    /// Finds or makes a node, unless that would pass a limit.
    pub(super) fn child(&mut self, parent: usize, name: &str) -> Option<Place> {
        if let Some(&place) = self.nodes[parent].children.get(name) {
            return Some(place);
        }
        let depth = self.nodes[parent].depth + 1;
        if depth > DEEPEST || self.nodes.len() > MOST {
            self.doubt(Doubt::new(Kind::TOO_MANY_SCOPES).detail(format_args!("{MOST} scopes, {DEEPEST} deep")));
            return None;
        }
        let place = Place { index: self.nodes.len(), label: Label::new(name) };
        self.nodes.push(Node { name: name.into(), depth, settled: Share::new(self.events), ..Node::default() });
        self.nodes[parent].children.insert(name.into(), place);
        Some(place)
    }

    /// A cell for one more thread. Those of threads that have ended are folded away.
    pub(super) fn cell(&mut self, index: usize) -> Arc<Cell> {
        let (node, events) = (&mut self.nodes[index], self.events);
        for cell in node.cells.extract_if(.., |cell| Arc::get_mut(cell).is_some()) {
            node.settled.add(&cell.read(events));
        }
        let cell = Arc::new(Cell::new(events));
        node.cells.push(cell.clone());
        cell
    }

    /// The sum of all threads.
    pub(super) fn total(&self, index: usize) -> Share {
        let mut total = self.nodes[index].settled.clone();
        self.nodes[index].cells.iter().for_each(|cell| total.add(&cell.read(self.events)));
        total
    }
}

/// What one or more threads have added to a node.
#[derive(Clone, Debug, Default)]
pub(super) struct Share {
    pub(super) tally: Tally,
    pub(super) calls: u64,
}

impl Share {
    pub(super) fn new(events: usize) -> Self {
        Self { tally: Tally::new(events), calls: 0 }
    }

    fn add(&mut self, other: &Self) {
        self.tally.add(&other.tally);
        self.calls += other.calls;
    }
}

/// A [`Share`] that one thread writes and any may read: a sequence lock. Its words are in halves, as not every target has
/// 64-bit atomics.
#[derive(Debug)]
pub(super) struct Cell {
    /// Odd during a write.
    sequence: AtomicU32,
    words: Box<[[AtomicU32; 2]]>,
}

const HEAD_WORDS: usize = 3;
const COUNT_WORDS: usize = 5;

impl Cell {
    fn new(events: usize) -> Self {
        let words = (0..HEAD_WORDS + COUNT_WORDS * events).map(|_| Default::default()).collect();
        let cell = Self { sequence: AtomicU32::new(0), words };
        cell.write(&Share::new(events));
        cell
    }

    #[inline]
    pub(super) fn write(&self, share: &Share) {
        let store = |slots: &[[AtomicU32; 2]], words: &[u64]| {
            for ([low, high], &word) in slots.iter().zip(words) {
                low.store(word as u32, Ordering::Relaxed);
                high.store((word >> 32) as u32, Ordering::Relaxed);
            }
        };
        let sequence = self.sequence.load(Ordering::Relaxed);
        self.sequence.store(sequence.wrapping_add(1), Ordering::Relaxed);
        fence(Ordering::Release);
        store(&self.words, &[share.calls, share.tally.sections, share.tally.nested]);
        for (slots, count) in self.words[HEAD_WORDS..].chunks_exact(COUNT_WORDS).zip(&share.tally.counts) {
            store(slots, &count.to_words());
        }
        self.sequence.store(sequence.wrapping_add(2), Ordering::Release);
    }

    fn read(&self, events: usize) -> Share {
        loop {
            let sequence = self.sequence.load(Ordering::Acquire);
            let word = |index: usize| {
                let [low, high] = self.words[index].each_ref().map(|half| u64::from(half.load(Ordering::Relaxed)));
                high << 32 | low
            };
            let count =
                |event| Count::from_words(std::array::from_fn(|at| word(HEAD_WORDS + COUNT_WORDS * event + at)));
            let tally = Tally { counts: (0..events).map(count).collect(), sections: word(1), nested: word(2) };
            let share = Share { tally, calls: word(0) };
            fence(Ordering::Acquire);
            if sequence.is_multiple_of(2) && sequence == self.sequence.load(Ordering::Relaxed) {
                return share;
            }
            std::thread::yield_now();
        }
    }
}
