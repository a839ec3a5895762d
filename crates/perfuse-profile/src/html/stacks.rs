//! The call tree by function, and the source lines at its leaves.

use super::packed::Packed;
use crate::intern::{Interner, NONE, Slots, Strings, pair};
use crate::model::{Profile, Reach, StackMap, TRUNCATED};
use crate::text::printable;
use std::borrow::Cow;

/// Decides a frame's colour. The page knows these numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    User,
    Kernel,
    /// No function: the root, a label or the mark of a truncated stack.
    Heading,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Function {
    name: u32,
    module: u32,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Line {
    /// In the profile's strings.
    pub(super) file: u32,
    pub(super) number: u32,
    pub(super) module: u32,
    function: u32,
}

pub(super) struct Stacks<'a> {
    profile: &'a Profile,
    /// Only the strings that the page uses.
    strings: Strings,
    /// For each of the profile's strings, its number among those.
    renumbered: Vec<u32>,
    functions: Interner<Function>,
    /// A parent and a function. Node 0 is the root, and a parent comes before its children.
    nodes: Vec<(u32, u32)>,
    slots: Slots,
    pub(super) lines: Interner<Line>,
    /// A line, after the site of the line that it was inlined into.
    pub(super) sites: Interner<(u32, u32)>,
    /// The node and the site of each entry.
    pub(super) leaves: Vec<(u32, u32)>,
}

impl<'a> Stacks<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let mut stacks = Self {
            profile,
            strings: Strings::default(),
            renumbered: vec![NONE; profile.code.strings.values.len()],
            functions: Interner::default(),
            nodes: Vec::new(),
            slots: Slots::default(),
            lines: Interner::default(),
            sites: Interner::default(),
            leaves: vec![(0, NONE); profile.entries.len()],
        };
        stacks.heading(NONE, "all");
        let tops: Vec<u32> = (profile.contexts.iter())
            .map(|context| {
                let label =
                    profile.code.strings.get(profile.code.label(context.labels)).map(|label| format!("[{label}]"));
                let headings = [label.as_deref(), (context.reach == Reach::Truncated).then_some(TRUNCATED)];
                headings.into_iter().flatten().fold(0, |parent, name| stacks.heading(parent, name))
            })
            .collect();
        let mut order: Vec<_> = profile.entries.iter().enumerate().collect();
        order.sort_by_key(|(_, entry)| tops[entry.context as usize]);

        let mut known = StackMap::new(profile, 0);
        let mut sites = vec![None; profile.code.locations.len()];
        for (index, entry) in order {
            let top = tops[entry.context as usize];
            let node = known.convert(entry.stack, top, top, |parent, location| {
                profile.code.frames_at(location).iter().rfold(parent, |parent, frame| {
                    let function = stacks.function(location, frame.name);
                    stacks.child(parent, function)
                })
            });
            let leaf = profile.locations(entry.stack).next();
            let site = leaf.map_or(NONE, |leaf| *sites[leaf as usize].get_or_insert_with(|| stacks.site(leaf)));
            stacks.leaves[index] = (node, site);
        }
        stacks
    }

    fn string(&mut self, id: u32) -> u32 {
        let known = &mut self.renumbered[id as usize];
        if *known == NONE {
            *known = self.strings.intern(&self.profile.code.strings[id]);
        }
        *known
    }

    fn function(&mut self, location: u32, name: u32) -> u32 {
        let module = self.profile.code.module_at(location);
        let kind = if module.kernel { Kind::Kernel } else { Kind::User };
        let function = Function { name: self.string(name), module: self.string(module.name), kind };
        self.functions.intern(function)
    }

    fn heading(&mut self, parent: u32, name: &str) -> u32 {
        let function = Function { name: self.strings.intern(name), module: NONE, kind: Kind::Heading };
        let function = self.functions.intern(function);
        self.child(parent, function)
    }

    fn child(&mut self, parent: u32, function: u32) -> u32 {
        self.slots.intern(&mut self.nodes, (parent, function), |node| pair(node.0, node.1))
    }

    fn site(&mut self, location: u32) -> u32 {
        let code = &self.profile.code;
        let module = code.locations[location as usize].module;
        let placed = code.frames_at(location).iter().filter(|frame| frame.file != NONE && frame.line != 0);
        placed.rfold(NONE, |outer, frame| {
            self.string(frame.file);
            let line =
                Line { file: frame.file, number: frame.line, module, function: self.function(location, frame.name) };
            let line = self.lines.intern(line);
            self.sites.intern((outer, line))
        })
    }

    pub(super) fn strings(&self) -> Vec<Cow<'_, str>> {
        self.strings.values.iter().map(|text| printable(text)).collect()
    }

    pub(super) fn pack(&self, numbers: &mut Packed) {
        numbers.count(self.functions.values.len());
        self.functions.values.iter().for_each(|it| numbers.ids([it.name, it.module, it.kind as u32]));
        numbers.count(self.nodes.len());
        for (node, &(parent, function)) in (0u32..).zip(&self.nodes) {
            // A parent is usually close by.
            numbers.ids([node.wrapping_sub(parent), function]);
        }
        numbers.count(self.lines.values.len());
        self.lines
            .values
            .iter()
            .for_each(|it| numbers.ids([self.renumbered[it.file as usize], it.number, it.function]));
        numbers.count(self.sites.values.len());
        self.sites.values.iter().for_each(|&(outer, line)| numbers.ids([outer, line]));
    }
}
