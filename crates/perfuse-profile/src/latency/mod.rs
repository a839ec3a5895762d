//! How long the calls of some functions took, and what happened in the slowest.

mod calls;
mod during;
mod text;

use crate::options::Options;
use crate::table::write_json;
use perfuse_data::{Error, Recording};
use perfuse_records::doubt::{self, Doubt};
use serde::Serialize;
use std::io::{self, Write};

/// The timed calls of a recording. Its size does not grow with their number.
///
/// ```no_run
/// use perfuse_profile::{Latencies, Options};
///
/// let recording = perfuse_data::Recording::open("perf.data")?;
/// for function in Latencies::read(&recording, &Options::new())?.functions() {
///     println!("{}: 99% of {} calls within {} ns", function.symbol, function.calls, function.p99_ns);
/// }
/// # Ok::<(), perfuse_profile::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Latencies {
    functions: Vec<Latency>,
    doubts: Vec<Doubt>,
}

/// The calls of one function. Percentiles are right to three digits.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Latency {
    /// The function.
    pub symbol: String,
    /// Its program or library.
    pub dso: String,
    /// The calls that returned.
    pub calls: u64,
    /// Those that were not seen to, and are in no other figure.
    pub unfinished: u64,
    /// The sum of the durations. A recursive call is also in that of its caller.
    pub total_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The median.
    pub p50_ns: u64,
    /// Nine in ten took at most this.
    pub p90_ns: u64,
    /// 99 in 100 did.
    pub p99_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// By powers of two, from the shortest call to the longest.
    pub histogram: Vec<Bucket>,
    /// The ten longest calls, the longest first.
    pub slowest: Vec<SlowCall>,
}

/// The calls within a range of durations.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Bucket {
    /// The start of the range.
    pub from_ns: u64,
    /// Its end, which is not in it.
    pub to_ns: u64,
    /// How many.
    pub calls: u64,
}

/// One call.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SlowCall {
    /// Its duration.
    pub ns: u64,
    /// The thread on which it returned.
    pub tid: u32,
    /// When it began, after the recording's first sample.
    pub time_ns: u64,
    /// Names, outermost first, down to the function.
    pub stack: Vec<String>,
    /// What its thread did meanwhile, the longest first. It is empty for a call that changed threads.
    pub during: Vec<Stay>,
}

/// Time that a thread spent in one function during a call.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stay {
    /// The function, as in a table.
    pub symbol: String,
    /// The name of the [kind of wait](crate::WaitKind); `None` for time on a CPU, which is known from samples.
    pub wait: Option<&'static str>,
    /// How long.
    pub ns: u64,
}

#[derive(Serialize)]
struct Document<'a> {
    notes: Vec<String>,
    doubts: &'a [Doubt],
    functions: &'a [Latency],
}

impl Latencies {
    /// Reads a recording twice: for the calls that pass the options' filters, and for what happened during the slowest.
    pub fn read(recording: &Recording, options: &Options) -> Result<Self, Error> {
        let calls::Found { mut functions, spans, mut doubts } = calls::read(recording, options)?;
        during::fill_in(recording, options, &spans, &mut functions)?;
        functions.sort_by_key(|function| std::cmp::Reverse(function.total_ns));
        Doubt::rank(&mut doubts);
        Ok(Self { functions, doubts })
    }

    /// Those that were called, by their total time.
    pub fn functions(&self) -> &[Latency] {
        &self.functions
    }

    /// Every reason to doubt the numbers.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// The doubts, to word in a program's own terms.
    #[doc(hidden)]
    pub fn doubts_mut(&mut self) -> &mut Vec<Doubt> {
        &mut self.doubts
    }

    /// Writes one JSON document with the doubts and all functions.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let Self { functions, doubts } = self;
        write_json(&Document { notes: doubt::notes(doubts), doubts, functions }, &mut out)
    }
}
