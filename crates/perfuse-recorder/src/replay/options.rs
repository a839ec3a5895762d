//! How a recording is replayed.

use perfuse_stacks::StableFiles;
use std::ops::Range;
use std::path::PathBuf;

/// Which samples a [`Replay`](super::Replay) delivers, and where it looks for binaries.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReplayOptions {
    /// Gives each sample only its own address, which is faster.
    pub leaves_only: bool,
    /// The times of the samples to deliver, if not all.
    pub window: Option<Window>,
    /// A folder to look for binaries and debug files under.
    pub symfs: Option<PathBuf>,
    /// Asks the servers in `DEBUGINFOD_URLS` for missing files. It takes the feature `debuginfod` of `perfuse-stacks`.
    pub debuginfod: bool,
    /// As [`perfuse_stacks::Search::map_files`].
    pub map_files: Option<StableFiles>,
}

/// A range of times, in nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Window {
    /// On the recording's clock.
    Clock(Range<u64>),
    /// After the first sample.
    SinceFirst(Range<u64>),
}

impl Window {
    /// Whether a sample is kept. The first call fixes where a relative window starts.
    pub(super) fn admits(&mut self, time: u64) -> bool {
        match self {
            Self::Clock(times) => times.contains(&time),
            Self::SinceFirst(times) => {
                *self = Self::Clock(time.saturating_add(times.start)..time.saturating_add(times.end));
                self.admits(time)
            }
        }
    }
}
