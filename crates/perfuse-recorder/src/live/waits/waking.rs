//! The scheduler's word that one thread wakes another.
//!
//! The kernel gives this tracepoint's samples to the events of the thread that runs, and also to those of the thread
//! that is woken. So every wake-up of a target is seen, and twice if a target made it.

use perfuse::event::Tracepoint;
use perfuse::{Error, ErrorKind, Event, Result};
use perfuse_records::tracepoint::{Field, Format};
use perfuse_records::{ByteOrder, Sample};
use std::os::unix::fs::MetadataExt;

/// The recorder's own threads are woken by samples, which must not cause more.
const FILTER: &str = r#"!(comm ~ "perfuse-*")"#;
/// The bits of `common_flags` for a hard interrupt, a soft one and one that cannot be masked.
const IN_INTERRUPT: u64 = 0x08 | 0x10 | 0x40;

#[derive(Clone, Debug)]
pub(in crate::live) struct Waking {
    pub(in crate::live) event: Event,
    woken: Field,
    flags: Field,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::live) struct Wakeup {
    pub(in crate::live) tid: u32,
    /// A timer or a device did it, and the sample is of whatever that interrupted.
    pub(in crate::live) is_by_interrupt: bool,
}

impl Waking {
    pub(in crate::live) fn find() -> Result<Self> {
        let refuse = |why| Error::new(ErrorKind::UnsupportedEvent, why);
        if !is_in_first_pid_namespace() {
            return Err(refuse("the scheduler numbers threads as the host does; record from outside the container"));
        }
        let tracepoint = Tracepoint::find_unmounted("sched", "sched_waking")?;
        let format = Format::parse(&tracepoint.format()?).ok();
        let field = |name| format.as_ref().and_then(|format| format.field(name).cloned());
        let (woken, flags) = field("pid").zip(field("common_flags")).ok_or(refuse("sched_waking has other fields"))?;
        Ok(Self { event: Event::from(tracepoint).with_filter(FILTER)?, woken, flags })
    }

    pub(in crate::live) fn read(&self, sample: &Sample) -> Option<Wakeup> {
        let number = |field: &Field| field.value(sample.raw()?, ByteOrder::NATIVE)?.as_u64();
        Some(Wakeup { tid: number(&self.woken)? as u32, is_by_interrupt: number(&self.flags)? & IN_INTERRUPT != 0 })
    }
}

fn is_in_first_pid_namespace() -> bool {
    const INODE: u64 = 0xefff_fffc;
    std::fs::metadata("/proc/self/ns/pid").ok().is_none_or(|namespace| namespace.ino() == INODE)
}
