//! The one place that opens events. A failure is explained by probing, for which a success pays nothing.

mod descriptor;
mod diagnose;
mod options;
mod permission;
mod scope;

pub(crate) use descriptor::Descriptor;
pub(crate) use diagnose::ring_error;
pub(crate) use permission::kernel_mode_cure;
pub(crate) use scope::Scope;

use crate::{Error, ErrorKind, Event, Result};
use perfuse_sys::*;
use std::{io, os::fd::BorrowedFd};

/// Whose events one descriptor sees.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Task<'a> {
    /// One thread; 0 is the caller.
    Thread(u32),
    /// All that runs on the CPU.
    Any,
    /// The cgroup whose folder this is, on the CPU.
    Cgroup(BorrowedFd<'a>),
}

/// The arguments of one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    /// The event as the user spelled it.
    pub(crate) name: &'a str,
    /// Any strings that this points to must live until the request is dropped.
    pub(crate) attr: perf_event_attr,
    pub(crate) task: Task<'a>,
    pub(crate) cpu: Option<u32>,
    /// The leader of the group to join.
    pub(crate) group: Option<&'a Descriptor>,
}

impl<'a> Request<'a> {
    /// An event that does nothing and needs no privilege: a carrier for side-band records, and a probe.
    pub(crate) fn dummy(task: Task<'a>, cpu: Option<u32>) -> Self {
        let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
        attr.set_disabled(true);
        attr.set_exclude_kernel(true);
        attr.set_exclude_hv(true);
        Self { name: "dummy", attr, task, cpu, group: None }
    }

    /// Makes the call and explains nothing.
    pub(crate) fn try_open(&self) -> io::Result<Descriptor> {
        let mut request = *self;
        request.open_adapting()
    }

    /// Makes the call, and leaves `attr` as the kernel took it.
    ///
    /// PMUs disagree on `exclude_guest`. Apple's takes no event without it. Precise events get it unasked, as Intel's
    /// write to the host's memory, but AMD's IBS takes none with it.
    fn open_adapting(&mut self) -> io::Result<Descriptor> {
        let error = match Descriptor::open(self, 0) {
            Ok(descriptor) => return Ok(descriptor),
            Err(error) => error,
        };
        let excluded = self.attr.exclude_guest();
        let is_refusal = matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::EINVAL));
        let in_software = matches!(self.attr.type_, PERF_TYPE_SOFTWARE | PERF_TYPE_TRACEPOINT | PERF_TYPE_BREAKPOINT);
        let was_asked = self.attr.exclude_host() || (excluded && self.attr.precise_ip() == 0);
        if !is_refusal || in_software || was_asked {
            return Err(error);
        }
        let mut other = *self;
        other.attr.set_exclude_guest(!excluded);
        let descriptor = Descriptor::open(&other, 0).map_err(|_| error)?;
        *self = other;
        Ok(descriptor)
    }

    /// Opens exactly what was asked.
    pub(crate) fn open(&self) -> Result<Descriptor> {
        self.spare_the_target()?;
        self.try_open().map_err(|error| diagnose::explain(self, error))
    }

    /// Opens what was asked or, if kernel mode is forbidden, its user-mode part. Then `attr` is changed to match, and
    /// the note says so. There is no such fallback if the user chose the modes, or if it would see nothing.
    pub(crate) fn open_for(&mut self, event: &Event) -> Result<(Descriptor, Option<String>)> {
        self.spare_the_target()?;
        let call = |request: &mut Self| {
            if event.has_explicit_guest_modes() { Descriptor::open(request, 0) } else { request.open_adapting() }
        };
        let error = match call(self) {
            Ok(descriptor) => return Ok((descriptor, None)),
            Err(error) => error,
        };
        let needs_kernel = !self.attr.exclude_kernel() && (event.has_explicit_modes() || event.fires_only_in_kernel());
        if error.raw_os_error() != Some(libc::EACCES) || self.attr.exclude_user() || needs_kernel {
            return Err(diagnose::explain(self, error));
        }
        let mut user_only = *self;
        user_only.attr.set_exclude_kernel(true);
        user_only.attr.set_exclude_hv(true);
        if self.attr.sample_type & PERF_SAMPLE_CALLCHAIN != 0 {
            user_only.attr.set_exclude_callchain_kernel(true);
        }
        match call(&mut user_only).map_err(|error| diagnose::explain(&user_only, error)) {
            Ok(descriptor) => {
                // If only the call chains' kernel part was at fault, nothing that was asked for is lost.
                let lost_something = !self.attr.exclude_kernel();
                *self = user_only;
                Ok((descriptor, lost_something.then(|| format!("kernel mode is left out: {}", kernel_mode_cure()))))
            }
            // Some PMUs cannot tell the modes apart.
            Err(second)
                if second.kind() == ErrorKind::UnsupportedEvent && second.raw_os_error() != Some(libc::ENOENT) =>
            {
                Err(diagnose::explain(self, error))
            }
            Err(second) if second.kind() == ErrorKind::UnsupportedOption && self.attr.precise_ip() > 0 => {
                let message = format!("{second}. On AMD, precise events need kernel mode: {}", kernel_mode_cure());
                Err(Error::new(second.kind(), message).with_errno(second.raw_os_error()))
            }
            Err(second) => Err(second),
        }
    }

    /// The kernel accepts an inherited probe, then looks for its name in the target's memory and fails the target's forks.
    fn spare_the_target(&self) -> Result<()> {
        let attr = &self.attr;
        if attr.inherit() && attr.type_ >= PERF_TYPE_MAX && attr.config1 != 0 && diagnose::probe_kind(attr).is_some() {
            let name = self.name.escape_debug();
            let message = format!("cannot open {name}: children cannot inherit a raw probe; build it with `Probe`");
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        Ok(())
    }

    /// Whether it opens, switched off so that it disturbs nothing.
    fn works(mut self) -> bool {
        self.attr.set_disabled(true);
        self.try_open().is_ok()
    }
}
