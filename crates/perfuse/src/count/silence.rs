//! Some hypervisors show a PMU that takes every event and counts none. Its zeroes would pass for exact.

use crate::event::{Event, Hardware};
use crate::open::{Request, Task};
use crate::{Error, ErrorKind, Result, system};
use perfuse_sys::*;
use std::sync::OnceLock;

/// Refuses an event of the CPU's own counters if those stand still. They are tried once in a process.
pub(super) fn check(event: &Event) -> Result<()> {
    static IS_SILENT: OnceLock<bool> = OnceLock::new();
    let type_ = event.encodings()[0].attr().type_;
    let is_hardware = matches!(type_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW);
    let stands_still = |which| count_some_work(which) == Some(0);
    if is_hardware && *IS_SILENT.get_or_init(|| stands_still(Hardware::Cycles) && stands_still(Hardware::Instructions))
    {
        let message = format!(
            "cannot open {}: this machine's PMU opens events but counts nothing; turn on the hypervisor's virtual PMU, \
             or use software events such as task-clock",
            event.name().escape_debug()
        );
        return Err(Error::new(ErrorKind::UnsupportedEvent, message));
    }
    Ok(())
}

/// The count of a moment's work, if the event was on the PMU throughout.
fn count_some_work(which: Hardware) -> Option<u64> {
    let mut request = Request::dummy(Task::Thread(0), None);
    request.attr = Event::from(which).user_only().encodings()[0].attr();
    request.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    request.attr.set_disabled(false);
    let descriptor = request.try_open().ok()?;
    system::touch_fresh_page();
    let mut answer = [0; 3];
    descriptor.read(&mut answer).ok()?;
    let [value, enabled, running] = answer;
    (running > 0 && running >= enabled).then_some(value)
}
