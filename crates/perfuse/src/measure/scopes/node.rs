//! A scope's place in the tree.
//!
//! A call whose name is not complete yet is a *draft*: it keeps its sums, and those of the scopes inside it, to itself until
//! it is settled. From then on it forwards to the scope that it has turned out to be.

use super::sums::Sums;
use super::tree::Tree;
use crate::lock;
use crate::measure::Label;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// The name of the child that has the work which a scope has spawned.
pub(super) const SPAWNED: &str = "[spawned]";
pub(super) const DEEPEST: usize = 64;
pub(super) const MOST: usize = 10_000;

#[derive(Debug)]
pub(super) struct Node {
    pub(super) name: Box<str>,
    /// Only the root, which is no scope, has none.
    pub(super) parent: Option<Arc<Node>>,
    depth: usize,
    /// Spawned work has none of its own.
    pub(super) label: Option<Label>,
    /// The labels of all scopes from the outermost to this.
    pub(super) path: Option<Label>,
    home: Home,
}

#[derive(Debug)]
enum Home {
    /// The index of its row.
    Tree(usize),
    Draft {
        contents: Box<Mutex<Draft>>,
        settled: OnceLock<Arc<Node>>,
    },
}

#[derive(Debug)]
pub(super) struct Draft {
    pub(super) sums: Sums,
    children: BTreeMap<Box<str>, Arc<Node>>,
    is_open: bool,
}

/// Where a scope's sums are kept now.
pub(super) enum Store<'a> {
    Tree(usize),
    Draft(MutexGuard<'a, Draft>),
    /// It was a draft, and there has been no room for it in the tree.
    Nowhere,
}

impl Node {
    pub(super) fn root() -> Arc<Self> {
        Arc::new(Self { name: "".into(), parent: None, depth: 0, label: None, path: None, home: Home::Tree(0) })
    }

    pub(super) fn in_tree(parent: &Arc<Self>, name: &str, index: usize) -> Arc<Self> {
        Self::below(parent, name, Home::Tree(index))
    }

    pub(super) fn draft(parent: &Arc<Self>, name: &str, events: usize) -> Arc<Self> {
        let contents = Mutex::new(Draft { sums: Sums::new(events), children: BTreeMap::new(), is_open: true });
        Self::below(parent, name, Home::Draft { contents: Box::new(contents), settled: OnceLock::new() })
    }

    fn below(parent: &Arc<Self>, name: &str, home: Home) -> Arc<Self> {
        let label = (name != SPAWNED).then(|| Label::new(name));
        let path = label.map(|label| parent.path.map_or(label, |outer| label.below(outer))).or(parent.path);
        Arc::new(Self { name: name.into(), parent: Some(parent.clone()), depth: parent.depth + 1, label, path, home })
    }

    /// Itself, or what it has been settled as.
    #[inline]
    pub(super) fn current(self: &Arc<Self>) -> &Arc<Self> {
        let mut node = self;
        while let Home::Draft { settled, .. } = &node.home
            && let Some(next) = settled.get()
        {
            node = next;
        }
        node
    }

    #[inline]
    pub(super) fn index(&self) -> Option<usize> {
        if let Home::Tree(index) = self.home { Some(index) } else { None }
    }

    #[inline]
    pub(super) fn store(self: &Arc<Self>) -> Store<'_> {
        loop {
            let (contents, settled) = match &self.current().home {
                Home::Tree(index) => return Store::Tree(*index),
                Home::Draft { contents, settled } => (lock(contents), settled),
            };
            if contents.is_open {
                return Store::Draft(contents);
            }
            if settled.get().is_none() {
                return Store::Nowhere;
            }
        }
    }

    /// The scopes around it, the innermost first.
    #[inline]
    pub(super) fn ancestors(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        let outer = |node: &&'_ Arc<Self>| node.depth > 0;
        std::iter::successors(Some(self.current()), |node| node.parent.as_ref().map(Self::current))
            .skip(1)
            .take_while(outer)
    }

    #[inline]
    pub(super) fn is(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        Arc::ptr_eq(self.current(), other.current())
    }

    /// Whether it is this scope or one inside that.
    #[inline]
    pub(super) fn is_within(self: &Arc<Self>, scope: &Arc<Self>) -> bool {
        self.is(scope) || self.ancestors().any(|outer| outer.is(scope))
    }

    /// Whether it may get a child of this name, where there are so many scopes already. Spawned work always has room, as
    /// no scope around it would count it.
    pub(super) fn has_room(&self, name: &str, scopes: usize) -> bool {
        (self.depth < DEEPEST && scopes < MOST) || (name == SPAWNED && *self.name != *SPAWNED)
    }

    /// Finds or makes a child, unless that would pass a limit.
    pub(super) fn child(self: &Arc<Self>, name: &str, tree: &Mutex<Tree>) -> Option<Arc<Self>> {
        match self.store() {
            Store::Tree(index) => lock(tree).child(index, name),
            Store::Draft(mut draft) => {
                if !draft.children.contains_key(name) && self.has_room(name, draft.children.len()) {
                    let child = Self::draft(self.current(), name, draft.sums.events());
                    draft.children.insert(name.into(), child);
                }
                draft.children.get(name).cloned()
            }
            Store::Nowhere => None,
        }
    }

    /// Moves the sums of a draft, and of all inside it, to the scope that it has turned out to be.
    pub(super) fn settle(&self, scope: Option<&Arc<Self>>, tree: &Mutex<Tree>) {
        let Home::Draft { contents, settled } = &self.home else { return };
        let mut draft = lock(contents);
        if !std::mem::take(&mut draft.is_open) {
            return;
        }
        if let Some(scope) = scope {
            _ = settled.set(scope.clone());
        }
        let sums = std::mem::take(&mut draft.sums);
        let children = std::mem::take(&mut draft.children);
        drop(draft);
        match scope.map(Self::store) {
            Some(Store::Tree(index)) => lock(tree).add(index, &sums),
            Some(Store::Draft(mut outer)) => outer.sums.add(&sums),
            Some(Store::Nowhere) | None => {}
        }
        for child in children.into_values() {
            child.settle(scope.and_then(|scope| scope.child(&child.name, tree)).as_ref(), tree);
        }
    }
}
