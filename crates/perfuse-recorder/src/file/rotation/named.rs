//! One file of a recording. It takes its name only once it is under way, and an earlier one is never overwritten.

use perfuse_data::destination::{Access, Destination, Draft};
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A file that is complete.
#[derive(Debug)]
#[non_exhaustive]
pub struct Written {
    /// Its name.
    pub path: PathBuf,
    /// The file itself. Until this is closed, no other run takes the name.
    pub file: File,
    /// How many samples it has.
    pub samples: u64,
    /// Why it does not have the name that was asked for, if it does not.
    pub diversion: Option<io::Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    /// The name as it was given.
    Plain,
    /// That and the time.
    Stamped,
}

#[derive(Debug)]
enum State {
    Unpublished(Draft),
    Published,
    /// It has no name of ours.
    Stream,
    /// Published, with an earlier file moved aside.
    Displacing,
    /// Published with the time, as the plain name could not be had for this reason.
    Diverted(io::Error),
}

#[derive(Debug)]
pub(super) struct NamedFile {
    file: File,
    base: PathBuf,
    naming: Naming,
    path: PathBuf,
    state: State,
}

impl NamedFile {
    pub(super) fn create(base: &Path, naming: Naming) -> io::Result<Self> {
        if base == Path::new(super::STANDARD_OUTPUT) {
            let file = io::stdout().as_fd().try_clone_to_owned()?.into();
            return Ok(Self { file, base: base.into(), naming, path: base.into(), state: State::Stream });
        }
        let place = Destination::resolve(base)?;
        if place.is_pipe() {
            return Err(io::Error::other("a recording needs a file, or `-` for a stream on standard output"));
        }
        let path = place.path().into();
        if place.is_stream() {
            return Ok(Self { file: place.open_stream()?, base: base.into(), naming, path, state: State::Stream });
        }
        // Like perf's, it is for its owner alone: it has the command line, and may have the kernel's addresses.
        let (draft, file) = place.draft(Access::Private)?;
        Ok(Self { file, base: base.into(), naming, path, state: State::Unpublished(draft) })
    }

    pub(super) fn handle(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn has_displaced(&self) -> bool {
        matches!(self.state, State::Displacing)
    }

    pub(super) fn diversion(&self) -> Option<&io::Error> {
        if let State::Diverted(cause) = &self.state { Some(cause) } else { None }
    }

    pub(super) fn is_removed(&self) -> bool {
        !matches!(self.state, State::Stream) && self.file.metadata().is_ok_and(|file| file.nlink() == 0)
    }

    pub(super) fn publish(&mut self) -> io::Result<()> {
        let State::Unpublished(draft) = &mut self.state else { return Ok(()) };
        let state = match self.naming {
            Naming::Stamped => State::Published,
            Naming::Plain => match draft.displace(".old") {
                Ok(true) => State::Displacing,
                Ok(false) => State::Published,
                Err(cause) => State::Diverted(cause),
            },
        };
        if self.naming == Naming::Stamped || matches!(state, State::Diverted(_)) {
            self.path.as_mut_os_string().push(take_stamped_name(draft)?);
        }
        self.state = state;
        Ok(())
    }

    /// For when all has been written.
    pub(super) fn complete(mut self, samples: u64) -> io::Result<Written> {
        if self.is_removed() {
            let mut copy = Self::create(&self.base, self.naming)?;
            self.file.rewind()?;
            io::copy(&mut self.file, &mut copy.file)?;
            self = copy;
        }
        self.publish()?;
        let diversion = if let State::Diverted(cause) = self.state { Some(cause) } else { None };
        Ok(Written { path: self.path, file: self.file, samples, diversion })
    }
}

/// Adds the time to the name, as perf spells it, or the next time that is free. Returns what it added.
fn take_stamped_name(draft: &mut Draft) -> io::Result<String> {
    let mut time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    loop {
        let suffix = format!(".{}", stamp(time));
        match draft.take_free(&suffix) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => time += Duration::from_millis(10),
            result => return result.map(|()| suffix),
        }
    }
}

/// The UTC date and time of a Unix time, down to hundredths of a second.
fn stamp(time: Duration) -> String {
    let mut days = time.as_secs() / 86_400;
    let mut year = 1970;
    let mut month = 1;
    loop {
        let length = match month {
            2 => 28 + u64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if days < length {
            break;
        }
        days -= length;
        year += month / 12;
        month = month % 12 + 1;
    }
    let seconds = time.as_secs();
    let clock = format!("{:02}{:02}{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{year}{month:02}{:02}{clock}{:02}", days + 1, time.subsec_millis() / 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_are_calendar_dates() {
        assert_eq!(stamp(Duration::ZERO), "1970010100000000");
        assert_eq!(stamp(Duration::from_millis(1_709_251_199_990)), "2024022923595999");
        assert_eq!(stamp(Duration::from_secs(1_735_689_600)), "2025010100000000");
    }
}
