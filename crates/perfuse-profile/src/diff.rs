//! Two profiles side by side.

use crate::export::flame::Picture;
use crate::intern::{NONE, Strings};
use crate::model::{Event, Profile};
use crate::table::cell::Cell;
use crate::table::{Grid, JsonObject, Key, Row};
use crate::text::percent;
use crate::tree::{ROOT, Tree};
use crate::weight::{Scale, Weight};
use rustc_hash::FxHashMap;
use std::io::{self, BufWriter, Write};

/// What changed from one profile to another.
///
/// Events are paired by name; if no name is in both, the first of each are. Rows are compared by their shares of the
/// period, so that recordings of different lengths compare, and are ordered by the size of the change.
#[derive(Debug)]
pub struct Diff<'a> {
    profiles: [&'a Profile; 2],
    keys: Vec<Key>,
    sections: Vec<Section<'a>>,
    notes: Vec<String>,
}

#[derive(Debug)]
struct Section<'a> {
    events: [&'a Event; 2],
    changes: Vec<Change<'a>>,
}

#[derive(Debug)]
struct Change<'a> {
    cells: Vec<Cell<'a>>,
    sides: [Side; 2],
}

#[derive(Clone, Copy, Debug, Default)]
struct Side {
    samples: u64,
    period: u64,
    share: f64,
    total_share: f64,
}

impl Change<'_> {
    fn delta(&self) -> f64 {
        self.sides[1].share - self.sides[0].share
    }

    fn total_delta(&self) -> f64 {
        self.sides[1].total_share - self.sides[0].total_share
    }

    /// Whether the change of share is over three standard errors of the two samplings.
    fn is_clear(&self, events: [&Event; 2]) -> bool {
        let [before, after] = events.map(|event| event.samples as f64);
        let pooled = (self.sides[0].share * before + self.sides[1].share * after) / (before + after) / 100.0;
        self.delta().abs() / 100.0 > 3.0 * (pooled * (1.0 - pooled) * (1.0 / before + 1.0 / after)).sqrt()
    }
}

impl<'a> Diff<'a> {
    /// Compares two profiles by `keys`. [`Key::Symbol`] alone also matches programs whose files have different names.
    pub fn new(before: &'a Profile, after: &'a Profile, keys: &[Key]) -> Self {
        let tables = [before.table(keys), after.table(keys)];
        let [old, new] = [&tables[0], &tables[1]].map(|table| table.sections().collect::<Vec<_>>());
        let name = |rows: &[Row<'a>]| rows[0].event().name();
        let partner = |rows| new.iter().find(|other| name(other) == name(rows));
        let mut pairs: Vec<_> = old.iter().filter_map(|&rows| Some([rows, *partner(rows)?])).collect();

        let labelled =
            |side: &'static str, notes: Vec<String>| notes.into_iter().map(move |note| format!("{side}: {note}"));
        let mut notes: Vec<_> = labelled("before", before.notes()).chain(labelled("after", after.notes())).collect();
        if let ([], [old, ..], [new, ..]) = (&pairs[..], &old[..], &new[..]) {
            notes.push(format!("the recordings have different events: {} is compared with {}", name(old), name(new)));
            pairs.push([old, new]);
        }
        for (side, sections) in [old, new].iter().enumerate() {
            let alone = sections.iter().filter(|rows| pairs.iter().all(|pair| name(pair[side]) != name(rows)));
            notes.extend(alone.map(|rows| format!("{} is left out: only one recording has samples of it", name(rows))));
        }
        let keys = tables[0].keys.clone();
        let sections = pairs.into_iter().map(|pair| Section::new(pair, &keys)).collect();
        Self { profiles: [before, after], keys, sections, notes }
    }

    /// The doubts about either profile, and about comparing them.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Writes at most `limit` rows for each event. A star marks a change that sampling noise does not explain.
    pub fn write_text(&self, out: impl Write, limit: Option<usize>) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        for Section { events, changes } in &self.sections {
            writeln!(out, "before  {}\nafter   {}\n", events[0].summary(), events[1].summary())?;
            let mut grid = Grid::new(&["Before", "After", "Change ", "Total", "Cost"], &self.keys);
            for change in changes.iter().take(limit.unwrap_or(usize::MAX)) {
                let [before, after] = change.sides;
                let cost = match (before.period, after.period) {
                    (0, 0) => "-".into(),
                    (0, _) => "new".into(),
                    (_, 0) => "gone".into(),
                    (before, after) => format!("{:.2}×", after as f64 / before as f64),
                };
                let figures = [
                    format!("{:.2}%", before.share),
                    format!("{:.2}%", after.share),
                    format!("{:+.2}{}", change.delta(), if change.is_clear(*events) { '*' } else { ' ' }),
                    format!("{:+.2}", change.total_delta()),
                    cost,
                ];
                grid.push(figures.into_iter().chain(change.cells.iter().map(|cell| cell.shown())));
            }
            grid.write(&mut out, changes.len())?;
        }
        writeln!(out, "Change: of the self share, in points (* beyond sampling noise). Total: the same with callees.")?;
        writeln!(out, "Cost: the self period after, over that before.")?;
        out.flush()
    }

    /// Writes one JSON document with both profiles' totals and all rows.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let mut document = JsonObject::open(&mut out)?;
        for (name, profile) in SIDES.iter().zip(self.profiles) {
            let mut totals = document.object(name)?;
            profile.write_json_totals(&mut totals)?;
            totals.close()?;
        }
        document.field("notes", &self.notes)?;
        let rows = self.sections.iter().flat_map(|section| section.changes.iter().map(|row| (section.events, row)));
        document.objects("rows", rows, |object, (events, change)| {
            object.field("event", events[1].name())?;
            self.keys.iter().zip(&change.cells).try_for_each(|(key, cell)| object.field(key.name(), cell))?;
            for (name, side) in SIDES.iter().zip(change.sides) {
                let mut figures = object.object(name)?;
                figures.field("samples", &side.samples)?;
                figures.field("period", &side.period)?;
                figures.field("percent", &side.share)?;
                figures.field("total_percent", &side.total_share)?;
                figures.close()?;
            }
            object.field("delta", &change.delta())?;
            object.field("significant", &change.is_clear(events))
        })?;
        document.close()?;
        writeln!(out)?;
        out.flush()
    }

    /// Writes the later profile's flame graph, with frames red where their share grew and blue where it shrank.
    /// Threads are merged.
    pub fn write_flame_graph(&self, weight: Weight, title: &str, mut out: impl Write) -> io::Result<()> {
        let [before, after] = self.profiles;
        let (old_scale, new_scale) = (Scale::new(before, weight)?, Scale::new(after, weight)?);
        let (old, mut new) = (Tree::new(before, &old_scale, false), Tree::new(after, &new_scale, false));
        new.sort();
        let (old_whole, new_whole) = (old.call(ROOT).total, new.call(ROOT).total);
        let (earlier, gone) = earlier_weights(&old, &new);
        let shares = |node: u32| (percent(earlier[node as usize], old_whole), percent(new.call(node).total, new_whole));
        // The scale never ends below five points, or the noise between equal profiles would look like a change.
        let largest =
            (0..new.calls.len() as u32).map(shares).fold(5.0, |most: f64, (was, is)| most.max((is - was).abs()));
        let paint = |node| {
            let (was, is) = shares(node);
            let pale = (236.0 - 130.0 * ((is - was).abs() / largest).sqrt()) as u8;
            let colour = if is > was { [240, pale, pale] } else { [pale, pale / 2 + 118, 240] };
            (colour, format!("{was:.2}% before, {is:.2}% after, {:+.2} points", is - was))
        };
        let summary = format!(
            "{} before, {} after. Red grew, blue shrank. Stacks that are gone had {:.2}%.",
            old_scale.describe(old_whole),
            new_scale.describe(new_whole),
            percent(gone, old_whole)
        );
        let notes: Vec<_> = self.notes.iter().chain(&new_scale.note).cloned().collect();
        Picture { tree: &new, title, summary: &summary, notes: &notes, paint: &paint }.write(&mut out)
    }
}

const SIDES: [&str; 2] = ["before", "after"];

impl<'a> Section<'a> {
    fn new(sides: [&[Row<'a>]; 2], keys: &[Key]) -> Self {
        let mut joined: FxHashMap<Vec<Cell>, [Side; 2]> = FxHashMap::default();
        for (side, rows) in sides.iter().enumerate() {
            for row in *rows {
                let whole = row.event().period;
                joined.entry(keys.iter().map(|&key| row.cell(key)).collect()).or_default()[side] = Side {
                    samples: row.samples(),
                    period: row.period(),
                    share: percent(row.period(), whole),
                    total_share: percent(row.total_period(), whole),
                };
            }
        }
        let mut changes: Vec<_> = joined.into_iter().map(|(cells, sides)| Change { cells, sides }).collect();
        changes.sort_by(|a, b| {
            let larger = |size: fn(&Change<'a>) -> f64| size(b).abs().total_cmp(&size(a).abs());
            larger(Change::delta).then(larger(Change::total_delta)).then_with(|| a.cells.cmp(&b.cells))
        });
        Self { events: sides.map(|rows| rows[0].event()), changes }
    }
}

/// The weight in `old` of each node of `new`, and that of the stacks which only `old` has.
fn earlier_weights(old: &Tree, new: &Tree) -> (Vec<u64>, u64) {
    let mut names: Strings = new.names.clone();
    let renamed: Vec<u32> = old.names.values.iter().map(|name| names.intern(name)).collect();
    let nodes: FxHashMap<_, u32> = (0..).zip(&new.calls).map(|(node, call)| ((call.parent, call.name), node)).collect();
    let (mut weights, mut gone) = (vec![0; new.calls.len()], 0u64);
    weights[ROOT as usize] = old.call(ROOT).total;
    let mut counterparts = vec![ROOT];
    for call in &old.calls[1..] {
        let parent = counterparts[call.parent as usize];
        let found = nodes.get(&(parent, renamed[call.name as usize])).filter(|_| parent != NONE);
        match found {
            Some(&node) => weights[node as usize] = call.total,
            None if parent != NONE => gone = gone.saturating_add(call.total),
            None => {}
        }
        counterparts.push(found.copied().unwrap_or(NONE));
    }
    (weights, gone)
}
