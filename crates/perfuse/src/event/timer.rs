//! The times that perf's syntax names as events, although the kernel has no such events.

use super::Event;
use crate::{Error, ErrorKind};

/// A time that the module `stat` supplies, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    Duration,
    User,
    System,
}

impl Timer {
    const ALL: [Self; 3] = [Self::Duration, Self::User, Self::System];

    pub(super) fn from_name(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|timer| timer.name() == word)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Duration => "duration_time",
            Self::User => "user_time",
            Self::System => "system_time",
        }
    }

    /// An event that nothing can open.
    pub(super) fn event(self, typed: &str) -> Event {
        let message =
            format!("{} is no event of the kernel, and can be counted only by `stat` and `bench`", self.name());
        let mut event = Event::unavailable(typed, Error::new(ErrorKind::UnsupportedEvent, message));
        event.unit = Some("ns".into());
        event.encodings[0].attr.config = self.code();
        event
    }

    /// The timer that an event stands for, whatever its name.
    #[cfg(feature = "stat")]
    pub(crate) fn of(event: &Event) -> Option<Self> {
        Self::ALL.into_iter().find(|timer| event.error().is_some() && event.encodings[0].attr.config == timer.code())
    }

    /// Other events that cannot be opened have 0.
    fn code(self) -> u64 {
        self as u64 + 1
    }
}
