//! `top` beside `perf top -g`, in tmux, on a process that is started here.

use super::Bench;
use super::measure::{cpu_of, private_memory};
use anyhow::{Context, Result, ensure};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};
use testkit::{Goal, Running, Tmux, figure};

/// Memory is looked at after a tenth of it, and at its end.
const RUN: Duration = Duration::from_secs(20);
/// More than all runs on one program take.
const CPU_SECONDS: &str = "600";

/// Times are in seconds, sizes in megabytes.
struct Watched {
    first_figures: f64,
    cpu: f64,
    early_memory: f64,
    late_memory: f64,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    // Both keep their frame pointers, without which `perf top -g` would have no stacks to work on.
    let split = vec![bench.split("-fno-omit-frame-pointer")?.display().to_string()];
    for (name, program) in [("a small C program", split), ("Rust with debug info", bench.rust_program()?)] {
        let mut command = Command::new(&program[0]);
        let target = Running::start(command.args(&program[1..]).args([CPU_SECONDS, "1"]).stdout(Stdio::null()));
        let on_target = |mut command: Command| watch(bench, command.args(["-p", &target.pid().to_string()]));
        let row = |what: &str, value, goal, detail: String| figure(&format!("{name}: {what}"), value, goal, &detail);

        let ours = on_target(bench.perfuse("top"))?;
        let perf = on_target(bench.tool("perf top -g")?)?;
        let slower_perf = on_target(bench.tool("perf top -g -F 499")?)?;
        let detail = format!("perf {:.2} s", perf.first_figures);
        row("seconds to the first figures", ours.first_figures, Goal::AtMost(0.5), detail);
        for (what, theirs) in [("`perf top -g`'s", perf.cpu), ("that of perf at our rate", slower_perf.cpu)] {
            let detail = format!("{:.3} s, perf {theirs:.3} s, in {RUN:?}", ours.cpu);
            row(&format!("CPU time / {what}"), ours.cpu / theirs, Goal::AtMost(0.5), detail);
        }

        // The window is full at the first look.
        let Watched { early_memory, late_memory, .. } = on_target(bench.perfuse("top --window 1s"))?;
        let detail = format!("{late_memory:.1} MB in {RUN:?}, {early_memory:.1} MB in a tenth of that");
        row("private memory, ten times the run / one", late_memory / early_memory, Goal::AtMost(1.2), detail);
    }
    Ok(())
}

fn watch(bench: &Bench, command: &Command) -> Result<Watched> {
    let tmux = Tmux::start(&bench.folder);
    let pid = tmux.value("#{pane_pid}").parse()?;
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
    let start = Instant::now();
    tmux.enter(&format!("exec {}", line.join(" ")));
    tmux.wait_for("% ");
    let first_figures = start.elapsed().as_secs_f64();
    let memory_at = |time: Duration| {
        thread::sleep(time.saturating_sub(start.elapsed()));
        private_memory(pid).with_context(|| format!("{command:?} has ended"))
    };
    let early_memory = memory_at(RUN / 10)?;
    let late_memory = memory_at(RUN)?;
    let cpu = cpu_of(pid)?;
    ensure!(tmux.screen().contains("% "), "{command:?} shows no figures");
    tmux.press("q");
    Ok(Watched { first_figures, cpu, early_memory, late_memory })
}
