//! What to count or sample.
//!
//! An [`Event`] comes from a typed value or from text in `perf`'s syntax:
//!
//! ```
//! use perfuse::event::{Event, Hardware, Software};
//!
//! let typed = Event::from(Software::PageFaults).user_only();
//! let parsed: Event = "page-faults:u".parse()?;
//! assert_eq!(typed.encodings()[0].attr(), parsed.encodings()[0].attr());
//!
//! let error = "instrcutions".parse::<Event>().unwrap_err();
//! assert!(error.to_string().contains(Hardware::Instructions.name()));
//! # Ok::<(), perfuse::Error>(())
//! ```
//!
//! | kind | typed | text |
//! |---|---|---|
//! | hardware | [`Hardware`] | `cycles`, `instructions:u` |
//! | cache | [`Cache`] | `L1-dcache-load-misses` |
//! | software | [`Software`] | `page-faults`, `bpf-output` |
//! | the CPU's own encoding | [`Raw`] | `r01c2` |
//! | any PMU in sysfs | | `msr/tsc/`, `cpu/event=0x3c,umask=0/` |
//! | tracepoint | [`Tracepoint`] | `sched:sched_switch`, `syscalls:sys_enter_*` |
//! | breakpoint | [`Breakpoint`] | `mem:0x404040/8:w` |
//! | probe | [`Probe`] | `uprobe:/bin/bash:readline`, `kretprobe:vfs_read` |
//! | the program's allocator | [`Heap`] | `allocations`, `allocated-bytes` |
//! | a vendor's name | through [`VendorEvents`] | `mem_load_retired.l3_miss` |

#[cfg(feature = "uprobes")]
mod boundary;
mod breakpoint;
mod dynamic;
#[cfg(feature = "uprobes")]
mod elf;
mod encoding;
#[cfg(feature = "uprobes")]
mod frame_table;
mod generic;
mod heap;
mod modifiers;
mod names;
mod pmu;
mod probe;
#[cfg(feature = "syntax")]
mod syntax;
mod timer;
mod topdown;
mod tracepoint;

pub use breakpoint::Breakpoint;
pub use encoding::Encoding;
pub use generic::{Cache, CacheKind, CacheOp, Hardware, Raw, Software};
pub use heap::Heap;
#[cfg(feature = "probes")]
pub use probe::Probe;
#[cfg(feature = "syntax")]
pub use syntax::{Catalog, Category, Listing, VendorEvents, parse_list};
#[cfg(feature = "stat")]
pub(crate) use timer::Timer;
pub(crate) use topdown::is_topdown_metric;
pub use tracepoint::{Tracepoint, tracefs};

use crate::{Error, ErrorKind, Result};
use perfuse_sys::*;
use std::ffi::{CStr, CString};
use std::fmt;

/// One thing to count or sample, resolved for this machine. Whether the kernel will open it shows only on opening.
#[derive(Clone, Debug)]
pub struct Event {
    name: String,
    origin: Origin,
    encodings: Vec<Encoding>,
    filter: Option<CString>,
    scale: Option<f64>,
    unit: Option<String>,
    explicit_modes: bool,
    explicit_guest_modes: bool,
}

/// What an event was made from, as far as its encodings do not tell.
#[derive(Clone, Debug)]
enum Origin {
    Hardware(Hardware),
    Cache(Cache),
    Tracepoint(Box<Tracepoint>),
    Probe(Box<probe::Site>),
    Unavailable(Error),
    Other,
}

impl Event {
    fn new(name: String, origin: Origin, encodings: Vec<Encoding>) -> Self {
        Self {
            name,
            origin,
            encodings,
            filter: None,
            scale: None,
            unit: None,
            explicit_modes: false,
            explicit_guest_modes: false,
        }
    }

    /// Its type is one that no PMU can have, so that it cannot pass for another event.
    fn unavailable(name: &str, error: Error) -> Self {
        Self::new(name.into(), Origin::Unavailable(error), vec![Encoding::new(perf_event_attr::new(u32::MAX, 0))])
    }

    /// An event with attributes made elsewhere. Its modes count as chosen if it leaves out user or kernel mode.
    pub fn from_attr(name: impl Into<String>, mut attr: perf_event_attr) -> Self {
        attr.size = perf_event_attr::SIZE as u32;
        let explicit_modes = attr.exclude_user() || attr.exclude_kernel();
        let explicit_guest_modes = attr.exclude_guest() || attr.exclude_host();
        Self {
            explicit_modes,
            explicit_guest_modes,
            ..Self::new(name.into(), Origin::Other, vec![Encoding::new(attr)])
        }
    }

    /// The name as it was typed, or as `perf` would spell it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to ask the kernel for: one encoding for each PMU that takes part, and never none. There are several on a
    /// CPU with more than one type of core, and for a unit outside the cores that exists several times.
    pub fn encodings(&self) -> &[Encoding] {
        &self.encodings
    }

    /// The filter that [`with_filter`](Self::with_filter) set.
    pub fn filter(&self) -> Option<&CStr> {
        self.filter.as_deref()
    }

    /// What to multiply a count by to get [`unit`](Self::unit)s, if the PMU says.
    pub fn scale(&self) -> Option<f64> {
        self.scale
    }

    /// The unit of a scaled count, such as `Joules`, if the PMU says.
    pub fn unit(&self) -> Option<&str> {
        self.unit.as_deref()
    }

    /// Why the event could not be looked up, if [`Catalog::keep_unavailable`] let it through.
    pub fn error(&self) -> Option<&Error> {
        if let Origin::Unavailable(error) = &self.origin { Some(error) } else { None }
    }

    /// The tracepoint, if this is one.
    pub fn tracepoint(&self) -> Option<&Tracepoint> {
        if let Origin::Tracepoint(tracepoint) = &self.origin { Some(tracepoint) } else { None }
    }

    /// Whether this is the given hardware event, with any modifiers and on any type of core.
    #[doc(hidden)]
    pub fn is_hardware(&self, which: Hardware) -> bool {
        matches!(self.origin, Origin::Hardware(own) if own == which)
    }

    /// Whether this is the given cache event, with any modifiers and on any type of core.
    #[doc(hidden)]
    pub fn is_cache(&self, which: Cache) -> bool {
        matches!(self.origin, Origin::Cache(own) if own == which)
    }

    /// Whether this is the given software event, with any modifiers.
    #[doc(hidden)]
    pub fn is_software(&self, which: Software) -> bool {
        let attr = &self.encodings[0].attr;
        (attr.type_, attr.config) == (PERF_TYPE_SOFTWARE, which as u64)
    }

    /// Whether the user chose among user, kernel and hypervisor mode. If so, no fallback may change the choice.
    #[doc(hidden)]
    pub fn has_explicit_modes(&self) -> bool {
        self.explicit_modes
    }

    /// The same for the choice between a host and its guests, which `:G` and `:H` make.
    pub(crate) fn has_explicit_guest_modes(&self) -> bool {
        self.explicit_guest_modes
    }

    /// Whether the event happens only in kernel mode, so that leaving that mode out gives a false zero.
    #[doc(hidden)]
    pub fn fires_only_in_kernel(&self) -> bool {
        match &self.origin {
            Origin::Tracepoint(tracepoint) => !tracepoint.fires_in_user_mode(),
            Origin::Probe(site) => site.in_kernel(),
            _ => {
                let switches = [Software::ContextSwitches, Software::CpuMigrations, Software::CgroupSwitches];
                switches.iter().any(|&which| self.is_software(which))
            }
        }
    }

    /// The same event under another name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Counts user mode alone, as `:u` does.
    #[must_use]
    pub fn user_only(self) -> Self {
        self.with_modes(true, false, false)
    }

    /// Counts kernel mode alone, as `:k` does.
    #[must_use]
    pub fn kernel_only(self) -> Self {
        self.with_modes(false, true, false)
    }

    /// Insists on every mode, as `:ukh` does: where kernel mode is forbidden, opening fails.
    #[must_use]
    pub fn all_modes(self) -> Self {
        self.with_modes(true, true, true)
    }

    /// Never shares its counter by turns, as `:D` does. If it cannot have one, reading says so.
    #[must_use]
    pub fn pinned(self) -> Self {
        self.edit(&|attr| attr.set_pinned(true))
    }

    /// Has the PMU to itself while it runs, as `:e` does.
    #[must_use]
    pub fn exclusive(self) -> Self {
        self.edit(&|attr| attr.set_exclusive(true))
    }

    /// Asks for samples with less skid, as `:p` to `:ppp` do: 1 is a fixed skid, 2 none if possible, 3 and above none.
    #[must_use]
    pub fn precise(self, level: u8) -> Self {
        self.edit(&|attr| modifiers::set_precision(attr, level.min(3)))
    }

    /// Counts only what passes `filter`: an expression on a tracepoint's fields such as `fd == 1 && count > 64`, or a
    /// range of addresses for an instruction trace. The kernel checks it on opening.
    pub fn with_filter(self, filter: &str) -> Result<Self> {
        let refuse =
            |why| Error::new(ErrorKind::InvalidFilter, format!("cannot filter {}: {why}", names::quote(&self.name)));
        let type_ = self.encodings[0].attr.type_;
        if type_ < PERF_TYPE_MAX && type_ != PERF_TYPE_TRACEPOINT {
            return Err(refuse("only tracepoints, probes and instruction traces take a filter"));
        }
        let filter = CString::new(filter).map_err(|_| refuse("the filter has a NUL character"))?;
        Ok(Self { filter: Some(filter), ..self })
    }

    /// The form of this event that the measured program's new threads and children can inherit.
    ///
    /// Counters and samplers call this themselves. It changes only probes: the kernel would look for a probe's path in
    /// the memory of the program that forks, and fail the fork. So a probe becomes a tracepoint, which exists until
    /// the result and its clones are dropped. Drop them after closing their descriptors.
    #[doc(hidden)]
    pub fn inheritable(&self) -> Result<Self> {
        match &self.origin {
            #[cfg(feature = "probes")]
            Origin::Probe(site) => self.as_tracepoint(site),
            Origin::Unavailable(error) => Err(error.clone()),
            _ => Ok(self.clone()),
        }
    }

    fn as_tracepoint(&self, site: &probe::Site) -> Result<Self> {
        let tracepoint = dynamic::define(site, &[])?;
        let mut attr = self.encodings[0].attr;
        (attr.type_, attr.config, attr.config1, attr.config2) = (PERF_TYPE_TRACEPOINT, tracepoint.id(), 0, 0);
        let origin = Origin::Tracepoint(Box::new(tracepoint));
        Ok(Self { origin, encodings: vec![Encoding::new(attr)], ..self.clone() })
    }

    fn with_modes(mut self, user: bool, kernel: bool, hypervisor: bool) -> Self {
        self.explicit_modes = true;
        self.edit(&|attr| {
            attr.set_exclude_user(!user);
            attr.set_exclude_kernel(!kernel);
            attr.set_exclude_hv(!hypervisor);
        })
    }

    fn edit(mut self, change: &dyn Fn(&mut perf_event_attr)) -> Self {
        for encoding in &mut self.encodings {
            change(&mut encoding.attr);
        }
        self
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl From<&Event> for Event {
    fn from(event: &Event) -> Self {
        event.clone()
    }
}

/// Events that are to be on the PMU at the same times: a `{…}` of the syntax, or one event outside braces.
#[derive(Clone, Debug)]
pub struct EventGroup {
    events: Vec<Event>,
    weak: bool,
    leader_samples: bool,
}

impl EventGroup {
    /// The members, of which there is at least one. The first leads.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The members, to be changed in place.
    #[doc(hidden)]
    pub fn events_mut(&mut self) -> &mut [Event] {
        &mut self.events
    }

    /// The members.
    pub fn into_events(self) -> Vec<Event> {
        self.events
    }

    /// Whether the group may be split if the PMU cannot hold it, which `:W` allows.
    #[doc(hidden)]
    pub fn is_weak(&self) -> bool {
        self.weak
    }

    /// Whether only the leader is to be sampled, and the others read at each of its samples, which `:S` asks for.
    #[doc(hidden)]
    pub fn only_leader_samples(&self) -> bool {
        self.leader_samples
    }
}

impl From<Event> for EventGroup {
    fn from(event: Event) -> Self {
        Self { events: vec![event], weak: false, leader_samples: false }
    }
}

/// The position of the first event that has this name, or else of the only one that has it with modifiers.
pub(crate) fn position_of(events: &[Event], name: &str) -> Option<usize> {
    let adds_modifiers = |event: &Event| {
        let rest = event.name.strip_prefix(name).unwrap_or_default();
        let letters = if name.ends_with('/') { Some(rest.trim_start_matches(':')) } else { rest.strip_prefix(':') };
        letters.is_some_and(|letters| !letters.is_empty() && modifiers::Modifiers::resemble(letters))
    };
    events.iter().position(|event| event.name == name).or_else(|| {
        let first = events.iter().position(adds_modifiers)?;
        (!events[first + 1..].iter().any(adds_modifiers)).then_some(first)
    })
}
