//! `perfuse diff`.

use crate::failure::{Failure, Outcome};
use crate::output::{self, Output};
use crate::report::{self, Selection, Symbols, WeightName};
use perfuse_profile::{Diff, Key, Weight};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The earlier recording
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: what the extension of --output says, or else table]
    #[arg(long)]
    format: Option<Format>,
    /// What tells rows apart: comm, pid, tid, cpu, dso, symbol, srcline, caller
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',', default_value = "symbol")]
    sort: Vec<Key>,
    /// Show this many rows of each event; 0 for all [default: 40 on a terminal, or else all]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// What the flame graph measures [default: period]
    #[arg(long)]
    weight: Option<WeightName>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    symbols: Symbols,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The largest changes first, as text
    Table,
    /// All rows, the totals and the notes
    Json,
    /// A differential flame graph
    Svg,
}

pub(crate) fn run(args: Args) -> Outcome {
    let format = args.format.unwrap_or_else(|| match report::extension(args.output.as_deref()) {
        "json" => Format::Json,
        "svg" => Format::Svg,
        _ => Format::Table,
    });
    if args.weight.is_some() && format != Format::Svg {
        return Err(Failure::usage("--weight is for --format svg; the other formats show every event"));
    }
    report::keep_inputs(args.output.as_deref(), &[&args.before, &args.after])?;
    let mut out = Output::or_stdout(args.output.as_deref())?;
    let options = args.selection.apply(args.symbols.options());
    let options = options.lines(args.sort.contains(&Key::Srcline)).cpus(args.sort.contains(&Key::Cpu));
    let (before, after) = (report::read(&args.before, &options)?, report::read(&args.after, &options)?);
    let diff = Diff::new(&before, &after, &args.sort);
    match format {
        Format::Table => {
            let limit = report::row_limit(args.limit, &out);
            diff.write_text(&mut out, limit)?;
            report::write_notes(diff.notes(), &mut out)?;
        }
        Format::Json => diff.write_json(&mut out)?,
        Format::Svg => {
            let title = format!("From {} to {}", args.before.display(), args.after.display());
            diff.write_flame_graph(args.weight.map_or(Weight::Period, Weight::from), &title, &mut out)?;
            diff.notes().iter().for_each(output::note);
        }
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
