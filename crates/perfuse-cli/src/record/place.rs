//! Where a recording goes. It takes its name only once it is under way, and an earlier one is never overwritten.

use crate::failure::Failure;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::TempPath;

/// A file that is being written under a temporary name, which is removed unless it is published.
#[derive(Debug)]
pub(super) struct Place {
    /// `None` for a device, such as `/dev/null`.
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl Place {
    pub(super) fn create(path: &Path) -> Result<(Self, File), Failure> {
        Self::try_create(path).map_err(|error| cannot_write(path, error))
    }

    fn try_create(path: &Path) -> io::Result<(Self, File)> {
        use std::os::unix::fs::FileTypeExt;
        let kind = fs::metadata(path).ok().map(|found| found.file_type());
        if path == Path::new("-") || kind.is_some_and(|kind| kind.is_fifo() || kind.is_socket()) {
            return Err(io::Error::other("a recording needs a file, not a stream"));
        }
        match kind {
            Some(kind) if kind.is_dir() => Err(io::Error::other("it is a folder")),
            Some(kind) if !kind.is_file() => {
                Ok((Self { temporary: None, path: path.into() }, File::options().write(true).open(path)?))
            }
            _ => {
                let real = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                let folder = real.parent().unwrap_or(Path::new("/"));
                fs::metadata(folder)?;
                // Like perf's, it is for its owner alone: it may hold kernel addresses.
                let (file, temporary) = tempfile::Builder::new().prefix(".perfuse-").tempfile_in(folder)?.into_parts();
                Ok((Self { temporary: Some(temporary), path: real }, file))
            }
        }
    }

    /// Tells whether an earlier file was moved aside.
    pub(super) fn publish(self) -> Result<bool, Failure> {
        let Some(temporary) = self.temporary else { return Ok(false) };
        let displaces = fs::metadata(&self.path).is_ok_and(|old| old.len() > 0);
        let publish = || {
            if displaces {
                fs::rename(&self.path, with_suffix(&self.path, "old"))?;
            }
            temporary.persist(&self.path).map_err(|failed| failed.error)
        };
        publish().map(|()| displaces).map_err(|error| cannot_write(&self.path, error))
    }
}

pub(super) fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::new(format!("cannot write {}: {error}; choose another place with -o", path.display()))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.extend([".", suffix].map(std::ffi::OsStr::new));
    name.into()
}

/// A name that is not taken: `path` and the time, as perf spells it.
pub(super) fn stamped(path: &Path) -> PathBuf {
    let mut time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    loop {
        let name = with_suffix(path, &stamp(time));
        if !name.exists() {
            return name;
        }
        time += Duration::from_millis(10);
    }
}

/// The UTC date and time of a Unix time, down to hundredths of a second.
fn stamp(time: Duration) -> String {
    let (mut days, second) = (time.as_secs() / 86_400, time.as_secs() % 86_400);
    let (mut year, mut month) = (1970, 1);
    loop {
        let length = match month {
            2 => 28 + u64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if days < length {
            break;
        }
        (days, year, month) = (days - length, year + month / 12, month % 12 + 1);
    }
    let (hour, minute, hundredths) = (second / 3600, second / 60 % 60, time.subsec_millis() / 10);
    format!("{year}{month:02}{:02}{hour:02}{minute:02}{:02}{hundredths:02}", days + 1, second % 60)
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
