//! `perfuse script`.

mod expression;
mod layout;
mod print_format;

use self::layout::Printer;
use crate::failure::Outcome;
use crate::output::{self, Output};
use crate::report::{Selection, Symbols, keep_inputs, open};
use perfuse_profile::Walk;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// How much text is gathered for one write.
const BATCH: usize = 1 << 16;
/// How many batches pass between updates of the progress bar, and before it first shows.
const BATCHES_A_TICK: u64 = 512;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The recording, or - for standard input
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    input: PathBuf,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one line for each sample, without its call stack
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print no more than the innermost addresses of a stack
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_stack: Option<u32>,
    /// Print times in nanoseconds
    #[arg(long)]
    ns: bool,
    /// Say first where, when and how the recording was made
    #[arg(long)]
    header: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    symbols: Symbols,
}

pub(crate) fn run(args: Args) -> Outcome {
    keep_inputs(args.output.as_deref(), &[&args.input])?;
    let recording = open(&args.input)?;
    let mut out = Output::or_stdout(args.output.as_deref())?;
    if args.header {
        writeln!(out, "{}#", recording.header())?;
    }
    let mut walk = Walk::new(&recording, &args.selection.apply(args.symbols.options()))?;
    let mut printer = Printer::new(recording.header(), &args);
    // Whatever reads a pipe, such as a pager, may be drawing on the same terminal.
    let bar = args.output.as_ref().filter(|path| path.as_os_str() != "-" && !out.is_terminal());
    let bar = bar.map(|_| output::progress("reading", 1000));
    let (mut text, mut batches) = (Vec::with_capacity(2 * BATCH), 0);
    while let Some(sample) = walk.next_sample()? {
        printer.print(&sample, &mut text);
        if text.len() >= BATCH {
            out.write_all(&text)?;
            text.clear();
            batches += 1;
            if let Some(bar) = bar.as_ref().filter(|_| batches % BATCHES_A_TICK == 0) {
                bar.set_position((walk.progress() * 1000.0) as u64);
            }
        }
    }
    drop(bar);
    out.write_all(&text)?;
    out.finish()?;
    walk.notes().iter().for_each(output::note);
    Ok(ExitCode::SUCCESS)
}
