//! `perfuse diff`.

use crate::failure::{Failure, Outcome};
use crate::output;
use crate::report::{self, View};
use perfuse_profile::{Diff, Key, Weight};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The earlier recording
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// What to write [default: what the extension of --output says, or else table]
    #[arg(long)]
    format: Option<Format>,
    /// What tells rows apart: comm, pid, tid, cpu, dso, symbol, srcline, caller, label
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',', default_value = "symbol")]
    sort: Vec<Key>,
    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The largest changes first, as text
    Table,
    /// All rows, the totals and the doubts
    Json,
    /// A differential flame graph
    Svg,
}

pub(crate) fn run(args: Args) -> Outcome {
    let format = args.format.unwrap_or_else(|| match args.view.extension() {
        "json" => Format::Json,
        "svg" => Format::Svg,
        _ => Format::Table,
    });
    if args.view.weight().is_some() && format != Format::Svg {
        return Err(Failure::usage("--weight is for --format svg; the other formats show every event"));
    }
    let place = args.view.place();
    output::keep_apart(&[place.path()], &[&args.before, &args.after])?;
    let mut out = place.open()?;
    let options = args.view.options(&args.sort);
    let before = report::read(&report::open(&args.before)?, &options)?;
    let after = report::read(&report::open(&args.after)?, &options)?;
    let diff = Diff::new(&before, &after, &args.sort);
    match format {
        Format::Table => {
            let limit = args.view.row_limit(&out);
            diff.write_text(&mut out, limit)?;
            report::write_notes(diff.notes(), out.is_terminal(), &mut out)?;
        }
        Format::Json => diff.write_json(&mut out)?,
        Format::Svg => {
            let weight = args.view.weight().unwrap_or(Weight::Period);
            report::check_weight(&before, weight)?;
            let left_out = report::check_weight(&after, weight)?;
            let title = format!("From {} to {}", args.before.display(), args.after.display());
            diff.write_flame_graph(weight, &title, &mut out)?;
            report::print_notes(diff.notes().into_iter().chain(left_out.map(|doubt| doubt.to_string())).collect());
        }
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
