//! Sinks that make `perf.data` files.

mod contents;
mod encode;
mod flight;
pub mod rotation;
mod stream;

pub use flight::FlightSink;
pub use stream::FileSink;

/// The attachment in which a recording carries the names of its addresses.
pub(crate) const NAMES: &str = "names";

/// How files are written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FileOptions {
    command: Vec<String>,
    compression: Option<i32>,
}

impl FileOptions {
    /// No command line, and no compression.
    pub fn new() -> Self {
        Self::default()
    }

    /// The command line that the file's header shows.
    pub fn command(mut self, words: impl IntoIterator<Item = String>) -> Self {
        self.command = words.into_iter().collect();
        self
    }

    /// Compresses the records with zstd, at a level from 1 (fast) to 22.
    pub fn compression(mut self, level: i32) -> Self {
        self.compression = Some(level);
        self
    }
}
