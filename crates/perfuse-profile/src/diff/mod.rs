//! Two profiles side by side.

mod flame;
mod pairing;
mod write;

use crate::event::Event;
use crate::model::Profile;
use crate::table::{Cell, Key, Row};
use perfuse_records::doubt::{Doubt, Kind};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::fmt;

/// What the two profiles are called.
const SIDES: [&str; 2] = ["before", "after"];
/// A change of more standard errors than this is no sampling noise.
const SIGNIFICANT_ERRORS: f64 = 3.0;

/// What changed from one profile to another.
///
/// Events are paired by name; if no name is in both, the first of each are. Functions are paired also if the program
/// was rebuilt or renamed, and threads by their names and the order of their starts. Rows are compared by their shares
/// of the period, so that recordings of different lengths compare, and are ordered by the size of the change.
#[derive(Debug)]
pub struct Diff {
    profiles: [Profile; 2],
    keys: Vec<Key>,
    /// The events that are compared, by their positions in each profile.
    pairs: Vec<[usize; 2]>,
    doubts: Vec<DiffDoubt>,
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
        Self { profiles, keys: Key::distinct(keys), pairs, doubts: ranked(doubts) }
    }

    /// The doubts about either profile, and about comparing them, those that matter most first.
    pub fn doubts(&self) -> &[DiffDoubt] {
        &self.doubts
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> Vec<String> {
        self.doubts.iter().map(DiffDoubt::to_string).collect()
    }

    fn sections(&self) -> Vec<Section<'_>> {
        let tables = self.profiles.each_ref().map(|profile| profile.table(&self.keys));
        let section = |pair: &[usize; 2]| {
            let events = [0, 1].map(|side| &self.profiles[side].events[pair[side]]);
            Section::new(events, [0, 1].map(|side| tables[side].rows_of(pair[side])), &self.keys)
        };
        self.pairs.iter().map(section).collect()
    }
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
        raise(Doubt::new(Kind::DIFFERENT_EVENTS).detail(format_args!(
            "{} is compared with {}",
            name(0, old),
            name(1, new)
        )));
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

/// The changes of one pair of events, the largest first.
struct Section<'a> {
    events: [&'a Event; 2],
    changes: Vec<Change<'a>>,
}

struct Change<'a> {
    cells: Vec<Cell<'a>>,
    before: Side,
    after: Side,
    is_significant: bool,
}

/// A row in one of the profiles.
#[derive(Clone, Copy, Default, Serialize)]
struct Side {
    samples: u64,
    period: u64,
    percent: f64,
    total_percent: f64,
    #[serde(skip)]
    squares: f64,
}

impl<'a> Section<'a> {
    fn new(events: [&'a Event; 2], rows: [&[Row<'a>]; 2], keys: &[Key]) -> Self {
        let mut joined: FxHashMap<Vec<Cell>, [Side; 2]> = FxHashMap::default();
        for (side, rows) in rows.iter().enumerate() {
            for row in *rows {
                joined.entry(keys.iter().map(|&key| row.cell(key)).collect()).or_default()[side] = Side {
                    samples: row.samples(),
                    period: row.period(),
                    percent: row.percent(),
                    total_percent: row.total_percent(),
                    squares: row.squares(),
                };
            }
        }
        let change = |(cells, sides @ [before, after]): (_, [Side; 2])| Change {
            cells,
            before,
            after,
            is_significant: is_significant(events, sides),
        };
        let mut changes: Vec<_> = joined.into_iter().map(change).collect();
        changes.sort_by(|a, b| {
            let larger = |size: fn(&Change<'a>) -> f64| size(b).abs().total_cmp(&size(a).abs());
            larger(Change::delta).then(larger(Change::total_delta)).then_with(|| a.cells.cmp(&b.cells))
        });
        Self { events, changes }
    }
}

impl Change<'_> {
    fn delta(&self) -> f64 {
        self.after.percent - self.before.percent
    }

    fn total_delta(&self) -> f64 {
        self.after.total_percent - self.before.total_percent
    }
}

/// Whether a change of share is more than the chance of two samplings explains.
///
/// Samples of unequal periods tell less than as many equal ones, so each event counts for its effective number of
/// samples. A row whose own samples are few and heavy is less certain still, and has the larger of the two variances.
fn is_significant(events: [&Event; 2], rows: [Side; 2]) -> bool {
    let shares = rows.map(|row| row.percent / 100.0);
    let sizes = events.map(Event::effective_samples);
    let pooled = (shares[0] * sizes[0] + shares[1] * sizes[1]) / (sizes[0] + sizes[1]);
    let variance = |side: usize| {
        let (event, share) = (events[side], shares[side]);
        let inside = rows[side].squares * (1.0 - share).powi(2);
        let outside = (event.squares - rows[side].squares) * share.powi(2);
        let own = (inside + outside) / (event.period.max(1) as f64).powi(2);
        own.max(pooled * (1.0 - pooled) / sizes[side])
    };
    (shares[1] - shares[0]).abs() > SIGNIFICANT_ERRORS * (variance(0) + variance(1)).sqrt()
}
