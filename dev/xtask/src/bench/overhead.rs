//! What recording takes from the program, and whether it keeps up at a high rate.

use super::measure::median;
use super::record::{number, report};
use super::{Bench, measure};
use anyhow::{Context, Result};
use std::fs;
use std::process::Command;
use testkit::{Goal, figure};

/// Watches the clock for a second, twenty frames down, and prints the percentage of it that went by in pauses. That is
/// far steadier than the run time of a fixed job.
const PAUSES: &str = r#"
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

__attribute__((noinline)) double watch(int depth) {
    volatile char frame[200] = {0};
    if (depth > 0)
        return watch(depth - 1) + frame[0];
    double start = now(), last = start, paused = 0;
    for (double time = start; time < start + 1; last = time, time = now())
        if (time - last > 1e-6)
            paused += time - last;
    return 100 * paused / (last - start);
}

int main(void) { fprintf(stderr, "paused %f\n", watch(20)); }
"#;

pub(super) fn build_pauses(bench: &Bench) -> Result<()> {
    fs::write(bench.folder.join("pauses.c"), PAUSES)?;
    measure(&mut bench.tool("cc -O2 -fno-omit-frame-pointer pauses.c -o pauses")?).map(drop)
}

/// The median percentage for each of these commands, which print it after the word `paused`.
pub(super) fn paused<const N: usize>(mut commands: [Command; N]) -> Result<[f64; N]> {
    let mut runs = [const { Vec::new() }; N];
    for _ in 0..7 {
        for (command, runs) in commands.iter_mut().zip(&mut runs) {
            let errors = measure(command)?.stderr;
            runs.push(errors.lines().find_map(|line| line.strip_prefix("paused ")).context("no result")?.parse()?);
        }
    }
    Ok(runs.map(median))
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    build_pauses(bench)?;
    let [bare, ours, perf] = paused([
        bench.tool("env ./pauses")?,
        bench.perfuse("record ./pauses"),
        bench.tool("perf record -g -F 979 --no-bpf-event -o theirs.data ./pauses")?,
    ])?;
    let detail = format!("{:.2}%, perf {:.2}%, after taking off a bare {bare:.2}%", ours - bare, perf - bare);
    figure("slowdown at 979 Hz, in points above `perf record -g`'s", ours - perf, Goal::AtMost(1.0), &detail);

    let (split, cores) = (bench.split("")?, std::thread::available_parallelism()?.to_string());
    measure(bench.perfuse("record -F 10000 -o ours.data --").arg(&split).args(["3", &cores]))?;
    let mut perf = bench.tool("perf record -F 10000 --no-bpf-event --call-graph dwarf,65528 -o theirs.data --")?;
    measure(perf.arg(&split).args(["1", &cores]))?;
    let counts = |file| {
        let report = report(bench, file)?;
        anyhow::Ok((number(&report["lost"])?, number(&report["samples"])?))
    };
    let ((lost, kept), (perf_lost, perf_kept)) = (counts("ours.data")?, counts("theirs.data")?);
    let detail = format!("of {}; perf loses {:.1}%", lost + kept, 100.0 * perf_lost / (perf_lost + perf_kept));
    figure(&format!("samples lost at 10 kHz on {cores} cores"), lost, Goal::AtMost(0.0), &detail);
    Ok(fs::remove_file(bench.folder.join("theirs.data"))?)
}
