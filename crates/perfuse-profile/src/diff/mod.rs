//! Two profiles side by side.

mod cost;
mod flame;
mod json;
mod page;
mod pairing;
mod section;
mod text;

use crate::event::Event;
use crate::model::Profile;
use crate::table::{Key, Table};
use perfuse_records::doubt::{Doubt, Kind};
use section::Section;
use serde::Serialize;
use std::fmt;

/// What the two profiles are called.
const SIDES: [&str; 2] = ["before", "after"];

/// What changed from one profile to another.
///
/// Events are paired by name; if no name is in both, the first of each are. Functions are paired also if the program
/// was rebuilt or renamed, and threads by their names and the order of their starts. Rows are compared by their cost, the
/// sum of their periods, and are ordered by the size of the change.
#[derive(Debug)]
pub struct Diff {
    profiles: [Profile; 2],
    keys: Vec<Key>,
    /// The events that are compared, by their positions in each profile.
    pairs: Vec<[usize; 2]>,
    doubts: Vec<DiffDoubt>,
    normalize: bool,
    width: Option<usize>,
}

/// A doubt about one of two profiles, or about comparing them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct DiffDoubt {
    /// `before` or `after`, if it is about one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<&'static str>,
    /// What is wrong.
    #[serde(flatten)]
    pub doubt: Doubt,
}

impl fmt::Display for DiffDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.recording {
            Some(recording) => write!(f, "{recording}: {}", self.doubt),
            None => self.doubt.fmt(f),
        }
    }
}

impl Diff {
    /// Compares two profiles by `keys`. [`Key::Symbol`] alone also matches programs whose files have different names.
    pub fn new(before: &Profile, after: &Profile, keys: &[Key]) -> Self {
        let mut profiles = [before.clone(), after.clone()];
        pairing::align(&mut profiles);
        let mut doubts = Vec::new();
        let pairs = pair_events([before, after], &mut doubts);
        for (recording, profile) in SIDES.map(Some).into_iter().zip(&profiles) {
            doubts.extend(profile.doubts.iter().map(|doubt| DiffDoubt { recording, doubt: doubt.clone() }));
        }
        Self { profiles, keys: Key::distinct(keys), pairs, doubts: ranked(doubts), normalize: false, width: None }
    }

    /// Whether the earlier costs are scaled to the later total, so that shares are compared. It suits recordings of
    /// different amounts of work. Events of different units are always compared so.
    #[must_use]
    pub fn normalize(self, normalize: bool) -> Self {
        Self { normalize, ..self }
    }

    /// Makes its text fit a terminal of this many columns, by [shortening](crate::shorten) names.
    #[must_use]
    pub fn width(self, columns: Option<usize>) -> Self {
        Self { width: columns, ..self }
    }

    /// The doubts about either profile, and about comparing them, those that matter most first.
    pub fn doubts(&self) -> &[DiffDoubt] {
        &self.doubts
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> Vec<String> {
        self.doubts.iter().map(DiffDoubt::to_string).collect()
    }

    fn tables(&self) -> [Table<'_>; 2] {
        self.profiles.each_ref().map(|profile| profile.table(&self.keys))
    }

    fn sections<'a>(&'a self, tables: &'a [Table<'a>; 2]) -> Vec<Section<'a>> {
        let section = |&pair: &[usize; 2]| {
            let events = self.events(pair);
            let rows = [0, 1].map(|side| tables[side].rows_of(pair[side]));
            Section::new(events, rows, &self.keys, self.normalize || !have_one_unit(events))
        };
        self.pairs.iter().map(section).collect()
    }

    fn events(&self, pair: [usize; 2]) -> [&Event; 2] {
        [0, 1].map(|side| &self.profiles[side].events[pair[side]])
    }
}

/// Whether the periods of one event can be subtracted from those of the other.
fn have_one_unit([old, new]: [&Event; 2]) -> bool {
    (old.is_time() && new.is_time()) || old.name_on_any_core() == new.name_on_any_core()
}

fn pair_events(profiles: [&Profile; 2], doubts: &mut Vec<DiffDoubt>) -> Vec<[usize; 2]> {
    let name = |side: usize, event: usize| profiles[side].events[event].name();
    // A program may have run on one core type of a hybrid CPU in one recording, and on another in the other.
    let identity = |side: usize, event: usize| profiles[side].events[event].name_on_any_core();
    let [mut earlier, mut later] = profiles.map(|profile| {
        (0..profile.events.len()).filter(|&event| profile.events[event].samples > 0).collect::<Vec<_>>()
    });
    let mut pairs = Vec::new();
    earlier.retain(|&old| {
        let partner = later.iter().position(|&new| identity(1, new) == identity(0, old));
        pairs.extend(partner.map(|partner| [old, later.remove(partner)]));
        partner.is_none()
    });
    let mut raise = |doubt| doubts.push(DiffDoubt { recording: None, doubt });
    if pairs.is_empty() && !earlier.is_empty() && !later.is_empty() {
        let [old, new] = [earlier.remove(0), later.remove(0)];
        let how = if have_one_unit([&profiles[0].events[old], &profiles[1].events[new]]) { "" } else { ", by shares" };
        let detail = format!("{} is compared with {}{how}", name(0, old), name(1, new));
        raise(Doubt::new(Kind::DIFFERENT_EVENTS).detail(detail));
        pairs.push([old, new]);
    }
    for (side, unpaired) in [earlier, later].into_iter().enumerate() {
        unpaired.into_iter().for_each(|event| raise(Doubt::new(Kind::UNPAIRED_EVENT).event(name(side, event))));
    }
    pairs
}

fn ranked(mut doubts: Vec<DiffDoubt>) -> Vec<DiffDoubt> {
    let mut order: Vec<_> = doubts.iter().map(|it| it.doubt.clone()).collect();
    Doubt::rank(&mut order);
    doubts.sort_by_key(|it| order.iter().position(|doubt| *doubt == it.doubt));
    doubts
}
