//! A comparison as a flame graph.

use super::Diff;
use super::cost::{Change, Cost, normalizing_factor};
use crate::export::flame::{FINEST, Paint, Picture};
use crate::intern::NONE;
use crate::model::Profile;
use crate::paths::Paths;
use crate::tree::{Call, Items, Shape, Tree};
use crate::trie::{Edge, Trie};
use crate::weight::{Measure, Scale, Weight, WeightError};
use std::collections::BTreeMap;
use std::io::{self, Write};

const SHAPE: Shape = Shape { threads: false, labels: false, addresses: false };
const UNCHANGED: [u8; 3] = [226, 226, 226];

impl Diff {
    /// Writes a flame graph of the stacks of both profiles, each as wide as it was in the one where it cost more. A frame
    /// is red if its cost grew, blue if it shrank or is gone, and grey if noise explains the change. Threads are merged.
    pub fn write_flame_graph(&self, weight: Weight, title: &str, mut out: impl Write) -> io::Result<()> {
        self.draw(weight, title, &self.notes(), &mut out)
    }

    pub(super) fn draw(&self, weight: Weight, title: &str, notes: &[String], out: &mut dyn Write) -> io::Result<()> {
        let Scales { old, new, normalize } = self.scales(weight)?;
        let [before, after] = &self.profiles;
        let old_whole = whole(before, &old);
        let new_whole = whole(after, &new);
        let factor = if normalize { normalizing_factor(old_whole as f64, new_whole as f64) } else { 1.0 };

        let mut items = Items::new(after, SHAPE);
        items.merge_namesakes();
        let mut stacks = Paths::root(&mut items);
        let new_leaves = Paths::new(after, SHAPE).add_all(&mut stacks, &mut items, |entry| new.of(entry) > 0);
        let mut items = items.joined_by(before, SHAPE);
        let old_leaves = Paths::new(before, SHAPE).add_all(&mut stacks, &mut items, |entry| old.of(entry) > 0);
        let mut own = BTreeMap::<u32, Frame>::new();
        for (node, cost) in costs(before, &old, &old_leaves) {
            own.entry(node).or_default().change.before += cost.scaled(factor);
        }
        for (node, cost) in costs(after, &new, &new_leaves) {
            own.entry(node).or_default().change.after += cost;
        }
        own.values_mut().for_each(|frame| frame.width = frame.change.larger().round() as u64);
        let (calls, changes) = wide_enough(&stacks, own);
        let mut both = Tree::of_calls(items, calls);
        both.sort();

        // A profile without samples has no unit.
        let unit = if new_whole > 0 { &new } else { &old };
        let paint = |node: u32| {
            let change = changes[node as usize];
            Paint { colour: colour(change), figures: figures(change, unit) }
        };
        let scaled = if normalize { " (scaled to the same total)" } else { "" };
        let summary = format!(
            "{} before{scaled}, {} after. Red grew, blue shrank or is gone, grey is within noise. Width is the larger cost.",
            old.describe(old_whole),
            new.describe(new_whole),
        );
        let notes: Vec<_> = notes.iter().cloned().chain(new.doubt.as_ref().map(ToString::to_string)).collect();
        Picture { tree: &both, title, summary: &summary, notes: &notes, paint: &paint }.write(out)
    }

    fn scales(&self, weight: Weight) -> Result<Scales<'_>, WeightError> {
        // Periods compare also where the rates differ.
        let weight = if weight == Weight::Auto { Weight::Period } else { weight };
        let [before, after] = &self.profiles;
        let new = Scale::new(after, weight)?;
        let mut old = Scale::new(before, weight)?;
        let mut is_comparable = old.is_time && new.is_time;
        // The recordings may list their events in different orders.
        if let Some(&pair) = self.pairs.iter().find(|pair| new.is_only_of(pair[1])) {
            old = new.like_for(before, pair[0]);
            is_comparable = super::have_one_unit(self.events(pair)) && counts_samples(&old) == counts_samples(&new);
        }
        let are_sampled = old.samples() > 0 && new.samples() > 0;
        Ok(Scales { normalize: are_sampled && (self.normalize || !is_comparable), old, new })
    }
}

struct Scales<'a> {
    old: Scale<'a>,
    new: Scale<'a>,
    normalize: bool,
}

fn counts_samples(scale: &Scale) -> bool {
    scale.measures.contains(&Measure::Samples)
}

fn whole(profile: &Profile, scale: &Scale) -> u64 {
    profile.entries.iter().fold(0, |sum, entry| sum.saturating_add(scale.of(entry)))
}

/// The cost of each entry, with the node at which it ends.
fn costs(profile: &Profile, scale: &Scale, leaves: &[u32]) -> impl Iterator<Item = (u32, Cost)> {
    let counts_samples = counts_samples(scale);
    profile.entries.iter().zip(leaves).filter(|(_, leaf)| **leaf != NONE).map(move |(entry, &leaf)| {
        let by_period = Cost { amount: entry.period as f64, variance: entry.squares };
        (leaf, if counts_samples { Cost::of_samples(entry.samples) } else { by_period })
    })
}

/// What is drawn of a node.
#[derive(Clone, Copy, Default)]
struct Frame {
    width: u64,
    change: Change,
}

impl Frame {
    fn absorb(&mut self, callee: Self) {
        self.width = self.width.saturating_add(callee.width);
        self.change.before += callee.change.before;
        self.change.after += callee.change.after;
    }
}

/// The nodes that a picture shows, numbered anew, and their changes with those of their callees. `open` has the nodes at
/// which stacks end. Sums are carried up from there, so that the many nodes that are too narrow take no memory.
fn wide_enough(tree: &Trie, mut open: BTreeMap<u32, Frame>) -> (Vec<Call>, Vec<Change>) {
    let least = open.values().fold(0, |sum, frame| frame.width.saturating_add(sum)) / FINEST;
    let mut kept = Vec::new();
    let mut carried = None;
    for (node, edge) in tree.edges().enumerate().rev() {
        let node = node as u32;
        let mut frame =
            open.last_entry().filter(|last| *last.key() == node).map(|last| last.remove()).unwrap_or_default();
        carried.take().into_iter().for_each(|callee| frame.absorb(callee));
        if frame.width >= least {
            kept.push((node, frame));
        }
        match edge.parent {
            NONE => {}
            parent if parent + 1 == node => carried = Some(frame),
            parent => open.entry(parent).or_default().absorb(frame),
        }
    }
    kept.reverse();
    let call = |&(node, frame): &(u32, Frame)| {
        let Edge { parent, label } = tree.edge(node);
        let parent = kept.binary_search_by_key(&parent, |&(node, _)| node).map_or(NONE, |position| position as u32);
        Call { parent, item: label, total: frame.width }
    };
    (kept.iter().map(call).collect(), kept.iter().map(|(_, frame)| frame.change).collect())
}

/// The deepest colours are those of what is new and of what is gone.
fn colour(change: Change) -> [u8; 3] {
    if !change.is_significant() {
        return UNCHANGED;
    }
    let pale = (215.0 - 115.0 * change.amount().abs() / change.larger()) as u8;
    if change.amount() > 0.0 { [245, pale, pale] } else { [pale, pale / 2 + 115, 245] }
}

fn figures(change: Change, scale: &Scale) -> String {
    let amounts = [change.before.amount, change.after.amount, change.amount().abs()];
    let [before, after, difference] = amounts.map(|amount| scale.describe(amount.round() as u64));
    format!("{before} before, {after} after, {}{difference}, {}", change.sign(), change.ratio())
}
