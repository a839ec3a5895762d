//! A recording of the last seconds, first in memory and then under a name that is free.

use perfuse_data::destination::{Access, Destination};
use perfuse_recorder::{FlightSink, Recorder};
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub(super) struct Kept {
    file: File,
    pub(super) samples: u64,
}

impl Kept {
    pub(super) fn of(flight: &FlightSink, recorder: &Recorder) -> io::Result<Self> {
        let file = File::from(memfd_create("perf.data", MemfdFlags::CLOEXEC)?);
        let samples = flight.write(file.try_clone()?, recorder, &recorder.summary())?;
        Ok(Self { file, samples })
    }

    /// Writes a file for its owner alone, which replaces none, and returns its path.
    pub(super) fn save(&self, wanted: &Path) -> io::Result<PathBuf> {
        let place = Destination::resolve(wanted)?;
        if place.is_stream() {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        let mut path = PathBuf::from(place.path());
        let (mut draft, mut copy) = place.draft(Access::Private)?;
        (&self.file).rewind()?;
        io::copy(&mut &self.file, &mut copy)?;
        let mut suffix = String::new();
        for number in 1.. {
            match draft.take_free(&suffix) {
                Ok(()) => break,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => suffix = format!(".{number}"),
                Err(error) => return Err(error),
            }
        }
        path.as_mut_os_string().push(suffix);
        Ok(path)
    }
}
