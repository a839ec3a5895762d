//! A table as JSON.

use super::{Cell, Key, Row, Table};
use crate::heap::HeapSize;
use crate::model::{Profile, StackCounts};
use perfuse_records::doubt::Doubt;
use serde::{Serialize, Serializer};
use std::io::{self, BufWriter, Write};

impl Table<'_> {
    /// Writes one JSON document with the totals, the doubts and all rows.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        write_json(&Document { totals: Totals::new(self.profile), rows: Rows(self) }, &mut out)
    }
}

pub(crate) fn write_json(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, document)?;
    writeln!(out)?;
    out.flush()
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    totals: Totals<'a>,
    rows: Rows<'a>,
}

/// What describes a recording as a whole.
#[derive(Serialize)]
pub(crate) struct Totals<'a> {
    samples: u64,
    lost: u64,
    notes: Vec<String>,
    doubts: &'a [Doubt],
    events: Vec<EventTotals<'a>>,
    stacks: StackCounts,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    heap_sizes: &'a [HeapSize],
}

#[derive(Serialize)]
struct EventTotals<'a> {
    name: &'a str,
    samples: u64,
    period: u64,
}

impl<'a> Totals<'a> {
    pub(crate) fn new(profile: &'a Profile) -> Self {
        let events = profile.events().map(|it| EventTotals { name: it.name(), samples: it.samples, period: it.period });
        Self {
            samples: profile.samples,
            lost: profile.lost,
            notes: profile.notes(),
            doubts: &profile.doubts,
            events: events.collect(),
            stacks: profile.stacks,
            heap_sizes: profile.heap_sizes(),
        }
    }
}

/// Makes each row only as it is written.
struct Rows<'a>(&'a Table<'a>);

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.rows.iter().map(|row| JsonRow::new(row, &self.0.keys)))
    }
}

#[derive(Serialize)]
struct JsonRow<'a> {
    event: &'a str,
    #[serde(flatten)]
    keys: KeyFields<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    srcfile: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inlined: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    folded: Vec<&'a str>,
    samples: u64,
    period: u64,
    total_samples: u64,
    total_period: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    objects: Option<u64>,
}

impl<'a> JsonRow<'a> {
    fn new(row: &Row<'a>, keys: &'a [Key]) -> Self {
        Self {
            event: row.event().name(),
            keys: KeyFields { keys, cells: keys.iter().map(|&key| row.cell(key)).collect() },
            srcfile: row.srcfile().filter(|_| !keys.contains(&Key::Srcfile)),
            inlined: row.is_inlined(),
            folded: row.folded(),
            samples: row.samples(),
            period: row.period(),
            total_samples: row.total_samples(),
            total_period: row.total_period(),
            error: row.error(),
            objects: row.objects(),
        }
    }
}

/// A field for each key of a row.
pub(crate) struct KeyFields<'a> {
    pub(crate) keys: &'a [Key],
    pub(crate) cells: Vec<Cell<'a>>,
}

impl Serialize for KeyFields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.keys.iter().map(|key| key.name()).zip(&self.cells))
    }
}
