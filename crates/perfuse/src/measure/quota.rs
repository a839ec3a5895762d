//! The share of descriptors and of locked memory that the counters of all threads keep to.

use crate::{Error, ErrorKind, Result, system};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// They take one part in so many of each limit.
const PARTS: u64 = 4;

static DESCRIPTORS: AtomicUsize = AtomicUsize::new(0);
static RINGS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug)]
pub(super) enum Quota {
    /// For counters that the program opens by a call of its own, which can fail.
    Unlimited,
    /// For those that any number of threads open unasked. The limit of descriptors is looked up each time.
    Share { most_rings: u64 },
}

/// Descriptors and small rings that are in use.
#[derive(Debug)]
pub(super) struct Lease {
    descriptors: usize,
    rings: usize,
}

impl Quota {
    pub(super) fn share() -> Self {
        let ring_bytes = 2 * system::page_size() as u64;
        Self::Share { most_rings: system::ring_memory_limit().map_or(u64::MAX, |bytes| bytes / PARTS / ring_bytes) }
    }

    pub(super) fn lease(self, descriptors: usize, rings: usize) -> Result<Lease> {
        let all_descriptors = DESCRIPTORS.fetch_add(descriptors, Relaxed) + descriptors;
        let all_rings = RINGS.fetch_add(rings, Relaxed) + rings;
        let lease = Lease { descriptors, rings };
        let Self::Share { most_rings } = self else { return Ok(lease) };
        let limit = system::file_limits().soft;
        if all_descriptors as u64 > limit / PARTS {
            let message = format!(
                "the counters of all threads keep to a quarter of the limit of {limit} open files; raise it with \
                 `ulimit -n` or `perfuse::system::raise_file_limit`, or measure fewer events"
            );
            return Err(Error::new(ErrorKind::FileLimit, message));
        }
        if rings > 0 && all_rings as u64 > most_rings {
            let message =
                "the counters of all threads keep to a quarter of the memory that may be locked; raise `ulimit -l`";
            return Err(Error::new(ErrorKind::LockedMemory, message));
        }
        Ok(lease)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        DESCRIPTORS.fetch_sub(self.descriptors, Relaxed);
        RINGS.fetch_sub(self.rings, Relaxed);
    }
}

/// Whether what failed may work later, when the program or other threads have closed something.
pub(super) fn is_shortage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::FileLimit | ErrorKind::LockedMemory)
}
