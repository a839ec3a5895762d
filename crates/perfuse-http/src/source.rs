//! Where the endpoints get their figures.

use crate::exposition::Exposition;
use perfuse_profile::Profile;
use std::{fmt, io};

/// Its methods may block, so each request has a thread.
pub(crate) trait Source: fmt::Debug + Send + Sync {
    /// Begins to collect samples for one request. Dropping the window discards them.
    fn open(&self) -> io::Result<Box<dyn Window + '_>>;

    fn write_metrics(&self, metrics: &mut Exposition) -> io::Result<()>;

    /// Whether no more samples will come.
    fn has_ended(&self) -> bool {
        false
    }
}

/// The samples from one moment on.
pub(crate) trait Window {
    fn close(self: Box<Self>) -> io::Result<Profile>;
}
