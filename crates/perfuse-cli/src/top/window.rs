//! The last seconds of a recording that goes on: as sums to show, and as records to save.

use super::save::Kept;
use crate::launch::Ending;
use crate::tui::Update;
use perfuse_profile::{Builder, Options, Slice};
use perfuse_recorder::{Control, FileOptions, FlightSink, Recorder, Sink, Summary, Tee};
use perfuse_records::doubt::Doubt;
use perfuse_records::text::counted;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{io, mem};

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) length: Duration,
    pub(super) options: Options,
    pub(super) file_options: FileOptions,
    /// Where to save.
    pub(super) path: PathBuf,
}

/// A moment, and the recorder's accounts at it.
#[derive(Debug)]
struct Mark {
    time: Instant,
    accounts: Summary,
}

#[derive(Debug)]
struct Stretch {
    start: Mark,
    length: Duration,
    sums: Slice,
}

#[derive(Debug)]
pub(super) struct Window {
    recorder: Recorder,
    builder: Builder,
    /// Sums that need no debug info, until there have been samples to show.
    preview: Option<Builder>,
    flight: FlightSink,
    stretches: VecDeque<Stretch>,
    /// The end of the last of them.
    end: Mark,
    length: Duration,
    path: PathBuf,
    /// What the flight recorder had at the pause, while that lasts.
    at_pause: Option<io::Result<Kept>>,
    /// A line for each file.
    saved: Vec<String>,
}

impl Window {
    pub(super) fn new(recorder: Recorder, settings: Settings) -> Self {
        Self {
            builder: Builder::new(&settings.options),
            preview: Some(Builder::new(&settings.options.clone().inlines(false).lines(false))),
            flight: FlightSink::new(settings.length, &recorder, &settings.file_options),
            stretches: VecDeque::new(),
            end: Mark { time: Instant::now(), accounts: recorder.summary() },
            recorder,
            length: settings.length,
            path: settings.path,
            at_pause: None,
            saved: Vec::new(),
        }
    }

    pub(super) fn control(&self) -> Control {
        self.recorder.control()
    }

    fn deliver(&mut self, deliver: impl FnOnce(&mut Recorder, &mut dyn Sink) -> io::Result<()>) -> io::Result<()> {
        let mut sink = Tee::new(&mut self.builder, &mut self.flight);
        match &mut self.preview {
            Some(preview) => deliver(&mut self.recorder, &mut Tee::new(&mut sink, preview)),
            None => deliver(&mut self.recorder, &mut sink),
        }
    }

    pub(super) fn pump(&mut self, timeout: Duration) -> io::Result<()> {
        self.deliver(|recorder, sink| recorder.pump(sink, timeout))
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.deliver(Recorder::flush)
    }

    /// Moves on to the present.
    pub(super) fn advance(&mut self) -> io::Result<()> {
        let now = Instant::now();
        self.flush()?;
        self.end_stretch(now);
        Ok(())
    }

    /// A stretch stays for as long as half of it is in the window, and the last one in any case.
    fn end_stretch(&mut self, now: Instant) {
        let start = mem::replace(&mut self.end, Mark { time: now, accounts: self.recorder.summary() });
        self.stretches.retain(|stretch| now - stretch.start.time <= self.length + stretch.length / 2);
        self.stretches.push_back(Stretch { length: now - start.time, start, sums: self.builder.cut() });
    }

    fn start(&self) -> &Mark {
        self.stretches.front().map_or(&self.end, |stretch| &stretch.start)
    }

    fn span(&self) -> Duration {
        self.end.time - self.start().time
    }

    fn doubts(&self) -> Vec<Doubt> {
        self.end.accounts.since(&self.start().accounts).doubts()
    }

    /// Once, as soon as there are samples: figures that do not wait for debug info, which can take seconds to read.
    pub(super) fn preview(&mut self) -> Option<Update> {
        let preview = self.preview.take_if(|_| self.end.accounts.samples() > 0)?;
        Some(Update {
            profile: preview.finish(self.recorder.context(), self.doubts()),
            span: self.span(),
            is_preview: true,
        })
    }

    pub(super) fn figures(&mut self) -> Update {
        let mut doubts = self.doubts();
        doubts.extend(self.recorder.doubt_about_children());
        let slices = self.stretches.iter().map(|stretch| &stretch.sums);
        let profile = self.builder.join(slices, self.recorder.context(), doubts);
        Update { profile, span: self.span(), is_preview: false }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.at_pause.is_some()
    }

    pub(super) fn pause(&mut self) {
        self.at_pause = Some(self.keep());
    }

    pub(super) fn resume(&mut self) {
        self.at_pause = None;
    }

    fn keep(&mut self) -> io::Result<Kept> {
        self.flush()?;
        Kept::of(&self.flight, &self.recorder)
    }

    /// Says what has become of it. A failure is no reason to end the view.
    pub(super) fn save(&mut self) -> String {
        let present;
        let kept = match &self.at_pause {
            Some(kept) => kept,
            None => {
                present = self.keep();
                &present
            }
        };
        let kept = match kept {
            Ok(kept) => kept,
            Err(error) => return format!("cannot make the recording: {error}"),
        };
        match kept.save(&self.path) {
            Ok(path) => {
                let message = format!("wrote {} to {}", counted(kept.samples, "sample"), path.display());
                self.saved.push(message.clone());
                message
            }
            Err(error) => format!("cannot write {}: {error}; name another file with -o", self.path.display()),
        }
    }

    pub(super) fn saved(&self) -> &[String] {
        &self.saved
    }

    pub(super) fn note_ending(&mut self, ending: &Ending, measures_program: bool) {
        if let Some(used) = ending.cpu_time().filter(|_| measures_program) {
            self.recorder.set_cpu_time(used);
        }
        if let Some(doubt) = ending.doubt() {
            self.recorder.add_doubt(doubt);
        }
    }

    /// Closes the events, and returns the doubts about the whole run.
    pub(super) fn finish(&mut self) -> io::Result<Vec<Doubt>> {
        let summary = self.recorder.finish(&mut self.builder)?;
        self.end_stretch(Instant::now());
        Ok(summary.doubts())
    }
}
