//! `perfuse report`.

mod input;
mod select;

pub(crate) use input::{Symbols, keep_inputs, open, read};
pub(crate) use select::Selection;

use crate::failure::{Failure, Outcome};
use crate::output::{self, Output};
use clap::ValueEnum;
use perfuse_data::Recording;
use perfuse_profile::{CallGraph, Key, Options, Profile, Walk, Weight};
use perfuse_records::Printable;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

/// How many rows of each event a terminal gets.
const SCREEN_ROWS: usize = 40;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The recording, or - for standard input
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    input: PathBuf,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: what the extension of --output says, or else table]
    #[arg(long)]
    format: Option<Format>,
    /// What tells rows apart: comm, pid, tid, cpu, dso, symbol, srcline, caller [default: comm,dso,symbol]
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',')]
    sort: Vec<Key>,
    /// Order the rows by their total cost, callees included
    #[arg(long)]
    children: bool,
    /// Show this many rows of each event; 0 for all [default: 40 on a terminal, or else all]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Add call graphs below the table
    #[arg(short = 'g', long, value_name = "SHAPE", num_args = 0..=1, default_missing_value = "callees", group = "calls")]
    call_graph: Option<Shape>,
    /// Show who calls this function
    #[arg(long, value_name = "FUNCTION", group = "calls")]
    callers: Option<String>,
    /// Show what this function calls
    #[arg(long, value_name = "FUNCTION", group = "calls")]
    callees: Option<String>,
    /// Leave branches below this share out of call graphs
    #[arg(long, value_name = "PERCENT", default_value = "0.5", value_parser = percentage)]
    percent_limit: f64,
    /// What folded stacks, flame graphs and call graphs measure [default: samples for folded, or else period]
    #[arg(long)]
    weight: Option<WeightName>,
    /// Count the recorded branches in place of the samples
    #[arg(short, long)]
    branch_stack: bool,
    /// The heading of a flame graph
    #[arg(long)]
    title: Option<String>,
    /// Say first where, when and how the recording was made
    #[arg(long)]
    header: bool,
    /// Say only that
    #[arg(long, conflicts_with = "format")]
    header_only: bool,
    /// perf's flag for what is the default here.
    #[arg(long, hide = true)]
    stdio: bool,
    /// Leave the totals out of a table, which is faster
    #[arg(long, conflicts_with = "children")]
    no_children: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    symbols: Symbols,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Self and total cost, as text
    Table,
    /// All rows, the totals and the notes
    Json,
    /// All rows
    Csv,
    /// One line for each stack
    Folded,
    /// A flame graph
    Svg,
    /// The viewer, as one page
    Html,
    /// For `go tool pprof` and profile stores
    Pprof,
    /// For profiler.firefox.com
    Firefox,
    /// For ui.perfetto.dev and trace_processor
    Perfetto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Shape {
    /// What each function calls
    Callees,
    /// Who calls each hot function
    Callers,
    /// One tree, from the threads down
    Tree,
    /// No graph
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum WeightName {
    /// The number of samples
    Samples,
    /// The sum of their periods
    Period,
    /// Time spent waiting, from `record --off-cpu`
    OffCpu,
    /// Time on a CPU and waiting, from `record --off-cpu`
    Wall,
}

impl From<WeightName> for Weight {
    fn from(name: WeightName) -> Self {
        match name {
            WeightName::Samples => Self::Samples,
            WeightName::Period => Self::Period,
            WeightName::OffCpu => Self::OffCpu,
            WeightName::Wall => Self::Wall,
        }
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a number from 0 to 100")
}

impl Args {
    fn format(&self) -> Format {
        self.format.unwrap_or_else(|| match extension(self.output.as_deref()) {
            "json" => Format::Json,
            "csv" => Format::Csv,
            "folded" => Format::Folded,
            "svg" => Format::Svg,
            "html" => Format::Html,
            "pprof" => Format::Pprof,
            "pftrace" => Format::Perfetto,
            _ => Format::Table,
        })
    }

    fn keys(&self) -> &[Key] {
        match &self.sort[..] {
            [] if self.branch_stack => &[Key::Comm, Key::Dso, Key::Caller, Key::Symbol],
            [] => Key::DEFAULT,
            keys => keys,
        }
    }

    fn weight(&self) -> Weight {
        self.weight.map_or(if self.format() == Format::Folded { Weight::Samples } else { Weight::Period }, Weight::from)
    }

    fn graph(&self) -> Option<CallGraph> {
        let graph = match (&self.callers, &self.callees, self.call_graph) {
            (Some(function), ..) => CallGraph::callers().of(function),
            (_, Some(function), _) => CallGraph::callees().of(function),
            (.., Some(Shape::Callees)) => CallGraph::callees(),
            (.., Some(Shape::Callers)) => CallGraph::callers(),
            (.., Some(Shape::Tree)) => CallGraph::tree(),
            (.., Some(Shape::None) | None) => return None,
        };
        Some(graph.weight(self.weight()).min_percent(self.percent_limit))
    }

    /// Refuses flags that the format would ignore.
    fn check(&self) -> Result<(), Failure> {
        let (format, graph) = (self.format(), self.graph().is_some());
        let misuse = if graph && format != Format::Table {
            "-g, --callers and --callees print text; to narrow another format to one function, use --through"
        } else if self.weight.is_some() && !graph && !matches!(format, Format::Folded | Format::Svg) {
            "--weight is for --format folded, --format svg and call graphs; the other formats show every event"
        } else if self.branch_stack && format == Format::Perfetto {
            "--format perfetto has no place for branches; leave -b out"
        } else {
            return Ok(());
        };
        Err(Failure::usage(misuse))
    }

    fn options(&self) -> Options {
        let format = self.format();
        let lines = matches!(format, Format::Html | Format::Pprof | Format::Perfetto);
        let flat = format == Format::Table && self.graph().is_none() && !self.sort.contains(&Key::Caller);
        (self.selection.apply(self.symbols.options()))
            .callers(!(flat && self.no_children))
            .lines(lines || self.sort.contains(&Key::Srcline))
            .cpus(self.sort.contains(&Key::Cpu))
            .timeline(matches!(format, Format::Html | Format::Firefox))
            .branches(self.branch_stack)
    }
}

pub(crate) fn extension(path: Option<&Path>) -> &str {
    path.and_then(Path::extension).and_then(|extension| extension.to_str()).unwrap_or("")
}

/// The number of rows to show, given the flag `--limit`.
pub(crate) fn row_limit(flag: Option<usize>, out: &Output) -> Option<usize> {
    flag.or(out.is_terminal().then_some(SCREEN_ROWS)).filter(|&rows| rows > 0)
}

/// Writes doubts below a table, so that they go wherever it goes.
pub(crate) fn write_notes(notes: &[String], out: &mut dyn Write) -> io::Result<()> {
    notes.iter().try_for_each(|note| writeln!(out, "note: {}", Printable(note)))
}

pub(crate) fn run(args: Args) -> Outcome {
    args.check()?;
    let format = args.format();
    keep_inputs(args.output.as_deref(), &[&args.input])?;
    let recording = open(&args.input)?;
    let mut out = Output::or_stdout(args.output.as_deref())?;
    if matches!(format, Format::Pprof | Format::Perfetto) && out.is_terminal() {
        return Err(Failure::usage("this format is binary; name a file for it with -o"));
    }
    if args.header_only || (args.header && format == Format::Table) {
        writeln!(out, "{}", recording.header())?;
    } else if args.header {
        _ = writeln!(io::stderr(), "{}", recording.header());
    }
    if format == Format::Perfetto {
        let mut walk = Walk::new(&recording, &args.options())?;
        perfuse_perfetto::export(&mut walk, &mut out)?;
        walk.notes().iter().for_each(output::note);
    } else if !args.header_only {
        let profile = input::sum(&recording, &args.options())?;
        let title = args.title.clone().unwrap_or_else(|| title(&recording, &args.input));
        write(&args, &profile, &title, &mut out)?;
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn write(args: &Args, profile: &Profile, title: &str, out: &mut Output) -> io::Result<()> {
    let table = || {
        let mut table = profile.table(args.keys());
        if args.children {
            table.sort_by_total();
        }
        table
    };
    let (format, graph, mut notes) = (args.format(), args.graph(), profile.notes().to_vec());
    if graph.is_some() || matches!(format, Format::Folded | Format::Svg) {
        notes.extend(profile.weight_note(args.weight())?);
    }
    match format {
        Format::Table => {
            let limit = row_limit(args.limit, out);
            match &graph {
                None => table().write_text(&mut *out, limit)?,
                Some(graph) if args.callers.is_some() || args.callees.is_some() => {
                    profile.write_call_graph(graph, &mut *out)?;
                }
                Some(graph) => thread::scope(|scope| {
                    // The table is summed while the graph is drawn.
                    let summing = thread::Builder::new().spawn_scoped(scope, table);
                    let mut drawn = b"\n".to_vec();
                    profile.write_call_graph(graph, &mut drawn)?;
                    let summed = summing.ok().and_then(|thread| thread.join().ok());
                    summed.unwrap_or_else(table).write_text(&mut *out, limit)?;
                    out.write_all(&drawn)
                })?,
            }
            return write_notes(&notes, out);
        }
        Format::Json => return table().write_json(out),
        Format::Csv => table().write_csv(out)?,
        Format::Folded => profile.write_folded(args.weight(), out)?,
        Format::Svg => profile.write_flame_graph(args.weight(), title, out)?,
        Format::Html => profile.write_html(title, out)?,
        Format::Pprof => profile.write_pprof(out)?,
        Format::Firefox => profile.write_firefox(out)?,
        Format::Perfetto => unreachable!("it is written sample by sample"),
    }
    notes.iter().for_each(output::note);
    Ok(())
}

/// The recorded program, or else the file.
fn title(recording: &Recording, input: &Path) -> String {
    const LONGEST: usize = 80;
    let program = recording.header().command.iter().skip_while(|word| *word != "--").skip(1);
    let program = program.flat_map(|word| word.split_whitespace()).collect::<Vec<_>>().join(" ");
    match program.char_indices().nth(LONGEST) {
        _ if program.is_empty() => input.display().to_string(),
        Some((end, _)) => format!("{}…", &program[..end]),
        None => program,
    }
}

/// What `perfuse profile` shows of its recording: the first rows with the notes, a flame graph and the viewer.
pub(crate) fn present(
    input: &Path,
    table: &mut dyn Write,
    rows: usize,
    svg: &Path,
    html: &Path,
) -> Result<(), Failure> {
    let recording = open(input)?;
    let profile = input::sum(&recording, &Symbols::default().options().lines(true).timeline(true))?;
    profile.table(Key::DEFAULT).write_text(&mut *table, Some(rows))?;
    write_notes(&profile.notes(), table)?;
    table.flush()?;

    let title = title(&recording, input);
    let has_waits = profile.events().any(|event| event.is_off_cpu()) && profile.weight_note(Weight::Wall).is_ok();
    let mut out = Output::or_stdout(Some(svg))?;
    let weight = if has_waits { Weight::Wall } else { Weight::Period };
    profile.write_flame_graph(weight, &title, &mut out)?;
    out.finish()?;
    let mut out = Output::or_stdout(Some(html))?;
    profile.write_html(&title, &mut out)?;
    out.finish()
}
