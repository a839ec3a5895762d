//! The system calls around rings, other than those on events.

// Calls into libc.
#![allow(unsafe_code)]

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    time::Duration,
};

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A timeout for `poll` and its kin, rounded up so that a short one is not a busy loop.
pub(crate) fn milliseconds(timeout: Duration) -> libc::c_int {
    timeout.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(libc::c_int::MAX)
}

/// An epoll instance: one descriptor for any number of rings.
#[derive(Debug)]
pub(super) struct Poller(OwnedFd);

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the call takes flags, and its result is a new descriptor.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(check(libc::epoll_create1(libc::EPOLL_CLOEXEC))?) }))
    }

    pub(super) fn add(&self, fd: BorrowedFd<'_>, token: u64) -> io::Result<()> {
        self.change(libc::EPOLL_CTL_ADD, fd, token)
    }

    pub(super) fn remove(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.change(libc::EPOLL_CTL_DEL, fd, 0)
    }

    fn change(&self, operation: libc::c_int, fd: BorrowedFd<'_>, token: u64) -> io::Result<()> {
        let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: token };
        // SAFETY: both descriptors are open, and the event outlives the call.
        check(unsafe { libc::epoll_ctl(self.0.as_raw_fd(), operation, fd.as_raw_fd(), &mut event) }).map(drop)
    }

    /// Waits, and gives each ready token with whether its descriptor has hung up. A signal ends the wait.
    pub(super) fn wait(&self, timeout: Duration) -> io::Result<impl Iterator<Item = (u64, bool)> + use<>> {
        const MOST: usize = 64;
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; MOST];
        // SAFETY: the array has room for the number of events that is passed.
        let result =
            unsafe { libc::epoll_wait(self.0.as_raw_fd(), events.as_mut_ptr(), MOST as _, milliseconds(timeout)) };
        let ready = match check(result) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            other => other? as usize,
        };
        let ended = (libc::EPOLLHUP | libc::EPOLLERR) as u32;
        Ok(events.into_iter().take(ready).map(move |event| (event.u64, event.events & ended != 0)))
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// An eventfd, by which one thread ends another's wait.
#[derive(Debug)]
pub(super) struct Waker(File);

impl Waker {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the call takes numbers, and its result is a new descriptor.
        Ok(Self(unsafe { File::from_raw_fd(check(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK))?) }))
    }

    pub(super) fn wake(&self) {
        // It fails only if wake-ups have piled up already.
        _ = (&self.0).write(&1u64.to_ne_bytes());
    }

    pub(super) fn reset(&self) {
        // It fails only if there was no wake-up.
        _ = (&self.0).read(&mut [0; 8]);
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(super) fn clock_now(clock: i32) -> u64 {
    // SAFETY: all zeroes is a valid time, which the call overwrites.
    let now = unsafe {
        let mut now: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut now);
        now
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Waits for an RCU grace period, and so for every record that the kernel has begun to write. Kernels with `nohz_full`
/// CPUs refuse; a millisecond then stands in for it, which is hundreds of times what a record takes.
pub(super) fn wait_for_writers() {
    const MEMBARRIER_CMD_GLOBAL: libc::c_int = 1;
    // SAFETY: takes numbers.
    if unsafe { libc::syscall(libc::SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) } != 0 {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Has each overflow of an event send `signal` to a thread, or to this process.
pub(super) fn signal_on_overflow(fd: BorrowedFd<'_>, signal: i32, thread: Option<u32>) -> io::Result<()> {
    // libc has these for few targets. Only PA-RISC, which Rust does not know, numbers them otherwise.
    const F_SETSIG: libc::c_int = 10;
    const F_SETOWN_EX: libc::c_int = 15;
    const F_OWNER_TID: libc::c_int = 0;
    const F_OWNER_PID: libc::c_int = 1;
    let owner = thread.map_or([F_OWNER_PID, std::process::id() as _], |tid| [F_OWNER_TID, tid as _]);
    let fd = fd.as_raw_fd();
    // SAFETY: the descriptor is open, and `owner` has the layout of `struct f_owner_ex`.
    unsafe {
        check(libc::fcntl(fd, F_SETOWN_EX, owner.as_ptr()))?;
        check(libc::fcntl(fd, F_SETSIG, signal))?;
        check(libc::fcntl(fd, libc::F_SETFL, check(libc::fcntl(fd, libc::F_GETFL))? | libc::O_ASYNC)).map(drop)
    }
}

/// Undoes [`signal_on_overflow`].
pub(super) fn stop_signals(fd: BorrowedFd<'_>) -> io::Result<()> {
    let fd = fd.as_raw_fd();
    // SAFETY: the descriptor is open.
    unsafe { check(libc::fcntl(fd, libc::F_SETFL, check(libc::fcntl(fd, libc::F_GETFL))? & !libc::O_ASYNC)).map(drop) }
}
