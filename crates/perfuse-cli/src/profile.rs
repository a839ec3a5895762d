//! `perfuse profile`: `record`, then the table, the flame graph and the page.

use crate::failure::{Failure, Outcome};
use crate::record::SampleArgs;
use crate::report;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many functions the table shows
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Where to write the flame graph
    #[arg(long, value_name = "FILE", default_value = "flamegraph.svg")]
    svg: PathBuf,
    /// Where to write the interactive page
    #[arg(long, value_name = "FILE", default_value = "flamegraph.html")]
    html: PathBuf,
    #[command(flatten)]
    sample: SampleArgs,
}

pub(crate) fn run(args: Args) -> Outcome {
    profile(&args).map_err(|failure| args.sample.own(failure))
}

fn profile(args: &Args) -> Outcome {
    let recording = &args.sample.output;
    if *recording == args.svg || *recording == args.html || args.svg == args.html {
        return Err(Failure::usage("-o, --svg and --html must name three different files"));
    }
    let status = args.sample.record()?;
    // Standard output is the program's.
    let mut table: Box<dyn Write> =
        if args.sample.program.is_empty() { Box::new(io::stdout()) } else { Box::new(BufWriter::new(io::stderr())) };
    report::present(recording, &mut table, args.top, &args.svg, &args.html)?;
    Ok(status)
}
