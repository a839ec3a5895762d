//! An open recording.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::{fmt, io};

use perfuse_records::doubt::{Doubt, Kind};

use crate::events::Events;
use crate::storage::{Part, Storage};
use crate::{Error, ErrorKind, Header, Records, features, open, sniff};

/// A `perf.data` recording whose header has been read.
pub struct Recording {
    header: Header,
    /// Doubts about the file, as opposed to those of its recorder.
    pub(crate) doubts: Vec<Doubt>,
    metadata: Option<fs::Metadata>,
    pub(crate) parts: Vec<Part>,
    pub(crate) events: Events,
}

impl Recording {
    /// Opens a file, a named pipe, or the directory that `perf record --threads` makes.
    ///
    /// # Errors
    /// If it cannot be read, is no recording, or is damaged before its first record. Later damage gives a
    /// [doubt](Records::doubts) instead.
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
        let mut recording = Self::read_file(File::open(main)?)?;
        // A recorder that was killed has not written the feature that marks the directory form.
        if path.is_dir() || recording.is_directory_form() {
            recording.add_parts(main.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))?;
        }
        Ok(recording.check_parts())
    }

    /// Reads a file that is open already, whatever has become of its name. A pipe is read as by
    /// [`from_reader`](Self::from_reader).
    ///
    /// # Errors
    /// As [`open`](Self::open).
    pub fn from_file(file: File) -> Result<Self, Error> {
        Self::read_file(file).map(Self::check_parts)
    }

    fn read_file(mut file: File) -> Result<Self, Error> {
        let metadata = file.metadata()?;
        let recording = if metadata.is_file() { Self::new(Storage::file(file)?) } else { Self::from_stream(&mut file) };
        Ok(Self { metadata: Some(metadata), ..recording? })
    }

    /// Reads a stream to its end, such as standard input. One of over 4 MiB is kept in a temporary file.
    ///
    /// # Errors
    /// As [`open`](Self::open), or if there is no room for that file.
    pub fn from_reader(mut reader: impl Read) -> Result<Self, Error> {
        Self::from_stream(&mut reader).map(Self::check_parts)
    }

    fn from_stream(reader: &mut dyn Read) -> Result<Self, Error> {
        let mut start = Vec::new();
        reader.take(sniff::ENOUGH as u64).read_to_end(&mut start)?;
        sniff::byte_order(&start)?;
        Self::new(Storage::spool(start, reader)?)
    }

    fn new(storage: Storage) -> Result<Self, Error> {
        let open::Opened { header, doubts, records } = open::read(storage)?;
        Ok(Self { events: Events::new(&header), header, doubts, metadata: None, parts: vec![records] })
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
            self.doubts.push(Doubt::new(Kind::MISSING_PARTS));
        }
        for (_, path) in numbered {
            let storage = Storage::file(File::open(path)?)?;
            self.parts.push(Part { start: 0, end: storage.size(), storage });
        }
        Ok(())
    }

    fn check_parts(mut self) -> Self {
        if self.is_directory_form() && self.parts.len() == 1 {
            self.doubts.push(Doubt::new(Kind::MISSING_PARTS));
        }
        self
    }

    /// What the system said of the file when it was opened. `None` if it came from a reader.
    #[doc(hidden)]
    pub fn metadata(&self) -> Option<&fs::Metadata> {
        self.metadata.as_ref()
    }

    /// The user id of the file's owner, who decides what paths it names. `None` if it came from a reader.
    #[cfg(unix)]
    pub fn owner(&self) -> Option<u32> {
        self.metadata().map(std::os::unix::fs::MetadataExt::uid)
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
        f.debug_struct("Recording").field("events", &events).field("doubts", &self.doubts).finish_non_exhaustive()
    }
}
