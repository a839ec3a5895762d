//! `perfuse script`.

mod details;
mod fields;
mod frames;
mod layout;
mod time;

use self::fields::{Choice, Fields};
use self::layout::Printer;
use self::time::{Epoch, Times};
use crate::doubts;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Output};
use crate::report::{Input, Selection, Symbols, open};
use perfuse_data::Header;
use perfuse_profile::{Options, Walk};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// How much text is gathered for one write.
const BATCH: usize = 1 << 16;
/// How many batches pass between updates of the progress bar, and before it first shows.
const BATCHES_A_TICK: u64 = 512;

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to print, as in perf: comm,tid,ip,sym or +pid,-period; with hw:, sw:, trace: or raw: first for those events
    #[arg(short = 'F', long, value_name = "FIELD,…", value_parser = Choice::parse, allow_hyphen_values = true)]
    fields: Vec<Choice>,
    /// Print one line for each sample, without its call stack
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print no more than the innermost addresses of a stack
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_stack: Option<u32>,
    /// Print times in nanoseconds
    #[arg(long)]
    ns: bool,
    /// Count times from the first sample
    #[arg(long, conflicts_with = "deltatime")]
    reltime: bool,
    /// Count times from the sample before
    #[arg(long)]
    deltatime: bool,
    /// Say first where, when and how the recording was made
    #[arg(long)]
    header: bool,
    /// Say only that
    #[arg(long)]
    header_only: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    symbols: Symbols,
}

impl Args {
    fn printer<'a>(&self, header: &'a Header) -> Result<Printer<'a>, Failure> {
        let depth = if self.hide_call_graph { 0 } else { self.max_stack.unwrap_or(u32::MAX) as usize };
        let epoch = match (self.reltime, self.deltatime) {
            (true, _) => Epoch::FirstSample,
            (_, true) => Epoch::PreviousSample,
            _ => Epoch::Clock,
        };
        Printer::new(header, &self.fields, depth, Times::new(epoch, self.ns))
    }

    fn options(&self) -> Options {
        let wants = |fields| self.fields.iter().any(|choice| choice.adds(fields));
        self.selection.apply(self.symbols.options()).lines(wants(Fields::SRCLINE)).branch_ends(wants(Fields::BRANCHES))
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    output::keep_apart(&[args.output.as_deref().unwrap_or(Path::new("-"))], &[&args.input.path])?;
    let recording = open(&args.input.path)?;
    let mut out = Output::or_stdout(args.output.as_deref())?;
    let mut printer = args.printer(recording.header())?;
    if args.header || args.header_only {
        writeln!(out, "{}#", recording.header())?;
    }
    if args.header_only {
        return out.finish().map(|()| ExitCode::SUCCESS);
    }
    let mut walk = Walk::new(&recording, &args.options())?;
    // Whatever reads a pipe, such as a pager, may be drawing on the same terminal.
    let bar = args.output.as_ref().filter(|path| path.as_os_str() != "-" && !out.is_terminal());
    let bar = bar.map(|_| output::progress("reading", 1000));
    let mut text = Vec::with_capacity(2 * BATCH);
    let mut batches = 0;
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
    doubts::print(walk.doubts());
    Ok(ExitCode::SUCCESS)
}
