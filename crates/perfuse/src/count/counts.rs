//! One reading of a group.

use super::Count;
use crate::event::{self, Event};
use perfuse_records::Printable;
use std::{fmt, ops::Index, sync::Arc};

/// The handle of one event of a group, from [`Builder::add`](super::Builder::add).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub(super) builder: u32,
    pub(super) index: usize,
}

/// The events of a group, as they were asked for.
#[derive(Debug, Default)]
pub(super) struct Roster {
    pub(super) builder: u32,
    pub(super) events: Vec<Event>,
}

impl Roster {
    #[inline]
    #[track_caller]
    pub(super) fn index(&self, member: Member) -> usize {
        assert!(member.builder == self.builder, "the member belongs to another group");
        member.index
    }
}

/// The counts of a group's events, looked up by [`Member`] or by position. It displays as a table.
///
/// The default is empty, and is there to be filled by `read_into`.
#[derive(Clone, Default)]
pub struct Counts {
    pub(super) roster: Arc<Roster>,
    pub(super) counts: Vec<Count>,
    /// Room for the kernel's answer.
    pub(super) words: Vec<u64>,
}

impl Counts {
    /// Makes room for a reading of this group, unless that was done before.
    #[inline]
    pub(super) fn prepare(&mut self, roster: &Arc<Roster>, words: usize) {
        if !Arc::ptr_eq(&self.roster, roster) || self.words.len() != words {
            let counts = vec![Count::default(); roster.events.len()];
            *self = Self { roster: roster.clone(), counts, words: vec![0; words] };
        }
    }

    /// The count of the first event that has this name. Modifiers such as `:u` may be left out if only one event fits.
    pub fn get(&self, name: &str) -> Option<Count> {
        event::position_of(&self.roster.events, name).map(|position| self.counts[position])
    }

    /// Each event with its count, in the order in which they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Event, Count)> {
        self.roster.events.iter().zip(self.counts.iter().copied())
    }
}

/// Panics if the member is another group's.
impl Index<Member> for Counts {
    type Output = Count;

    #[inline]
    #[track_caller]
    fn index(&self, member: Member) -> &Count {
        &self.counts[self.roster.index(member)]
    }
}

impl Index<usize> for Counts {
    type Output = Count;

    #[inline]
    fn index(&self, position: usize) -> &Count {
        &self.counts[position]
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (event, count)) in self.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "\n" })?;
            match (count.value(), event.scale()) {
                (Some(value), Some(scale)) => write!(f, "{:>16.3}", value as f64 * scale)?,
                (Some(value), None) => write!(f, "{value:>16}")?,
                (None, _) => write!(f, "{:>16}", count.status())?,
            }
            if let Some(unit) = event.unit() {
                write!(f, " {}", Printable(unit))?;
            }
            write!(f, "  {}", Printable(event.name()))?;
            count.write_doubts(f)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(event, count)| (event.name(), count))).finish()
    }
}
