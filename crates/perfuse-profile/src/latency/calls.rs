//! The first reading: the durations of all calls, and the slowest.

use super::{Bucket, Latency, SlowCall};
use crate::code::Code;
use crate::function::{self, Title};
use crate::options::Options;
use crate::walk::{ResolvedSample, Walk};
use hdrhistogram::Histogram;
use perfuse_data::{Error, Recording};
use perfuse_recorder::model::{Call, Detail};
use perfuse_records::doubt::Doubt;
use std::collections::BTreeMap;

const SLOWEST: usize = 10;
const DIGITS: u8 = 3;

pub(super) struct Found {
    pub(super) functions: Vec<Latency>,
    /// One for each of their slowest calls, in that order.
    pub(super) spans: Vec<Span>,
    pub(super) doubts: Vec<Doubt>,
}

/// When and where a call ran.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) tid: u32,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) has_moved: bool,
}

struct Slow {
    ns: u64,
    span: Span,
    /// Locations, leaf first.
    stack: Vec<u32>,
}

struct Tally {
    durations: Histogram<u64>,
    /// By the number of bits in the duration.
    buckets: [u64; u64::BITS as usize + 1],
    min_ns: u64,
    total_ns: u64,
    unfinished: u64,
    /// The longest first.
    slowest: Vec<Slow>,
}

pub(super) fn read(recording: &Recording, options: &Options) -> Result<Found, Error> {
    let mut walk = Walk::new(recording, options)?;
    let mut tallies = BTreeMap::<u32, Tally>::new();
    while let Some(sample) = walk.next_sample()? {
        let (Detail::Call(how), Some((_, leaf))) = (sample.detail(), sample.stack().next()) else { continue };
        tallies.entry(leaf.code.function_at(leaf.id)).or_insert_with(Tally::new).add(&sample, how);
    }
    let code = walk.code();
    let mut titles = function::titles(&code.functions.iter().collect::<Vec<_>>());
    // A timed function is told apart only from the others that are.
    let timed: Vec<_> = tallies.keys().map(|&function| &code.functions[function as usize]).collect();
    for (&function, title) in tallies.keys().zip(function::titles(&timed)) {
        titles[function as usize] = title;
    }
    Ok(Found {
        functions: tallies.iter().map(|(&function, tally)| tally.describe(function as usize, code, &titles)).collect(),
        spans: tallies.values().flat_map(|tally| &tally.slowest).map(|call| call.span).collect(),
        doubts: walk.doubts(),
    })
}

impl Tally {
    fn new() -> Self {
        Self {
            durations: Histogram::new(DIGITS).expect("it takes up to five digits"),
            buckets: [0; u64::BITS as usize + 1],
            min_ns: u64::MAX,
            total_ns: 0,
            unfinished: 0,
            slowest: Vec::new(),
        }
    }

    fn add(&mut self, sample: &ResolvedSample, how: Call) {
        let ns = sample.period();
        // Only a damaged file has a duration of centuries, which the histogram refuses.
        if how == Call::Unfinished || self.durations.record(ns).is_err() {
            self.unfinished += 1;
            return;
        }
        self.buckets[(u64::BITS - ns.leading_zeros()) as usize] += 1;
        self.min_ns = self.min_ns.min(ns);
        self.total_ns = self.total_ns.saturating_add(ns);
        let rank = self.slowest.partition_point(|call| call.ns >= ns);
        if rank < SLOWEST {
            let end = sample.record().time().unwrap_or(0);
            let tid = sample.record().tid().unwrap_or(0);
            let span = Span { tid, start: end.saturating_sub(ns), end, has_moved: how == Call::Moved };
            self.slowest.insert(rank, Slow { ns, span, stack: sample.stack().map(|(_, at)| at.id).collect() });
            self.slowest.truncate(SLOWEST);
        }
    }

    fn describe(&self, function: usize, code: &Code, titles: &[Title]) -> Latency {
        let max_ns = self.slowest.first().map_or(0, |call| call.ns);
        let percentile = |percent| self.durations.value_at_percentile(percent).min(max_ns);
        let slow_call = |call: &Slow| {
            let frames = call.stack.iter().flat_map(|&location| code.frames_at(location));
            let names = frames.rev().map(|frame| titles[frame.function as usize].in_binary.to_string());
            // What is inlined at the function's first instruction is not part of the way there.
            let inlined = code.frames_at(call.stack[0]).len() - 1;
            let mut stack: Vec<_> = names.collect();
            stack.truncate(stack.len() - inlined);
            SlowCall { ns: call.ns, tid: call.span.tid, time_ns: 0, stack, during: Vec::new() }
        };
        Latency {
            symbol: titles[function].in_binary.to_string(),
            dso: code.functions[function].binary.name.to_string(),
            calls: self.durations.len(),
            unfinished: self.unfinished,
            total_ns: self.total_ns,
            min_ns: self.min_ns.min(max_ns),
            p50_ns: percentile(50.0),
            p90_ns: percentile(90.0),
            p99_ns: percentile(99.0),
            max_ns,
            histogram: self.histogram(),
            slowest: self.slowest.iter().map(slow_call).collect(),
        }
    }

    fn histogram(&self) -> Vec<Bucket> {
        let bound = |bits: u32| 1u64.checked_shl(bits).unwrap_or(u64::MAX);
        let buckets =
            (0..).zip(self.buckets).map(|(bits, calls)| Bucket { from_ns: bound(bits) / 2, to_ns: bound(bits), calls });
        let mut buckets: Vec<_> = buckets.skip_while(|bucket| bucket.calls == 0).collect();
        buckets.truncate(buckets.iter().rposition(|bucket| bucket.calls > 0).map_or(0, |last| last + 1));
        buckets
    }
}
