//! An open recording.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::{fmt, io};

use crate::events::Events;
use crate::storage::{Part, Storage};
use crate::{Error, ErrorKind, Header, Records, features, open, sniff};

/// A `perf.data` recording whose header has been read.
pub struct Recording {
    header: Header,
    /// Doubts about the file, as opposed to those of its recorder.
    pub(crate) notes: Vec<String>,
    pub(crate) parts: Vec<Part>,
    pub(crate) events: Events,
}

impl Recording {
    /// Opens a file, a named pipe, or the directory that `perf record --threads` makes.
    ///
    /// # Errors
    /// If it cannot be read, is no recording, or is damaged before its first record. Later damage gives a
    /// [note](Records::notes) instead.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::open_path(path).map_err(|error| error.in_file(path))
    }

    fn open_path(path: &Path) -> Result<Self, Error> {
        let main = if path.is_dir() { &path.join("data") } else { path };
        if path.is_dir() && !main.is_file() {
            let message = "this is not a perf.data recording: it is a folder with no `data` file in it; name a file";
            return Err(Error::new(ErrorKind::NotARecording, message));
        }
        let file = File::open(main)?;
        if !file.metadata()?.is_file() {
            return Self::from_reader(file);
        }
        let mut recording = Self::new(Storage::file(file)?)?;
        // A recorder that was killed has not written the feature that marks the directory form.
        if path.is_dir() || recording.is_directory_form() {
            recording.add_parts(main.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))?;
        }
        recording.note_missing_parts();
        Ok(recording)
    }

    /// Reads a stream to its end, such as standard input. One of over 4 MiB is kept in a temporary file.
    ///
    /// # Errors
    /// As [`open`](Self::open), or if there is no room for that file.
    pub fn from_reader(mut reader: impl Read) -> Result<Self, Error> {
        Self::from_stream(&mut reader)
    }

    fn from_stream(reader: &mut dyn Read) -> Result<Self, Error> {
        let mut start = Vec::new();
        reader.take(sniff::ENOUGH as u64).read_to_end(&mut start)?;
        sniff::byte_order(&start)?;
        let mut recording = Self::new(Storage::spool(start, reader)?)?;
        recording.note_missing_parts();
        Ok(recording)
    }

    fn new(storage: Storage) -> Result<Self, Error> {
        let (header, notes, part) = open::read(storage)?;
        Ok(Self { events: Events::new(&header), header, notes, parts: vec![part] })
    }

    fn is_directory_form(&self) -> bool {
        self.header.features.iter().any(|feature| feature.number == features::DIRECTORY)
    }

    /// Adds the files `data.0`, `data.1` and so on, which hold nothing but records.
    fn add_parts(&mut self, folder: &Path) -> io::Result<()> {
        let mut numbered = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix("data.")?.parse::<u32>().ok());
            numbered.extend(number.filter(|_| path.is_file()).map(|number| (number, path)));
        }
        numbered.sort();
        if numbered.iter().zip(0..).any(|((number, _), expected)| *number != expected) {
            self.notes.push("some of the recording's `data.N` files are missing, and with them their samples".into());
        }
        for (_, path) in numbered {
            let storage = Storage::file(File::open(path)?)?;
            self.parts.push(Part { start: 0, end: storage.size(), storage });
        }
        Ok(())
    }

    fn note_missing_parts(&mut self) {
        if self.is_directory_form() && self.parts.len() == 1 {
            self.notes.push("the samples are in `data.N` files that belong beside this one: open their folder".into());
        }
    }

    /// What the recording says about its events, its machine and itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Starts a walk over the kernel's records in time order. There can be any number of walks, also at once.
    ///
    /// # Errors
    /// As [`Records::next`].
    pub fn records(&self) -> Result<Records<'_>, Error> {
        Records::new(self)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events: Vec<_> = self.header.events.iter().map(|event| &event.name).collect();
        f.debug_struct("Recording").field("events", &events).field("notes", &self.notes).finish_non_exhaustive()
    }
}
