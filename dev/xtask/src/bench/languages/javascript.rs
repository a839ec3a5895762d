//! What recording costs Node.js, and the recorder.

use crate::bench::Bench;
use crate::bench::measure::measure;
use crate::bench::overhead::paused;
use crate::process::root;
use anyhow::Result;
use std::fs;
use std::process::Command;
use testkit::{Goal, figure};

/// Prints the percentage of a second in which the clock jumped, as seen from fifty frames down.
const PAUSES: &str = r#"
function watch(depth, milliseconds) {
  if (depth > 0) return watch(depth - 1, milliseconds);
  const start = performance.now();
  let last = start, paused = 0;
  for (let time = start; time - start < milliseconds; last = time, time = performance.now())
    if (time - last > 0.002) paused += time - last;
  return 100 * paused / (last - start);
}

for (let i = 0; i < 300; i++) watch(50, 1);
console.error("paused " + watch(50, 1000));
"#;

pub(in crate::bench) fn run(bench: &Bench) -> Result<()> {
    let node = bench.tool("node-26 pauses.js")?;
    let recorder = |node: &Command| {
        let mut command = bench.perfuse("record -F 999 --");
        command.arg(node.get_program()).args(node.get_args());
        command
    };
    fs::write(bench.folder.join("pauses.js"), PAUSES)?;
    let [recorded, bare] = paused([recorder(&node), node])?;
    let detail = format!("after taking off a bare {bare:.2}%");
    figure("slowdown of Node.js at 999 Hz, %", recorded - bare, Goal::AtMost(3.0), &detail);

    fs::write(bench.folder.join("empty.ts"), "")?;
    let mut tsc = bench.tool("node-26")?;
    tsc.arg(root().join("dev/lint/node_modules/typescript/lib/tsc.js"));
    let usage = measure(&mut recorder(tsc.args(["--noEmit", "--lib", "esnext,dom", "empty.ts"])))?;
    let detail = format!("it takes {:.2} s of CPU, tsc {:.2} s", usage.own_cpu, usage.cpu - usage.own_cpu);
    figure("recorder's memory on tsc, MB", usage.private, Goal::AtMost(100.0), &detail);
    Ok(())
}
