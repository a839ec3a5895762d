//! Attaching to a process with many threads, beside perf.

use super::{Bench, medians};
use crate::process;
use anyhow::{Context, Result};
use std::fs;
use std::process::Command;
use testkit::{Goal, Running, figure, wait_until};

/// Has as many threads as its argument says, all asleep.
const SLEEPERS: &str = "
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static void *rest(void *unused) { for (;;) pause(); return unused; }
int main(int argc, char **argv) {
    pthread_t thread;
    for (int more = atoi(argv[argc - 1]) - 1; more > 0; more--)
        if (pthread_create(&thread, NULL, rest, NULL)) return 1;
    rest(NULL);
}
";

/// Prints what the tool that runs it holds: its descriptors, then its private memory in KiB.
const LOOK_AT_PARENT: &str = "ls /proc/$PPID/fd | wc -l; awk '/^RssAnon:/ { print $2 }' /proc/$PPID/status";

/// What a tool holds while it is attached.
struct Held {
    descriptors: f64,
    megabytes: f64,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    bench.compile("sleepers", SLEEPERS)?;
    for threads in [200, 2000] {
        let target = Running::start(Command::new(bench.folder.join("sleepers")).arg(threads.to_string()));
        let pid = target.pid();
        let count = || fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
        wait_until("all threads run", || count() == threads);

        let record = "record -e cpu-clock -F 979 --call-graph dwarf --no-bpf-event -B -N -o theirs.data";
        let stat = "stat -e task-clock,context-switches,cpu-migrations,page-faults";
        for (name, our_line, perf_line) in [("record", "record", record), ("stat", stat, stat)] {
            let ours = |program: &str| bench.perfuse(&format!("{our_line} -p {pid} -- {program}"));
            let perf = |program: &str| bench.tool(&format!("perf {perf_line} -p {pid} -- {program}"));
            let row = |what: &str, value, goal, detail: String| {
                figure(&format!("`{name} -p`, {threads} threads: {what}"), value, goal, &detail);
            };

            let [our_time, perf_time] = medians(5, [ours("true"), perf("true")?])?.map(|usage| usage.wall * 1e3);
            let detail = format!("{our_time:.0} ms against {perf_time:.0} ms");
            row("time to attach and detach over perf's", our_time / perf_time, Goal::AtMost(1.0), detail);
            let (our_hold, perf_hold) = (held(ours("sh -c"))?, held(perf("sh -c")?)?);
            row("descriptors", our_hold.descriptors, Goal::None, format!("perf {}", perf_hold.descriptors));
            let detail = format!("perf {:.1}", perf_hold.megabytes);
            row("private memory, MB", our_hold.megabytes, Goal::AtMost(64.0), detail);
        }
    }
    Ok(())
}

/// `tool` ends in `sh -c`.
fn held(mut tool: Command) -> Result<Held> {
    let text = process::read(tool.arg(LOOK_AT_PARENT))?;
    let mut lines = text.lines();
    let mut number = || lines.next().and_then(|line| line.trim().parse::<f64>().ok()).context("no figures of the tool");
    Ok(Held { descriptors: number()?, megabytes: number()? * 1024e-6 })
}
