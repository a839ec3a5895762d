//! How much of the process's descriptors and locked memory a recorder may take.

use super::Config;
use perfuse::{Error, ErrorKind, Result, system};

/// The most descriptors at a place that only refine a recording: small dumps, young tasks, and the readers' switches.
const REFINING: u64 = 3;

#[derive(Debug)]
pub(super) struct Share {
    /// For all rings together, if there is a limit.
    pub(super) ring_bytes: Option<u64>,
    pub(super) has_room_for_readers: bool,
    pub(super) has_room_for_refinements: bool,
}

impl Share {
    /// `places` is the number of pairs of a thread and a CPU, at each of which an event takes a descriptor.
    ///
    /// A recorder that shares takes at most half of the free descriptors, and more than a quarter only for what it cannot
    /// do without. Its rings take at most three fifths of the locked memory that is left, which under the usual limits
    /// makes them half as large as they could be.
    pub(super) fn new(config: &Config, places: usize) -> Result<Self> {
        let limit = system::ring_memory_limit();
        if !config.shares_limits {
            return Ok(Self { ring_bytes: limit, has_room_for_readers: true, has_room_for_refinements: true });
        }
        let events: usize = config.groups.iter().map(|group| 1 + group.members.len()).sum();
        // One more is for the side band.
        let essential = events.max(1) as u64 + 1 + u64::from(config.off_cpu);
        let places = places as u64;
        let free = system::free_descriptors();
        if essential * places > free / 2 {
            let message = format!(
                "the profiler needs {} descriptors, {essential} for each thread and CPU, and keeps to half of the {free} \
                 that are free; start it before the threads, or raise the limit of open files with `ulimit -n` or \
                 `perfuse::system::raise_file_limit`",
                essential * places
            );
            return Err(Error::new(ErrorKind::FileLimit, message));
        }
        let has_room_for = |further: u64| (essential + further) * places <= free / 4;
        Ok(Self {
            ring_bytes: limit.map(|limit| limit.saturating_sub(system::ring_memory_in_use()) / 5 * 3),
            has_room_for_readers: has_room_for(1),
            has_room_for_refinements: has_room_for(REFINING),
        })
    }
}
