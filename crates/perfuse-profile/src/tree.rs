//! The call tree by function, which every graph, the page and the Firefox profile are drawn from.

use crate::function::Naming;
use crate::intern::NONE;
use crate::model::{Context, Entry, Profile};
use crate::own::CodeKind;
use crate::paths::Paths;
use crate::trie::Edge;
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

    pub(crate) fn shows(self, heading: Heading) -> bool {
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

    /// Lets one item show all functions that have its unique name, as placeholders and hidden addresses may.
    pub(crate) fn merge_namesakes(&mut self) {
        let mut by_name = FxHashMap::<&str, u32>::default();
        for item in &mut self.of_function {
            *item = *by_name.entry(&self.all[*item as usize].unique_name).or_insert(*item);
        }
    }

    /// The items of another profile, under the numbers here of those that have the same unique names, and after them.
    pub(crate) fn joined_by<'b>(&self, other: &'b Profile, shape: Shape) -> Items<'b>
    where
        'a: 'b,
    {
        let own = Items::new(other, shape);
        let mut all: Vec<Item<'b>> = self.all.clone();
        let shown = self.of_function.iter().map(|&item| (&*self[item].unique_name, item));
        let mut by_name: FxHashMap<&str, u32> = shown.collect();
        let counterpart = |&item: &u32| {
            *by_name.entry(&own[item].unique_name).or_insert_with(|| {
                all.push(own[item].clone());
                all.len() as u32 - 1
            })
        };
        let of_function = own.of_function.iter().map(counterpart).collect();
        let mut of_heading = self.of_heading.clone();
        // The other headings are numbers in one profile's strings.
        of_heading.retain(|heading, _| matches!(heading, Heading::All | Heading::Truncated));
        Items { profile: other, all, of_function, of_heading }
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
        let mut trie = Paths::root(&mut items);
        let leaves = Paths::new(profile, shape).add_all(&mut trie, &mut items, |entry| weigh(entry) > 0);
        let weightless = |Edge { parent, label }| Call { parent, item: label, total: 0 };
        let mut calls: Vec<_> = trie.edges().map(weightless).collect();
        drop(trie);
        for (entry, &leaf) in profile.entries.iter().zip(&leaves).filter(|&(_, &leaf)| leaf != NONE) {
            let total = &mut calls[leaf as usize].total;
            *total = total.saturating_add(weigh(entry));
        }
        for node in (1..calls.len()).rev() {
            let Call { parent, total, .. } = calls[node];
            calls[parent as usize].total = calls[parent as usize].total.saturating_add(total);
        }
        Self::of_calls(items, calls)
    }

    /// A tree of these nodes, whose totals include those of their children.
    pub(crate) fn of_calls(items: Items<'a>, calls: Vec<Call>) -> Self {
        let mut starts = vec![0u32; calls.len() + 1];
        calls[1..].iter().for_each(|call| starts[call.parent as usize] += 1);
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut children = vec![0; calls.len() - 1];
        for (node, call) in calls.iter().enumerate().skip(1).rev() {
            starts[call.parent as usize] -= 1;
            children[starts[call.parent as usize] as usize] = node as u32;
        }
        Self { items, calls, starts, children }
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
