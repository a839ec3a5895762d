//! The benchmark `producer`: two busy threads with DWARF stacks, through the real service, beside `perfuse record`.

use super::measure::{cpu_of, median, private_memory};
use super::{Bench, measure};
use anyhow::{Context, Result};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};
use testkit::perfetto::{Service, Shell, config};
use testkit::{Goal, figure};

/// The CPU time of each of the program's threads.
const SECONDS: f64 = 4.0;
const ROUNDS: usize = 3;

/// The life of one producer with one session.
#[derive(Debug)]
struct Run {
    /// From its start to the session's end.
    cpu: f64,
    /// The share of a core in the last three quarters of the program's run.
    warm_load: f64,
    private: f64,
    written: f64,
    lost: f64,
    trace_bytes: f64,
    idle_wakeups: f64,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    bench.tool("traced")?;
    let service = Service::started(&bench.folder);
    let program = format!("{} {SECONDS} 2", bench.split("")?.display());
    let (mut runs, mut recorder) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        runs.push(trace(bench, &service, &program, 1000)?);
        recorder.push(measure(&mut bench.perfuse(&format!("record -F 1000 -e cpu-clock -- {program}")))?.own_cpu);
    }
    let of = |field: fn(&Run) -> f64| median(runs.iter().map(field).collect());
    let (ours, theirs) = (of(|run| run.cpu), median(recorder));
    let detail = format!("{:.0} ms against {:.0} ms", ours * 1e3, theirs * 1e3);
    figure("CPU time over `perfuse record`'s", ours / theirs, Goal::AtMost(1.3), &detail);
    let detail = format!("1 kHz, {} samples", of(|run| run.written));
    figure("% of a core, once warm", 100.0 * of(|run| run.warm_load), Goal::AtMost(3.0), &detail);
    figure("private memory, MB", of(|run| run.private), Goal::AtMost(64.0), &detail);
    figure("bytes of trace a sample", of(|run| run.trace_bytes / run.written), Goal::AtMost(60.0), &detail);
    figure("wake-ups with no session", of(|run| run.idle_wakeups), Goal::AtMost(0.0), "in one second");
    let fast = trace(bench, &service, &program, 5000)?;
    figure("samples lost at 5 kHz", fast.lost, Goal::AtMost(0.0), &format!("{} written", fast.written));
    Ok(())
}

fn trace(bench: &Bench, service: &Service, program: &str, hertz: u32) -> Result<Run> {
    let mut shell = Shell::start(&mut Command::new("sh"));
    let producer = service.producer(&mut bench.perfuse(&format!("producer --pid {}", shell.0.pid())));
    let pid = producer.process.pid();
    let tracing = service.trace(&config(&[&format!("timebase {{ frequency: {hertz} }} callstack_sampling {{ }}")]));

    let (start, mut readings, mut private) = (std::time::Instant::now(), Vec::new(), 0.0);
    thread::scope(|scope| {
        let running = scope.spawn(|| shell.run(program));
        while !running.is_finished() {
            readings.push((start.elapsed().as_secs_f64(), cpu_of(pid)?));
            private = private_memory(pid).unwrap_or(0.0).max(private);
            thread::sleep(Duration::from_millis(50));
        }
        anyhow::Ok(())
    })?;
    let (warm, end) = (readings[readings.len() / 4], readings[readings.len() - 1]);
    let trace_bytes = fs::metadata(tracing.stop())?.len() as f64;
    producer.wait_until_idle();
    let (cpu, sleeps) = (cpu_of(pid)?, producer.sleeps());
    thread::sleep(Duration::from_secs(1));

    let log = producer.log();
    let count = |label: &str| {
        let before = log.rsplit_once(label).and_then(|(before, _)| before.split_whitespace().last());
        before.and_then(|number| number.parse::<f64>().ok()).with_context(|| format!("no `{label}` in the log:\n{log}"))
    };
    Ok(Run {
        cpu,
        warm_load: (end.1 - warm.1) / (end.0 - warm.0),
        private,
        written: count("samples written")?,
        lost: count("lost in the kernel")? + count("dropped")? + count("not unwound")?,
        trace_bytes,
        idle_wakeups: (producer.sleeps() - sleeps) as f64,
    })
}
