//! For each stack that waited, the stack that ended the wait.

use super::Waker;
use crate::model::{Entry, Profile};
use crate::own::ProgramFrames;
use crate::table::{Totals, write_json};
use crate::text::{chain, printable};
use perfuse_recorder::model::WaitKind;
use perfuse_records::text::{counted, duration};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};

/// Waits of one stack that one stack ended. Stacks are names, outermost first and without the kernel's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Wakeup<'a> {
    /// The name of the threads that waited.
    pub comm: &'a str,
    /// What they waited for.
    #[serde(serialize_with = "by_name")]
    pub kind: WaitKind,
    /// The program's function that waited, as in a table.
    pub symbol: &'a str,
    /// Where they waited.
    pub stack: Vec<&'a str>,
    /// The name of the threads that woke them.
    pub waker_comm: Option<&'a str>,
    /// The program's function that did.
    pub waker_symbol: Option<&'a str>,
    /// `None` for a timer, a device or a process that was not recorded, and where it is unknown.
    pub waker: Option<Vec<&'a str>>,
    /// How many waits.
    pub count: u64,
    /// For how many nanoseconds they were blocked.
    pub ns: u64,
}

fn by_name<S: Serializer>(kind: &WaitKind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(kind.name())
}

/// All of a profile's, the longest first and idle ones last.
#[derive(Debug)]
pub struct Wakeups<'a> {
    profile: &'a Profile,
    waits: Vec<Wakeup<'a>>,
}

impl Profile {
    /// Who ended the waits. It needs [`Options::wakers`](crate::Options::wakers).
    pub fn wakeups(&self) -> Wakeups<'_> {
        let frames = ProgramFrames::new(self);
        let mut waits = Vec::<Wakeup>::new();
        let mut positions = FxHashMap::default();
        for entry in &self.entries {
            let Some(kind) = self.context(entry).wait().filter(|&kind| kind != WaitKind::Runnable) else { continue };
            let new = self.wakeup(entry, kind, &frames);
            let key = (new.comm, kind, new.stack.clone(), new.waker_comm, new.waker.clone());
            let position = *positions.entry(key).or_insert_with(|| {
                waits.push(new);
                waits.len() - 1
            });
            waits[position].count += entry.occurrences;
            waits[position].ns = waits[position].ns.saturating_add(entry.period);
        }
        waits.sort_by_key(|wait| (wait.kind == WaitKind::Idle, Reverse(wait.ns)));
        Wakeups { profile: self, waits }
    }

    fn wakeup(&self, entry: &Entry, kind: WaitKind, frames: &ProgramFrames) -> Wakeup<'_> {
        let context = self.context(entry);
        let waker = self.wakers.get(context.waker as usize);
        Wakeup {
            comm: &self.code.strings[context.comm],
            kind,
            symbol: &self.titles[frames.function(entry) as usize].anywhere,
            stack: self.names_outside_kernel(self.locations(entry.stack)),
            waker_comm: waker.map(|waker| &self.code.strings[waker.comm]),
            waker_symbol: waker.map(|waker| &*self.titles[self.waking_function(waker, frames) as usize].anywhere),
            waker: waker.map(|waker| self.names_outside_kernel(waker.stack.iter().copied())),
            count: 0,
            ns: 0,
        }
    }

    /// The program's function that woke another thread.
    pub(crate) fn waking_function(&self, waker: &Waker, frames: &ProgramFrames) -> u32 {
        let shown = waker.stack.iter().find_map(|&location| frames.at(location));
        shown.map_or_else(|| self.code.function_at(waker.stack[0]), |frame| self.code.frames[frame as usize].function)
    }

    /// Outermost first, of locations that are leaf first.
    fn names_outside_kernel(&self, locations: impl Iterator<Item = u32>) -> Vec<&str> {
        let locations = locations.filter(|&location| !self.code.module_at(location).binary.kernel);
        let frames = locations.flat_map(|location| self.code.frames_at(location));
        let mut names: Vec<_> = frames.map(|frame| &*self.titles[frame.function as usize].in_binary).collect();
        names.reverse();
        names
    }
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    totals: Totals<'a>,
    waits: &'a [Wakeup<'a>],
}

impl<'a> Wakeups<'a> {
    /// In their order.
    pub fn waits(&self) -> &[Wakeup<'a>] {
        &self.waits
    }

    /// Writes one JSON document with the totals, the doubts and all waits.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        write_json(&Document { totals: Totals::new(self.profile), waits: &self.waits }, &mut out)
    }

    /// Writes at most `limit` of them for people, in a terminal of this `width` if there is one.
    pub fn write_text(&self, out: impl Write, limit: Option<usize>, width: Option<usize>) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let shown = &self.waits[..limit.unwrap_or(usize::MAX).min(self.waits.len())];
        for wait in shown {
            let [time, symbol, comm] = [duration(wait.ns).into(), printable(wait.symbol), printable(wait.comm)];
            let symbol = crate::shorten(&symbol, width.map_or(usize::MAX, |width| width / 2));
            writeln!(out, "{time} in {} ({}) at {symbol}, in {comm}", counted(wait.count, "wait"), wait.kind)?;
            writeln!(out, "{}", chain("    waited   ", &wait.stack, width))?;
            match wait.waker_comm.zip(wait.waker.as_ref()) {
                Some((comm, stack)) => {
                    writeln!(out, "{}\n", chain(&format!("    woken by {}: ", printable(comm)), stack, width))?
                }
                None => writeln!(out, "    woken by no thread that was recorded\n")?,
            }
        }
        match self.waits.len() - shown.len() {
            _ if self.waits.is_empty() => writeln!(out, "No thread was blocked.")?,
            0 => {}
            more => writeln!(out, "… and {}", counted(more as u64, "more stack"))?,
        }
        out.flush()
    }
}
