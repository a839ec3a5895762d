//! The events of the global allocator.

use super::Event;
use crate::{Error, ErrorKind};

/// What a program asks of its global allocator. These are no events of the kernel: the module `measure` counts them,
/// exactly, in a program whose allocator is a `CountingAllocator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Heap {
    /// `allocations`: the calls that ask for memory. Resizing a block is one.
    Allocations,
    /// `allocated-bytes`: the bytes that they ask for. Resizing a block counts its whole new size.
    Bytes,
}

impl Heap {
    const ALL: [Self; 2] = [Self::Allocations, Self::Bytes];

    /// Its name in the syntax of events.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocations => "allocations",
            Self::Bytes => "allocated-bytes",
        }
    }

    pub(super) fn from_name(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|heap| heap.name() == word)
    }

    /// The one that an event stands for, whatever its name.
    #[cfg(feature = "measure")]
    pub(crate) fn of(event: &Event) -> Option<Self> {
        Self::ALL.into_iter().find(|heap| event.error().is_some() && event.encodings[0].attr.config == heap.code())
    }

    /// Timers and other events that cannot be opened have lower ones.
    fn code(self) -> u64 {
        self as u64 + 0x100
    }
}

impl From<Heap> for Event {
    fn from(heap: Heap) -> Self {
        let name = heap.name();
        let message =
            format!("{name} is no event of the kernel; a Rust program can count its own with `perfuse::measure`");
        let mut event = Self::unavailable(name, Error::new(ErrorKind::UnsupportedEvent, message));
        event.encodings[0].attr.config = heap.code();
        event
    }
}
