//! What `perfuse bench` adds to the wall time of `true`, beside hyperfine without a shell.

use super::Bench;
use super::measure::{measure, median};
use anyhow::{Context, Result};
use serde_json::Value;
use std::{fs, process::Command};
use testkit::{Goal, figure};

pub(super) fn run(bench: &Bench) -> Result<()> {
    let reported = |mut command: Command, pointer: &str| -> Result<f64> {
        // With its path, so that neither tool searches for it.
        measure(command.arg("/bin/true"))?;
        let result: Value = serde_json::from_slice(&fs::read(bench.folder.join("result.json"))?)?;
        result.pointer(pointer).and_then(Value::as_f64).with_context(|| format!("no {pointer} in {result}"))
    };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..15 {
        let perfuse = bench.perfuse("bench --runs 200 --warmup 20 --format json -o result.json");
        ours.push(reported(perfuse, "/results/0/metrics/wall_ns/median")? / 1e3);
        let hyperfine = bench.tool("hyperfine -N --runs 200 --warmup 20 --export-json result.json")?;
        theirs.push(reported(hyperfine, "/results/0/median")? * 1e6);
    }
    let ratio = median(ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect());
    let detail = format!("{:.0} µs with the default counters, against {:.0} µs", median(ours), median(theirs));
    figure("the wall time that `bench` reports for `true`, over `hyperfine -N`'s", ratio, Goal::AtMost(1.0), &detail);
    Ok(())
}
