//! `perfuse annotate` beside `perf annotate`, on the hottest function of a large binary with debug info.

use super::inputs::PYTHON;
use super::{Bench, measure, medians};
use crate::process;
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::Path;
use testkit::{Goal, figure};

const RECORD: &str = "perf record -e cpu-clock:u --no-bpf-event -o perf.data --";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let python = testkit::which("python3.13").context("python3.13 is missing: run `cargo xtask setup`")?;
    fs::write(bench.folder.join("rows.py"), PYTHON)?;
    measure(bench.tool(RECORD)?.arg(&python).arg("rows.py"))?;
    compare(bench, "CPython", &python.canonicalize()?)?;

    let parser = bench.rust_program()?;
    measure(bench.tool(RECORD)?.args(&parser).args(["5", "1"]))?;
    compare(bench, "a Rust program", Path::new(&parser[0]))
}

fn compare(bench: &Bench, what: &str, binary: &Path) -> Result<()> {
    let name = binary.file_name().context("a binary has a name")?.display();
    let table = process::read(&mut bench.tool(&format!("perf report --stdio --quiet --sort symbol --dsos {name}"))?)?;
    let (_, function) = table.lines().find_map(|row| row.split_once("[.] ")).context("perf names no function")?;
    let function = function.split("  ").next().unwrap_or(function);
    let hottest: Value =
        serde_json::from_str(&process::read(&mut bench.perfuse(&format!("annotate --format json --dsos {name}")))?)?;
    let hottest = &hottest["functions"][0];

    let mut ours = bench.perfuse("annotate --full");
    ours.arg(hottest["symbol"].as_str().context("we name no function")?);
    let mut theirs = bench.tool("perf annotate --stdio")?;
    theirs.arg(function);
    let [ours, theirs] = medians(5, [ours, theirs])?;
    let detail = format!(
        "{:.3} s; {:.2} s; {} instructions in a binary of {:.0} MB",
        ours.wall,
        theirs.wall,
        hottest["instructions"].as_array().map_or(0, Vec::len),
        fs::metadata(binary)?.len() as f64 / 1e6
    );
    let title = format!("a function of {what}: times as fast as `perf annotate --stdio`");
    figure(&title, theirs.wall / ours.wall, Goal::AtLeast(10.0), &detail);
    Ok(())
}
