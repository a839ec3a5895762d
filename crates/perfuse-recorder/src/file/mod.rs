//! Sinks that make `perf.data` files.

mod command_lines;
mod contents;
mod encode;
mod flight;
mod followers;
pub mod rotation;
mod stream;

use crate::model::EventInfo;
use perfuse::Event;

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
    is_piped: bool,
    followers: Vec<followers::Follower>,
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

    /// Writes the form of `perf record -o -`, which a pipe can carry.
    pub fn piped(mut self, is_piped: bool) -> Self {
        self.is_piped = is_piped;
        self
    }

    /// Makes events of the followers of a [group](crate::Config::group), whose leader has this place among the
    /// [recorder's events](crate::Recorder::events). A sample of the leader then also gives one for each follower that
    /// has counted since the last, with the gain as its period.
    pub fn followers(mut self, leader: usize, events: &[Event]) -> Self {
        self.followers.extend((1..).zip(events).map(|(position, event)| followers::Follower {
            leader,
            position,
            event: EventInfo::new(event.name(), event.encodings()[0].attr()),
        }));
        self
    }
}
