//! The sink that keeps the recent past in memory.

use super::FileOptions;
use super::command_lines::CommandLines;
use super::contents::{self, Contents};
use super::encode::Encoder;
use crate::{Context, Loss, Recorder, Sample, Sink, Summary};
use perfuse_data::Header;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Record, RecordType, SampleId, text};
use perfuse_stacks::{ModuleId, Names, Search, Tracker};
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::time::Duration;

/// The window is kept in about this many parts, which are forgotten whole.
const PARTS: u64 = 16;

#[derive(Debug, Default)]
struct Part {
    /// The time before its first record, and that of its last.
    start: u64,
    end: u64,
    records: Vec<u8>,
    contents: Contents,
}

/// Keeps the last stretch of a recording, in bounded memory, and writes it as a `perf.data` on demand.
#[derive(Debug)]
pub struct FlightSink {
    window: u64,
    limit: usize,
    header: Header,
    options: FileOptions,
    encoder: Encoder,
    command_lines: CommandLines,
    /// The processes as they were before the oldest part.
    before: Tracker,
    /// Those of the modules that have been released.
    names: Names,
    full: VecDeque<Part>,
    current: Part,
    /// The end of the last part that was forgotten for lack of memory.
    crowded_out: Option<u64>,
}

impl FlightSink {
    /// Keeps the last `window`. It must get all that the recorder delivers.
    pub fn new(window: Duration, recorder: &Recorder, options: &FileOptions) -> Self {
        Self {
            window: window.as_nanos().try_into().unwrap_or(u64::MAX),
            limit: 256 << 20,
            header: contents::header(recorder.context(), options),
            options: options.clone(),
            encoder: Encoder::new(recorder.context(), options),
            command_lines: CommandLines::new(recorder.context()),
            before: Tracker::new(Search::nowhere()),
            names: Names::new(),
            full: VecDeque::new(),
            current: Part::default(),
            crowded_out: None,
        }
    }

    /// Keeps no more than about this many bytes, even if the window is then shorter. The default is 256 MiB.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.limit = bytes;
    }

    /// Writes the window to an empty file, and returns the number of samples. Call [`Recorder::flush`] first.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, file: File, recorder: &Recorder, summary: &Summary) -> io::Result<u64> {
        let mut writer = contents::begin(file, &self.header, &self.options, recorder.doubts())?;
        let mut described = Vec::new();
        self.encoder.processes(&self.before, &mut described)?;
        writer.write(&described)?;

        let from = self.current.end.saturating_sub(self.window);
        let mut contents = Contents::default();
        let mut samples = 0;
        for part in self.full.iter().chain([&self.current]) {
            contents.merge(&part.contents);
            for (raw, time) in self.encoder.split(&part.records).map(|raw| (raw, raw.time().unwrap_or(0))) {
                if time < from && matches!(raw.kind(), RecordType::SAMPLE | RecordType::LOST) {
                    continue;
                } else if raw.kind() == RecordType::SAMPLE {
                    samples += 1;
                    contents.add_time(time);
                }
                writer.write(raw.bytes())?;
            }
            writer.end_round()?;
        }

        let mut doubts = summary.doubts();
        if samples < summary.samples() && doubts.iter().any(|doubt| doubt.amount.is_some()) {
            doubts.push(Doubt::new(Kind::WHOLE_RUN));
        }
        if let Some(start) = self.crowded_out.filter(|&start| start > from) {
            let kept = self.current.end.saturating_sub(start);
            doubts.push(Doubt::new(Kind::WINDOW_CUT).amount(kept).detail(text::size(self.limit as u64)));
        }
        let mut header = self.header.clone();
        header.set_command_lines(&self.command_lines.sampled());
        writer.finish(&contents.complete(header, self.names.clone(), recorder.context(), doubts))?;
        Ok(samples)
    }

    /// Moves on to `time`, and forgets what is too old or too much.
    fn advance(&mut self, time: u64) {
        let now = self.current.end.max(time);
        if now - self.current.start > self.window / PARTS || self.current.records.len() > self.limit / PARTS as usize {
            let mut full = std::mem::replace(&mut self.current, Part { start: now, ..Part::default() });
            full.records.shrink_to_fit();
            self.full.push_back(full);
            self.command_lines.forget_before(now.saturating_sub(self.window));
            let mut size: usize = self.full.iter().map(Part::size).sum();
            while let Some(oldest) = self.full.front() {
                let expired = oldest.end < now.saturating_sub(self.window);
                if !expired && size <= self.limit {
                    break;
                }
                self.crowded_out = (!expired).then_some(oldest.end);
                size -= oldest.size();
                for raw in self.encoder.split(&oldest.records).filter(|raw| raw.kind() != RecordType::SAMPLE) {
                    raw.parse().iter().for_each(|record| self.before.observe(record));
                }
                self.full.pop_front();
            }
        }
        self.current.end = now;
    }
}

impl Part {
    fn size(&self) -> usize {
        size_of::<Self>() + self.records.len() + self.contents.size()
    }
}

impl Sink for FlightSink {
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        self.advance(sample.time.unwrap_or(0));
        self.current.contents.add(sample, context);
        self.command_lines.sample(sample);
        self.encoder.sample(sample, &mut self.current.records)
    }

    fn keeps_runtime_frames(&self) -> bool {
        true
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, _: &Context) -> io::Result<()> {
        self.advance(origin.time.unwrap_or(0));
        self.command_lines.record(record, origin);
        self.encoder.record(record, origin, &mut self.current.records)
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.advance(loss.time);
        self.encoder.loss(loss, &mut self.current.records)
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        if !self.full.iter().chain([&self.current]).any(|part| part.contents.needs_earlier_names()) {
            self.names = Names::new();
        }
        let parts = self.full.iter_mut().chain([&mut self.current]);
        self.names.add(context.processes(), parts.flat_map(|part| part.contents.release(modules)));
    }

    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        self.advance(time);
        self.command_lines.caught_up(time);
        Ok(())
    }
}
