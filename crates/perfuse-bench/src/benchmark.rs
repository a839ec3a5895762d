//! Running the rounds.

use crate::case::Step;
use crate::compare::{Against, Change};
use crate::counters::Counters;
use crate::launcher::{self, Launcher, Run, Sink};
use crate::measurement::Ending;
use crate::{Case, CommandLine, Error, ErrorKind, MAX_RSS, Measurement, Metric, Report, WALL_TIME, stats};
use perfuse::doubt::{Doubt, Kind};
use perfuse::{event::EventGroup, stat::add_doubt};
use perfuse_records::Printable;
use std::ffi::CString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::ops::Range;
use std::os::{fd::AsFd, unix::process::ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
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
    cases: Vec<Case>,
    events: Option<Vec<EventGroup>>,
    runs: Option<usize>,
    min_runs: Option<usize>,
    max_runs: Option<usize>,
    warmup: Option<usize>,
    time_limit: Option<Duration>,
    input: Option<PathBuf>,
    sink: Sink,
    ignores_failure: bool,
}

impl Benchmark {
    /// Compares each later command with the first.
    pub fn new(commands: impl IntoIterator<Item = impl Into<Case>>) -> Self {
        Self {
            cases: commands.into_iter().map(Into::into).collect(),
            events: None,
            runs: None,
            min_runs: None,
            max_runs: None,
            warmup: None,
            time_limit: None,
            input: None,
            sink: Sink::Null,
            ignores_failure: false,
        }
    }

    /// Counts these rather than `task-clock` and `page-faults`, with `instructions` and `cycles` where there is a PMU.
    pub fn events(self, events: impl IntoIterator<Item = EventGroup>) -> Self {
        Self { events: Some(events.into_iter().collect()), ..self }
    }

    /// Runs this before every run, unmeasured.
    pub fn prepare(mut self, command: CommandLine) -> Self {
        self.cases.iter_mut().for_each(|case| case.prepare = Some(command.clone()));
        self
    }

    /// Fixes the number of runs of each command, from 1 to 100,000. Otherwise there are at least 10, and more until the
    /// intervals on wall time are within ±2% or the [time](Self::time_limit) is up.
    pub fn runs(self, runs: usize) -> Self {
        Self { runs: Some(runs), ..self }
    }

    /// The fewest runs of each command, if their number is not fixed. The default is 10.
    pub fn min_runs(self, runs: usize) -> Self {
        Self { min_runs: Some(runs), ..self }
    }

    /// The most runs of each command, if their number is not fixed. The default is 3,000.
    pub fn max_runs(self, runs: usize) -> Self {
        Self { max_runs: Some(runs), ..self }
    }

    /// Fixes the number of unmeasured runs of each command. Otherwise there are three, or fewer if they take a second.
    pub fn warmup(self, runs: usize) -> Self {
        Self { warmup: Some(runs), ..self }
    }

    /// When to stop adding rounds, if their number is not fixed. The default is 5 seconds for each command.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// The file that every run reads from its start. By default that is our standard input, unless it is a terminal.
    pub fn input(self, path: impl Into<PathBuf>) -> Self {
        Self { input: Some(path.into()), ..self }
    }

    /// Where the commands write. The default is `/dev/null`.
    pub fn sink(self, sink: Sink) -> Self {
        Self { sink, ..self }
    }

    /// Keeps the runs in which a measured command fails, with a doubt.
    pub fn ignore_failure(self, ignore: bool) -> Self {
        Self { ignores_failure: ignore, ..self }
    }

    /// Measures. A command that fails in any run is an error, unless that is [ignored](Self::ignore_failure).
    pub fn run(&self) -> Result<Report, Error> {
        self.run_with_progress(|_| {})
    }

    /// As [`run`](Self::run), and tells `progress` between runs how far it is, from 0 to 1. It may end early.
    #[doc(hidden)]
    pub fn run_with_progress(&self, mut progress: impl FnMut(f64)) -> Result<Report, Error> {
        self.measure(&mut progress)
    }

    fn measure(&self, progress: &mut dyn FnMut(f64)) -> Result<Report, Error> {
        let limits = self.limits()?;
        let mut doubts = Vec::new();
        for command in self.cases.iter().map(|case| &case.command).filter(|command| command.uses_shell()) {
            add_doubt(&mut doubts, Doubt::new(Kind::SHELL_INCLUDED).detail(format!("{:?}", command.to_string())));
        }
        let input = self.open_input()?;
        if launcher::input_is_used_up(input.as_ref().map_or(io::stdin().as_fd(), File::as_fd)) {
            doubts.push(Doubt::new(Kind::INPUT_USED_UP));
        }
        let launcher = Launcher::start(&self.programs()?, input.as_ref(), self.sink).map_err(cannot_launch)?;
        let counters = Counters::new(self.events.as_deref(), self.cases.len(), launcher.pid())?;
        let mut session = Session { benchmark: self, limits, launcher, counters, results: self.empty_results() };

        // One command's setup may undo another's, as when each builds the program anew.
        let count = self.cases.len();
        let in_series = count > 1 && self.cases.iter().any(|case| case.setup.is_some() || case.cleanup.is_some());
        if in_series {
            doubts.push(Doubt::new(Kind::IN_SERIES));
            for index in 0..count {
                session.run_rounds(index..index + 1, &mut |done| progress((index as f64 + done) / count as f64))?;
            }
        } else {
            session.run_rounds(0..count, progress)?;
        }
        let results = session.finish(&mut doubts);
        Ok(Report::new(results, doubts, if in_series { Against::Earlier } else { Against::First }))
    }

    fn limits(&self) -> Result<Limits, Error> {
        let fewest = self.runs.or(self.min_runs).unwrap_or(FEWEST_ROUNDS.min(self.max_runs.unwrap_or(MAX_RUNS)));
        let most = self.runs.or(self.max_runs).unwrap_or(MOST_ROUNDS.max(fewest));
        if self.cases.is_empty() || fewest == 0 || fewest > most || most > MAX_RUNS {
            let message =
                format!("a benchmark takes a command, and 1 to {MAX_RUNS} runs with the fewest before the most");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Limits { fewest, most })
    }

    /// A command that reads a terminal would wait in every run.
    fn open_input(&self) -> Result<Option<File>, Error> {
        let path = self.input.as_deref().or_else(|| io::stdin().is_terminal().then_some(Path::new("/dev/null")));
        let open = |path: &Path| {
            File::open(path).map_err(|error| Error::new(ErrorKind::System, format!("cannot read {path:?}: {error}")))
        };
        path.map(open).transpose()
    }

    /// For each case, a program for each of [`Step::ALL`], which is empty if the case lacks that step.
    fn programs(&self) -> Result<Vec<Vec<CString>>, Error> {
        let steps = self.cases.iter().flat_map(|case| Step::ALL.map(|step| case.step(step)));
        steps.map(|command| command.map_or(Ok(Vec::new()), CommandLine::resolve)).collect()
    }

    fn empty_results(&self) -> Vec<Measurement> {
        let empty = |case: &Case| Measurement {
            command: case.name.clone(),
            metrics: vec![Metric::new(WALL_TIME, "ns"), Metric::new(MAX_RSS, "bytes")],
            parameters: case.parameters.clone(),
            endings: Vec::new(),
        };
        self.cases.iter().map(empty).collect()
    }
}

/// How many rounds there may be.
#[derive(Clone, Copy)]
struct Limits {
    fewest: usize,
    most: usize,
}

/// A benchmark that is under way.
struct Session<'a> {
    benchmark: &'a Benchmark,
    limits: Limits,
    counters: Counters,
    launcher: Launcher,
    /// Their metrics are wall time and memory, until the end.
    results: Vec<Measurement>,
}

impl Session<'_> {
    /// Measures some of the cases, in turns.
    fn run_rounds(&mut self, cases: Range<usize>, progress: &mut dyn FnMut(f64)) -> Result<(), Error> {
        let Limits { fewest, most } = self.limits;
        let count = cases.len();
        cases.clone().try_for_each(|index| self.run_helper(index, Step::Setup))?;

        let start = Instant::now();
        for round in 0..self.benchmark.warmup.unwrap_or(3) {
            if self.benchmark.warmup.is_none() && round > 0 && start.elapsed() > Duration::from_secs(1) {
                break;
            }
            for index in cases.clone() {
                progress(0.0);
                self.run_command(index)?;
                self.run_helper(index, Step::Conclude)?;
            }
        }

        let start = Instant::now();
        let limit = self.benchmark.time_limit.unwrap_or(TIME_PER_COMMAND * self.results.len() as u32);
        let limit = limit.mul_f64(count as f64 / self.results.len() as f64);
        let share_done = |rounds: f64| {
            let by_time = start.elapsed().div_duration_f64(limit).max(rounds / most as f64);
            by_time.min(rounds / fewest as f64).min(1.0)
        };
        let mut next_look = FIRST_LOOK.max(fewest);
        for round in 0.. {
            for (turn, offset) in shuffled(count).into_iter().enumerate() {
                progress(share_done(round as f64 + turn as f64 / count as f64));
                self.measure_run(cases.start + offset)?;
            }
            if share_done(round as f64 + 1.0) >= 1.0 {
                break;
            }
            // Stopping by the intervals' width, and never by where they lie, keeps their level.
            if round + 1 == next_look {
                if is_precise(&self.results[cases.clone()]) {
                    break;
                }
                next_look += next_look / 4;
            }
        }
        cases.clone().try_for_each(|index| self.run_helper(index, Step::Cleanup))
    }

    fn measure_run(&mut self, index: usize) -> Result<(), Error> {
        let run = self.run_command(index)?;
        self.counters.record(index, run.usage, Duration::from_nanos(run.wall_ns))?;
        let result = &mut self.results[index];
        result.metrics[0].values.push(run.wall_ns as f64);
        result.metrics[1].values.push(run.max_rss_bytes as f64);
        result.endings.push(Ending { status: run.status.map_or(0, shell_status), usage: run.usage });
        self.run_helper(index, Step::Conclude)
    }

    fn run_command(&mut self, index: usize) -> Result<Run, Error> {
        self.run_helper(index, Step::Prepare)?;
        self.counters.arm()?;
        let run = self.launch(index, Step::Command)?;
        if self.benchmark.ignores_failure && run.status.is_ok() {
            return Ok(run);
        }
        succeeded(&self.benchmark.cases[index].command, run)
    }

    fn run_helper(&mut self, index: usize, step: Step) -> Result<(), Error> {
        let Some(command) = self.benchmark.cases[index].step(step) else { return Ok(()) };
        succeeded(command, self.launch(index, step)?).map(drop)
    }

    fn launch(&mut self, index: usize, step: Step) -> Result<Run, Error> {
        self.launcher.run(index * Step::ALL.len() + step as usize).map_err(cannot_launch)
    }

    fn finish(mut self, doubts: &mut Vec<Doubt>) -> Vec<Measurement> {
        let runs: Vec<usize> = self.results.iter().map(Measurement::runs).collect();
        match runs.iter().min() {
            Some(1) => doubts.push(Doubt::new(Kind::ONE_RUN)),
            Some(..stats::ENOUGH_FOR_RANKS) => doubts.push(Doubt::new(Kind::FEW_RUNS)),
            _ => {}
        }
        // The kernel counts the launcher's own peak into that of each program.
        let floor = perfuse::system::peak_memory(self.launcher.pid()).unwrap_or(0) as f64;
        for (result, mut events) in self.results.iter_mut().zip(self.counters.finish(&runs, doubts)) {
            let memory = &mut result.metrics[1];
            if memory.median() <= floor {
                memory.doubts.push(Doubt::new(Kind::UPPER_LIMIT));
            }
            result.metrics.append(&mut events);
            let failures = result.endings.iter().filter(|ending| ending.status != 0).count();
            if failures > 0 {
                let detail = format!("{:?} failed in {failures} of its {} runs", result.command, result.runs());
                doubts.push(Doubt::new(Kind::PROGRAM_FAILED).detail(detail));
            }
        }
        self.results
    }
}

fn cannot_launch(error: io::Error) -> Error {
    Error::new(ErrorKind::System, format!("cannot run the commands: {error}"))
}

fn shell_status(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

fn succeeded(command: &CommandLine, run: Run) -> Result<Run, Error> {
    let status = match run.status {
        Ok(status) if status.success() => return Ok(run),
        Ok(status) => status,
        Err(error) => return Err(command.cannot_start(error)),
    };
    let what = match status.signal() {
        Some(signal) => format!("was killed by signal {signal}"),
        None => format!("failed with status {}", shell_status(status)),
    };
    let mut message =
        format!("{:?} {what}, so the times mean nothing; add `|| true` if that is expected", command.to_string());
    for line in run.stderr.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        message += &format!("\n  | {}", Printable(line));
    }
    Err(Error::new(ErrorKind::Command(shell_status(status)), message))
}

/// With every order equally likely, whatever depends on the order is as likely to favour one command as another.
fn shuffled(count: usize) -> Vec<usize> {
    let random = RandomState::new();
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|index| random.hash_one(index));
    order
}

fn is_precise(results: &[Measurement]) -> bool {
    let wall: Vec<&Metric> = results.iter().map(|result| &result.metrics[0]).collect();
    let narrow = |estimate: stats::Estimate| estimate.interval.is_some_and(|(low, high)| high <= low * NARROW);
    match wall[..] {
        [only] => narrow(stats::centre(&only.values)),
        _ => wall[1..]
            .iter()
            .all(|other| Change::between(&wall[0].values, &other.values, Against::First).ratio.is_some_and(narrow)),
    }
}
