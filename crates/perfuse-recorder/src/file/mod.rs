//! Sinks that make `perf.data` files.

mod contents;
mod flight;
mod ledger;
mod stream;

pub use flight::FlightSink;
pub use stream::FileSink;

use crate::{Context, Loss};
use perfuse_records::{Lost, Record, SampleId};
use std::io;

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

/// The layout and the id of records that are not samples.
#[derive(Clone, Copy, Debug)]
struct SideLayout(perfuse_records::Layout, u64);

impl SideLayout {
    fn of(context: &Context) -> Self {
        Self(context.events[0].layout, context.events[0].id())
    }

    fn encode(&self, record: &Record, origin: SampleId, out: &mut Vec<u8>) -> io::Result<()> {
        record.encode(&self.0, &SampleId { id: Some(self.1), ..origin }, out).map_err(io::Error::other)
    }

    fn encode_loss(&self, loss: &Loss, out: &mut Vec<u8>) -> io::Result<()> {
        let origin = SampleId { time: Some(loss.time), cpu: Some(loss.cpu), ..SampleId::default() };
        self.encode(&Record::Lost(Lost::new(self.1, loss.count)), origin, out)
    }
}
