//! What recording waits, timed calls and the heap takes from the program.

use super::measure::median;
use super::record::number;
use super::{Bench, measure, medians};
use anyhow::{Context, Result};
use std::fs;
use std::process::Command;
use testkit::{Goal, figure};

/// Two threads on one CPU that work for the given nanoseconds and hand over. It prints the seconds that it took, and the
/// seconds for which the threads had no CPU.
const SWITCHES: &str = r#"
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];
static long work;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void *take_turns(void *is_first) {
    char byte = 0;
    for (int turn = 0; turn < 100000; turn++) {
        if (!is_first && read(there[0], &byte, 1) != 1) abort();
        for (double end = now(CLOCK_MONOTONIC) + work * 1e-9; now(CLOCK_MONOTONIC) < end;) {}
        if (write((is_first ? there : back)[1], &byte, 1) != 1) abort();
        if (is_first && read(back[0], &byte, 1) != 1) abort();
    }
    return NULL;
}

int main(int count, char **words) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(0, &one);
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back)) abort();
    work = atol(words[1]);
    pthread_t other;
    double start = now(CLOCK_MONOTONIC), cpu = now(CLOCK_PROCESS_CPUTIME_ID);
    pthread_create(&other, NULL, take_turns, NULL);
    take_turns(&other);
    pthread_join(other, NULL);
    double took = now(CLOCK_MONOTONIC) - start;
    fprintf(stderr, "took %f\nwaited %f\n", took, 2 * took - (now(CLOCK_PROCESS_CPUTIME_ID) - cpu));
}
"#;
const TURNS: f64 = 200_000.0;

/// Prints the nanoseconds that each of so many calls took. The function is in assembly, so that its return has a symbol
/// for bpftrace. Like most, it starts with a push.
const CALLS: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

long handle(long number);
__asm__(".text\n.globl handle, handle_return\n.type handle, @function\n.type handle_return, @function\n"
        "handle: .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\nlea 1(%rdi), %rax\npop %rbx\n.cfi_def_cfa_offset 8\n"
        "handle_return: ret\n.cfi_endproc\n.size handle, . - handle\n.size handle_return, 1");

int main(int count, char **words) {
    long calls = atol(words[1]);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long call = 0; call < calls; call = handle(call)) {}
    clock_gettime(CLOCK_MONOTONIC, &end);
    fprintf(stderr, "took %f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / calls);
}
"#;

/// Parses and dumps Python's own library. With `PYTHONMALLOC=malloc`, every object comes from `malloc`.
const OBJECTS: &str = "import ast, glob, os, sys, time
sources = [open(name).read() for name in sorted(glob.glob(os.path.dirname(os.__file__) + '/*.py'))]
start = time.perf_counter()
for source in sources * int(sys.argv[1]):
    ast.dump(ast.parse(source))
print('took', time.perf_counter() - start, file=sys.stderr)
";

fn build(bench: &Bench, name: &str, source: &str) -> Result<()> {
    fs::write(bench.folder.join(format!("{name}.c")), source)?;
    measure(&mut bench.tool(&format!("cc -O2 -g -pthread {name}.c -o {name}"))?).map(drop)
}

fn printed(errors: &str, word: &str) -> Result<f64> {
    let value = errors.lines().find_map(|line| line.strip_prefix(word));
    Ok(value.with_context(|| format!("no {word:?} in {errors}"))?.trim().parse()?)
}

/// The median of what each command prints after `took`.
fn took<const N: usize>(rounds: usize, mut commands: [Command; N]) -> Result<[f64; N]> {
    let mut runs = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (command, runs) in commands.iter_mut().zip(&mut runs) {
            runs.push(printed(&measure(command)?.stderr, "took")?);
        }
    }
    Ok(runs.map(median))
}

/// A peer that needs tracefs, which is mounted for it alone.
fn with_tracefs(bench: &Bench, peer: &Command) -> Result<Command> {
    let mut command = bench.tool("unshare --mount sh -c")?;
    command.args(["mount -t tracefs none /sys/kernel/tracing; exec \"$@\"", "sh"]);
    command.arg(peer.get_program()).args(peer.get_args());
    Ok(command)
}

fn json(bench: &Bench, flags: &str) -> Result<serde_json::Value> {
    let text = crate::process::read(&mut bench.perfuse(&format!("report --no-inline --format json {flags}")))?;
    Ok(serde_json::from_str(&text)?)
}

pub(super) fn waits(bench: &Bench) -> Result<()> {
    build(bench, "switches", SWITCHES)?;
    let [bare_switch] = took(1, [bench.tool("env ./switches 0")?])?.map(|seconds| seconds / TURNS * 1e9);
    let program = format!("./switches {:.0}", (10_000.0 - bare_switch).max(0.0));
    let perf = bench
        .tool(&format!("perf record -e sched:sched_switch --call-graph dwarf --no-bpf-event -o /dev/null {program}"))?;
    let record = || bench.perfuse(&format!("record --off-cpu {program}"));
    let [bare, ours, perf] = took(5, [bench.tool(&format!("env {program}"))?, record(), with_tracefs(bench, &perf)?])?;
    let [ours, perf] = [ours, perf].map(|seconds| 100.0 * (seconds / bare - 1.0));
    let detail = format!("{ours:.1}%, perf {perf:.1}%, at {:.0} switches a second", TURNS / bare);
    figure(
        "`--off-cpu`: slowdown / that of perf's `sched_switch` with stacks",
        ours / perf,
        Goal::AtMost(0.5),
        &detail,
    );

    let waited = printed(&measure(&mut record())?.stderr, "waited")?;
    let report = json(bench, "--weight off-cpu")?;
    let recorded = number(&report["events"][0]["period"])? * 1e-9;
    let detail = format!("{recorded:.3} s of {waited:.3} s; {} records lost", report["lost"]);
    figure("% of the waiting time that is recorded", 100.0 * recorded / waited, Goal::AtLeast(99.0), &detail);
    Ok(())
}

pub(super) fn latency(bench: &Bench) -> Result<()> {
    build(bench, "calls", CALLS)?;
    let histogram = |exit: &str| {
        let script = format!(
            "uprobe:./calls:handle /pid == cpid/ {{ @start[tid] = nsecs; }} \
             {exit} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}"
        );
        with_tracefs(bench, bench.tool("bpftrace -e")?.args([&script, "-c", "./calls 100000"]))
    };
    let record = |calls| bench.perfuse(&format!("record --latency handle ./calls {calls}"));
    let same_probes = histogram("uprobe:./calls:handle_return")?;
    let [ours, same, usual] = took(3, [record(100_000), same_probes, histogram("uretprobe:./calls:handle")?])?;
    let what = "`--latency`: cost of a call / that of bpftrace's histogram";
    let detail = |theirs: f64| format!("{ours:.0} ns and {theirs:.0} ns");
    figure(&format!("{what} over the same two instructions"), ours / same, Goal::AtMost(1.5), &detail(same));
    figure(&format!("{what} with a return probe"), ours / usual, Goal::AtMost(1.5), &detail(usual));

    let short = measure(&mut record(200_000))?.private;
    let long = measure(&mut record(2_000_000))?.private;
    figure(
        "private memory, ten times the calls / one",
        long / short,
        Goal::AtMost(1.2),
        &format!("{long:.1} MB, {short:.1} MB"),
    );
    let counted = number(&json(bench, "--latency")?["functions"][0]["calls"])?;
    figure("calls that are not counted", 2e6 - counted, Goal::AtMost(0.0), "of 2,000,000");
    Ok(())
}

pub(super) fn heap(bench: &Bench) -> Result<()> {
    fs::write(bench.folder.join("objects.py"), OBJECTS)?;
    let mut heaptrack = bench.tool("heaptrack -o theirs /usr/bin/python3 objects.py 1")?;
    heaptrack.env("PYTHONMALLOC", "malloc");
    let [theirs] = took(1, [heaptrack])?;
    for (passes, rounds) in [(1, 5), (10, 3)] {
        let python = format!("env PYTHONMALLOC=malloc /usr/bin/python3 objects.py {passes}");
        let [bare, ours] = took(rounds, [bench.tool(&python)?, bench.perfuse(&format!("record --heap {python}"))])?;
        let allocated = number(&json(bench, "--weight allocated")?["events"][0]["period"])? * 1e-9;
        let peer = if passes == 1 { format!(", heaptrack {theirs:.1} s") } else { String::new() };
        let detail = format!("{ours:.2} s, alone {bare:.2} s{peer}");
        let what = format!("`--heap`: slowdown of Python on `malloc` over {allocated:.0} GB, %");
        figure(&what, 100.0 * (ours / bare - 1.0), Goal::AtMost(5.0), &detail);
    }

    let [_, _, (_, compiler), _] = bench.real_programs()?;
    let compiler = compiler.join(" ");
    let [bare, ours] =
        medians(5, [bench.tool(&format!("env {compiler}"))?, bench.perfuse(&format!("record --heap {compiler}"))])?;
    let detail = format!("{:.3} s to the recorder's exit, alone {:.3} s", ours.wall, bare.wall);
    figure("`--heap`: slowdown of cc1, %", 100.0 * (ours.wall / bare.wall - 1.0), Goal::AtMost(5.0), &detail);
    Ok(())
}
