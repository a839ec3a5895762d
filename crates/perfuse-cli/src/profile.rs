//! `perfuse profile`: `record`, then the table, the user's hottest lines, the flame graph and the page.

use crate::failure::{Failure, Outcome};
use crate::output::{self, Place};
use crate::record::{Recorded, Rotation, SampleArgs, record};
use crate::report;
use perfuse_data::Recording;
use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to write the flame graph [default: flamegraph.svg]
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Where to write the interactive page [default: flamegraph.html]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    show: report::Show,
    #[command(flatten)]
    sample: SampleArgs,
}

pub(crate) fn run(args: Args) -> Outcome {
    profile(&args).map_err(|failure| args.sample.sampling.own(failure))
}

fn profile(args: &Args) -> Outcome {
    let is_device = args.sample.output().metadata().is_ok_and(|found| found.file_type().is_char_device());
    if is_device || args.sample.is_piped() {
        return Err(Failure::usage("the recording is read again, so -o must name a file"));
    }
    report::check_recording_name(args.sample.output())?;
    let svg = place(args.svg.as_deref(), "svg", None);
    let html = place(args.html.as_deref(), "html", None);
    svg.check()?;
    html.check()?;
    let private = report::private_file(&html);
    let pictures: Vec<_> = [&svg, &html].into_iter().chain(&private).map(Place::path).collect();
    let Recorded { status, written, .. } = record(&args.sample, Rotation::OneFile, &pictures)?;

    // Where another run has the recording's name it has the pictures' too, so ours get the time as our recording has.
    let stamp = written.diversion.as_ref().and(written.path.extension());
    let svg = place(args.svg.as_deref(), "svg", stamp);
    let html = place(args.html.as_deref(), "html", stamp);
    // Standard output is the program's.
    let has_stdout = args.sample.sampling.program.is_empty();
    let stream: Box<dyn Write> = if has_stdout { Box::new(io::stdout()) } else { Box::new(io::stderr()) };
    let width = if has_stdout { output::terminal_width(io::stdout()) } else { output::terminal_width(io::stderr()) };
    let mut table = BufWriter::new(MayClose(stream));
    let recording = Recording::from_file(written.file.try_clone()?)?;
    if args.sample.times_calls() {
        report::write_latencies(&recording, &mut table, width)?;
    }
    match args.show.write(&recording, &written.path, &mut table, width, &svg, &html) {
        Err(failure) if !failure.is_closed_pipe() => return Err(failure),
        _ => {}
    }
    if stamp.is_some() {
        output::say("perfuse", format_args!("wrote {} and {}", svg.path().display(), html.path().display()));
    }
    Ok(status)
}

fn place(named: Option<&Path>, extension: &str, stamp: Option<&OsStr>) -> Place {
    let stamp = stamp.map_or(String::new(), |stamp| format!(".{}", stamp.display()));
    named.map_or_else(|| Place::by_default(format!("flamegraph{stamp}.{extension}").as_ref()), Place::named)
}

/// A stream whose reader may leave, as `head` does, without costing the user the pictures or the program's status.
struct MayClose<W>(W);

impl<W: Write> Write for MayClose<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(instead) } else { Err(error) })
}
