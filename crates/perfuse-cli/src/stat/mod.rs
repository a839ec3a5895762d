//! `perfuse stat`.

mod csv;
mod json;
mod results;
mod text;

use crate::events::EventArgs;
use crate::failure::{Failure, Outcome};
use crate::launch::{self, Ending, Session};
use crate::output::{self, Output};
use crate::target::{Selection, TargetArgs};
use crate::units;
use perfuse::event::{self, EventGroup};
use perfuse::measure::RegionListener;
use perfuse::stat::{Counters, Options, Start, Table};
use perfuse::sys::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE};
use perfuse::{ErrorKind, Event, Hardware, Software, Target, system};
use results::Results;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;
use std::{ffi::OsString, path::PathBuf};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  perfuse stat -- make -j4
  perfuse stat -e '{cycles,instructions}' -r 10 -- ./bench
  perfuse stat -p 1234 --per-thread -I 1000 --duration 10s")]
pub(crate) struct Args {
    #[command(flatten)]
    events: EventArgs,
    /// Also count the loads and misses of the data caches
    #[arg(short, long)]
    detailed: bool,
    /// Run the program N times, and print means with their standard errors; 0 repeats until Ctrl-C
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with_all = ["interval", "per_thread"])]
    repeat: Option<u32>,
    /// Print the counts of each interval, in milliseconds or with a unit such as 2s
    #[arg(short = 'I', long = "interval-print", value_name = "MS", value_parser = interval)]
    interval: Option<Duration>,
    /// A row for each thread of -p or -t; a thread that starts later is part of the one that started it
    #[arg(long)]
    per_thread: bool,
    /// A row for each CPU of -a or -C
    #[arg(short = 'A', long, alias = "per-cpu", conflicts_with = "per_thread")]
    no_aggr: bool,
    /// Leave out the threads and processes that are started while counting
    #[arg(short = 'i', long)]
    no_inherit: bool,
    /// Count only inside the regions that the program marks with perfuse::measure::region
    #[arg(long, requires = "command")]
    regions: bool,
    /// Print perf's CSV, with this between the fields
    #[arg(short = 'x', long, value_name = "SEPARATOR", conflicts_with = "format", value_parser = separator)]
    field_separator: Option<String>,
    /// The form of the results
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write the results here, and not to standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

fn interval(text: &str) -> Result<Duration, String> {
    let time = units::duration(&if text.ends_with(char::is_alphabetic) { text.into() } else { format!("{text}ms") })?;
    if time < Duration::from_millis(1) { Err("the shortest interval is 1 ms".into()) } else { Ok(time) }
}

fn separator(text: &str) -> Result<String, &'static str> {
    match text {
        "" => Err("expected a separator, such as , or ;"),
        "\\t" => Ok("\t".into()),
        _ => Ok(text.into()),
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    let outcome = count(&args);
    if args.command.is_empty() { outcome } else { outcome.map_err(Failure::around_program) }
}

fn count(args: &Args) -> Outcome {
    let selection = args.target.resolve(!args.command.is_empty())?;
    if args.per_thread && !matches!(selection.targets.first(), Some(Target::Process(_) | Target::Thread(_))) {
        return Err(Failure::usage("--per-thread is for threads that already run; name them with -p or -t"));
    }
    if args.no_aggr && selection.targets != [Target::AllCpus] {
        return Err(Failure::usage("-A is for whole CPUs; choose them with -a or -C"));
    }
    let options = args.options(&selection)?;
    output::keep_apart(args.output.as_deref().as_slice(), launch::program_file(&args.command).as_slice())?;
    let mut printer = Printer::new(args, Output::or_stderr(args.output.as_deref())?);
    let mut results = Results::new(args.words(), args.title(&selection));
    let mut session = Session::start(None, &selection)?;
    // Closing tracepoints is slow, so the last run's stay open until the results are out.
    let _counters = session.guard(|session| run_all(args, &options, session, &mut printer, &mut results))?;
    // If the reader has gone away, the program's status is still worth passing on.
    match printer.finish(&results) {
        Ok(out) => out.finish()?,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(error) => return Err(Failure::from(error).context("cannot write the results")),
    }
    Ok(results.exit_code.into())
}

impl Args {
    fn options(&self, selection: &Selection) -> Result<Options, Failure> {
        let mut groups = self.events.groups_or_stand_ins()?;
        if groups.is_empty() {
            use {Hardware::*, Software::*};
            let clock = if selection.targets == [Target::AllCpus] { CpuClock } else { TaskClock };
            groups.extend([clock, ContextSwitches, CpuMigrations, PageFaults].map(Event::from).map(EventGroup::from));
            groups.extend([Cycles, Instructions, Branches, BranchMisses].map(Event::from).map(EventGroup::from));
        }
        if self.detailed {
            groups.extend(event::parse_list("L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses")?);
        }
        let start = if self.regions {
            Start::InRegions
        } else if selection.targets.is_empty() {
            Start::AtExec
        } else {
            Start::Now
        };
        let mut options = Options::new(groups, start);
        options.cpus = selection.cpus.clone();
        options.inherit = !self.no_inherit;
        options.split = self.per_thread || self.no_aggr;
        Ok(options)
    }

    fn words(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into()).collect()
    }

    /// What is measured, in words.
    fn title(&self, selection: &Selection) -> String {
        let targets: Vec<String> = selection.targets.iter().map(Target::to_string).collect();
        let title = match selection.cpus.as_deref().map(system::format_cpu_list) {
            _ if targets.is_empty() => format!("'{}'", self.words().join(" ")),
            Some(cpus) if selection.targets == [Target::AllCpus] => format!("CPU {cpus}"),
            Some(cpus) => format!("{} on CPU {cpus}", targets.join(", ")),
            None => targets.join(", "),
        };
        if self.regions { title + ", inside regions" } else { title }
    }
}

/// Whether the events must be opened on the program's own process. Otherwise it inherits them from us, with ours staying
/// disabled. Regions would enable ours too, and a probe or breakpoint is tied to the address space that it was opened on.
fn needs_held_program(options: &Options) -> bool {
    let is_plain = |event: &Event| {
        let type_ = event.encodings()[0].attr().type_;
        matches!(type_, PERF_TYPE_HARDWARE | PERF_TYPE_SOFTWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW)
    };
    match options.start {
        Start::Now => false,
        Start::AtExec => !options.inherit || !options.groups.iter().flat_map(EventGroup::events).all(is_plain),
        _ => true,
    }
}

fn run_all(
    args: &Args,
    options: &Options,
    session: &mut Session,
    printer: &mut Printer,
    results: &mut Results,
) -> Result<Counters, Failure> {
    let mut listener = args.regions.then(RegionListener::new).transpose()?;
    let variable = listener.as_ref().map(RegionListener::variable);
    let prepare = |session: &mut Session| {
        let Some(mut command) = launch::command(&args.command) else { return Ok(()) };
        command.envs(variable.clone());
        if needs_held_program(options) {
            return session.prepare(Some(command));
        }
        session.prepare_unborn(command);
        Ok(())
    };
    prepare(session)?;
    let mut counters = Counters::open(options.clone(), &session.targets())?;
    loop {
        counters.check().map_err(|error| match error.kind() {
            ErrorKind::InvalidFilter => Failure::usage(error),
            _ => Failure::new(error),
        })?;
        let (mut table, ending) = run_once(args, &mut counters, session, listener.as_mut(), printer)?;
        if let Some(usage) = results::usage(&ending).filter(|_| options.start == Start::AtExec && options.inherit) {
            table.check_against(usage);
        }
        results.add(table, &ending);
        if ending.interrupted || results.attempts == args.repeat.unwrap_or(1) {
            return Ok(counters);
        }
        prepare(session)?;
        counters.reopen(&session.targets())?;
    }
}

fn run_once(
    args: &Args,
    counters: &mut Counters,
    session: &mut Session,
    mut listener: Option<&mut RegionListener>,
    printer: &mut Printer,
) -> Result<(Table, Ending), Failure> {
    session.release()?;
    let mut total = Table::default();
    let mut taken_at = Duration::ZERO;
    loop {
        // Intervals keep to their grid, however long the reading and printing take.
        let due = args.interval.map(|step| step.mul_f64(taken_at.div_duration_f64(step).floor() + 1.0));
        let timeout = due.map(|due| due.saturating_sub(session.elapsed()));
        let ending = session.wait_or_readable(timeout, listener.as_ref().map(|listener| listener.as_fd()))?;
        if let Some(listener) = &mut listener {
            listener.serve(Duration::ZERO, |on| counters.switch(on))?;
        }
        let now = ending.map_or_else(|| session.elapsed(), |ending| ending.elapsed);
        if ending.is_some() || due.is_some_and(|due| due <= now) {
            let table = counters.take(now - taken_at)?;
            taken_at = now;
            if args.interval.is_some() {
                match printer.interval(now, &table) {
                    // The program is not ours to end just because nobody reads the counts.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe && !args.command.is_empty() => {}
                    other => other?,
                }
            }
            total.extend(table);
        }
        if let Some(ending) = ending {
            return Ok((total, ending));
        }
    }
}

/// The results' destination, in the chosen form.
struct Printer {
    out: Output,
    style: Style,
    has_intervals: bool,
}

enum Style {
    Text,
    Csv(String),
    /// The intervals so far, which have to wait for the one document.
    Json(Vec<json::Interval>),
}

impl Printer {
    fn new(args: &Args, out: Output) -> Self {
        let style = match (&args.field_separator, args.format) {
            (Some(separator), _) => Style::Csv(separator.clone()),
            (None, Format::Csv) => Style::Csv(",".into()),
            (None, Format::Json) => Style::Json(Vec::new()),
            (None, Format::Text) => Style::Text,
        };
        Self { out, style, has_intervals: false }
    }

    fn interval(&mut self, time: Duration, table: &Table) -> io::Result<()> {
        self.has_intervals = true;
        match &mut self.style {
            Style::Text => text::interval(&mut self.out, time, table)?,
            Style::Csv(separator) => csv::rows(&mut self.out, separator, Some(time), table)?,
            Style::Json(intervals) => intervals.push(json::Interval::new(time, table)),
        }
        self.out.flush()
    }

    fn finish(mut self, results: &Results) -> io::Result<Output> {
        match self.style {
            Style::Text => text::summary(&mut self.out, results)?,
            Style::Csv(separator) => {
                if !self.has_intervals {
                    csv::rows(&mut self.out, &separator, None, results.summary.table())?;
                }
                csv::notes(&mut self.out, results)?;
            }
            Style::Json(intervals) => json::document(&mut self.out, results, intervals)?,
        }
        self.out.flush().map(|()| self.out)
    }
}
