//! The recorder on large binaries, families of processes and JIT maps, and unwinding for many CPUs.

use super::{Bench, Usage, library, measure, medians};
use crate::process::{self, cargo};
use anyhow::{Context, Result};
use std::fs;
use std::process::Command;
use testkit::{Goal, figure};

/// Megabytes.
const MEMORY: Goal = Goal::AtMost(64.0);

pub(super) fn memory(bench: &Bench) -> Result<()> {
    let mut build = cargo("build --bin perfuse --config profile.dev.debug=true --target-dir target/large");
    let large = process::build(build.env("CARGO_INCREMENTAL", "0"))?.pop().context("no program was built")?.path;
    let (large_name, million) = (large.display(), bench.million_samples()?);
    let what = format!("a binary of {:.0} MB with debug info", fs::metadata(&large)?.len() as f64 * 1e-6);
    beside_release(bench, &what, &format!("{large_name} report --time 0s..2s -i {}", million.display()))?;

    bench.compile("forks", include_str!("forks.c"))?;
    let tenth = recorded(bench.perfuse("record ./forks 6000 55"))?;
    let whole = beside_release(bench, "550 forks of a process with 6,000 mappings", "./forks 6000 550")?;
    growth("ten times the forks", &tenth, &whole);

    if cfg!(target_arch = "x86_64") {
        bench.compile("jit_map", include_str!("jit_map.c"))?;
        let tenth = recorded(bench.perfuse("record ./jit_map 100000"))?;
        let whole = beside_release(bench, "a JIT map of a million functions", "./jit_map 1000000")?;
        growth("ten times the functions", &tenth, &whole);
    }
    Ok(())
}

fn beside_release(bench: &Bench, what: &str, program: &str) -> Result<Usage> {
    let args = format!("record -- {program}");
    let release = recorded(bench.released(&args)?)?;
    let ours = recorded(bench.perfuse(&args))?;
    let report = measure(&mut bench.perfuse("report"))?;
    let detail = format!(
        "{:.2} s of CPU, and `report` {:.0} MB; the last release {:.0} MB and {:.2} s",
        ours.own_cpu, report.private, release.private, release.own_cpu
    );
    figure(&format!("{what}: the recorder's memory, MB"), ours.private, MEMORY, &detail);
    Ok(ours)
}

/// Removes the map that the program may say it has left.
fn recorded(mut recorder: Command) -> Result<Usage> {
    let usage = measure(&mut recorder)?;
    usage.stderr.lines().filter(|line| line.starts_with("/tmp/perf-")).try_for_each(fs::remove_file)?;
    Ok(usage)
}

fn growth(what: &str, tenth: &Usage, whole: &Usage) {
    let detail = format!(
        "{:.3} s against {:.3} s; {:.0} MB against {:.0}",
        whole.own_cpu, tenth.own_cpu, whole.private, tenth.private
    );
    figure(
        &format!("{what}: the recorder's CPU time, as a ratio"),
        whole.own_cpu / tenth.own_cpu,
        Goal::AtMost(10.0),
        &detail,
    );
}

pub(super) fn unwinding(bench: &Bench) -> Result<()> {
    let [.., (_, rustc)] = bench.real_programs()?;
    let perf = "perf record -F 4000 --call-graph dwarf,32768 -m 8192 --no-bpf-event -o dumps.data";
    measure(bench.tool(perf)?.args(rustc))?;
    library::peer("unwind", &[bench.folder.join("dumps.data")])?;

    let report = "report --no-inline -i dumps.data";
    let mut confined = bench.tool("taskset -c 0")?;
    confined.arg(&bench.perfuse).args(report.split(' '));
    let [one, all] = medians(7, [confined, bench.perfuse(report)])?;
    let detail = format!("{:.3} s and {:.3} s, with reading and naming", one.wall, all.wall);
    figure("`report` of those dumps: all CPUs, times as fast as one", one.wall / all.wall, Goal::None, &detail);
    Ok(())
}
