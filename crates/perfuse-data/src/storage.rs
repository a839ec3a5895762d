//! Bytes that can be read at any offset.
//!
//! Files are read and not mapped, as a mapped file that shrinks ends the process with SIGBUS.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use crate::Error;

/// How much of a stream is kept in memory before it goes to a temporary file.
const IN_MEMORY: u64 = 4 << 20;

pub(crate) enum Storage {
    File { file: Mutex<File>, size: u64 },
    Memory(Vec<u8>),
}

impl Storage {
    pub(crate) fn file(file: File) -> io::Result<Self> {
        Ok(Self::File { size: file.metadata()?.len(), file: Mutex::new(file) })
    }

    /// Keeps `start` and all that `rest` gives.
    pub(crate) fn spool(mut start: Vec<u8>, rest: &mut dyn Read) -> Result<Self, Error> {
        if (rest.take(IN_MEMORY).read_to_end(&mut start)? as u64) < IN_MEMORY {
            return Ok(Self::Memory(start));
        }
        let mut file = tempfile::tempfile().map_err(Error::temporary)?;
        while !start.is_empty() {
            file.write_all(&start).map_err(Error::temporary)?;
            start.clear();
            rest.take(IN_MEMORY).read_to_end(&mut start)?;
        }
        Ok(Self::file(file)?)
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File { file, .. } => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(into)
            }
            Self::Memory(bytes) => {
                usize::try_from(offset).ok().and_then(|at| bytes.get(at..)).unwrap_or_default().read_exact(into)
            }
        }
    }

    /// The bytes of a section; `None` unless all of them exist.
    pub(crate) fn section(&self, offset: u64, size: u64) -> io::Result<Option<Vec<u8>>> {
        let inside = offset.checked_add(size).is_some_and(|end| end <= self.size());
        let (true, Ok(size)) = (inside, usize::try_from(size)) else { return Ok(None) };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).map_err(|_| io::Error::from(io::ErrorKind::OutOfMemory))?;
        bytes.resize(size, 0);
        self.read(offset, &mut bytes)?;
        Ok(Some(bytes))
    }
}

/// A stretch of storage that holds records.
pub(crate) struct Part {
    pub(crate) storage: Storage,
    pub(crate) start: u64,
    pub(crate) end: u64,
}
