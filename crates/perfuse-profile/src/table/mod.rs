//! Self and total cost, by any keys.

pub(crate) mod cell;
mod key;
mod write;

pub use key::{Key, UnknownKey};
pub(crate) use write::{Grid, JsonObject};

use crate::code::FrameEntry;
use crate::intern::{Interner, NONE};
use crate::model::{Entry, Event, Profile};
use cell::Cell;
use std::cmp::Reverse;
use std::fmt;

/// A profile's samples, grouped by event and by [`Key`]s. Within an event, the heaviest row comes first.
///
/// A sample's own cost goes to the function whose machine code was running, as in perf. Functions inlined there have
/// rows too, which count it in their totals. Only [`Key::Srcline`] puts it on the innermost inlined function.
#[derive(Debug)]
pub struct Table<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) keys: Vec<Key>,
    rows: Vec<Row<'a>>,
}

/// One row of a [`Table`]. The accessors of keys that the table does not have return `None`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    profile: &'a Profile,
    group: Group,
    part: Part,
    sums: Sums,
    inlined: bool,
}

/// The keys that hold for a sample as a whole; [`NONE`] where the table does not have them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    event: u32,
    comm: u32,
    pid: u32,
    tid: u32,
    cpu: u32,
    label: u32,
    caller: u32,
}

/// The keys that differ from frame to frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Part {
    dso: u32,
    frame: FrameEntry,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    samples: u64,
    period: u64,
    total_samples: u64,
    total_period: u64,
}

impl Profile {
    /// Groups the samples by `keys`, such as [`Key::DEFAULT`].
    pub fn table(&self, keys: &[Key]) -> Table<'_> {
        let mut distinct = Interner::default();
        keys.iter().for_each(|&key| _ = distinct.intern(key));
        let keys = distinct.values;
        let mut rows = sum(self, &keys);
        // Equal weights go by the numbers of the names, which is cheap, and the same in every run.
        rows.sort_unstable_by_key(|&Row { group, part, sums, .. }| {
            (group.event, Reverse((sums.period, sums.samples, sums.total_period)), group, part)
        });
        Table { profile: self, keys, rows }
    }
}

/// The distinct [`Part`]s of a profile's frames.
struct Parts {
    all: Vec<Part>,
    /// The part of each of the code's frames.
    of_frame: Vec<u32>,
    /// For each part, whether it only ever occurs inlined.
    inlined: Vec<bool>,
}

impl Parts {
    fn new(profile: &Profile, keys: &[Key]) -> Self {
        let code = &profile.code;
        let [dso, symbol, srcline] = [Key::Dso, Key::Symbol, Key::Srcline].map(|key| keys.contains(&key));
        let (mut all, mut of_frame, mut inlined) = (Interner::default(), vec![0; code.frames.len()], Vec::new());
        for location in &code.locations {
            let dso = if dso { code.modules[location.module as usize].name } else { NONE };
            for index in location.frames.clone() {
                let FrameEntry { name, file, line } = code.frames[index as usize];
                let (file, line) = if srcline { (file, line) } else { (NONE, 0) };
                let part =
                    all.intern(Part { dso, frame: FrameEntry { name: if symbol { name } else { NONE }, file, line } });
                of_frame[index as usize] = part;
                inlined.resize(all.values.len(), symbol);
                inlined[part as usize] &= index + 1 != location.frames.end;
            }
        }
        Self { all: all.values, of_frame, inlined }
    }
}

/// The distinct groups, and the entries with the number of theirs, sorted by it.
fn grouped<'a>(profile: &'a Profile, keys: &[Key]) -> (Vec<Group>, Vec<(u32, &'a Entry)>) {
    let keep = |key, value| if keys.contains(&key) { value } else { NONE };
    let mut groups = Interner::default();
    let of_context: Vec<u32> = (profile.contexts.iter())
        .map(|context| {
            groups.intern(Group {
                event: context.event,
                comm: keep(Key::Comm, context.comm),
                pid: keep(Key::Pid, context.pid),
                tid: keep(Key::Tid, context.tid),
                cpu: keep(Key::Cpu, context.cpu),
                label: keep(Key::Label, profile.code.label(context.labels)),
                caller: NONE,
            })
        })
        .collect();
    let mut entries: Vec<_> = profile.entries.iter().map(|entry| (of_context[entry.context as usize], entry)).collect();
    if keys.contains(&Key::Caller) {
        for (group, entry) in &mut entries {
            let caller = profile.locations(entry.stack).nth(1).map_or(NONE, |at| profile.code.symbol_at(at));
            *group = groups.intern(Group { caller, ..groups[*group] });
        }
    }
    entries.sort_by_key(|&(group, _)| group);
    (groups.values, entries)
}

fn sum<'a>(profile: &'a Profile, keys: &[Key]) -> Vec<Row<'a>> {
    let (parts, (groups, entries)) = (Parts::new(profile, keys), grouped(profile, keys));
    let parts_at = |location: u32| {
        let frames = &profile.code.locations[location as usize].frames;
        &parts.of_frame[frames.start as usize..frames.end as usize]
    };
    // The caller is that of the sampled function, so a row of it says nothing about the frames further out.
    let depth = if keys.contains(&Key::Caller) { 1 } else { usize::MAX };
    let innermost = keys.contains(&Key::Srcline);
    let mut sums = vec![Sums::default(); parts.all.len()];
    // Each entry stamps the parts that it has been added to, so that recursion counts once.
    let (mut stamps, mut stamp) = (vec![0u32; parts.all.len()], 0);
    let (mut rows, mut touched) = (Vec::new(), Vec::new());
    for members in entries.chunk_by(|a, b| a.0 == b.0) {
        for &(_, entry) in members {
            stamp += 1;
            for location in profile.locations(entry.stack).take(depth) {
                for &part in parts_at(location) {
                    if std::mem::replace(&mut stamps[part as usize], stamp) != stamp {
                        let sums = &mut sums[part as usize];
                        if sums.total_samples == 0 {
                            touched.push(part as usize);
                        }
                        sums.total_samples += entry.samples;
                        sums.total_period = sums.total_period.saturating_add(entry.period);
                    }
                }
            }
            let leaf = parts_at(profile.nodes[entry.stack as usize].location);
            let sums = &mut sums[leaf[if innermost { 0 } else { leaf.len() - 1 }] as usize];
            sums.samples += entry.samples;
            sums.period = sums.period.saturating_add(entry.period);
        }
        let group = groups[members[0].0 as usize];
        rows.extend(touched.drain(..).map(|part| {
            let sums = std::mem::take(&mut sums[part]);
            Row { profile, group, part: parts.all[part], sums, inlined: parts.inlined[part] }
        }));
    }
    rows
}

impl<'a> Table<'a> {
    /// All rows, those of functions that only call others included.
    pub fn rows(&self) -> &[Row<'a>] {
        &self.rows
    }

    /// Orders the rows of each event by their total cost, in place of their own.
    pub fn sort_by_total(&mut self) {
        self.rows.sort_by_key(|row| (row.group.event, Reverse(row.sums.total_period)));
    }

    /// The rows of each event.
    pub(crate) fn sections(&self) -> impl Iterator<Item = &[Row<'a>]> {
        self.rows.chunk_by(|a, b| a.group.event == b.group.event)
    }
}

impl<'a> Row<'a> {
    /// The event whose samples these are.
    pub fn event(&self) -> &'a Event {
        &self.profile.events[self.group.event as usize]
    }

    /// The value of [`Key::Comm`].
    pub fn comm(&self) -> Option<&'a str> {
        self.text(self.group.comm)
    }

    /// The value of [`Key::Pid`], if it was recorded.
    pub fn pid(&self) -> Option<u32> {
        known(self.group.pid)
    }

    /// The value of [`Key::Tid`], if it was recorded.
    pub fn tid(&self) -> Option<u32> {
        known(self.group.tid)
    }

    /// The value of [`Key::Cpu`], if it was recorded.
    pub fn cpu(&self) -> Option<u32> {
        known(self.group.cpu)
    }

    /// The value of [`Key::Label`], if the samples have one.
    pub fn label(&self) -> Option<&'a str> {
        self.text(self.group.label)
    }

    /// The value of [`Key::Dso`]: the file's name without its folder.
    pub fn dso(&self) -> Option<&'a str> {
        self.text(self.part.dso)
    }

    /// The value of [`Key::Symbol`]. Outside every symbol, it is the file and the offset.
    pub fn symbol(&self) -> Option<&'a str> {
        self.text(self.part.frame.name)
    }

    /// The value of [`Key::Srcline`], as a path and a line, if there is debug info.
    pub fn srcline(&self) -> Option<(&'a str, u32)> {
        Some((self.text(self.part.frame.file)?, self.part.frame.line))
    }

    /// The value of [`Key::Caller`], if the stack has one.
    pub fn caller(&self) -> Option<&'a str> {
        self.text(self.group.caller)
    }

    /// Whether the function was only ever seen inlined into others.
    pub fn is_inlined(&self) -> bool {
        self.inlined
    }

    /// The samples taken here.
    pub fn samples(&self) -> u64 {
        self.sums.samples
    }

    /// The sum of their periods.
    pub fn period(&self) -> u64 {
        self.sums.period
    }

    /// The samples taken here or in anything called from here.
    pub fn total_samples(&self) -> u64 {
        self.sums.total_samples
    }

    /// The sum of their periods.
    pub fn total_period(&self) -> u64 {
        self.sums.total_period
    }

    fn text(&self, number: u32) -> Option<&'a str> {
        self.profile.code.strings.get(number)
    }

    pub(crate) fn cell(&self, key: Key) -> Cell<'a> {
        let number = |value: Option<u32>| value.map(|value| Cell::Number(value.into()));
        let cell = match key {
            Key::Comm => self.comm().map(Cell::Text),
            Key::Pid => number(self.pid()),
            Key::Tid => number(self.tid()),
            Key::Cpu => number(self.cpu()),
            Key::Label => self.label().map(Cell::Text),
            Key::Dso => self.dso().map(Cell::Text),
            Key::Symbol => self.symbol().map(Cell::Text),
            Key::Srcline => Some(self.srcline().map_or(Cell::Text(crate::code::UNKNOWN), |(f, l)| Cell::Line(f, l))),
            Key::Caller => self.caller().map(Cell::Text),
        };
        cell.unwrap_or(Cell::Absent)
    }
}

fn known(number: u32) -> Option<u32> {
    (number != NONE).then_some(number)
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row")
            .field("comm", &self.comm())
            .field("dso", &self.dso())
            .field("symbol", &self.symbol())
            .field("samples", &self.samples())
            .field("total_samples", &self.total_samples())
            .finish_non_exhaustive()
    }
}
