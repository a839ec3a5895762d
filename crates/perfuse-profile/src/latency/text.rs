//! Timed calls as text.

use super::{Latencies, Latency, SlowCall};
use crate::text::{chain, printable};
use perfuse_records::text::{counted, duration, grouped};
use std::io::{self, BufWriter, Write};

const BAR_COLUMNS: u64 = 40;
/// How many of the things that a call did are named.
const MOST_STAYS: usize = 3;

impl Latencies {
    /// Writes each function's percentiles, its histogram and at most `limit` of its slowest calls, in a terminal of this
    /// `width` if there is one. The doubts are not part of it.
    pub fn write_text(&self, out: impl Write, limit: Option<usize>, width: Option<usize>) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        if self.functions.is_empty() {
            writeln!(out, "No timed function was called.")?;
        }
        for function in &self.functions {
            write_figures(function, &mut out)?;
            for call in function.slowest.iter().take(limit.unwrap_or(usize::MAX)) {
                write_call(call, width, &mut out)?;
            }
            writeln!(out)?;
        }
        out.flush()
    }
}

fn write_figures(function: &Latency, out: &mut dyn Write) -> io::Result<()> {
    let Latency { symbol, dso, calls, unfinished, .. } = function;
    let unfinished = if *unfinished > 0 { format!(", and {} unfinished", grouped(*unfinished)) } else { String::new() };
    let total = duration(function.total_ns);
    writeln!(out, "{} ({}): {} in {total}{unfinished}", printable(symbol), printable(dso), counted(*calls, "call"))?;
    if *calls == 0 {
        return Ok(());
    }
    let [min, p50, p90, p99, max] =
        [function.min_ns, function.p50_ns, function.p90_ns, function.p99_ns, function.max_ns].map(duration);
    writeln!(out, "  min {min}, median {p50}, 90% {p90}, 99% {p99}, max {max}\n")?;
    let fullest = function.histogram.iter().map(|bucket| bucket.calls).max().unwrap_or(1);
    for bucket in &function.histogram {
        let bar = "█".repeat((bucket.calls * BAR_COLUMNS).div_ceil(fullest) as usize);
        let line = format!("  below {:>9}  {:>10}  {bar}", duration(bucket.to_ns), grouped(bucket.calls));
        writeln!(out, "{}", line.trim_end())?;
    }
    writeln!(out, "\n  The slowest:")
}

fn write_call(call: &SlowCall, width: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  {:>9}  at {:.6} s, in thread {}", duration(call.ns), call.time_ns as f64 * 1e-9, call.tid)?;
    writeln!(out, "{}", chain("             ", &call.stack, width))?;
    for stay in call.during.iter().take(MOST_STAYS) {
        let lead = format!("             {:>9} {} in ", duration(stay.ns), stay.wait.unwrap_or("running"));
        writeln!(out, "{}", chain(&lead, &[&stay.symbol], width))?;
    }
    Ok(())
}
