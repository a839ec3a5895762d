//! What recording costs Python, beside py-spy, and what it costs the recorder.

use crate::bench::Bench;
use crate::bench::measure::measure;
use crate::bench::overhead::paused;
use anyhow::{Context, Result};
use std::fs;
use testkit::{Goal, figure};

/// Watches the clock for a second, thirty frames down, and prints the percentage of it that went by in pauses. That is
/// far steadier than the run time of a fixed job. Every tenth call is made by C.
const PAUSES: &str = r#"
import sys
from time import perf_counter_ns as clock

def watch(depth, nanoseconds):
    if depth % 10 == 5:
        return next(map(watch, [depth - 1], [nanoseconds]))
    if depth:
        return watch(depth - 1, nanoseconds)
    start = last = clock()
    paused = 0
    while last - start < nanoseconds:
        time = clock()
        if time - last > 2000:
            paused += time - last
        last = time
    return 100 * paused / (last - start)

watch(30, 200_000_000)
print("paused", watch(30, 1_000_000_000), file=sys.stderr)
"#;

pub(in crate::bench) fn run(bench: &Bench) -> Result<()> {
    let tool = |name| testkit::which(name).with_context(|| format!("{name} is missing: run `cargo xtask setup`"));
    let python = tool("python3.13")?.canonicalize()?;
    fs::write(bench.folder.join("pauses.py"), PAUSES)?;
    // py-spy's status is a failure if it notices the program's end before it has waited for it.
    let mut spy = bench.command("sh".into(), "-c");
    spy.arg(r#""$0" record --rate 999 --format raw --output spy.txt -- "$@"; test -s spy.txt"#).arg(tool("py-spy")?);
    let mut commands = [bench.command("env".into(), ""), bench.perfuse("record -F 999 --"), spy];
    for command in &mut commands {
        command.arg(&python).arg("pauses.py");
    }
    let [bare, recorded, spied] = paused(commands)?;
    let slowdown = |paused: f64| 100.0 * ((100.0 - bare) / (100.0 - paused) - 1.0);
    let (ours, theirs) = (slowdown(recorded), slowdown(spied));
    figure("slowdown of Python at 999 Hz, %", ours, Goal::AtMost(5.0), &format!("after taking off a bare {bare:.2}%"));
    figure("the same, as a share of py-spy's", ours / theirs, Goal::AtMost(0.2), &format!("py-spy: {theirs:.1}%"));

    let usage = measure(bench.perfuse("record -F 999 --").arg(&python).args(["-m", "pydoc", "-k", "no such word"]))?;
    let detail = format!("it takes {:.2} s of CPU, pydoc {:.2} s", usage.own_cpu, usage.cpu - usage.own_cpu);
    figure("recorder's memory on pydoc, MB", usage.private, Goal::AtMost(100.0), &detail);
    Ok(())
}
