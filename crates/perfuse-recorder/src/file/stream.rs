//! The sink that writes a file as the recording goes.

use super::FileOptions;
use super::command_lines::CommandLines;
use super::contents::{self, Contents};
use super::encode::Encoder;
use crate::{Context, Loss, Recorder, Sample, Sink, Summary};
use perfuse_data::{Header, Writer};
use perfuse_records::{Record, SampleId};
use perfuse_stacks::{ModuleId, Names};
use std::fs::File;
use std::time::{Duration, Instant};
use std::{io, mem};

/// A little under the usual read period, so that each timed read is written out.
const FLUSH_PERIOD: Duration = Duration::from_millis(80);

/// Writes a `perf.data` that perf reads too, with the names of its functions and the recorder's notes in it.
///
/// If [`finish`](Self::finish) is never reached, `perfuse_data` still reads all but the last moments.
#[derive(Debug)]
pub struct FileSink {
    writer: Writer,
    header: Header,
    options: FileOptions,
    encoder: Encoder,
    contents: Contents,
    command_lines: CommandLines,
    /// Those of the modules that have been released.
    names: Names,
    sample_bytes: u64,
    /// When the file was last brought up to date.
    flushed_at: Instant,
    has_unflushed: bool,
    scratch: Vec<u8>,
}

impl FileSink {
    /// Begins a recording in an empty file. It must get all that the recorder delivers.
    ///
    /// # Errors
    /// If the file cannot be written, or is a pipe and the options are not [`piped`](FileOptions::piped).
    pub fn new(file: File, recorder: &Recorder, options: &FileOptions) -> io::Result<Self> {
        let header = contents::header(recorder.context(), options);
        Ok(Self {
            writer: contents::begin(file, &header, options, recorder.doubts())?,
            header,
            options: options.clone(),
            encoder: Encoder::new(recorder.context(), options),
            command_lines: CommandLines::new(recorder.context()),
            contents: Contents::default(),
            names: Names::new(),
            sample_bytes: 0,
            flushed_at: Instant::now(),
            has_unflushed: false,
            scratch: Vec::new(),
        })
    }

    /// The bytes of samples in the present file, before compression.
    #[doc(hidden)]
    pub fn sample_bytes(&self) -> u64 {
        self.sample_bytes
    }

    /// Completes the present file with the notes of `summary`, and goes on in `next`, which can be read by itself.
    ///
    /// # Errors
    /// If either file cannot be written.
    pub fn rotate(&mut self, next: File, recorder: &Recorder, summary: &Summary) -> io::Result<()> {
        let next = contents::begin(next, &self.header, &self.options, recorder.doubts())?;
        let old = mem::replace(&mut self.writer, next);
        let header = self.take_header(recorder, summary);
        self.sample_bytes = 0;
        self.scratch.clear();
        self.encoder.processes(recorder.context().processes(), &mut self.scratch)?;
        self.write_scratch()?;
        old.finish(&header).map(drop)
    }

    /// Looks up the names that the samples need, and completes the file with them and the notes of `summary`.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn finish(mut self, recorder: &Recorder, summary: &Summary) -> io::Result<()> {
        self.writer.flush()?;
        let header = self.take_header(recorder, summary);
        self.writer.finish(&header).map(drop)
    }

    /// The final header of the present file.
    fn take_header(&mut self, recorder: &Recorder, summary: &Summary) -> Header {
        let names = mem::take(&mut self.names);
        let mut header = self.header.clone();
        header.set_command_lines(&self.command_lines.sampled());
        self.command_lines.forget_before(u64::MAX);
        mem::take(&mut self.contents).complete(header, names, recorder.context(), summary.doubts())
    }

    fn write_scratch(&mut self) -> io::Result<()> {
        self.has_unflushed = true;
        self.writer.write(&self.scratch)
    }
}

impl Sink for FileSink {
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        self.contents.add(sample, context);
        self.command_lines.sample(sample);
        self.scratch.clear();
        self.encoder.sample(sample, &mut self.scratch)?;
        self.sample_bytes += self.scratch.len() as u64;
        self.write_scratch()
    }

    fn keeps_runtime_frames(&self) -> bool {
        true
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, _: &Context) -> io::Result<()> {
        self.command_lines.record(record, origin);
        self.scratch.clear();
        self.encoder.record(record, origin, &mut self.scratch)?;
        self.write_scratch()
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.scratch.clear();
        self.encoder.loss(loss, &mut self.scratch)?;
        self.write_scratch()
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.names.add(context.processes(), self.contents.release(modules));
    }

    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        self.command_lines.caught_up(time);
        if self.has_unflushed && self.flushed_at.elapsed() >= FLUSH_PERIOD {
            self.flushed_at = Instant::now();
            self.has_unflushed = false;
            self.writer.end_round()?;
            self.writer.flush()?;
        }
        Ok(())
    }
}
