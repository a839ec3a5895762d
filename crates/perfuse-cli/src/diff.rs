//! `perfuse diff`.

use crate::failure::Outcome;
use crate::output;
use crate::report::{self, View};
use perfuse_profile::{Diff, Key, Weight};
use std::path::PathBuf;
use std::process::ExitCode;

/// How many rows of each event a page gets.
const PAGE_ROWS: usize = 1000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The earlier recording
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// What to write [default: what the extension of --output says, or else table]
    #[arg(long)]
    format: Option<Format>,
    /// What tells rows apart: comm, pid, tid, cpu, dso, kind, symbol, srcline, caller, label, wait
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',', default_value = "symbol")]
    sort: Vec<Key>,
    /// Scale the earlier costs to the later total, to compare shares where the amounts of work differ
    #[arg(long)]
    normalize: bool,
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
    /// The flame graph and the table, as one page
    Html,
}

impl Args {
    fn format(&self) -> Format {
        self.format.unwrap_or_else(|| match self.view.extension() {
            "json" => Format::Json,
            "svg" => Format::Svg,
            "html" => Format::Html,
            _ => Format::Table,
        })
    }

    fn title(&self) -> String {
        let charged = if self.view.charges_own_code() { report::CHARGED } else { "" };
        format!("From {} to {}{charged}", self.before.display(), self.after.display())
    }
}

/// Has the allocator give large blocks back to the system. By default glibc's stops doing so once it has freed one, and
/// what it took to read one recording would stay while the other is read.
fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: it sets a number in the allocator, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    return_large_blocks();
    let format = args.format();
    args.view.check_own(args.sort.contains(&Key::Kind))?;
    let place = args.view.place();
    output::keep_apart(&[place.path()], &[&args.before, &args.after])?;
    let mut out = place.open()?;
    let options = args.view.options(&args.sort);
    let read = |path| {
        let profile = report::read(&report::open(path)?, &options)?;
        // A picture weighs for itself.
        if format == Format::Svg { Ok(profile) } else { args.view.weigh(profile) }
    };
    let before = read(&args.before)?;
    let after = read(&args.after)?;
    let diff = Diff::new(&before, &after, &args.sort).normalize(args.normalize).width(out.width());
    match format {
        Format::Table => {
            let limit = args.view.row_limit(&out);
            diff.write_text(&mut out, limit)?;
            report::write_notes(diff.notes(), out.is_terminal(), &mut out)?;
        }
        Format::Json => diff.write_json(&mut out)?,
        Format::Svg | Format::Html => {
            let weight = args.view.weight().unwrap_or(Weight::Period);
            report::check_weight(&before, weight)?;
            let left_out = report::check_weight(&after, weight)?;
            if format == Format::Svg {
                diff.write_flame_graph(weight, &args.title(), &mut out)?;
            } else {
                diff.write_html(weight, &args.title(), args.view.row_limit_or(Some(PAGE_ROWS)), &mut out)?;
            }
            report::print_notes(diff.notes().into_iter().chain(left_out.map(|doubt| doubt.to_string())).collect());
        }
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
