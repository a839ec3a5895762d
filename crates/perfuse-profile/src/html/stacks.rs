//! The stacks, twice: merged by function for the graphs, and by location for source lines and instructions.

use super::packed::Packed;
use crate::intern::{Interner, NONE, Strings};
use crate::model::Profile;
use crate::paths::Paths;
use crate::shorten;
use crate::text::printable;
use crate::tree::{Items, Shape};

/// Each function also has its name in this many columns, for where the whole does not fit.
const SHORT_WIDTHS: [usize; 3] = [52, 34, 20];
/// Follows the numbers of [`CodeKind`](crate::CodeKind).
const HEADING: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Line {
    /// In the profile's strings.
    pub(super) file: u32,
    pub(super) number: u32,
    /// In the page's functions.
    function: u32,
    pub(super) module: u32,
}

/// A frame of a location.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// The site that it was inlined into, or [`NONE`].
    pub(super) outer: u32,
    /// In the page's functions.
    function: u32,
    /// [`NONE`] if it is unknown.
    pub(super) line: u32,
}

/// What the page has of a profile's code, under the page's own numbers: only that which some sample passes through.
pub(super) struct Stacks<'a> {
    profile: &'a Profile,
    pub(super) items: Items<'a>,
    /// In `items`.
    pub(super) functions: Interner<u32>,
    /// The profile's locations.
    pub(super) locations: Interner<u32>,
    /// The innermost site of each of `locations`.
    pub(super) site_of: Vec<u32>,
    pub(super) sites: Interner<Site>,
    pub(super) lines: Interner<Line>,
    /// The tree by function.
    pub(super) calls: Preorder,
    /// The profile's tree by location, with each node one further on to make room for a root.
    pub(super) stacks: Preorder,
    /// The profile's entries in the order of their stacks, which keeps the page's passes over them within the CPU's cache.
    pub(super) entries: Vec<u32>,
}

impl<'a> Stacks<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let shape = Shape { threads: false, ..Shape::shared(profile) };
        let mut items = Items::new(profile, shape);
        let mut tree = Paths::root(&mut items);
        let leaves = Paths::new(profile, shape).add_all(&mut tree, &mut items, |_| true);
        let mut functions = Interner::default();
        let calls = tree.edges().map(|call| Node { parent: call.parent, value: functions.intern(call.label) });
        let calls = Preorder::new(&calls.collect::<Vec<_>>(), leaves.iter().copied());
        drop(tree);

        let mut nodes = vec![Node { parent: NONE, value: NONE }];
        nodes.extend(profile.nodes.iter().map(|it| Node { parent: it.parent.wrapping_add(1), value: it.location }));
        let mut stacks = Preorder::new(&nodes, profile.entries.iter().map(|entry| entry.stack + 1));
        drop(nodes);
        let mut locations = Interner::default();
        for node in &mut stacks.nodes[1..] {
            node.value = locations.intern(node.value);
        }

        let (mut sites, mut lines) = (Interner::default(), Interner::default());
        let innermost_site = |&location: &u32| {
            let module = profile.code.locations[location as usize].module;
            profile.code.frames_at(location).iter().rfold(NONE, |outer, frame| {
                let function = functions.intern(items.of_function(frame.function));
                let line = Line { file: frame.file, number: frame.line, function, module };
                let line = if frame.file == NONE || frame.line == 0 { NONE } else { lines.intern(line) };
                sites.intern(Site { outer, function, line })
            })
        };
        let site_of = locations.values.iter().map(innermost_site).collect();
        let mut entries: Vec<_> = (0..profile.entries.len() as u32).collect();
        entries.sort_by_key(|&entry| stacks.leaves[entry as usize]);
        Self { profile, items, functions, locations, site_of, sites, lines, calls, stacks, entries }
    }

    /// Packs the tables, and returns the strings that they refer to.
    pub(super) fn pack(&self, numbers: &mut Packed) -> Strings {
        let mut strings = Strings::default();
        let mut is_inlined = vec![true; self.functions.values.len()];
        for site in self.sites.values.iter().filter(|site| site.outer == NONE) {
            is_inlined[site.function as usize] = false;
        }
        numbers.count(self.functions.values.len());
        for (&item, is_inlined) in self.functions.values.iter().zip(is_inlined) {
            let name = printable(&self.items[item].name);
            let kind = self.items.code_kind(item);
            numbers.ids([strings.intern(&name)]);
            numbers.ids(SHORT_WIDTHS.map(|width| strings.intern(&shorten(&name, width))));
            numbers.ids([
                self.items[item].binary.map_or(NONE, |binary| strings.intern(&printable(binary))),
                kind.map_or(HEADING, |kind| kind as u32),
                u32::from(is_inlined && kind.is_some()),
            ]);
        }
        numbers.count(self.lines.values.len());
        for line in &self.lines.values {
            let file = strings.intern(&printable(&self.profile.code.strings[line.file]));
            numbers.ids([file, line.number, line.function]);
        }
        numbers.count(self.sites.values.len());
        self.sites.values.iter().for_each(|site| numbers.ids([site.outer, site.function, site.line]));
        numbers.count(self.site_of.len());
        self.site_of.iter().for_each(|&site| numbers.ids([site]));
        self.calls.pack(numbers);
        self.stacks.pack(numbers);
        strings
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Node {
    pub(super) parent: u32,
    pub(super) value: u32,
}

/// A tree in which each node is followed by all those below it, so that the page can skip a branch or sum it as a range.
pub(super) struct Preorder {
    pub(super) nodes: Vec<Node>,
    /// Where each of the given leaves went.
    pub(super) leaves: Vec<u32>,
}

impl Preorder {
    /// Keeps the root, which is the first of `nodes`, and the paths to `leaves`. A parent comes before its children.
    fn new(nodes: &[Node], leaves: impl Iterator<Item = u32> + Clone) -> Self {
        let mut sizes = vec![0u32; nodes.len()];
        leaves.clone().chain([0]).for_each(|leaf| sizes[leaf as usize] = 1);
        for (index, node) in nodes.iter().enumerate().skip(1).rev() {
            if sizes[index] > 0 {
                sizes[node.parent as usize] = sizes[node.parent as usize].max(1) + sizes[index];
            }
        }
        let mut ordered = vec![nodes[0]; sizes[0] as usize];
        let mut positions = vec![0; nodes.len()];
        let mut next_child = vec![1; nodes.len()];
        for (index, node) in nodes.iter().enumerate().skip(1).filter(|&(index, _)| sizes[index] > 0) {
            let position = next_child[node.parent as usize];
            next_child[node.parent as usize] += sizes[index];
            next_child[index] = position + 1;
            positions[index] = position;
            ordered[position as usize] = Node { parent: positions[node.parent as usize], value: node.value };
        }
        Self { nodes: ordered, leaves: leaves.map(|leaf| positions[leaf as usize]).collect() }
    }

    /// Each node has how far back its parent is, which is mostly 1, and its value.
    fn pack(&self, numbers: &mut Packed) {
        numbers.count(self.nodes.len());
        for (position, node) in (0u32..).zip(&self.nodes) {
            numbers.ids([position.wrapping_sub(node.parent), node.value]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preorder_puts_branches_together_and_drops_those_without_samples() {
        let nodes = |pairs: &[(u32, u32)]| pairs.iter().map(|&(parent, value)| Node { parent, value }).collect();
        let scattered: Vec<_> = nodes(&[(NONE, 10), (0, 11), (0, 12), (1, 13), (1, 14), (2, 15), (3, 16)]);
        let tree = Preorder::new(&scattered, [5, 6, 1].into_iter());
        assert_eq!(tree.nodes, nodes(&[(NONE, 10), (0, 11), (1, 13), (2, 16), (0, 12), (4, 15)]));
        assert_eq!(tree.leaves, [5, 3, 1]);
    }
}
