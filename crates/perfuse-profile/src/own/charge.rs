//! Stacks with only the user's code in them.

use super::CodeKind;
use crate::code::{Code, LocationEntry};
use crate::intern::{NONE, known};
use crate::model::{Entry, Node, Profile};
use crate::trie::Trie;
use std::ops::Range;
use std::sync::Arc;

impl Profile {
    /// The profile with only the [user's own](crate::OwnCode) frames in its stacks, so that the cost of a library, a
    /// runtime or the kernel is the self cost of the innermost line of the user's that led there. A stack with no such
    /// line stays whole.
    ///
    /// Read with [`Options::lines`](crate::Options::lines), or leave it all to
    /// [`Options::charge_own_code`](crate::Options::charge_own_code).
    #[must_use]
    pub fn charged_to_own_code(&self) -> Self {
        self.clone().charge()
    }

    /// Whether it is [charged to the user's own code](Self::charged_to_own_code).
    #[doc(hidden)]
    pub fn is_charged(&self) -> bool {
        self.is_charged
    }

    pub(crate) fn charge(mut self) -> Self {
        let is_own: Vec<bool> = self.kinds().iter().map(|&kind| kind == CodeKind::Own).collect();
        let own_locations = add_own_locations(Arc::make_mut(&mut self.code), &is_own);
        let own_stacks = add_own_stacks(Arc::make_mut(&mut self.nodes), &own_locations);
        self.move_entries(|entry| {
            Entry::new(entry.context, known(own_stacks[entry.stack as usize]).unwrap_or(entry.stack))
        });
        self.is_charged = true;
        self.add_up();
        self
    }
}

/// Adds a location for each frame of the user's, so that an inlined one can have a cost of its own. Returns those of each
/// former location, outermost first.
fn add_own_locations(code: &mut Code, is_own: &[bool]) -> Vec<Range<u32>> {
    let mut added = Vec::new();
    for location in 0..code.locations.len() {
        let whole = code.locations[location].clone();
        let first = code.locations.len() as u32;
        let own_frames =
            whole.frames.clone().rev().filter(|&frame| is_own[code.frames[frame as usize].function as usize]);
        code.locations.extend(own_frames.map(|frame| LocationEntry { frames: frame..frame + 1, ..whole }));
        added.push(first..code.locations.len() as u32);
    }
    added
}

/// Adds the stacks that are made of those locations. Returns that of each former stack, or [`NONE`].
fn add_own_stacks(nodes: &mut Vec<Node>, own_locations: &[Range<u32>]) -> Vec<u32> {
    let mut added = Trie::default();
    let mut own_stacks = Vec::with_capacity(nodes.len());
    for node in nodes.iter() {
        let callers = own_stacks.get(node.parent as usize).copied().unwrap_or(NONE);
        let locations = own_locations[node.location as usize].clone();
        own_stacks.push(locations.fold(callers, |parent, location| added.intern(parent, location)));
    }
    let first = nodes.len() as u32;
    let moved = |stack: u32| known(stack).map_or(NONE, |stack| first + stack);
    nodes.extend(added.edges().map(|edge| Node { parent: moved(edge.parent), location: edge.label }));
    own_stacks.into_iter().map(moved).collect()
}
