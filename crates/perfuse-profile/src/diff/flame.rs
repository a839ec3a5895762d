//! A comparison as a flame graph.

use super::Diff;
use crate::export::flame::{Paint, Picture};
use crate::intern::NONE;
use crate::model::Profile;
use crate::text::percent;
use crate::tree::{ROOT, Shape, Tree};
use crate::weight::{Scale, Weight};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// The deepest colour stands for at least this many points, or the noise between equal profiles would look like a change.
const LEAST_FULL_SCALE: f64 = 5.0;

impl Diff {
    /// Writes the later profile's flame graph, with frames red where their share grew and blue where it shrank.
    /// Threads are merged.
    pub fn write_flame_graph(&self, weight: Weight, title: &str, mut out: impl Write) -> io::Result<()> {
        // Only shares are compared, and periods give the right ones on both sides.
        let weight = if weight == Weight::Auto { Weight::Period } else { weight };
        let [before, after] = &self.profiles;
        let new_scale = Scale::new(after, weight)?;
        let mut old_scale = Scale::new(before, weight)?;
        // The recordings may list their events in different orders.
        if let Some(&[old, _]) = self.pairs.iter().find(|&&[_, new]| new_scale.is_only_of(new)) {
            old_scale = new_scale.like_for(before, old);
        }
        let old = tree(before, &old_scale);
        let mut new = tree(after, &new_scale);
        new.sort();

        let old_whole = old.call(ROOT).total;
        let new_whole = new.call(ROOT).total;
        let earlier = EarlierWeights::new(&old, &new);
        let was = |node: u32| percent(earlier.of_node[node as usize], old_whole);
        let is = |node: u32| percent(new.call(node).total, new_whole);
        let changes = (0..new.calls.len() as u32).map(|node| (is(node) - was(node)).abs());
        let full_scale = changes.fold(LEAST_FULL_SCALE, f64::max);
        let paint = |node| {
            let change = is(node) - was(node);
            let pale = (236.0 - 130.0 * (change.abs() / full_scale).sqrt()) as u8;
            Paint {
                colour: if change > 0.0 { [240, pale, pale] } else { [pale, pale / 2 + 118, 240] },
                figures: format!("{:.2}% before, {:.2}% after, {change:+.2} points", was(node), is(node)),
            }
        };
        let summary = format!(
            "{} before, {} after. Red grew, blue shrank. Stacks that are gone had {:.2}%.",
            old_scale.describe(old_whole),
            new_scale.describe(new_whole),
            percent(earlier.gone, old_whole)
        );
        let mut notes = self.notes();
        notes.extend(new_scale.doubt.as_ref().map(ToString::to_string));
        Picture { tree: &new, title, summary: &summary, notes: &notes, paint: &paint }.write(&mut out)
    }
}

fn tree<'a>(profile: &'a Profile, scale: &Scale) -> Tree<'a> {
    Tree::new(profile, Shape { threads: false, labels: false, addresses: false }, |entry| scale.of(entry))
}

struct EarlierWeights {
    /// For each node of the later tree.
    of_node: Vec<u64>,
    /// Of the stacks that only the earlier tree has.
    gone: u64,
}

impl EarlierWeights {
    fn new(old: &Tree, new: &Tree) -> Self {
        let key = |node| (new.call(node).parent, &*new.item(node).unique_name);
        let nodes: FxHashMap<_, u32> = (0..new.calls.len() as u32).map(|node| (key(node), node)).collect();
        let mut weights = Self { of_node: vec![0; new.calls.len()], gone: 0 };
        weights.of_node[ROOT as usize] = old.call(ROOT).total;
        let mut counterparts = vec![ROOT];
        for call in &old.calls[1..] {
            let parent = counterparts[call.parent as usize];
            let found = nodes.get(&(parent, &*old.items[call.item].unique_name)).filter(|_| parent != NONE);
            match found {
                Some(&node) => weights.of_node[node as usize] = call.total,
                None if parent != NONE => weights.gone = weights.gone.saturating_add(call.total),
                None => {}
            }
            counterparts.push(found.copied().unwrap_or(NONE));
        }
        weights
    }
}
