//! The tree of scopes that all threads share.

use super::node::{DEEPEST, MOST, Node};
use super::sums::{Pending, Sums};
use crate::doubt::{Doubt, Kind};
use crate::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Debug)]
pub(super) struct Tree {
    /// The first is the root.
    rows: Vec<Row>,
    threads: Vec<Arc<Mutex<Pending>>>,
    events: usize,
    doubts: Vec<Doubt>,
    started: Instant,
    interval_started: Instant,
}

#[derive(Debug)]
struct Row {
    node: Arc<Node>,
    children: BTreeMap<Box<str>, usize>,
    /// Of the intervals that have been taken.
    earlier: Option<Sums>,
    recent: Sums,
}

/// A copy of the sums.
pub(super) struct Reading {
    pub(super) scopes: Vec<ScopeSums>,
    pub(super) doubts: Vec<Doubt>,
    pub(super) span: Duration,
}

pub(super) struct ScopeSums {
    pub(super) name: String,
    pub(super) sums: Sums,
    pub(super) children: Vec<ScopeSums>,
}

impl Tree {
    pub(super) fn new(events: usize) -> Self {
        let started = Instant::now();
        let rows = vec![Row::new(Node::root(), events)];
        Self { rows, threads: Vec::new(), events, doubts: Vec::new(), started, interval_started: started }
    }

    pub(super) fn root(&self) -> Arc<Node> {
        self.rows[0].node.clone()
    }

    pub(super) fn doubt(&mut self, doubt: Doubt) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    /// Finds or makes a scope, unless that would pass a limit.
    pub(super) fn child(&mut self, parent: usize, name: &str) -> Option<Arc<Node>> {
        let index = self.rows.len();
        let row = &mut self.rows[parent];
        if let Some(&known) = row.children.get(name) {
            return Some(self.rows[known].node.clone());
        }
        if !row.node.has_room(name, index - 1) {
            self.doubt(Doubt::new(Kind::TOO_MANY_SCOPES).detail(format_args!("{MOST} scopes, {DEEPEST} deep")));
            return None;
        }
        let node = Node::in_tree(&row.node, name, index);
        row.children.insert(name.into(), index);
        self.rows.push(Row::new(node.clone(), self.events));
        Some(node)
    }

    pub(super) fn add(&mut self, index: usize, sums: &Sums) {
        self.rows[index].recent.add(sums);
    }

    /// Takes on one more thread. Those that have ended are folded away.
    pub(super) fn join(&mut self, thread: Arc<Mutex<Pending>>) {
        self.fold_ended_threads();
        self.threads.push(thread);
    }

    fn fold_ended_threads(&mut self) {
        let ended: Vec<_> = self.threads.extract_if(.., |thread| Arc::get_mut(thread).is_some()).collect();
        ended.iter().for_each(|thread| self.empty(&mut lock(thread)));
    }

    fn empty(&mut self, pending: &mut Pending) {
        for (row, share) in self.rows.iter_mut().zip(&mut pending.shares) {
            if let Some(share) = share {
                row.recent.share.add(share);
                share.clear();
            }
        }
        self.empty_calls(pending);
    }

    pub(super) fn empty_calls(&mut self, pending: &mut Pending) {
        for call in pending.calls.chunks_exact(2 + self.events) {
            self.rows[call[0] as usize].recent.add_call(call[1..].iter().copied());
        }
        pending.calls.clear();
    }

    fn collect(&mut self) {
        self.fold_ended_threads();
        for thread in self.threads.clone() {
            self.empty(&mut lock(&thread));
        }
    }

    pub(super) fn since_start(&mut self) -> Reading {
        self.collect();
        let scopes = self.below(0, &|row| {
            let mut sums = row.recent.clone();
            row.earlier.iter().for_each(|earlier| sums.add(earlier));
            sums
        });
        Reading { scopes, doubts: self.doubts.clone(), span: self.started.elapsed() }
    }

    pub(super) fn take_interval(&mut self) -> Reading {
        self.collect();
        let scopes = self.below(0, &|row| row.recent.clone());
        for row in &mut self.rows {
            let recent = std::mem::replace(&mut row.recent, Sums::new(self.events));
            row.earlier.get_or_insert_with(|| Sums::new(self.events)).add(&recent);
        }
        let start = std::mem::replace(&mut self.interval_started, Instant::now());
        Reading { scopes, doubts: self.doubts.clone(), span: self.interval_started - start }
    }

    /// The children of a scope, in the order in which they first appeared.
    fn below(&self, parent: usize, sums_of: &dyn Fn(&Row) -> Sums) -> Vec<ScopeSums> {
        let mut indices: Vec<usize> = self.rows[parent].children.values().copied().collect();
        indices.sort_unstable();
        let read = |index: usize| {
            let row = &self.rows[index];
            ScopeSums { name: row.node.name.to_string(), sums: sums_of(row), children: self.below(index, sums_of) }
        };
        indices.into_iter().map(read).collect()
    }
}

impl Row {
    fn new(node: Arc<Node>, events: usize) -> Self {
        Self { node, children: BTreeMap::new(), earlier: None, recent: Sums::new(events) }
    }
}
