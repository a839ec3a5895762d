//! Noticing the threads and processes that measured code starts.

use super::quota::{Lease, Quota};
use crate::open::{Descriptor, Request, Task, ring_error};
use crate::{Result, ring::Mapping, system};
use perfuse_sys::perf_event_mmap_page;
use std::{mem::offset_of, os::fd::AsFd};

/// A header, four ids and a time.
const FORK_RECORD_BYTES: usize = 32;

/// Tells without a system call whether this thread has started another, or a process: each writes a record to a ring
/// that overwrites itself, and only the ring's head is looked at.
#[derive(Debug)]
pub(super) struct Births {
    ring: Mapping,
    _event: Descriptor,
    _lease: Lease,
}

impl Births {
    pub(super) fn open(quota: Quota) -> Result<Self> {
        let lease = quota.lease(1, 1)?;
        let mut request = Request::dummy(Task::Thread(0), None);
        request.attr.set_task(true);
        request.attr.set_disabled(false);
        let event = request.open()?;
        let page = system::page_size();
        let ring = Mapping::new(event.as_fd(), 0, 2 * page, false);
        let ring = ring.map_err(|error| ring_error(&request.attr, None, page, error))?;
        Ok(Self { ring, _event: event, _lease: lease })
    }

    #[inline]
    pub(super) fn head(&self) -> usize {
        if self.ring.is_present() { self.ring.load_low(offset_of!(perf_event_mmap_page, data_head)) } else { 0 }
    }

    /// How many there have been since an earlier [`head`](Self::head).
    #[inline]
    pub(super) fn since(&self, head: usize) -> u64 {
        self.head().wrapping_sub(head).div_ceil(FORK_RECORD_BYTES) as u64
    }
}
