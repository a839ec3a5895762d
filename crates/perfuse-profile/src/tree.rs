//! The call tree by function, which every graph, the page and the Firefox profile are drawn from.

use crate::function::Naming;
use crate::intern::{NONE, Slots, pair};
use crate::model::{Context, Entry, Profile};
use crate::own::CodeKind;
use perfuse_recorder::model::Stack;
use perfuse_stacks::Status;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// The node above all others.
pub(crate) const ROOT: u32 = 0;

/// A frame above a stack, which is no function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Heading {
    All,
    /// A thread's name, in the code's strings.
    Thread(u32),
    /// A label's value, in the code's strings.
    Label(u32),
    /// The stack does not reach its root.
    Truncated,
}

impl Profile {
    /// What stands above the stacks of a context, outermost first.
    pub(crate) fn headings(&self, context: &Context) -> impl Iterator<Item = Heading> + use<> {
        let label = self.code.label(context.labels);
        let headings = [
            Some(Heading::Thread(context.comm)),
            (label != NONE).then_some(Heading::Label(label)),
            (context.status == Status::Truncated).then_some(Heading::Truncated),
        ];
        headings.into_iter().flatten()
    }
}

impl Heading {
    pub(crate) fn text(self, profile: &Profile) -> Cow<'_, str> {
        let strings = &profile.code.strings;
        match self {
            Self::All => "all".into(),
            Self::Thread(name) => strings[name].into(),
            Self::Label(value) => format!("[{}]", &strings[value]).into(),
            Self::Truncated => Stack::TRUNCATED.into(),
        }
    }
}

/// What a tree shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) threads: bool,
    pub(crate) labels: bool,
    /// Whether code without a name keeps its address in memory, or is one frame for each binary.
    pub(crate) addresses: bool,
}

impl Shape {
    /// For text that stays with whoever has the recording.
    pub(crate) const FULL: Self = Self { threads: true, labels: true, addresses: true };

    /// For a file that is passed on.
    pub(crate) fn shared(profile: &Profile) -> Self {
        Self { addresses: profile.includes_addresses, ..Self::FULL }
    }

    fn shows(self, heading: Heading) -> bool {
        match heading {
            Heading::Thread(_) => self.threads,
            Heading::Label(_) => self.labels,
            Heading::All | Heading::Truncated => true,
        }
    }
}

/// A function or a heading, as views show it.
#[derive(Clone, Debug)]
pub(crate) struct Item<'a> {
    /// Enough where its callers or its binary are shown too.
    pub(crate) name: Cow<'a, str>,
    /// Enough on its own.
    pub(crate) unique_name: Cow<'a, str>,
    pub(crate) binary: Option<&'a str>,
    pub(crate) kind: Kind,
}

/// Decides a frame's colour in a flame graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    User,
    Kernel,
    Heading,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) parent: u32,
    pub(crate) item: u32,
    /// The weight of the node with all below it.
    pub(crate) total: u64,
}

/// Stacks merged by function, with inlined functions as frames of their own. A parent comes before its children.
#[derive(Debug)]
pub(crate) struct Tree<'a> {
    pub(crate) items: Items<'a>,
    pub(crate) calls: Vec<Call>,
    /// The node at which each of the profile's entries ends; [`NONE`] for one without weight.
    pub(crate) leaves: Vec<u32>,
    /// The children of node `n` are `children[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    children: Vec<u32>,
}

/// The functions under their own numbers, and then the headings.
#[derive(Debug)]
pub(crate) struct Items<'a> {
    profile: &'a Profile,
    pub(crate) all: Vec<Item<'a>>,
    /// The item that shows each function.
    of_function: Vec<u32>,
    of_heading: FxHashMap<Heading, u32>,
}

impl<'a> Items<'a> {
    pub(crate) fn new(profile: &'a Profile, shape: Shape) -> Self {
        let mut items = Self { profile, all: Vec::new(), of_function: Vec::new(), of_heading: FxHashMap::default() };
        let mut first_hidden = FxHashMap::default();
        for (number, (function, title)) in (0..).zip(profile.code.functions.iter().zip(profile.titles.iter())) {
            let binary = &*function.binary.name;
            let is_hidden = function.naming == Naming::Address && !shape.addresses;
            items.of_function.push(if is_hidden { *first_hidden.entry(binary).or_insert(number) } else { number });
            items.all.push(Item {
                name: if is_hidden { binary } else { &title.in_binary }.into(),
                unique_name: if is_hidden { binary } else { &title.anywhere }.into(),
                binary: Some(binary),
                kind: if function.binary.kernel { Kind::Kernel } else { Kind::User },
            });
        }
        items
    }

    #[inline]
    pub(crate) fn of_function(&self, function: u32) -> u32 {
        self.of_function[function as usize]
    }

    /// Whose code an item is; `None` for a heading.
    pub(crate) fn code_kind(&self, item: u32) -> Option<CodeKind> {
        self.profile.kinds().get(item as usize).copied()
    }

    pub(crate) fn of_heading(&mut self, heading: Heading) -> u32 {
        *self.of_heading.entry(heading).or_insert_with(|| {
            let name = heading.text(self.profile);
            self.all.push(Item { unique_name: name.clone(), name, binary: None, kind: Kind::Heading });
            self.all.len() as u32 - 1
        })
    }
}

impl<'a> std::ops::Index<u32> for Items<'a> {
    type Output = Item<'a>;

    fn index(&self, item: u32) -> &Item<'a> {
        &self.all[item as usize]
    }
}

impl<'a> Tree<'a> {
    pub(crate) fn new(profile: &'a Profile, shape: Shape, weigh: impl Fn(&Entry) -> u64) -> Self {
        let mut items = Items::new(profile, shape);
        let mut calls = vec![Call { parent: NONE, item: items.of_heading(Heading::All), total: 0 }];
        let mut slots = Slots::default();
        let mut child = |calls: &mut Vec<Call>, parent, item| {
            slots.intern(calls, Call { parent, item, total: 0 }, |call| pair(call.parent, call.item))
        };

        // The node of each context's innermost heading.
        let mut tops = vec![NONE; profile.contexts.len()];
        let mut order = Vec::new();
        for (index, entry) in (0u32..).zip(&profile.entries).filter(|(_, entry)| weigh(entry) > 0) {
            let top = &mut tops[entry.context as usize];
            if *top == NONE {
                let headings = profile.headings(profile.context(entry)).filter(|&heading| shape.shows(heading));
                *top = headings.fold(ROOT, |parent, heading| child(&mut calls, parent, items.of_heading(heading)));
            }
            order.push((*top, index));
        }
        order.sort_unstable();

        let mut leaves = vec![NONE; profile.entries.len()];
        let mut stacks = PathMap::new(profile.nodes.len(), ROOT, |node| profile.nodes[node as usize].parent);
        for (top, index) in order {
            let entry = &profile.entries[index as usize];
            let leaf = stacks.convert(entry.stack, top, top, |parent, node| {
                let frames = profile.code.frames_at(profile.nodes[node as usize].location).iter();
                frames.rfold(parent, |parent, frame| child(&mut calls, parent, items.of_function(frame.function)))
            });
            leaves[index as usize] = leaf;
            let total = &mut calls[leaf as usize].total;
            *total = total.saturating_add(weigh(entry));
        }
        drop((stacks, slots));

        let mut tree = Self { items, calls, leaves, starts: Vec::new(), children: Vec::new() };
        tree.link();
        tree
    }

    /// Adds the nodes of another profile's tree that this one lacks, and returns the node here of each node there.
    /// Functions are matched by name. The tree is of no use until it is [weighed anew](Self::reweigh).
    pub(crate) fn graft(&mut self, other: &Self) -> Vec<u32> {
        let key = |(node, call): (u32, &Call)| ((call.parent, self.items[call.item].unique_name.clone()), node);
        let nodes: FxHashMap<_, _> = (0..).zip(&self.calls).map(key).collect();
        let first_item = self.items.all.len() as u32;
        self.items.all.extend_from_slice(&other.items.all);
        let mut counterparts = vec![ROOT];
        for call in &other.calls[1..] {
            let parent = counterparts[call.parent as usize];
            let found = nodes.get(&(parent, other.items[call.item].unique_name.clone())).copied();
            counterparts.push(found.unwrap_or_else(|| {
                self.calls.push(Call { parent, item: first_item + call.item, total: 0 });
                self.calls.len() as u32 - 1
            }));
        }
        counterparts
    }

    /// Gives the stacks that end at each node another weight.
    pub(crate) fn reweigh(&mut self, own_weight: impl Fn(u32) -> u64) {
        for (node, call) in (0..).zip(&mut self.calls) {
            call.total = own_weight(node);
        }
        self.starts.clear();
        self.link();
    }

    /// Adds each node's weight to its ancestors, and lists its children.
    fn link(&mut self) {
        let Self { calls, starts, children, .. } = self;
        starts.resize(calls.len() + 1, 0);
        for node in (1..calls.len()).rev() {
            let Call { parent, total, .. } = calls[node];
            calls[parent as usize].total = calls[parent as usize].total.saturating_add(total);
            starts[parent as usize] += 1;
        }
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        children.resize(calls.len() - 1, 0);
        for (node, call) in calls.iter().enumerate().skip(1).rev() {
            starts[call.parent as usize] -= 1;
            children[starts[call.parent as usize] as usize] = node as u32;
        }
    }

    #[inline]
    pub(crate) fn call(&self, node: u32) -> Call {
        self.calls[node as usize]
    }

    #[inline]
    pub(crate) fn item(&self, node: u32) -> &Item<'a> {
        &self.items[self.call(node).item]
    }

    #[inline]
    pub(crate) fn children(&self, node: u32) -> &[u32] {
        &self.children[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// The weight of the stacks that end at a node.
    pub(crate) fn own(&self, node: u32) -> u64 {
        self.children(node).iter().fold(self.call(node).total, |own, &child| own.saturating_sub(self.call(child).total))
    }

    /// Puts the children of every node in the order of their names. Where two have the same, both items take their
    /// unique names, since a tool that reads the names would merge them.
    pub(crate) fn sort(&mut self) {
        let mut sorted: Vec<u32> = (0..self.items.all.len() as u32).collect();
        sorted.sort_by_key(|&item| &self.items[item].name);
        let mut ranks = vec![0; sorted.len()];
        for (rank, namesakes) in sorted.chunk_by(|&a, &b| self.items[a].name == self.items[b].name).enumerate() {
            namesakes.iter().for_each(|&item| ranks[item as usize] = rank as u32);
        }
        let item_at = |node: u32| self.calls[node as usize].item as usize;
        for range in self.starts.windows(2) {
            let children = &mut self.children[range[0] as usize..range[1] as usize];
            children.sort_unstable_by_key(|&child| (ranks[item_at(child)], item_at(child)));
            for pair in children.windows(2).filter(|pair| ranks[item_at(pair[0])] == ranks[item_at(pair[1])]) {
                for &child in pair {
                    let item = &mut self.items.all[item_at(child)];
                    item.name = item.unique_name.clone();
                }
            }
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

/// Converts the paths of one tree into those of another, visiting each node once for each root.
pub(crate) struct PathMap<T, P> {
    /// Gives [`NONE`] at the top.
    parent_of: P,
    /// For each node, the root that it was last converted under, and the result.
    known: Vec<(u32, T)>,
    path: Vec<u32>,
}

impl<T: Copy, P: Fn(u32) -> u32> PathMap<T, P> {
    pub(crate) fn new(nodes: usize, filler: T, parent_of: P) -> Self {
        Self { parent_of, known: vec![(NONE, filler); nodes], path: Vec::new() }
    }

    /// Folds `step` over the nodes down to `leaf`, from `root`, which `root_id` identifies. Calls for the same root
    /// should come together.
    pub(crate) fn convert(&mut self, leaf: u32, root_id: u32, root: T, mut step: impl FnMut(T, u32) -> T) -> T {
        let mut node = leaf;
        while node != NONE && self.known[node as usize].0 != root_id {
            self.path.push(node);
            node = (self.parent_of)(node);
        }
        let mut result = if node == NONE { root } else { self.known[node as usize].1 };
        while let Some(node) = self.path.pop() {
            result = step(result, node);
            self.known[node as usize] = (root_id, result);
        }
        result
    }
}
