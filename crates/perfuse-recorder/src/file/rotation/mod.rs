//! A recording's files under their names: one file, a series of them, or the recent past when it is asked for.

mod named;

pub use named::Written;

use super::{FileOptions, FileSink, FlightSink};
use crate::{Recorder, Sink, Summary};
use named::{NamedFile, Naming};
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, mem};

/// The path that stands for a stream on standard output, in the form of `perf record -o -`.
pub const STANDARD_OUTPUT: &str = "-";

/// Which files a recording makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rotation {
    /// One, with the name given. An earlier file of that name is kept with `.old` added.
    #[default]
    OneFile,
    /// Several, each with its time added to the name.
    Series {
        /// When the next one [is due](Files::switch_is_due).
        switch: Switch,
        /// All but the newest so many are removed.
        keep: Option<NonZeroUsize>,
    },
    /// This much of the past is kept in memory. Each [switch](Files::switch) writes it as a file of a series, and the
    /// end as the one file.
    Flight(Duration),
}

/// When a series goes on to its next file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Switch {
    /// Only when it is told to.
    OnRequest,
    /// After this time.
    Every(Duration),
    /// After this many bytes of samples.
    Above(u64),
}

#[derive(Debug)]
enum Store {
    Disk { sink: Box<FileSink>, file: NamedFile },
    Memory(Box<FlightSink>),
}

/// Keeps a recording in files that only their owner can read, and that replace no other run's.
#[derive(Debug)]
pub struct Files {
    base: PathBuf,
    rotation: Rotation,
    store: Store,
    /// When the present file was begun.
    begun: Instant,
    /// The accounts at that time.
    before: Summary,
    /// The completed files of a series that are still kept.
    kept: VecDeque<PathBuf>,
}

impl Files {
    /// Finds out whether `path` can be written, and leaves nothing there until [`publish`](Self::publish).
    ///
    /// # Errors
    /// If it cannot, or is a pipe or another user's link. [`STANDARD_OUTPUT`] takes only [`Rotation::OneFile`].
    pub fn new(path: &Path, rotation: Rotation, recorder: &Recorder, options: &FileOptions) -> io::Result<Self> {
        let is_piped = path == Path::new(STANDARD_OUTPUT);
        if is_piped && rotation != Rotation::OneFile {
            return Err(io::Error::other("a stream cannot hold several recordings"));
        }
        let options = &options.clone().piped(is_piped);
        let naming = if let Rotation::Series { .. } = rotation { Naming::Stamped } else { Naming::Plain };
        let file = NamedFile::create(path, naming)?;
        let store = match rotation {
            Rotation::Flight(window) => Store::Memory(FlightSink::new(window, recorder, options).into()),
            _ => Store::Disk { sink: FileSink::new(file.handle()?, recorder, options)?.into(), file },
        };
        let before = Summary::default();
        Ok(Self { base: path.into(), rotation, store, begun: Instant::now(), before, kept: VecDeque::new() })
    }

    /// Gives the first file its name, now that the run has begun. If that name cannot be had, as when another run is
    /// using it, the file gets the time added to its name, and the cause is returned.
    ///
    /// # Errors
    /// If it can have neither name.
    pub fn publish(&mut self) -> io::Result<Option<&io::Error>> {
        let Store::Disk { file, .. } = &mut self.store else { return Ok(None) };
        file.publish()?;
        Ok(file.diversion())
    }

    /// What the recorder is to deliver to.
    pub fn sink(&mut self) -> &mut dyn Sink {
        match &mut self.store {
            Store::Disk { sink, .. } => &mut **sink,
            Store::Memory(sink) => &mut **sink,
        }
    }

    /// The name of the present file.
    pub fn path(&self) -> &Path {
        match &self.store {
            Store::Disk { file, .. } => file.path(),
            Store::Memory(_) => &self.base,
        }
    }

    /// Whether an earlier file has been moved aside for the present one.
    pub fn has_displaced(&self) -> bool {
        matches!(&self.store, Store::Disk { file, .. } if file.has_displaced())
    }

    /// Whether someone has removed the present file. It is put back when it is complete, if there is a folder for it.
    pub fn is_removed(&self) -> bool {
        matches!(&self.store, Store::Disk { file, .. } if file.is_removed())
    }

    /// Whether the present file of a series has reached its time or size.
    pub fn switch_is_due(&self) -> bool {
        match (self.rotation, &self.store) {
            (Rotation::Series { switch: Switch::Every(time), .. }, _) => self.begun.elapsed() >= time,
            (Rotation::Series { switch: Switch::Above(bytes), .. }, Store::Disk { sink, .. }) => {
                sink.sample_bytes() >= bytes
            }
            _ => false,
        }
    }

    /// Completes the present file and begins the next, or writes out what is in memory.
    ///
    /// # Errors
    /// If a file cannot be written. What is in memory is not lost by that.
    pub fn switch(&mut self, recorder: &mut Recorder) -> io::Result<Written> {
        let now = Instant::now();
        recorder.flush(self.sink())?;
        let summary = recorder.summary();
        let mut next = NamedFile::create(&self.base, Naming::Stamped)?;
        let (sink, file) = match &mut self.store {
            Store::Memory(flight) => return write_flight(flight, next, recorder, &summary),
            Store::Disk { sink, file } => (sink, file),
        };
        let part = summary.since(&self.before);
        sink.rotate(next.handle()?, recorder, &part)?;
        next.publish()?;
        let written = mem::replace(file, next).complete(part.samples())?;
        self.begun = now;
        self.before = summary;
        if let Rotation::Series { keep: Some(most), .. } = self.rotation {
            self.kept.push_back(written.path.clone());
            // The present file is one of those that are kept.
            let surplus = (self.kept.len() + 1).saturating_sub(most.get());
            for old in self.kept.drain(..surplus) {
                _ = fs::remove_file(old);
            }
        }
        Ok(written)
    }

    /// Completes the last file, after [`Recorder::finish`].
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn finish(self, recorder: &Recorder, summary: &Summary) -> io::Result<Written> {
        match self.store {
            Store::Memory(flight) => {
                write_flight(&flight, NamedFile::create(&self.base, Naming::Plain)?, recorder, summary)
            }
            Store::Disk { sink, file } => {
                let part = summary.since(&self.before);
                sink.finish(recorder, &part)?;
                file.complete(part.samples())
            }
        }
    }
}

fn write_flight(flight: &FlightSink, file: NamedFile, recorder: &Recorder, summary: &Summary) -> io::Result<Written> {
    let samples = flight.write(file.handle()?, recorder, summary)?;
    file.complete(samples)
}
