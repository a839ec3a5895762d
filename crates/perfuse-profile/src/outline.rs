//! A profile by function under one weight, for a view that is explored: totals, callers and callees, and threads.
//!
//! It owns what it shows, so it can be kept beside its profile.

use crate::CodeKind;
use crate::intern::known;
use crate::model::Profile;
use crate::tree::{Shape, Tree};
use crate::weight::{Scale, Weight, WeightError};
use perfuse_records::text::counted;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::Arc;

/// The call tree, and the items that are in it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outline {
    pub items: Vec<Item>,
    /// The root first, each call before those that it makes, and siblings by name.
    pub calls: Vec<Call>,
    /// What is weighed, and how much of it there is.
    pub summary: String,
}

/// A function, or a heading above stacks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Item {
    /// Enough where its callers or its binary are shown too.
    pub name: String,
    /// Enough on its own.
    pub unique_name: Arc<str>,
    /// `None` for a heading.
    pub code: Option<Code>,
    /// The weight of the samples that were taken in its machine code, as in a table.
    pub own: u64,
    /// That of the samples with it in their stack.
    pub total: u64,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Code {
    /// The function's number in the profile.
    pub function: u32,
    pub binary: Arc<str>,
    pub kind: CodeKind,
    /// Whether it was only ever seen inlined into others.
    pub is_inlined: bool,
}

/// A node of the tree.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call {
    pub item: usize,
    pub parent: Option<usize>,
    /// The first call that is not below it.
    pub end: usize,
    pub total: u64,
}

/// A caller or a callee, and the weight of the stacks that have that call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Neighbour {
    pub item: usize,
    pub weight: u64,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Thread {
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    /// The last that it had.
    pub name: String,
    pub weight: u64,
}

impl Outline {
    pub fn new(profile: &Profile, weight: Weight) -> Result<Self, WeightError> {
        let scale = Scale::new(profile, weight)?;
        let mut tree = Tree::new(profile, Shape::FULL, |entry| scale.of(entry));
        tree.sort();
        let mut own = vec![0u64; profile.code.functions.len()];
        let frames = crate::own::ProgramFrames::new(profile);
        for entry in &profile.entries {
            let own = &mut own[frames.function(entry) as usize];
            *own = own.saturating_add(scale.of(entry));
        }
        let mut has_code = vec![false; own.len()];
        for location in 0..profile.code.locations.len() as u32 {
            has_code[profile.code.function_at(location) as usize] = true;
        }
        let item_of = |number: u32| Item {
            name: tree.items[number].name.to_string(),
            unique_name: tree.items[number].unique_name.as_ref().into(),
            code: tree.items.code_kind(number).map(|kind| Code {
                function: number,
                binary: profile.code.functions[number as usize].binary.name.clone(),
                kind,
                is_inlined: !has_code[number as usize],
            }),
            own: own.get(number as usize).copied().unwrap_or(0),
            total: 0,
        };

        let mut items = Vec::new();
        let mut renumbered = vec![None; tree.items.all.len()];
        let mut calls: Vec<Call> = Vec::with_capacity(tree.calls.len());
        let mut path: Vec<usize> = Vec::new();
        for (node, depth) in tree.depth_first(0) {
            let call = tree.call(node);
            let item = *renumbered[call.item as usize].get_or_insert_with(|| {
                items.push(item_of(call.item));
                items.len() - 1
            });
            path.drain(depth..).for_each(|ended| calls[ended].end = calls.len());
            calls.push(Call { item, parent: path.last().copied(), end: tree.calls.len(), total: call.total });
            path.push(calls.len() - 1);
        }
        let summary = summary(&scale, calls[0].total);
        let mut outline = Self { items, calls, summary };
        for Neighbour { item, weight } in outline.sum_by(|call| Some(call.item)) {
            outline.items[item].total = weight;
        }
        Ok(outline)
    }

    /// The weight of all stacks.
    pub fn total(&self) -> u64 {
        self.calls[0].total
    }

    /// The item of this unique name.
    pub fn find(&self, unique_name: &str) -> Option<usize> {
        self.items.iter().position(|item| item.code.is_some() && *item.unique_name == *unique_name)
    }

    pub fn children(&self, call: usize) -> impl Iterator<Item = usize> {
        let inside = move |child: usize| (child < self.calls[call].end).then_some(child);
        std::iter::successors(inside(call + 1), move |&child| inside(self.calls[child].end))
    }

    /// What calls an item, heaviest first. Above a stack's outermost function is its thread, or another heading.
    pub fn callers(&self, item: usize) -> Vec<Neighbour> {
        self.sum_by(|call| self.caller_of(call).filter(|_| call.item == item))
    }

    /// What an item calls, heaviest first.
    pub fn callees(&self, item: usize) -> Vec<Neighbour> {
        self.sum_by(|call| (self.caller_of(call) == Some(item)).then_some(call.item))
    }

    /// The weight of the stacks that have any of the wanted items, which are given by position.
    pub fn weight_through(&self, wanted: &[bool]) -> u64 {
        self.sum_by(|call| wanted[call.item].then_some(0)).first().map_or(0, |all| all.weight)
    }

    fn caller_of(&self, call: &Call) -> Option<usize> {
        Some(self.calls[call.parent?].item)
    }

    /// Adds each call to the item that `key` gives it, unless it is below another of that key: so recursion counts once.
    fn sum_by(&self, key: impl Fn(&Call) -> Option<usize>) -> Vec<Neighbour> {
        let mut sums: Vec<_> = (0..self.items.len()).map(|item| Neighbour { item, weight: 0 }).collect();
        let mut counted_until = vec![0; sums.len()];
        for (position, call) in self.calls.iter().enumerate() {
            if let Some(item) = key(call).filter(|&item| position >= counted_until[item]) {
                sums[item].weight = sums[item].weight.saturating_add(call.total);
                counted_until[item] = call.end;
            }
        }
        sums.retain(|sum| sum.weight > 0);
        sums.sort_by_key(|sum| Reverse(sum.weight));
        sums
    }
}

fn summary(scale: &Scale, total: u64) -> String {
    let samples = counted(scale.samples(), "sample");
    match scale.name {
        "samples" => samples,
        name if scale.is_time => format!("{} of {name}, {samples}", scale.describe(total)),
        _ => format!("{}, {samples}", scale.describe(total)),
    }
}

/// The threads that have some weight, heaviest first.
pub fn threads(profile: &Profile, weight: Weight) -> Result<Vec<Thread>, WeightError> {
    let scale = Scale::new(profile, weight)?;
    let mut weights = vec![0u64; profile.contexts.len()];
    for entry in &profile.entries {
        let weight = &mut weights[entry.context as usize];
        *weight = weight.saturating_add(scale.of(entry));
    }
    let mut by_id = FxHashMap::<u32, Thread>::default();
    for (context, weight) in profile.contexts.iter().zip(weights).filter(|&(_, weight)| weight > 0) {
        let earlier = by_id.get(&context.tid).map_or(0, |thread| thread.weight);
        let thread = Thread {
            pid: known(context.pid),
            tid: known(context.tid),
            name: profile.code.strings[context.comm].into(),
            weight: earlier.saturating_add(weight),
        };
        by_id.insert(context.tid, thread);
    }
    let mut threads: Vec<_> = by_id.into_values().collect();
    threads.sort_by_key(|thread| (Reverse(thread.weight), thread.tid));
    Ok(threads)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The stacks `main;a` of 1, `main;a;b` of 2, `main;a;b;a` of 4 and `main;a;b;a;b` of 8, and `main;b` of 16.
    fn recursive() -> Outline {
        let item = |name: &str| Item { name: name.into(), unique_name: name.into(), code: None, own: 0, total: 0 };
        let call = |item, parent, end, total| Call { item, parent, end, total };
        let calls = vec![
            call(0, None, 6, 31),
            call(1, Some(0), 5, 15),
            call(2, Some(1), 5, 14),
            call(1, Some(2), 5, 12),
            call(2, Some(3), 5, 8),
            call(2, Some(0), 6, 16),
        ];
        Outline { items: ["main", "a", "b"].map(item).into(), calls, summary: String::new() }
    }

    #[test]
    fn a_recursive_call_counts_once_in_each_stack() {
        let outline = recursive();
        let neighbour = |item, weight| Neighbour { item, weight };
        assert_eq!(outline.callers(1), [neighbour(0, 15), neighbour(2, 12)]);
        assert_eq!(outline.callees(1), [neighbour(2, 14)]);
        assert_eq!(outline.callers(2), [neighbour(0, 16), neighbour(1, 14)]);
        assert_eq!(outline.weight_through(&[false, false, true]), 30);
        assert_eq!(outline.children(0).collect::<Vec<_>>(), [1, 5]);
    }
}
