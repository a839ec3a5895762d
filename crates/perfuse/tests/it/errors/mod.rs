//! Failures, provoked on the real kernel.
#![allow(unsafe_code, reason = "tests take privileges away with system calls")]

mod levels;
mod table;

use perfuse::sys::*;
use perfuse::{Counter, Event, Result};

/// Opens a user-mode page fault counter with changed attributes.
fn open_edited(edit: impl FnOnce(&mut perf_event_attr)) -> Result<()> {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    attr.set_exclude_kernel(true);
    attr.set_exclude_hv(true);
    edit(&mut attr);
    Counter::open(Event::from_attr("edited", attr)).map(drop)
}
