//! `serve`, on processes that are started here, and the tower layer.

use super::Bench;
use super::measure::{cpu_of, private_memory};
use crate::process::{self, cargo};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};
use testkit::{Goal, Running, figure, http};

/// What a store asks for, again and again.
const SCRAPE: &str = "/debug/pprof/profile?seconds=10";
const SCRAPES: usize = 3;
/// More than a run takes.
const CPU_SECONDS: &str = "600";
const EARLY_ROUNDS: u32 = 1000;
const ALL_ROUNDS: u32 = 10_000;

struct Served {
    process: Running,
    address: SocketAddr,
}

/// What a process holds. Sizes are in megabytes.
struct Held {
    private: f64,
    descriptors: f64,
}

impl Served {
    fn start(bench: &Bench, target: &Running, flags: &str) -> Result<Self> {
        let mut command = bench.perfuse(&format!("serve --listen 0 -p {} {flags}", target.pid()));
        let mut process = Running::start(command.stderr(Stdio::piped()));
        let mut line = String::new();
        BufReader::new(process.0.stderr.as_mut().context("no pipe")?).read_line(&mut line)?;
        let (_, url) = line.split_once("http://").with_context(|| format!("`serve` said: {line}"))?;
        Ok(Self { address: url.trim_end().trim_end_matches('/').parse()?, process })
    }

    fn scrape(&self) {
        http::get(self.address, SCRAPE);
        http::get(self.address, "/metrics");
    }

    fn held(&self) -> Result<Held> {
        let pid = self.process.pid();
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd"))?.count() as f64;
        Ok(Held { private: private_memory(pid).context("`serve` has ended")?, descriptors })
    }

    /// In megabytes, with its rings and the files that it maps.
    fn peak_memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.pid()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        Ok(peak.context("`serve` has ended")?.parse::<f64>()? * 1024e-6)
    }
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    let split = vec![bench.split("-fomit-frame-pointer")?.display().to_string()];
    let rust = bench.rust_program()?;
    two_busy_cores(bench, "a small C program", &split, "")?;
    two_busy_cores(bench, "a Rust program", &rust, "")?;
    two_busy_cores(bench, "the same with `--debug-info`", &rust, "--debug-info")?;
    staying_on(bench)
}

fn two_busy_cores(bench: &Bench, name: &str, program: &[String], flags: &str) -> Result<()> {
    let mut command = Command::new(&program[0]);
    let target = Running::start(command.args(&program[1..]).args([CPU_SECONDS, "2"]).stdout(Stdio::null()));
    let served = Served::start(bench, &target, flags)?;
    served.scrape();
    let start = Instant::now();
    let (first_cpu, target_before) = (cpu_of(served.process.pid())?, cpu_of(target.pid())?);
    (0..SCRAPES).for_each(|_| served.scrape());
    let wall = start.elapsed().as_secs_f64();
    let cpu = cpu_of(served.process.pid())? - first_cpu;
    let cores = (cpu_of(target.pid())? - target_before) / wall;
    ensure!(http::get(served.address, "/metrics").metric("perfuse_cpu_seconds_total", "") > 0.0, "no samples");

    let detail = format!("{cpu:.3} s in {wall:.0} s, on {cores:.2} busy cores; the first scrape took {first_cpu:.2} s");
    figure(&format!("{name}: % of a core, scraped without pause"), 100.0 * cpu / wall, Goal::AtMost(0.5), &detail);
    let detail = format!("{:.1} MB are private at the end", served.held()?.private);
    figure(&format!("{name}: peak resident MB"), served.peak_memory()?, Goal::AtMost(50.0), &detail);
    Ok(())
}

/// Each round is a short process, a profile and a set of metrics.
fn staying_on(bench: &Bench) -> Result<()> {
    let mut shell = Running::piped(&mut Command::new("sh"));
    let served = Served::start(bench, &shell, "")?;
    let (mut input, output) = shell.0.stdin.take().zip(shell.0.stdout.take()).context("no pipes")?;
    let mut echoes = BufReader::new(output).lines();
    // The symbols of the kernel and of each library are read at their first sample, which the rounds may be slow to bring.
    let warm_up = http::ask(served.address, SCRAPE, "");
    writeln!(input, "for turn in $(seq 5000); do /bin/true; done; echo")?;
    echoes.next().context("the shell has ended")??;
    http::Answer::read(warm_up)?;
    let mut after = |rounds: u32| {
        for _ in 0..rounds {
            writeln!(input, "/bin/true; echo")?;
            http::get(served.address, "/debug/pprof/profile?seconds=0.001");
            http::get(served.address, "/metrics");
            echoes.next().context("the shell has ended")??;
        }
        // Files that nothing maps any more are closed after a moment.
        thread::sleep(Duration::from_secs(3));
        served.held()
    };
    let early = after(EARLY_ROUNDS)?;
    let late = after(ALL_ROUNDS - EARLY_ROUNDS)?;
    let what = |held: &str| format!("{held} after {ALL_ROUNDS} scrapes and short processes / after {EARLY_ROUNDS}");
    let detail = format!("{:.1} MB, {:.1} MB", late.private, early.private);
    figure(&what("private memory"), late.private / early.private, Goal::AtMost(1.1), &detail);
    let detail = format!("{}, {}", late.descriptors, early.descriptors);
    figure(&what("descriptors"), late.descriptors / early.descriptors, Goal::AtMost(1.0), &detail);
    Ok(())
}

pub(super) fn layer(_: &Bench) -> Result<()> {
    process::run(&mut cargo("bench --quiet --package perfuse-http --all-features --bench layer"))
}
