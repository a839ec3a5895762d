//! `perfuse bench`.

mod commands;
mod parameters;

use crate::events::EventArgs;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Place};
use crate::{doubts, units};
use commands::CommandArgs;
use perfuse::event::{Event, EventGroup};
use perfuse_bench::{Benchmark, Case, ErrorKind, MAX_RSS, Report, Sink, TimeUnit, WALL_TIME};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::{process::ExitCode, time::Duration};

const STDERR: &str = "/dev/stderr";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    commands: CommandArgs,
    #[command(flatten)]
    events: EventArgs,
    /// Run each command this often [default: at least 10, until the ratios are within ±2% or --duration is up]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    /// Run each command at least this often [default: 10]
    #[arg(short, long, value_name = "N", conflicts_with = "runs")]
    min_runs: Option<usize>,
    /// Run each command at most this often [default: 3000]
    #[arg(short = 'M', long, value_name = "N", conflicts_with = "runs")]
    max_runs: Option<usize>,
    /// Stop adding runs after this long [default: 5s for each command]
    #[arg(long, value_name = "TIME", value_parser = units::duration, conflicts_with = "runs")]
    duration: Option<Duration>,
    /// Unmeasured runs of each command, before the others [default: 3, or fewer if they take a second]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100_000))]
    warmup: Option<u32>,
    /// Go on if a measured command fails
    #[arg(short, long)]
    ignore_failure: bool,
    /// What every run reads: a file, or null [default: standard input, unless it is a terminal]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Discard the commands' standard output. That is the default if it is a terminal, or gets a result
    #[arg(short, long)]
    quiet: bool,
    /// Let the commands write to standard output and standard error
    #[arg(long, conflicts_with = "quiet")]
    show_output: bool,
    /// Where the commands write: null, pipe or inherit. Any other value is taken as -o
    #[arg(long = "output", value_name = "WHERE")]
    sink_or_file: Option<PathBuf>,
    /// The form of the result [default: by the extension of -o, or else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the result to this file; - is standard output [default: standard error for text, else standard output]
    #[arg(short = 'o', value_name = "FILE")]
    file: Option<PathBuf>,
    /// With none there is no text, and only with auto, full or nocolor a progress bar
    #[arg(long, default_value = "auto", value_parser = ["auto", "basic", "full", "nocolor", "color", "none"])]
    style: String,
    /// Also write the times in the layout of hyperfine's JSON
    #[arg(long, value_name = "FILE")]
    export_json: Option<PathBuf>,
    /// Also write the times in the layout of hyperfine's CSV
    #[arg(long, value_name = "FILE")]
    export_csv: Option<PathBuf>,
    /// Also write the times in the layout of hyperfine's Markdown
    #[arg(long, value_name = "FILE")]
    export_markdown: Option<PathBuf>,
    /// The unit of --export-markdown: microsecond, millisecond or second
    #[arg(short = 'u', long, value_name = "UNIT", value_parser = time_unit)]
    time_unit: Option<TimeUnit>,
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

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

fn time_unit(text: &str) -> Result<TimeUnit, &'static str> {
    match text {
        "microsecond" => Ok(TimeUnit::Microsecond),
        "millisecond" => Ok(TimeUnit::Millisecond),
        "second" => Ok(TimeUnit::Second),
        _ => Err("expected microsecond, millisecond or second"),
    }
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
    let cases = args.commands.cases()?;
    let gated = args.gated_metrics(&groups, cases.len())?;
    let baseline = args.baseline.as_deref().map(|path| load(path, &cases)).transpose()?;
    args.check_destinations().map_err(Failure::around_program)?;

    let bar = output::progress("measuring", 1000);
    if matches!(args.style.as_str(), "basic" | "color" | "none") {
        bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }
    let report = args.benchmark(cases, groups).run_with_progress(|done| bar.set_position((done * 1000.0) as u64));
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
        write(path, &(json + "\n")).map_err(Failure::around_program)?;
    }
    // A reader that has gone must not turn a failed gate into a success.
    if let Err(failure) = args.write_results(&report) {
        if passed {
            return Err(failure.around_program());
        }
        failure.report();
    }

    let regressions = regressions.map_err(failure)?;
    // Standard error may hold a JSON document, and must then hold nothing else.
    if args.format() != Format::Json || args.destination() != Path::new(STDERR) {
        regressions.iter().for_each(|regression| output::say("above the limit", regression));
        if keeps_baseline {
            output::note("the baseline is kept as it was");
        }
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn write(path: &Path, text: &str) -> Result<(), Failure> {
    let mut out = Place::named(path).open()?;
    out.write_all(text.as_bytes())?;
    out.finish()
}

fn load(path: &Path, cases: &[Case]) -> Result<Report, Failure> {
    let load = || -> Result<Report, Failure> {
        let file =
            File::open(path).map_err(|error| Failure::new(format!("{error}; make a baseline with --save first")))?;
        let baseline = Report::from_json(file)?;
        baseline.counterparts(&cases.iter().map(|case| case.name.as_str()).collect::<Vec<_>>())?;
        Ok(baseline)
    };
    load().map_err(|error| error.context(path.display()).around_program())
}

impl Args {
    fn named_sink(&self) -> Option<Sink> {
        match self.sink_or_file.as_ref()?.to_str()? {
            "null" => Some(Sink::Null),
            "pipe" => Some(Sink::Pipe),
            "inherit" => Some(Sink::All),
            _ => None,
        }
    }

    fn sink(&self) -> Sink {
        let is_stdout = |path: &Path| ["-", "/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path);
        match self.named_sink() {
            Some(sink) => sink,
            None if self.show_output => Sink::All,
            None if self.quiet || io::stdout().is_terminal() || self.written().any(is_stdout) => Sink::Null,
            None => Sink::Stdout,
        }
    }

    fn file(&self) -> Option<&Path> {
        self.file.as_deref().or(self.sink_or_file.as_deref().filter(|_| self.named_sink().is_none()))
    }

    fn format(&self) -> Format {
        let by_extension = || clap::ValueEnum::from_str(self.file()?.extension()?.to_str()?, true).ok();
        self.format.or_else(by_extension).unwrap_or(Format::Text)
    }

    fn destination(&self) -> &Path {
        self.file().unwrap_or(Path::new(if self.format() == Format::Text { STDERR } else { "-" }))
    }

    /// The result and its exports.
    fn results(&self) -> impl Iterator<Item = &Path> {
        let exports = [&self.export_json, &self.export_csv, &self.export_markdown];
        exports.into_iter().filter_map(Option::as_deref).chain([self.destination()])
    }

    fn written(&self) -> impl Iterator<Item = &Path> {
        self.results().chain(self.save.as_deref())
    }

    /// One that cannot be written does not cost the others.
    fn write_results(&self, report: &Report) -> Result<(), Failure> {
        let text = match self.format() {
            Format::Text if self.style == "none" && self.file().is_none() => String::new(),
            Format::Text => report.to_string(),
            Format::Json => report.to_json() + "\n",
            Format::Markdown => report.to_markdown(),
        };
        let outcomes = [
            Some(write(self.destination(), &text)),
            self.export_json.as_ref().map(|path| write(path, &report.to_hyperfine_json())),
            self.export_csv.as_ref().map(|path| write(path, &report.to_hyperfine_csv())),
            self.export_markdown.as_ref().map(|path| write(path, &report.to_hyperfine_markdown(self.time_unit))),
        ];
        // The files come first, as a closed pipe is the lesser failure.
        outcomes.into_iter().rev().flatten().collect()
    }

    fn benchmark(&self, cases: Vec<Case>, groups: Vec<EventGroup>) -> Benchmark {
        let mut benchmark = Benchmark::new(cases).sink(self.sink()).ignore_failure(self.ignore_failure);
        if !groups.is_empty() {
            benchmark = benchmark.events(groups);
        }
        if let Some(path) = self.input.as_deref() {
            benchmark = benchmark.input(if path == Path::new("null") { Path::new("/dev/null") } else { path });
        }
        if let Some(runs) = self.min_runs {
            benchmark = benchmark.min_runs(runs);
        }
        if let Some(runs) = self.max_runs {
            benchmark = benchmark.max_runs(runs);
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
        benchmark
    }

    /// Refuses a gate that could never fail.
    fn gated_metrics(&self, groups: &[EventGroup], commands: usize) -> Result<Vec<String>, Failure> {
        if self.fail_above.is_some() && (self.runs == Some(1) || (commands < 2 && self.baseline.is_none())) {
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

    /// Finds a bad path before the work. Nothing stays open, so Ctrl-C leaves no temporary file.
    fn check_destinations(&self) -> Result<(), Failure> {
        let results: Vec<&Path> = self.results().filter(|&path| path != Path::new(STDERR)).collect();
        let written: Vec<&Path> = results.iter().copied().chain(self.save.as_deref()).collect();
        output::keep_apart(&written, self.input.as_deref().as_slice())?;
        output::keep_apart(&results, self.baseline.as_deref().as_slice())?;
        written.into_iter().try_for_each(|path| Place::named(path).check())
    }
}
