//! What `stat` costs on a program that does nothing.

use super::{Bench, medians};
use testkit::{Goal, figure};

pub(super) fn run(bench: &Bench) -> anyhow::Result<()> {
    for (what, events) in [("default events", ""), ("two events", "-e task-clock,page-faults")] {
        let line = format!("stat {events} true");
        let peer = |name| bench.tool(&format!("{name} {line}"));
        let commands = [bench.perfuse(&line), peer("perf")?, peer("perf-6.3")?, bench.tool("true")?];
        let [ours, perf, newer, bare] = medians(101, commands)?.map(|usage| usage.wall * 1e3);
        let detail =
            format!("{ours:.2} ms against {perf:.2} ms; perf 6.3 takes {newer:.2} ms, `true` alone {bare:.2} ms");
        figure(&format!("`stat true`, {what}: wall time over perf's"), ours / perf, Goal::AtMost(1.0 / 3.0), &detail);
    }
    Ok(())
}
