//! A comparison as a flame graph.

use super::Diff;
use super::cost::{Change, Cost, normalizing_factor};
use crate::export::flame::{Paint, Picture};
use crate::intern::NONE;
use crate::model::Profile;
use crate::tree::{ROOT, Shape, Tree};
use crate::weight::{Measure, Scale, Weight, WeightError};
use std::io::{self, Write};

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
        let old_tree = tree(before, &old);
        let mut both = tree(after, &new);
        let [old_whole, new_whole] = [&old_tree, &both].map(|tree| tree.call(ROOT).total);
        let factor = if normalize { normalizing_factor(old_whole as f64, new_whole as f64) } else { 1.0 };

        let counterparts = both.graft(&old_tree);
        let mut changes = vec![Change::default(); both.calls.len()];
        for (node, cost) in costs(before, &old, &old_tree) {
            changes[counterparts[node as usize] as usize].before += cost.scaled(factor);
        }
        for (node, cost) in costs(after, &new, &both) {
            changes[node as usize].after += cost;
        }
        both.reweigh(|node| changes[node as usize].larger().round() as u64);
        both.sort();
        add_callees(&mut changes, &both);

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

fn tree<'a>(profile: &'a Profile, scale: &Scale) -> Tree<'a> {
    Tree::new(profile, Shape { threads: false, labels: false, addresses: false }, |entry| scale.of(entry))
}

/// The cost of each entry, with the node at which it ends.
fn costs(profile: &Profile, scale: &Scale, tree: &Tree) -> impl Iterator<Item = (u32, Cost)> {
    let counts_samples = counts_samples(scale);
    profile.entries.iter().zip(&tree.leaves).filter(|(_, leaf)| **leaf != NONE).map(move |(entry, &leaf)| {
        let by_period = Cost { amount: entry.period as f64, variance: entry.squares };
        (leaf, if counts_samples { Cost::of_samples(entry.samples) } else { by_period })
    })
}

fn add_callees(changes: &mut [Change], tree: &Tree) {
    for (node, call) in tree.calls.iter().enumerate().skip(1).rev() {
        let Change { before, after } = changes[node];
        changes[call.parent as usize].before += before;
        changes[call.parent as usize].after += after;
    }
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
