//! Running the rounds.

use crate::compare::{Against, Change};
use crate::counters::Counters;
use crate::launcher::{self, Launcher, Run};
use crate::{CommandLine, Error, ErrorKind, MAX_RSS, Measurement, Metric, Report, WALL_TIME, stats};
use perfuse::doubt::{Doubt, Kind};
use perfuse::{event::EventGroup, stat::add_doubt};
use perfuse_records::Printable;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

const MAX_RUNS: usize = 100_000;
/// Without a fixed number of runs: the fewest rounds, the first look at the precision, and the most rounds.
const FEWEST_ROUNDS: usize = 10;
const FIRST_LOOK: usize = 30;
const MOST_ROUNDS: usize = 3000;
/// The ends of an interval on wall time that is narrow enough to stop at are this far apart: ±2%.
const NARROW: f64 = 1.04;
const TIME_PER_COMMAND: Duration = Duration::from_secs(5);

/// Commands to compare, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Benchmark {
    commands: Vec<CommandLine>,
    events: Option<Vec<EventGroup>>,
    prepare: Option<CommandLine>,
    runs: Option<usize>,
    warmup: Option<usize>,
    time_limit: Option<Duration>,
    keep_stdout: bool,
}

impl Benchmark {
    /// Compares each later command with the first.
    pub fn new(commands: impl IntoIterator<Item = CommandLine>) -> Self {
        let commands = commands.into_iter().collect();
        Self { commands, events: None, prepare: None, runs: None, warmup: None, time_limit: None, keep_stdout: false }
    }

    /// Counts these rather than `task-clock` and `page-faults`, with `instructions` and `cycles` where there is a PMU.
    pub fn events(self, events: impl IntoIterator<Item = EventGroup>) -> Self {
        Self { events: Some(events.into_iter().collect()), ..self }
    }

    /// Runs this before every run, unmeasured.
    pub fn prepare(self, command: CommandLine) -> Self {
        Self { prepare: Some(command), ..self }
    }

    /// Fixes the number of runs of each command, from 1 to 100,000. Otherwise there are at least 10, and more until the
    /// intervals on wall time are within ±2% or the [time](Self::time_limit) is up.
    pub fn runs(self, runs: usize) -> Self {
        Self { runs: Some(runs), ..self }
    }

    /// Fixes the number of unmeasured runs of each command. Otherwise there are three, or fewer if they take a second.
    pub fn warmup(self, runs: usize) -> Self {
        Self { warmup: Some(runs), ..self }
    }

    /// When to stop adding rounds, if their number is not fixed. The default is 5 seconds for each command.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Lets the commands write to our standard output, rather than to `/dev/null`.
    pub fn keep_stdout(self, keep: bool) -> Self {
        Self { keep_stdout: keep, ..self }
    }

    /// Measures. A command that fails in any run is an error.
    pub fn run(&self) -> Result<Report, Error> {
        self.run_with_progress(|_| {})
    }

    /// As [`run`](Self::run), and tells `progress` between runs how far it is, from 0 to 1. It may end early.
    pub fn run_with_progress(&self, mut progress: impl FnMut(f64)) -> Result<Report, Error> {
        self.measure(&mut progress)
    }

    fn measure(&self, progress: &mut dyn FnMut(f64)) -> Result<Report, Error> {
        if self.commands.is_empty() || self.runs.is_some_and(|runs| !(1..=MAX_RUNS).contains(&runs)) {
            return Err(Error::new(ErrorKind::Usage, format!("a benchmark takes a command, and 1 to {MAX_RUNS} runs")));
        }
        let mut doubts = self.doubts_on_commands();
        let programs: Vec<_> =
            self.commands.iter().chain(&self.prepare).map(CommandLine::resolve).collect::<Result<_, _>>()?;
        let mut launcher = Launcher::start(&programs, self.keep_stdout).map_err(cannot_launch)?;
        let mut counters = Counters::new(self.events.as_deref(), self.commands.len(), launcher.pid())?;
        let count = self.commands.len();

        let start = Instant::now();
        for round in 0..self.warmup.unwrap_or(3) {
            if self.warmup.is_none() && round > 0 && start.elapsed() > Duration::from_secs(1) {
                break;
            }
            for index in 0..count {
                progress(0.0);
                self.run_one(&mut launcher, &mut counters, index)?;
            }
        }

        let mut wall = vec![Metric::new(WALL_TIME, "ns"); count];
        let mut memory = vec![Metric::new(MAX_RSS, "bytes"); count];
        let start = Instant::now();
        let mut next_look = FIRST_LOOK;
        for round in 0.. {
            for (turn, index) in shuffled(count).into_iter().enumerate() {
                progress(self.share_done(round as f64 + turn as f64 / count as f64, start));
                let run = self.run_one(&mut launcher, &mut counters, index)?;
                wall[index].values.push(run.wall_ns as f64);
                memory[index].values.push(run.max_rss_bytes as f64);
                counters.record(index)?;
            }
            if self.share_done(round as f64 + 1.0, start) >= 1.0 {
                break;
            }
            // Stopping by the intervals' width, and never by where they lie, keeps their level.
            if self.runs.is_none() && round + 1 == next_look {
                if is_precise(&wall) {
                    break;
                }
                next_look += next_look / 4;
            }
        }

        let runs = wall[0].values.len();
        match runs {
            1 => doubts.push(Doubt::new(Kind::ONE_RUN)),
            ..stats::ENOUGH_FOR_RANKS => doubts.push(Doubt::new(Kind::FEW_RUNS)),
            _ => {}
        }
        // The kernel counts the launcher's own peak into that of each program.
        let floor = perfuse::system::peak_memory(launcher.pid()).unwrap_or(0) as f64;
        for metric in memory.iter_mut().filter(|metric| metric.median() <= floor) {
            metric.doubts.push(Doubt::new(Kind::UPPER_LIMIT));
        }
        let events = counters.finish(runs, &mut doubts);
        let results =
            self.commands.iter().zip(wall).zip(memory).zip(events).map(|(((command, wall), memory), events)| {
                Measurement {
                    command: command.to_string(),
                    metrics: [wall, memory].into_iter().chain(events).collect(),
                }
            });
        Ok(Report::new(results.collect(), doubts))
    }

    fn share_done(&self, rounds: f64, start: Instant) -> f64 {
        let limit = self.time_limit.unwrap_or(TIME_PER_COMMAND * self.commands.len() as u32);
        let by_time = start.elapsed().div_duration_f64(limit).max(rounds / MOST_ROUNDS as f64);
        self.runs.map_or(by_time.min(rounds / FEWEST_ROUNDS as f64), |runs| rounds / runs as f64).min(1.0)
    }

    fn doubts_on_commands(&self) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        for command in self.commands.iter().filter(|command| command.uses_shell()) {
            add_doubt(&mut doubts, Doubt::new(Kind::SHELL_INCLUDED).detail(format!("{:?}", command.to_string())));
        }
        if launcher::input_is_used_up() {
            doubts.push(Doubt::new(Kind::INPUT_USED_UP));
        }
        doubts
    }

    fn run_one(&self, launcher: &mut Launcher, counters: &mut Counters, index: usize) -> Result<Run, Error> {
        if let Some(prepare) = &self.prepare {
            succeeded(prepare, launcher.run(self.commands.len()).map_err(cannot_launch)?)?;
        }
        counters.arm()?;
        succeeded(&self.commands[index], launcher.run(index).map_err(cannot_launch)?)
    }
}

fn cannot_launch(error: std::io::Error) -> Error {
    Error::new(ErrorKind::System, format!("cannot run the commands: {error}"))
}

fn succeeded(command: &CommandLine, run: Run) -> Result<Run, Error> {
    let (status, what) = match run.status {
        Ok(status) if status.success() => return Ok(run),
        Ok(status) => match (status.code(), status.signal().unwrap_or(0)) {
            (Some(code), _) => (code, format!("failed with status {code}")),
            (None, signal) => (128 + signal, format!("was killed by signal {signal}")),
        },
        Err(error) => return Err(command.cannot_start(error)),
    };
    let mut message =
        format!("{:?} {what}, so its time means nothing; add `|| true` if that is expected", command.to_string());
    for line in run.stderr.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        message += &format!("\n  | {}", Printable(line));
    }
    Err(Error::new(ErrorKind::Command(status as u8), message))
}

/// With every order equally likely, whatever depends on the order is as likely to favour one command as another.
fn shuffled(count: usize) -> Vec<usize> {
    let random = RandomState::new();
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|index| random.hash_one(index));
    order
}

fn is_precise(wall: &[Metric]) -> bool {
    let narrow = |estimate: stats::Estimate| estimate.interval.is_some_and(|(low, high)| high <= low * NARROW);
    match wall {
        [only] => narrow(stats::centre(&only.values)),
        _ => wall[1..]
            .iter()
            .all(|other| Change::between(&wall[0].values, &other.values, Against::First).ratio.is_some_and(narrow)),
    }
}
