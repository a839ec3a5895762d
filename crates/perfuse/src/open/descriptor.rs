//! An open event and its ioctls.

// The system call, `read` and `ioctl`.
#![allow(unsafe_code)]

use super::{Request, Task, diagnose};
use crate::{Error, ErrorKind, Result};
use perfuse_sys::*;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::{ffi::CString, io};

/// The kernel attaches no more programs than this to one event.
const MAX_BPF_PROGRAMS: usize = 64;

/// An open event.
#[derive(Debug)]
pub(crate) struct Descriptor(OwnedFd);

impl Descriptor {
    pub(super) fn open(request: &Request<'_>, flags: u64) -> io::Result<Self> {
        let number = |value: u32, errno| i32::try_from(value).map_err(|_| io::Error::from_raw_os_error(errno));
        let (pid, flags) = match request.task {
            Task::Thread(tid) => (number(tid, libc::ESRCH)?, flags),
            Task::Any => (-1, flags),
            Task::Cgroup(folder) => (folder.as_raw_fd(), flags | PERF_FLAG_PID_CGROUP),
        };
        let cpu = request.cpu.map_or(Ok(-1), |cpu| number(cpu, libc::EINVAL))?;
        let group = request.group.map_or(-1, Self::raw);
        let mut attr = sized(&request.attr);
        // SAFETY: `attr` is a local of the size that it states. The kernel checks the pointers in it, and only reads
        // through them. The descriptors are borrowed for the call.
        let fd = unsafe { perf_event_open(&mut attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else has it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    #[inline]
    fn raw(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Reads the count in the event's `read_format`, and returns the number of words. None at all means that a pinned
    /// event has lost its place on the PMU.
    #[inline]
    pub(crate) fn read(&self, words: &mut [u64]) -> Result<usize> {
        match self.read_once(words) {
            Some(length) => Ok(length),
            None => self.read_again(words),
        }
    }

    #[inline]
    fn read_once(&self, words: &mut [u64]) -> Option<usize> {
        // SAFETY: the length is that of the buffer, in which any bytes are valid.
        let bytes = unsafe { libc::read(self.raw(), words.as_mut_ptr().cast(), size_of_val(words)) };
        usize::try_from(bytes).ok().map(|bytes| bytes / 8)
    }

    /// The kernel refuses to read a group while a child's copy of it is half built or half gone.
    #[cold]
    fn read_again(&self, words: &mut [u64]) -> Result<usize> {
        let mut error = io::Error::last_os_error();
        for attempt in 0..200 {
            if !matches!(error.raw_os_error(), Some(libc::ECHILD | libc::EINTR)) {
                break;
            }
            std::thread::sleep(std::time::Duration::from_micros(attempt * attempt));
            match self.read_once(words) {
                Some(length) => return Ok(length),
                None => error = io::Error::last_os_error(),
            }
        }
        Err(Error::os("cannot read the event", error))
    }

    /// Whether a child has inherited only a part of the group that this leads, or is just gaining or losing its copy.
    pub(crate) fn is_torn(&self, words: &mut [u64]) -> bool {
        self.read_once(words).is_none() && io::Error::last_os_error().raw_os_error() == Some(libc::ECHILD)
    }

    /// Starts the event or, with `whole_group`, every event of its group.
    #[inline]
    pub(crate) fn enable(&self, whole_group: bool) -> Result<()> {
        // SAFETY: takes a number.
        check("cannot enable the event", unsafe { ioctl::enable(self.raw(), group_flag(whole_group)) })
    }

    /// Stops the event. A stopped leader stops its group, so `whole_group` is rarely wanted.
    #[inline]
    pub(crate) fn disable(&self, whole_group: bool) -> Result<()> {
        // SAFETY: takes a number.
        check("cannot disable the event", unsafe { ioctl::disable(self.raw(), group_flag(whole_group)) })
    }

    /// Enables the event for this many more overflows.
    pub(crate) fn refresh(&self, overflows: u32) -> Result<()> {
        // SAFETY: takes a number.
        let result = unsafe { ioctl::refresh(self.raw(), overflows.min(i32::MAX as u32) as i32) };
        check_option("cannot limit the overflows", result, "only a sampling event that children do not inherit can")
    }

    /// Changes the period, or the frequency of an event that was opened with one.
    pub(crate) fn set_period(&self, period: u64) -> Result<()> {
        // SAFETY: the kernel reads the one word.
        let result = unsafe { ioctl::period(self.raw(), &period) };
        let rule = "it must be above 0 and below 2^63, and a frequency at most kernel.perf_event_max_sample_rate";
        check_option("cannot change the period", result, rule)
    }

    /// Sends the records to another event's ring, or nowhere.
    pub(crate) fn set_output(&self, ring: Option<BorrowedFd<'_>>) -> Result<()> {
        // SAFETY: the descriptor is borrowed for the call.
        let result = unsafe { ioctl::set_output(self.raw(), ring.map_or(-1, |fd| fd.as_raw_fd())) };
        let rule = "events can share one only if they have the same CPU (or else thread), clock and direction";
        check_option("cannot share the ring", result, rule)
    }

    /// Stops or resumes the writing of records.
    pub(crate) fn pause_output(&self, pause: bool) -> Result<()> {
        // SAFETY: takes a number.
        let result = unsafe { ioctl::pause_output(self.raw(), pause.into()) };
        check_option("cannot pause the output", result, "the event has no ring")
    }

    /// Sets a tracepoint's filter, or a tracing PMU's address filter.
    pub(crate) fn set_filter(&self, name: &str, filter: &str) -> Result<()> {
        let refused = |error| diagnose::filter_error(name, filter, error);
        let text = CString::new(filter).map_err(|_| refused(io::ErrorKind::InvalidInput.into()))?;
        // SAFETY: the kernel reads the string, which outlives the call.
        match unsafe { ioctl::set_filter(self.raw(), text.as_ptr()) } {
            0.. => Ok(()),
            _ => Err(refused(io::Error::last_os_error())),
        }
    }

    /// The number by which records name this event.
    pub(crate) fn id(&self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the kernel writes the one word.
        check("cannot get the event's id", unsafe { ioctl::id(self.raw(), &mut id) }).map(|()| id)
    }

    /// Attaches a loaded BPF program.
    pub(crate) fn set_bpf(&self, program: BorrowedFd<'_>) -> Result<()> {
        // SAFETY: the descriptor is borrowed for the call.
        match unsafe { ioctl::set_bpf(self.raw(), program.as_raw_fd()) } {
            0.. => Ok(()),
            _ => Err(diagnose::bpf_error(io::Error::last_os_error())),
        }
    }

    /// The ids of the BPF programs on this event's tracepoint or probe.
    pub(crate) fn query_bpf(&self) -> Result<Vec<u32>> {
        // The room for ids, their number, then the ids.
        let mut query = [0; 2 + MAX_BPF_PROGRAMS];
        query[0] = MAX_BPF_PROGRAMS as u32;
        // SAFETY: the array has the struct's layout, and the room that it states.
        match unsafe { ioctl::query_bpf(self.raw(), query.as_mut_ptr().cast()) } {
            0.. => Ok(query[2..].iter().take(query[1] as usize).copied().collect()),
            _ => Err(diagnose::bpf_query_error(io::Error::last_os_error())),
        }
    }

    /// Changes a breakpoint. Only its address, length, kind and `disabled` may differ from what it has now.
    pub(crate) fn modify(&self, attr: &perf_event_attr) -> Result<()> {
        // SAFETY: the pointer is to a temporary of the size that it states.
        match unsafe { ioctl::modify_attributes(self.raw(), &mut sized(attr)) } {
            0.. => Ok(()),
            _ => Err(diagnose::modify_error(attr, io::Error::last_os_error())),
        }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A copy for the kernel, which may write its own size into it.
fn sized(attr: &perf_event_attr) -> perf_event_attr {
    let mut attr = *attr;
    attr.size = perf_event_attr::SIZE as u32;
    attr
}

#[inline]
fn group_flag(whole_group: bool) -> u32 {
    if whole_group { PERF_IOC_FLAG_GROUP } else { 0 }
}

#[inline]
fn check(what: &str, result: i32) -> Result<()> {
    if result < 0 { Err(Error::os(what, io::Error::last_os_error())) } else { Ok(()) }
}

/// `rule` is what the request's `EINVAL` stands for.
fn check_option(what: &str, result: i32, rule: &str) -> Result<()> {
    check(what, result).map_err(|error| match error.raw_os_error() {
        errno @ Some(libc::EINVAL) => Error::new(ErrorKind::InvalidOption, format!("{what}: {rule}")).with_errno(errno),
        _ => error,
    })
}
