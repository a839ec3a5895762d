//! `perfuse report --tui`.

use super::{Args, check_weight, open, read};
use crate::failure::Outcome;
use crate::tui::{Opening, Source, Terminal, Tui, View};
use std::process::ExitCode;

/// The flags that shape a file or a text, and mean nothing to the view.
pub(super) const OTHER_FLAGS: [&str; 15] = [
    "format",
    "output",
    "sort",
    "hierarchy",
    "call_graph",
    "inverted",
    "callers",
    "callees",
    "percent_limit",
    "limit",
    "title",
    "header",
    "header_only",
    "quiet",
    "branch_stack",
];

pub(super) fn run(args: &Args) -> Outcome {
    args.view.check_own(true)?;
    let recording = open(&args.input.path)?;
    let terminal = Terminal::of_stdout("leave --tui out for a table, or over ssh, use `ssh -t`")?;
    let profile = read(&recording, &args.view.options(&[]).lines(true).charge_own_code(false))?;
    check_weight(&profile, args.weight())?;
    let opening = Opening {
        title: args.input.path.display().to_string(),
        source: Source::Recording,
        weight: args.weight(),
        own_code: args.view.charges_own_code(),
        by_total: args.children,
    };
    Tui::open(terminal, View::new(opening, profile))?.explore()?;
    Ok(ExitCode::SUCCESS)
}
