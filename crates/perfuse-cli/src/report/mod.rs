//! `perfuse report`.

mod explain;
mod graph;
mod input;
mod own;
mod select;
mod share;
mod show;
mod sort;
mod tui;
mod view;

pub(crate) use explain::write_latencies;
pub(crate) use input::{Input, Symbols, open, read};
pub(crate) use own::Own;
pub(crate) use select::Selection;
pub(crate) use share::{CHARGED, private_file};
pub(crate) use show::Show;
pub(crate) use view::{View, check_weight, print_notes, write_notes};

use crate::failure::{Failure, Outcome};
use crate::output::{self, Output, Place};
use clap::ValueEnum;
use graph::{GraphChoice, Shape};
use perfuse_data::Recording;
use perfuse_profile::{CallGraph, Key, Options, Profile, Table, Walk, Weight};
use perfuse_records::doubt::{self, Doubt};
use share::Include;
use sort::SortKey;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::thread;

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    /// What to write [default: what the extension of --output says, or else table]
    #[arg(long)]
    format: Option<Format>,
    /// Explore it in the terminal, as `perfuse top` does
    #[arg(long, conflicts_with_all = tui::OTHER_FLAGS)]
    tui: bool,
    /// For each stack that waited, show the stack that ended the wait
    #[arg(long, conflicts_with_all = explain::OTHER_FLAGS)]
    wakers: bool,
    /// Show how long the calls took that `record --latency` timed, and the slowest
    #[arg(long, conflicts_with_all = explain::OTHER_FLAGS, conflicts_with_all = ["wakers", "wait", "no_idle"])]
    latency: bool,
    /// What tells rows apart: comm, cmdline, pid, tid, cpu, dso, kind, symbol, srcline, srcfile, caller, label, wait
    /// [default: comm,dso,symbol, and wait if there are waits]
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',', value_parser = SortKey::parse)]
    sort: Vec<SortKey>,
    /// Nest the rows by the keys, each within the one before
    #[arg(short = 'H', long)]
    hierarchy: bool,
    /// Order the rows by their total cost, callees included
    #[arg(long)]
    children: bool,
    /// Add call graphs below the table: callees, callers, tree or none, or as in perf, such as graph,0.5,caller
    #[arg(short = 'g', long, value_name = "SHAPE", num_args = 0..=1, default_missing_value = "callees", group = "calls")]
    #[arg(value_parser = GraphChoice::parse)]
    call_graph: Option<GraphChoice>,
    /// Add call graphs that go from callers to callees, as perf does with this flag
    #[arg(short = 'G', long, conflicts_with_all = ["callers", "callees"])]
    inverted: bool,
    /// Show who calls this function
    #[arg(long, value_name = "FUNCTION", group = "calls")]
    callers: Option<String>,
    /// Show what this function calls
    #[arg(long, value_name = "FUNCTION", group = "calls")]
    callees: Option<String>,
    /// Leave rows and branches below this share out of text [default: 0 for rows, 0.5 for branches]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    percent_limit: Option<f64>,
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
    /// Leave the notes out, except from JSON and the files that hold them
    #[arg(short, long)]
    quiet: bool,
    /// Leave the totals out of a table, which is faster
    #[arg(long, overrides_with = "children")]
    no_children: bool,
    #[command(flatten)]
    include: Include,
    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Self and total cost, as text
    Table,
    /// All rows, the totals and the doubts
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

impl Format {
    fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "json" => Self::Json,
            "csv" => Self::Csv,
            "folded" => Self::Folded,
            "svg" => Self::Svg,
            "html" => Self::Html,
            "pprof" => Self::Pprof,
            "pftrace" => Self::Perfetto,
            _ => return None,
        })
    }
}

/// Refuses a name for the recording of `profile` that promises a report.
pub(crate) fn check_recording_name(path: &Path) -> Result<(), Failure> {
    let name = path.display();
    let cure = match path.extension().and_then(|extension| Format::of_extension(extension.to_str()?)) {
        None => return Ok(()),
        Some(Format::Svg) => format!("for the flame graph, use --svg {name}"),
        Some(Format::Html) => format!("for the page, use --html {name}"),
        Some(_) => format!("leave it out, and then run `perfuse report -o {name}`"),
    };
    Err(Failure::usage(format!("-o names the recording, which is in the format of perf.data; {cure}")))
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a number from 0 to 100")
}

impl Args {
    fn format(&self) -> Format {
        self.format.or_else(|| Format::of_extension(self.view.extension())).unwrap_or(Format::Table)
    }

    fn keys(&self) -> Vec<Key> {
        let keys: Vec<_> = self.sort.iter().filter_map(|key| key.column()).collect();
        match keys[..] {
            [] if self.branch_stack => vec![Key::Comm, Key::Dso, Key::Caller, Key::Symbol],
            [] => Key::DEFAULT.into(),
            _ => keys,
        }
    }

    fn weight(&self) -> Weight {
        self.view.weight().unwrap_or(if self.format() == Format::Folded { Weight::Auto } else { Weight::Period })
    }

    fn graph(&self) -> Option<CallGraph> {
        let graph = match (&self.callers, &self.callees, self.shape()) {
            (Some(function), ..) => CallGraph::callers().of(function),
            (_, Some(function), _) => CallGraph::callees().of(function),
            (.., Shape::Callees) => CallGraph::callees(),
            (.., Shape::Callers) => CallGraph::callers(),
            (.., Shape::Tree) => CallGraph::tree(),
            (.., Shape::None) => return None,
        };
        let min_percent = self.call_graph.and_then(|choice| choice.min_percent).or(self.percent_limit);
        Some(min_percent.into_iter().fold(graph.weight(self.weight()), CallGraph::min_percent))
    }

    /// Where no shape is named, it follows from the other flags as in perf.
    fn shape(&self) -> Shape {
        match self.call_graph {
            Some(GraphChoice { shape: Some(shape), .. }) => shape,
            _ if self.inverted => Shape::Callees,
            Some(_) if self.no_children => Shape::Callers,
            Some(_) => Shape::Callees,
            None => Shape::None,
        }
    }

    /// Whether the output shows one measure, and not every event.
    fn is_weighed(&self) -> bool {
        self.graph().is_some() || matches!(self.format(), Format::Folded | Format::Svg)
    }

    /// Whether the weight is one that samples have only once they are summed.
    fn needs_sums(&self) -> bool {
        matches!(self.weight(), Weight::Blocked | Weight::Runnable | Weight::Live | Weight::Peak)
    }

    /// Refuses flags that the format would ignore.
    fn check(&self) -> Result<(), Failure> {
        let format = self.format();
        self.view.check_own(matches!(format, Format::Svg | Format::Html) || self.keys().contains(&Key::Kind))?;
        let misuse = if self.graph().is_some() && format != Format::Table {
            "-g, --callers and --callees print text; to narrow another format to one function, use --through"
        } else if (self.wakers || self.latency) && !matches!(format, Format::Table | Format::Json) {
            "--wakers and --latency write text or JSON; the other formats show waits and calls without a flag"
        } else if format == Format::Perfetto && (self.view.picks_waits() || self.needs_sums()) {
            "--format perfetto keeps each sample as it was taken, and has no parts of waits or of the heap; use \
             --weight off-cpu or allocated, or --format firefox"
        } else if self.hierarchy && format != Format::Table {
            "--hierarchy prints text; the other formats have one row for each combination of the keys"
        } else if self.branch_stack && format == Format::Perfetto {
            "--format perfetto has no place for branches; leave -b out"
        } else if self.view.charges_own_code() && format == Format::Perfetto {
            "--format perfetto keeps each sample as it was taken; leave --own out, or use --format firefox"
        } else if self.view.charges_own_code() && self.branch_stack {
            "--own needs call stacks, and -b counts branches; leave one out"
        } else {
            return Ok(());
        };
        Err(Failure::usage(misuse))
    }

    fn options(&self) -> Options {
        let format = self.format();
        let keys = self.keys();
        let is_flat = format == Format::Table && self.graph().is_none() && !keys.contains(&Key::Caller);
        let options = (self.view.options(&keys))
            .callers(!(is_flat && self.no_children))
            .timeline(matches!(format, Format::Html | Format::Firefox))
            .wakers(format == Format::Html)
            .branches(self.branch_stack);
        if matches!(format, Format::Html | Format::Pprof | Format::Perfetto) { options.lines(true) } else { options }
    }

    fn table<'a>(&self, profile: &'a Profile) -> Table<'a> {
        let has_keys = self.branch_stack || self.sort.iter().any(|key| key.column().is_some());
        let mut table = profile.table(&if has_keys { self.keys() } else { profile.default_keys() });
        if self.children || self.sort.contains(&SortKey::TotalCost) {
            table.sort_by_total();
        }
        table
    }

    fn write_table(&self, mut table: Table, out: &mut Output) -> io::Result<()> {
        let limit = self.view.row_limit(out);
        let min_percent = self.percent_limit.unwrap_or(0.0);
        table.set_width(out.width());
        if self.hierarchy {
            return table.write_hierarchy(out, min_percent, limit);
        }
        table.retain_from(min_percent);
        table.write_text(out, limit)
    }

    /// The doubts that are to be shown beside the output.
    fn shown(&self, doubts: Vec<Doubt>) -> Vec<Doubt> {
        if self.quiet { Vec::new() } else { doubts }
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    if args.tui {
        return tui::run(&args);
    }
    args.check()?;
    let format = args.format();
    let place = args.view.place();
    let private = private_file(&place).filter(|_| format == Format::Html);
    let outputs: Vec<_> = [&place].into_iter().chain(&private).map(Place::path).collect();
    output::keep_apart(&outputs, &[&args.input.path])?;
    let recording = open(&args.input.path)?;
    let mut out = place.open()?;
    if matches!(format, Format::Pprof | Format::Perfetto) && out.is_terminal() {
        return Err(Failure::usage("this format is binary; name a file for it with -o"));
    }
    if args.header_only || (args.header && format == Format::Table) {
        writeln!(out, "{}", recording.header())?;
    } else if args.header {
        _ = writeln!(io::stderr(), "{}", recording.header());
    }
    if !args.header_only {
        write(&args, &recording, &mut out)?;
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn write(args: &Args, recording: &Recording, out: &mut Output) -> Result<(), Failure> {
    let format = args.format();
    if args.wakers {
        return explain::write_wakers(args, recording, out);
    } else if args.latency {
        return explain::write_latency(args, recording, out);
    } else if format == Format::Perfetto {
        return write_trace(args, recording, out);
    }
    let mut profile = read(recording, &args.options())?;
    args.include.apply(&mut profile);
    let title = args.title.clone().unwrap_or_else(|| args.include.title(recording, &profile, &args.input.path));
    let left_out = check_weight(&profile, args.weight())?.filter(|_| args.is_weighed());
    if format == Format::Html {
        args.view.weight().into_iter().for_each(|weight| profile.open_on(weight));
    } else if !args.is_weighed() {
        profile = args.view.weigh(profile)?;
    }
    let mut doubts: Vec<_> = profile.doubts().iter().cloned().chain(left_out).collect();
    Doubt::rank(&mut doubts);
    let doubts = args.shown(doubts);
    match format {
        Format::Table => {
            write_text(args, &profile, out)?;
            return Ok(write_notes(doubt::notes(&doubts), out.is_terminal(), out)?);
        }
        Format::Json => return Ok(args.table(&profile).write_json(out)?),
        Format::Csv => args.table(&profile).write_csv(out)?,
        Format::Folded => profile.write_folded(args.weight(), out)?,
        Format::Svg => profile.write_flame_graph(args.weight(), &title, out)?,
        Format::Html => share::write_page(&profile, &title, &args.view.place(), out)?,
        Format::Pprof => profile.write_pprof(out)?,
        Format::Firefox => profile.write_firefox(out)?,
        Format::Perfetto => unreachable!("it is written sample by sample"),
    }
    print_notes(doubt::notes(&doubts));
    Ok(())
}

fn write_trace(args: &Args, recording: &Recording, out: &mut Output) -> Result<(), Failure> {
    let options = match args.weight() {
        Weight::OffCpu => args.view.options_for_event("offcpu-time").lines(true),
        Weight::Allocated => args.view.options_for_event("heap-allocated").lines(true),
        _ => args.options(),
    };
    let mut walk = Walk::new(recording, &options)?;
    crate::doubts::print(args.shown(perfuse_perfetto::export_with(&mut walk, args.include.in_trace(), out)?));
    Ok(())
}

/// The table, a call graph or both.
fn write_text(args: &Args, profile: &Profile, out: &mut Output) -> io::Result<()> {
    // A graph weighs for itself, and its table is of the same weight.
    let weight = args.view.weight().filter(|_| args.is_weighed());
    let weighed = weight.map(|weight| profile.clone().weighed(weight)).transpose()?;
    let table = || args.table(weighed.as_ref().unwrap_or(profile));
    match args.graph().map(|graph| graph.width(out.width())) {
        None => args.write_table(table(), out),
        Some(graph) if args.callers.is_some() || args.callees.is_some() => profile.write_call_graph(&graph, out),
        Some(graph) => thread::scope(|scope| {
            // The table is summed while the graph is prepared. The graph's text can be far larger than the profile.
            let summing = thread::Builder::new().spawn_scoped(scope, table);
            let write_table = |out: &mut Output| {
                let summed = summing.ok().and_then(|thread| thread.join().ok());
                args.write_table(summed.unwrap_or_else(table), out)?;
                writeln!(out)
            };
            profile.write_call_graph(&graph, Preceded { first: Some(write_table), out })
        }),
    }
}

/// An output that gets something else first, just before its first bytes.
struct Preceded<'a, F> {
    first: Option<F>,
    out: &'a mut Output,
}

impl<F: FnOnce(&mut Output) -> io::Result<()>> Write for Preceded<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(first) = self.first.take() {
            first(self.out)?;
        }
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
