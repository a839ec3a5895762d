//! The three ways to keep samples: one file, a series of files, or the recent past in memory.

use super::place::{Place, cannot_write, stamped};
use crate::failure::Failure;
use crate::output;
use perfuse_recorder::{FileOptions, FileSink, FlightSink, Recorder, Sink, Summary};
use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// When to begin a new file, besides on a signal.
#[derive(Clone, Copy, Debug)]
pub(super) enum Switch {
    Signal,
    Every(Duration),
    Above(u64),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Mode {
    #[default]
    OneFile,
    Series(Switch, Option<usize>),
    Flight(Duration),
}

enum Store {
    File(Box<FileSink>),
    Flight(Box<FlightSink>),
}

pub(super) struct Keeper {
    mode: Mode,
    store: Store,
    /// The name as the user gave it, and that of the file in hand.
    base: PathBuf,
    path: PathBuf,
    unpublished: Option<Place>,
    /// An earlier recording has been moved aside.
    displaced: bool,
    /// When the file in hand was begun, and the accounts then.
    begun: (Instant, Summary),
    closed: VecDeque<PathBuf>,
}

impl Keeper {
    /// Finds out whether the place can be written, and leaves nothing there yet.
    pub(super) fn new(mode: Mode, base: &Path, options: &FileOptions, recorder: &Recorder) -> Result<Self, Failure> {
        let path = if let Mode::Series(..) = mode { stamped(base) } else { base.into() };
        let (place, file) = Place::create(&path)?;
        let (store, unpublished) = match mode {
            Mode::Flight(window) => (Store::Flight(Box::new(FlightSink::new(window, recorder, options))), None),
            _ => {
                let sink = FileSink::new(file, recorder, options).map_err(|error| cannot_write(&path, error))?;
                (Store::File(Box::new(sink)), Some(place))
            }
        };
        let begun = (Instant::now(), Summary::default());
        Ok(Self { mode, store, base: base.into(), path, unpublished, displaced: false, begun, closed: VecDeque::new() })
    }

    /// Gives the file its name, now that the run has begun.
    pub(super) fn publish(&mut self) -> Result<(), Failure> {
        self.displaced = self.unpublished.take().map_or(Ok(false), Place::publish)?;
        Ok(())
    }

    pub(super) fn sink(&mut self) -> &mut dyn Sink {
        match &mut self.store {
            Store::File(sink) => &mut **sink,
            Store::Flight(sink) => &mut **sink,
        }
    }

    pub(super) fn failure(&self, error: std::io::Error) -> Failure {
        let path = self.path.display();
        let earlier = if self.displaced { format!(", and the earlier recording is {path}.old") } else { String::new() };
        Failure::new(format!(
            "the recording in {path} ends early: {error}; what was written can still be read{earlier}"
        ))
    }

    pub(super) fn switch_is_due(&self) -> bool {
        match (self.mode, &self.store) {
            (Mode::Series(Switch::Every(time), _), _) => self.begun.0.elapsed() >= time,
            (Mode::Series(Switch::Above(bytes), _), Store::File(sink)) => sink.sample_bytes() >= bytes,
            _ => false,
        }
    }

    /// Ends the file in hand and begins the next, or writes out the flight recorder.
    pub(super) fn switch(&mut self, recorder: &mut Recorder) -> Result<(), Failure> {
        let now = Instant::now();
        recorder.flush(self.sink()).map_err(|error| self.failure(error))?;
        let (summary, path) = (recorder.summary(), stamped(&self.base));
        match &mut self.store {
            // The recording is worth more than one copy of it.
            Store::Flight(flight) => match write_flight(flight, &path, recorder, &summary) {
                Ok(samples) => wrote(&path, samples),
                Err(failure) => _ = failure.report(),
            },
            Store::File(sink) => {
                let (place, file) = Place::create(&path)?;
                let part = summary.since(&self.begun.1);
                sink.rotate(file, recorder, &part).map_err(|error| self.failure(error))?;
                place.publish()?;
                wrote(&self.path, part.samples());
                self.begun = (now, summary);
                let closed = std::mem::replace(&mut self.path, path);
                if let Mode::Series(_, Some(most)) = self.mode {
                    self.closed.push_back(closed);
                    for old in self.closed.drain(..(self.closed.len() + 1).saturating_sub(most)) {
                        _ = fs::remove_file(old);
                    }
                }
            }
        }
        Ok(())
    }

    /// Completes the last file, and returns its name and its number of samples.
    pub(super) fn finish(self, recorder: &Recorder, summary: &Summary) -> Result<(PathBuf, u64), Failure> {
        let part = summary.since(&self.begun.1);
        let samples = match self.store {
            Store::Flight(flight) => write_flight(&flight, &self.path, recorder, summary)?,
            Store::File(sink) => {
                let unfinished =
                    |error| format!("cannot complete {}: {error}; its samples can still be read", self.path.display());
                sink.finish(recorder, &part).map_err(|error| Failure::new(unfinished(error)))?;
                part.samples()
            }
        };
        Ok((self.path, samples))
    }
}

fn write_flight(flight: &FlightSink, path: &Path, recorder: &Recorder, summary: &Summary) -> Result<u64, Failure> {
    let (place, file) = Place::create(path)?;
    let samples = flight.write(file, recorder, summary).map_err(|error| cannot_write(path, error))?;
    place.publish().map(|_| samples)
}

pub(super) fn wrote(path: &Path, samples: u64) {
    let megabytes = fs::metadata(path).map_or(0.0, |found| found.len() as f64 * 1e-6);
    let plural = if samples == 1 { "" } else { "s" };
    output::say("perfuse", format_args!("wrote {samples} sample{plural} to {} ({megabytes:.2} MB)", path.display()));
}
