//! `record` and `profile` beside perf: start-up, cost on real programs, time to the table, and memory.

use super::{Bench, measure, medians};
use crate::process;
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::time::SystemTime;
use testkit::{Goal, figure};

const PERF_RECORD: &str = "perf record -F 979 --no-bpf-event --call-graph dwarf,65528 -o theirs.data --";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let [ours, perf] = medians(7, [bench.perfuse("record true"), bench.tool("perf record -g --no-bpf-event true")?])?;
    let detail = format!("{:.1} ms, perf {:.1} ms", ours.wall * 1e3, perf.wall * 1e3);
    figure("`record true`: wall time / perf's", ours.wall / perf.wall, Goal::AtMost(0.2), &detail);

    for (name, program) in bench.real_programs()? {
        real_program(bench, name, &program)?;
        if name == "rustc" {
            own_profile(bench, name, &program)?;
        }
    }

    let program = [bench.rust_program()?, vec!["5".into(), "1".into()]].concat();
    let ours = exit_to_table(bench, &program)?;
    measure(bench.tool("perf-6.3 record -F 979 --no-bpf-event --call-graph dwarf -o theirs.data --")?.args(&program))?;
    let perf = measure(&mut bench.tool("perf-6.3 report --stdio -i theirs.data")?)?.wall;
    let detail = format!("{ours:.3} s, perf {perf:.2} s");
    figure("Rust with debug info: perf 6.3's report / exit to table", perf / ours, Goal::AtLeast(10.0), &detail);

    let split = bench.split("")?;
    for command in ["record", "record --flight-recorder 500ms"] {
        let memory = |seconds| measure(bench.perfuse(command).arg(&split).arg(seconds)).map(|used| used.private);
        let (short, long) = (memory("1.5")?, memory("15")?);
        let detail = format!("{long:.1} MB in 15 s, {short:.1} MB in 1.5 s");
        figure(
            &format!("`{command}`: private memory, ten times the run / one"),
            long / short,
            Goal::AtMost(1.2),
            &detail,
        );
    }
    Ok(())
}

fn real_program(bench: &Bench, name: &str, program: &[String]) -> Result<()> {
    let row = |what: &str, value, goal, detail: String| figure(&format!("{name}: {what}"), value, goal, &detail);
    let ours = measure(bench.perfuse("record -o ours.data --").args(program))?.own_cpu;
    let perf = measure(bench.tool(PERF_RECORD)?.args(program))?.own_cpu;
    row("recorder's CPU time / perf's", ours / perf, Goal::AtMost(0.5), format!("{ours:.3} s, perf {perf:.3} s"));

    let size = |file| fs::metadata(bench.folder.join(file)).map(|found| found.len() as f64 * 1e-6);
    let (ours, perf) = (size("ours.data")?, size("theirs.data")?);
    row("perf's file size / ours", perf / ours, Goal::AtLeast(50.0), format!("{ours:.2} MB, perf {perf:.0} MB"));

    let report = report(bench, "ours.data")?;
    let (samples, lost) = (number(&report["samples"])?, number(&report["lost"])?);
    row("samples lost", lost, Goal::AtMost(0.0), format!("of {samples}"));
    let complete = 100.0 * number(&report["stacks"]["complete"])? / samples;
    let perf = rooted_by_perf(bench)?;
    let goal = if name == "rustc" { 99.0 } else { perf };
    row("% of stacks that reach their root", complete, Goal::AtLeast(goal), format!("perf {perf:.1}%"));

    let perf = measure(&mut bench.tool("perf report --stdio --no-inline -i theirs.data")?)?.wall;
    let ours = exit_to_table(bench, program)?;
    row("exit to table / perf's report", ours / perf, Goal::AtMost(1.0), format!("{ours:.3} s, perf {perf:.3} s"));
    Ok(())
}

/// Profiles the recorder with itself, and says where its time goes.
fn own_profile(bench: &Bench, name: &str, program: &[String]) -> Result<()> {
    let mut nested = bench.perfuse("record -F 2999 -o own.data --");
    measure(nested.arg(&bench.perfuse).args(["record", "-o", "ours.data", "--"]).args(program))?;
    let folded = process::read(&mut bench.perfuse("report --format folded -i own.data"))?;
    let mut parts = [
        ("emptying the rings", "perfuse-drain;", 0.0),
        ("copying deep stacks", "perfuse-reader;", 0.0),
        ("reading unwind tables", "perfuse_stacks::cfi::", 0.0),
        ("walking stacks", "Unwinder", 0.0),
        ("looking up names", "perfuse_stacks::symbols::", 0.0),
        ("writing the file", "FileSink", 0.0),
        ("all else", "", 0.0),
    ];
    for (stack, samples) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
        if let Some(part) = parts.iter_mut().find(|part| stack.starts_with("perfuse") && stack.contains(part.1)) {
            part.2 += samples.parse::<f64>()?;
        }
    }
    let all: f64 = parts.iter().map(|part| part.2).sum();
    for (what, _, samples) in parts {
        let what = format!("{name}: % of the recorder's time in {what}");
        figure(&what, 100.0 * samples / all, Goal::None, &format!("{samples} of {all} samples"));
    }
    Ok(())
}

pub(super) fn report(bench: &Bench, file: &str) -> Result<Value> {
    Ok(serde_json::from_str(&process::read(bench.perfuse("report --format json -i").arg(file))?)?)
}

pub(super) fn number(value: &Value) -> Result<f64> {
    value.as_f64().context("the report lacks a number")
}

/// The percentage of perf's stacks that have the first function of a thread in them.
fn rooted_by_perf(bench: &Bench) -> Result<f64> {
    let text =
        process::read(&mut bench.tool("perf script --no-inline --max-stack 2000 -F tid,ip,sym -i theirs.data")?)?;
    let is_root = |line: &str| line.ends_with(" _start") || line.ends_with("clone3") || line.ends_with("clone");
    let stacks: Vec<_> = text.split("\n\n").filter(|stack| !stack.trim().is_empty()).collect();
    let is_rooted = |stack: &str| stack.lines().any(|line| is_root(line) || line.contains("__libc_start_main"));
    Ok(100.0 * stacks.iter().filter(|stack| is_rooted(stack)).count() as f64 / stacks.len() as f64)
}

/// The seconds from the program's end until `profile` has written its table, flame graph and page.
fn exit_to_table(bench: &Bench, program: &[String]) -> Result<f64> {
    measure(bench.perfuse("profile -- sh -c").args([r#""$@" && date +%s.%N > ended"#, "sh"]).args(program))?;
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
    Ok(now - fs::read_to_string(bench.folder.join("ended"))?.trim().parse::<f64>()?)
}
