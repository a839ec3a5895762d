//! Self and total cost, by any keys.

mod cell;
mod csv;
mod grid;
mod hierarchy;
mod json;
mod key;
mod text;
mod totals;

pub(crate) use cell::Cell;
pub(crate) use grid::{Grid, fit};
pub(crate) use json::{KeyFields, Totals, write_json};
pub use key::{Key, UnknownKey};

use crate::code::FrameEntry;
use crate::event::Event;
use crate::intern::{Interner, NONE, known};
use crate::model::{Entry, Profile};
use crate::own::{CodeKind, ProgramFrames};
use perfuse_recorder::model::WaitKind;
use std::cmp::Reverse;
use std::fmt;
use totals::{Inclusive, branch_order};

/// A profile's samples, grouped by event and by [`Key`]s. Within an event, the heaviest row comes first.
///
/// A sample's own cost goes to the function whose machine code was running, as in perf. Functions inlined there have
/// rows too, which count it in their totals. Only [`Key::Srcline`] and [`Key::Srcfile`] put it on the innermost inlined function.
///
/// A wait and an allocation go to the innermost function outside the kernel, the C library and the language's runtime.
/// With [`Key::Wait`], the rows of idle threads come after the other waits.
#[derive(Debug)]
pub struct Table<'a> {
    profile: &'a Profile,
    keys: Vec<Key>,
    rows: Vec<Row<'a>>,
    width: Option<usize>,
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
    command_line: u32,
    pid: u32,
    tid: u32,
    cpu: u32,
    label: u32,
    wait: Option<WaitKind>,
    caller: u32,
}

/// The keys that differ from frame to frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Part {
    dso: u32,
    kind: Option<CodeKind>,
    frame: FrameEntry,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    samples: u64,
    period: u64,
    squares: f64,
    occurrences: u64,
    total_samples: u64,
    total_period: u64,
}

impl Profile {
    /// Groups the samples by `keys`, such as [`Key::DEFAULT`].
    pub fn table(&self, keys: &[Key]) -> Table<'_> {
        let keys = Key::distinct(keys);
        let mut rows = sum(self, &keys);
        // Equal weights go by the numbers of the functions, which is cheap, and the same in every run.
        rows.sort_unstable_by_key(|row @ &Row { group, part, sums, .. }| {
            let own = if row.event().counts_samples { sums.samples } else { sums.period };
            (group.event, row.rank(), Reverse((own, sums.samples, sums.total_period)), group, part)
        });
        Table { profile: self, keys, rows, width: None }
    }

    /// [`Key::DEFAULT`], and [`Key::Wait`] before them if the profile's waits have kinds.
    pub fn default_keys(&self) -> Vec<Key> {
        let has_kinds = self.contexts.iter().any(|context| context.wait().is_some());
        has_kinds.then_some(Key::Wait).into_iter().chain(Key::DEFAULT.iter().copied()).collect()
    }
}

/// Which rows come first, whatever their costs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Sampled,
    Idle,
    Caller,
    CallerOfIdle,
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
        let [dso, symbol, srcline, srcfile] =
            [Key::Dso, Key::Symbol, Key::Srcline, Key::Srcfile].map(|key| keys.contains(&key));
        let kinds = keys.contains(&Key::Kind).then(|| profile.kinds());
        let mut all = Interner::default();
        let mut of_frame = vec![0; code.frames.len()];
        let mut inlined = Vec::new();
        for location in &code.locations {
            let dso = if dso { code.modules[location.module as usize].name } else { NONE };
            for index in location.frames.clone() {
                let whole = code.frames[index as usize];
                let frame = FrameEntry {
                    function: if symbol { whole.function } else { NONE },
                    file: if srcline || srcfile { whole.file } else { NONE },
                    line: if srcline { whole.line } else { NONE },
                };
                let kind = kinds.map(|kinds| kinds[whole.function as usize]);
                let part = all.intern(Part { dso, kind, frame });
                of_frame[index as usize] = part;
                inlined.resize(all.values.len(), symbol);
                inlined[part as usize] &= index + 1 != location.frames.end;
            }
        }
        Self { all: all.values, of_frame, inlined }
    }
}

/// The distinct groups, and the entries with the number of theirs, sorted by it.
fn grouped<'a>(profile: &'a Profile, keys: &[Key], frames: &ProgramFrames) -> (Vec<Group>, Vec<(u32, &'a Entry)>) {
    let keep = |key, value| if keys.contains(&key) { value } else { NONE };
    let mut groups = Interner::default();
    let of_context: Vec<u32> = (profile.contexts.iter())
        .map(|context| {
            groups.intern(Group {
                event: context.event,
                comm: keep(Key::Comm, context.comm),
                command_line: keep(Key::Cmdline, context.command_line),
                pid: keep(Key::Pid, context.pid),
                tid: keep(Key::Tid, context.tid),
                cpu: keep(Key::Cpu, context.cpu),
                label: keep(Key::Label, profile.code.label(context.labels)),
                wait: context.wait().filter(|_| keys.contains(&Key::Wait)),
                caller: NONE,
            })
        })
        .collect();
    let mut entries: Vec<_> = profile.entries.iter().map(|entry| (of_context[entry.context as usize], entry)).collect();
    if keys.contains(&Key::Caller) {
        for (group, entry) in &mut entries {
            let stack = frames.of(entry).map_or(entry.stack, |shown| shown.stack);
            let caller = profile.locations(stack).nth(1).map_or(NONE, |at| profile.code.function_at(at));
            *group = groups.intern(Group { caller, ..groups[*group] });
        }
    }
    entries.sort_by_key(|&(group, _)| group);
    (groups.values, entries)
}

fn sum<'a>(profile: &'a Profile, keys: &[Key]) -> Vec<Row<'a>> {
    let parts = Parts::new(profile, keys);
    let program_frames = ProgramFrames::new(profile);
    let (groups, entries) = grouped(profile, keys, &program_frames);
    let parts_from = |location: u32, first: Option<u32>| {
        let frames = &profile.code.locations[location as usize].frames;
        &parts.of_frame[first.unwrap_or(frames.start) as usize..frames.end as usize]
    };
    // The caller is that of the sampled function, so a row of it says nothing about the frames further out.
    let has_callers = !keys.contains(&Key::Caller);
    let innermost = keys.contains(&Key::Srcline) || keys.contains(&Key::Srcfile);
    let order = branch_order(&profile.nodes);
    let mut sums = vec![Sums::default(); parts.all.len()];
    let mut totals = Inclusive::new(&profile.nodes, parts.all.len(), |location| parts_from(location, None));
    let mut stacks = Vec::new();
    let mut rows = Vec::new();
    for members in entries.chunk_by(|a, b| a.0 == b.0) {
        for &(_, entry) in members {
            let shown = program_frames.of(entry);
            let stack = shown.map_or(entry.stack, |shown| shown.stack);
            let node = profile.nodes[stack as usize];
            let leaf = parts_from(node.location, shown.map(|shown| shown.frame));
            let callers = if has_callers { node.parent } else { NONE };
            let (samples, period) = (entry.samples, entry.period);
            stacks.push(totals::Stack { order: order[stack as usize], callers, leaf, samples, period });

            let sums = &mut sums[leaf[if innermost || shown.is_some() { 0 } else { leaf.len() - 1 }] as usize];
            sums.samples += samples;
            sums.period = sums.period.saturating_add(period);
            sums.squares += entry.squares;
            sums.occurrences += entry.occurrences;
        }
        let group = groups[members[0].0 as usize];
        rows.extend(totals.sum(&mut stacks).map(|total| {
            let part = total.part as usize;
            let own = std::mem::take(&mut sums[part]);
            let sums = Sums { total_samples: total.samples, total_period: total.period, ..own };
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
        self.rows
            .sort_by_key(|row| (row.group.event, row.wait() == Some(WaitKind::Idle), Reverse(row.sums.total_period)));
    }

    /// Makes its text fit a terminal of this many columns, by [shortening](crate::shorten) names.
    pub fn set_width(&mut self, columns: Option<usize>) {
        self.width = columns;
    }

    /// Drops the rows whose total cost is less than this percentage of their event's.
    #[doc(hidden)]
    pub fn retain_from(&mut self, percent: f64) {
        self.rows.retain(|row| row.total_percent() >= percent);
    }

    /// Drops the rows that have no cost of their own.
    #[doc(hidden)]
    pub fn retain_sampled(&mut self) {
        self.rows.retain(|row| row.samples() > 0);
    }

    /// The rows of one of the profile's events.
    pub(crate) fn rows_of(&self, event: usize) -> &[Row<'a>] {
        let start_of = |event| self.rows.partition_point(|row| (row.group.event as usize) < event);
        &self.rows[start_of(event)..start_of(event + 1)]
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

    /// The value of [`Key::Cmdline`], if it was recorded.
    pub fn cmdline(&self) -> Option<&'a str> {
        self.profile.code.command_lines.get(self.group.command_line)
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

    /// The value of [`Key::Wait`], if the samples are waits of a known kind.
    pub fn wait(&self) -> Option<WaitKind> {
        self.group.wait
    }

    /// The value of [`Key::Dso`]: the file's name without its folder.
    pub fn dso(&self) -> Option<&'a str> {
        self.text(self.part.dso)
    }

    /// The value of [`Key::Symbol`]: the function's name, with its parameters, its file or its binary if another
    /// function has that name too. Outside every symbol, it is the file and an offset.
    pub fn symbol(&self) -> Option<&'a str> {
        let title = self.profile.titles.get(self.part.frame.function as usize)?;
        Some(if self.part.dso == NONE { &title.anywhere } else { &title.in_binary })
    }

    /// The value of [`Key::Kind`]. A table with [`Key::Symbol`] has it too.
    pub fn kind(&self) -> Option<CodeKind> {
        self.part.kind.or_else(|| Some(self.profile.kinds()[known(self.part.frame.function)? as usize]))
    }

    /// All functions that the code may be, if the linker kept one copy for several.
    fn folded(&self) -> Vec<&'a str> {
        let function = self.profile.code.functions.get(self.part.frame.function as usize);
        let Some(function) = function.filter(|function| !function.alternatives().is_empty()) else { return Vec::new() };
        [&function.name].into_iter().chain(function.alternatives()).map(|name| &**name).collect()
    }

    /// The value of [`Key::Srcline`], as a path and a line, if there is debug info.
    pub fn srcline(&self) -> Option<(&'a str, u32)> {
        self.srcfile().zip(known(self.part.frame.line))
    }

    /// The path of [`Key::Srcfile`] or [`Key::Srcline`], if there is debug info.
    pub fn srcfile(&self) -> Option<&'a str> {
        self.text(self.part.frame.file)
    }

    /// The value of [`Key::Caller`], if the stack has one.
    pub fn caller(&self) -> Option<&'a str> {
        Some(&self.profile.titles.get(self.group.caller as usize)?.anywhere)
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

    /// The row's own part of its event, from 0 to 100. It goes by period.
    pub fn percent(&self) -> f64 {
        self.event().percent_of(self.sums.samples, self.sums.period)
    }

    /// The same with everything that is called from here.
    pub fn total_percent(&self) -> f64 {
        self.event().percent_of(self.sums.total_samples, self.sums.total_period)
    }

    /// For the heap: by how many bytes [`period`](Self::period) may be off, as two standard errors at most.
    pub fn error(&self) -> Option<u64> {
        self.event().heap.map(|_| (2.0 * self.sums.squares.sqrt()) as u64)
    }

    /// For the heap: about how many allocations the samples stand for.
    pub fn objects(&self) -> Option<u64> {
        self.event().heap.map(|_| self.sums.occurrences)
    }

    fn rank(&self) -> Rank {
        match (self.sums.samples > 0, self.wait() == Some(WaitKind::Idle)) {
            (true, false) => Rank::Sampled,
            (true, true) => Rank::Idle,
            (false, false) => Rank::Caller,
            (false, true) => Rank::CallerOfIdle,
        }
    }

    pub(crate) fn squares(&self) -> f64 {
        self.sums.squares
    }

    fn text(&self, number: u32) -> Option<&'a str> {
        self.profile.code.strings.get(number)
    }

    pub(crate) fn cell(&self, key: Key) -> Cell<'a> {
        let number = |value: Option<u32>| value.map(|value| Cell::Number(value.into()));
        let cell = match key {
            Key::Comm => self.comm().map(Cell::Text),
            Key::Cmdline => self.cmdline().map(Cell::Text),
            Key::Srcfile => Some(Cell::Text(self.srcfile().unwrap_or(crate::code::UNKNOWN))),
            Key::Pid => number(self.pid()),
            Key::Tid => number(self.tid()),
            Key::Cpu => number(self.cpu()),
            Key::Label => self.label().map(Cell::Text),
            Key::Wait => self.wait().map(|kind| Cell::Text(kind.name())),
            Key::Dso => self.dso().map(Cell::Text),
            Key::Kind => self.kind().map(|kind| Cell::Text(kind.name())),
            Key::Symbol => self.symbol().map(Cell::Text),
            Key::Srcline => Some(self.srcline().map_or(Cell::Text(crate::code::UNKNOWN), |(f, l)| Cell::Line(f, l))),
            Key::Caller => self.caller().map(Cell::Text),
        };
        cell.unwrap_or(Cell::Absent)
    }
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
