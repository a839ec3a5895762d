//! `perfuse bench`.

use crate::events::EventArgs;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Output, Place};
use crate::{doubts, units};
use perfuse::event::{Event, EventGroup};
use perfuse_bench::{Benchmark, CommandLine, ErrorKind, MAX_RSS, Report, WALL_TIME};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::{process::ExitCode, time::Duration};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The commands, each as one argument. The others are compared with the first
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    #[command(flatten)]
    events: EventArgs,
    /// Run each command this often [default: at least 10, until the ratios are within ±2% or --duration is up]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    /// Stop adding runs after this long [default: 5s for each command]
    #[arg(long, value_name = "TIME", value_parser = units::duration, conflicts_with = "runs")]
    duration: Option<Duration>,
    /// Unmeasured runs of each command, before the others [default: 3, or fewer if they take a second]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100_000))]
    warmup: Option<u32>,
    /// Run this before every run, unmeasured
    #[arg(long, value_name = "COMMAND")]
    prepare: Option<String>,
    /// Run every command with /bin/sh -c, not only those that need it
    #[arg(long)]
    shell: bool,
    /// Discard the commands' standard output. That is the default if it is a terminal
    #[arg(short, long)]
    quiet: bool,
    /// Let the commands write to standard output even if it is a terminal
    #[arg(long, conflicts_with = "quiet")]
    show_output: bool,
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write the result to this file instead of standard error; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the runs in this file, as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Also compare each command with its runs in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with status 1 if a command is shown to be worse, by more than this, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_above: Option<f64>,
    /// A metric that --fail-above judges; repeat it for more [default: wall_ns and the events of -e]
    #[arg(long, value_name = "METRIC", requires = "fail_above")]
    gate: Vec<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

fn share(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    percent
        .filter(|percent| (0.0..1e9).contains(percent))
        .map(|percent| percent / 100.0)
        .ok_or("expected a percentage, such as 5%".into())
}

fn failure(error: perfuse_bench::Error) -> Failure {
    match error.kind() {
        ErrorKind::Usage => Failure::usage(error),
        ErrorKind::Command(status) => Failure::with_status(status, error),
        _ => Failure::with_status(125, error),
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    let groups = args.events.groups_or_stand_ins().map_err(Failure::around_program)?;
    let gated = args.gated_metrics(&groups)?;
    let baseline = args.baseline.as_deref().map(|path| args.load(path)).transpose()?;
    args.check_destinations().map_err(Failure::around_program)?;

    let bar = output::progress("measuring", 1000);
    let report = args.benchmark(groups)?.run_with_progress(|done| bar.set_position((done * 1000.0) as u64));
    bar.finish_and_clear();
    let mut report = report.map_err(failure)?;
    let to_save = args.save.as_deref().map(|path| (path, report.to_json()));
    if let Some(baseline) = &baseline {
        report.compare_with(baseline).map_err(failure)?;
    }

    report.word_doubts(doubts::word);

    let gated: Vec<_> = gated.iter().map(String::as_str).collect();
    let regressions = args.fail_above.map_or(Ok(Vec::new()), |limit| report.regressions(&gated, limit));
    let passed = regressions.as_ref().is_ok_and(Vec::is_empty);
    // Otherwise the next run would pass, with the slower figures as its baseline.
    let keeps_baseline =
        !passed && args.save.iter().zip(&args.baseline).any(|(a, b)| a.canonicalize().ok() == b.canonicalize().ok());
    if let Some((path, json)) = to_save.filter(|_| !keeps_baseline) {
        write(Some(path), &(json + "\n")).map_err(Failure::around_program)?;
    }
    let text = match args.format {
        Format::Text => report.to_string(),
        Format::Json => report.to_json() + "\n",
        Format::Markdown => report.to_markdown(),
    };
    // A reader that has gone must not turn a failed gate into a success.
    if let Err(failure) = write(args.output.as_deref(), &text) {
        if passed {
            return Err(failure.around_program());
        }
        failure.report();
    }

    let regressions = regressions.map_err(failure)?;
    // Standard error may hold a JSON document, and must then hold nothing else.
    if !matches!(args.format, Format::Json) || args.output.is_some() {
        regressions.iter().for_each(|regression| output::say("above the limit", regression));
        if keeps_baseline {
            output::note("the baseline is kept as it was");
        }
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn write(path: Option<&Path>, text: &str) -> Result<(), Failure> {
    let mut out = Output::or_stderr(path)?;
    out.write_all(text.as_bytes())?;
    out.finish()
}

impl Args {
    fn benchmark(&self, groups: Vec<EventGroup>) -> Result<Benchmark, Failure> {
        let parse = |text: &String| {
            if self.shell { CommandLine::shell(text) } else { CommandLine::parse(text) }.map_err(failure)
        };
        let commands: Vec<_> = self.commands.iter().map(parse).collect::<Result<_, _>>()?;
        let result_on_stdout =
            self.output.as_deref().is_some_and(|path| path == Path::new("-") || path == Path::new("/dev/stdout"));
        let discard = self.quiet || result_on_stdout || io::stdout().is_terminal();
        let mut benchmark = Benchmark::new(commands).keep_stdout(self.show_output || !discard);
        if !groups.is_empty() {
            benchmark = benchmark.events(groups);
        }
        if let Some(text) = &self.prepare {
            benchmark = benchmark.prepare(parse(text)?);
        }
        if let Some(runs) = self.runs {
            benchmark = benchmark.runs(runs as usize);
        }
        if let Some(runs) = self.warmup {
            benchmark = benchmark.warmup(runs as usize);
        }
        if let Some(limit) = self.duration {
            benchmark = benchmark.time_limit(limit);
        }
        Ok(benchmark)
    }

    /// Refuses a gate that could never fail.
    fn gated_metrics(&self, groups: &[EventGroup]) -> Result<Vec<String>, Failure> {
        if self.fail_above.is_some() && (self.runs == Some(1) || (self.commands.len() < 2 && self.baseline.is_none())) {
            return Err(Failure::usage("--fail-above needs two runs or more, and a second command or a --baseline"));
        }
        let events = groups.iter().flat_map(EventGroup::events).map(Event::name);
        let mut known: Vec<_> = [WALL_TIME].into_iter().chain(events).collect();
        if self.gate.is_empty() {
            return Ok(known.into_iter().map(String::from).collect());
        }
        known.push(MAX_RSS);
        match self.gate.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Failure::usage(format!(
                "--gate takes {} or an event given to -e, not {name:?}",
                [WALL_TIME, MAX_RSS].join(", ")
            ))),
            None => Ok(self.gate.clone()),
        }
    }

    fn load(&self, path: &Path) -> Result<Report, Failure> {
        let load = || -> Result<Report, Failure> {
            let file = File::open(path)
                .map_err(|error| Failure::new(format!("{error}; make a baseline with --save first")))?;
            let baseline = Report::from_json(file)?;
            baseline.counterparts(&self.commands.iter().map(String::as_str).collect::<Vec<_>>())?;
            Ok(baseline)
        };
        load().map_err(|error| error.context(path.display()).around_program())
    }

    /// Finds a bad path before the work. Nothing stays open, so Ctrl-C leaves no temporary file.
    fn check_destinations(&self) -> Result<(), Failure> {
        let output = Vec::from_iter(self.output.as_deref());
        let written: Vec<&Path> = output.iter().copied().chain(self.save.as_deref()).collect();
        output::keep_apart(&written, &[])?;
        output::keep_apart(&output, self.baseline.as_deref().as_slice())?;
        written.into_iter().try_for_each(|path| Place::named(path).check())
    }
}
