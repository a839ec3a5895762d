//! An event as one PMU understands it.

use perfuse_sys::perf_event_attr;
use std::{ffi::CStr, sync::Arc};

/// The attributes that select an event on one PMU, and where that PMU counts.
#[derive(Clone, Debug)]
pub struct Encoding {
    pub(super) attr: perf_event_attr,
    pub(super) pmu: Option<String>,
    pub(super) cpus: Option<Vec<u32>>,
    pub(super) reach: Reach,
    /// The PMU's highest `precise_ip`.
    pub(super) max_precise: u8,
    /// What `config1` points to.
    pub(super) text: Option<Arc<CStr>>,
}

/// What a PMU sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Tasks,
    CoreType,
    Uncore,
}

impl Encoding {
    pub(super) fn new(attr: perf_event_attr) -> Self {
        Self { attr, pmu: None, cpus: None, reach: Reach::Tasks, max_precise: 0, text: None }
    }

    /// The type, the configuration and the modifiers, and the period or frequency if the event's text gave one.
    ///
    /// Those of a probe point to its name, and can be opened only while this encoding or a clone of it lives.
    pub fn attr(&self) -> perf_event_attr {
        self.attr
    }

    /// The PMU's name in sysfs, if the event was resolved there.
    pub fn pmu(&self) -> Option<&str> {
        self.pmu.as_deref()
    }

    /// The CPUs that the PMU counts on, if it is not all of them.
    pub fn cpus(&self) -> Option<&[u32]> {
        self.cpus.as_deref()
    }

    /// Whether the PMU is that of one type of core among several. It runs only while the task is on its
    /// [`cpus`](Self::cpus), so the raw counts of an event's encodings add up, and scaling each would count time twice.
    #[doc(hidden)]
    pub fn is_core_type(&self) -> bool {
        self.reach == Reach::CoreType
    }

    /// Whether the PMU is outside the cores. It knows no tasks, and is opened once on each of its [`cpus`](Self::cpus).
    #[doc(hidden)]
    pub fn is_uncore(&self) -> bool {
        self.reach == Reach::Uncore
    }

    /// Whether `config1` is an address in this process, which means nothing in a file.
    #[doc(hidden)]
    pub fn holds_pointer(&self) -> bool {
        self.text.is_some()
    }
}
