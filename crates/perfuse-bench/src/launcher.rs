//! A small process that starts and times the commands.
//!
//! The kernel charges a program with the peak memory of the process that started it, and `fork` makes `exec` slow in
//! proportion to the parent. A forked copy of ourselves has next to nothing resident, and starts programs without copying
//! anything. It also gives the counters a parent whose only children are the measured programs.
#![allow(unsafe_code, reason = "runs after `fork`, where only system calls are allowed")]

use perfuse::stat::Usage;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};
use rustix::process::{Pid, WaitOptions, waitpid};
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::{ffi::OsStringExt, net::UnixStream, process::ExitStatusExt};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, mem, ptr};

/// How much of the end of a run's standard error is kept.
const ERROR_TAIL: usize = 2048;
const STACK_SIZE: usize = 1 << 16;

/// Where the output of the commands goes. Unless it is [`All`](Self::All), the end of their standard error is kept for
/// the message of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sink {
    /// To `/dev/null`.
    Null,
    /// Into a pipe that is emptied, as some programs do less work for `/dev/null`.
    Pipe,
    /// To our own standard output.
    Stdout,
    /// To our own standard output and standard error.
    All,
}

pub(crate) struct Run {
    /// From just before the `exec` until the parent saw the exit.
    pub(crate) wall_ns: u64,
    pub(crate) max_rss_bytes: u64,
    pub(crate) usage: Usage,
    /// An error if the program could not be started.
    pub(crate) status: io::Result<ExitStatus>,
    pub(crate) stderr: Vec<u8>,
}

pub(crate) struct Launcher {
    pid: libc::pid_t,
    channel: UnixStream,
    stderr: PipeReader,
}

/// What the launcher shares with a child until its `exec`.
struct Start<'a> {
    /// The path, the arguments and a null.
    program: &'a [*const c_char],
    environment: &'a [*const c_char],
    time: Instant,
    errno: c_int,
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

impl Launcher {
    /// Each program is its path and then its arguments. They read `input`, or else our standard input.
    pub(crate) fn start(programs: &[Vec<CString>], input: Option<&File>, sink: Sink) -> io::Result<Self> {
        let variables = env::vars_os().map(|(name, value)| [name.into_vec(), value.into_vec()].join(&b'='));
        let variables: Vec<_> = variables.flat_map(CString::new).collect();
        let (environment, programs) =
            (pointers(&variables), programs.iter().map(|words| pointers(words)).collect::<Vec<_>>());
        let mut stack = Vec::<u8>::with_capacity(STACK_SIZE);
        let null = File::options().write(true).open("/dev/null")?;
        let ((channel, far_end), (stderr, stderr_end)) = (UnixStream::pair()?, io::pipe()?);
        let streams = [
            input.map_or(libc::STDIN_FILENO, File::as_raw_fd),
            match sink {
                Sink::Null => null.as_raw_fd(),
                Sink::Pipe => stderr_end.as_raw_fd(),
                Sink::Stdout | Sink::All => libc::STDOUT_FILENO,
            },
            if sink == Sink::All { libc::STDERR_FILENO } else { stderr_end.as_raw_fd() },
        ];
        // SAFETY: the child neither allocates nor takes a lock, and ends without returning. What it uses was made above.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    libc::close(channel.as_raw_fd());
                    settle(streams);
                    let top = stack.as_mut_ptr().add(STACK_SIZE).map_addr(|address| address & !15);
                    _ = serve(&far_end, &programs, &environment, top.cast());
                    libc::_exit(0)
                }
                pid => Ok(Self { pid, channel, stderr }),
            }
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Runs one of the programs to its end.
    pub(crate) fn run(&mut self, program: usize) -> io::Result<Run> {
        self.channel.write_all(&program.to_ne_bytes())?;
        let mut stderr = Vec::new();
        loop {
            let mut waits = [PollFd::new(&self.channel, PollFlags::IN), PollFd::new(&self.stderr, PollFlags::IN)];
            retry_on_intr(|| poll(&mut waits, None))?;
            let [has_ended, has_written] = waits.map(|wait| !wait.revents().is_empty());
            if has_written {
                let mut buffer = [0; 1 << 16];
                let length = self.stderr.read(&mut buffer)?;
                stderr.extend(&buffer[length.saturating_sub(ERROR_TAIL)..length]);
                stderr.drain(..stderr.len().saturating_sub(ERROR_TAIL));
            }
            if has_ended {
                break;
            }
        }
        let mut reply = [[0; 8]; 9];
        self.channel
            .read_exact(reply.as_flattened_mut())
            .map_err(|_| io::Error::other("the process that starts them was killed"))?;
        let [wall_ns, max_rss_bytes, status, errno, user, system, faults, major_faults, switches] =
            reply.map(u64::from_ne_bytes);
        let [user, system] = [user, system].map(Duration::from_micros);
        let usage = Usage { user, system, faults, major_faults, switches };
        let status = match errno {
            0 => Ok(ExitStatus::from_raw(status as i32)),
            _ => Err(io::Error::from_raw_os_error(errno as i32)),
        };
        Ok(Run { wall_ns, max_rss_bytes, usage, status, stderr })
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        _ = self.channel.shutdown(std::net::Shutdown::Both);
        // The launcher ends as its channel does.
        _ = retry_on_intr(|| waitpid(Pid::from_raw(self.pid), WaitOptions::empty()));
    }
}

/// Gives the launcher the streams and signals that programs are to start with, and ties its life to ours.
///
/// # Safety
///
/// Only for the launcher, as it replaces descriptors and handlers that others may rely on.
unsafe fn settle(streams: [RawFd; 3]) {
    // SAFETY: the calls take numbers, or a local for which all zeroes is valid.
    unsafe {
        for (number, stream) in (0..).zip(streams) {
            libc::dup2(stream, number);
        }
        for signal in 1..=libc::SIGRTMAX() {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            // Rust's runtime ignores SIGPIPE, and with SIGCHLD ignored there would be no child to wait for.
            if action.sa_sigaction != libc::SIG_IGN || matches!(signal, libc::SIGPIPE | libc::SIGCHLD) {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
        libc::signal(libc::SIGRTMAX(), abandoned as extern "C" fn(c_int) as libc::sighandler_t);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGRTMAX() as libc::c_ulong);
    }
}

/// In the launcher, the program that runs, or 0.
static PROGRAM: AtomicI32 = AtomicI32::new(0);

/// Asks the program to end when the benchmark has been ended. Ctrl-C needs none of this, as it reaches all three.
extern "C" fn abandoned(_signal: c_int) {
    // SAFETY: both calls take numbers, and are allowed in a handler.
    unsafe {
        if let program @ 1.. = PROGRAM.load(Relaxed) {
            libc::kill(program, libc::SIGTERM);
        }
        libc::_exit(0)
    }
}

/// The launcher's life: runs each program that it is asked for, until the channel ends.
///
/// # Safety
///
/// The lists must hold C strings and end in a null, and `stack` must be the top of memory that nothing else uses.
unsafe fn serve(
    mut channel: &UnixStream,
    programs: &[Vec<*const c_char>],
    environment: &[*const c_char],
    stack: *mut c_void,
) -> io::Result<()> {
    // SAFETY: takes numbers. It fails, as it does below, unless the input is a file.
    let input_start = unsafe { libc::lseek(libc::STDIN_FILENO, 0, libc::SEEK_CUR) };
    loop {
        let mut request = [0; size_of::<usize>()];
        channel.read_exact(&mut request)?;
        let Some(program) = programs.get(usize::from_ne_bytes(request)) else { return Ok(()) };
        let mut start = Start { program, environment, time: Instant::now(), errno: 0 };
        // SAFETY: this process sleeps until the child has called `exec` or ended, so the child has `start` and the stack
        // to itself. All zeroes is a valid `rusage`.
        let (status, usage) = unsafe {
            libc::lseek(libc::STDIN_FILENO, input_start, libc::SEEK_SET);
            let (mut status, mut usage) = (0, mem::zeroed::<libc::rusage>());
            let pid = libc::clone(
                execute,
                stack,
                libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PARENT_SETTID | libc::SIGCHLD,
                (&raw mut start).cast(),
                PROGRAM.as_ptr(),
            );
            if pid < 0 || libc::wait4(pid, &mut status, 0, &mut usage) < 0 {
                start.errno = errno();
            }
            PROGRAM.store(0, Relaxed);
            (status, usage)
        };
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        let reply = [
            start.time.elapsed().as_nanos() as u64,
            usage.ru_maxrss as u64 * 1024,
            status as u64,
            start.errno as u64,
            micros(usage.ru_utime),
            micros(usage.ru_stime),
            usage.ru_minflt as u64 + usage.ru_majflt as u64,
            usage.ru_majflt as u64,
            usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64,
        ];
        channel.write_all(reply.map(u64::to_ne_bytes).as_flattened())?;
    }
}

extern "C" fn execute(start: *mut c_void) -> c_int {
    // SAFETY: `serve` passes its `Start`, and vouches for the lists in it.
    unsafe {
        let start = &mut *start.cast::<Start>();
        start.time = Instant::now();
        libc::execve(*start.program.as_ptr(), start.program.as_ptr().add(1), start.environment.as_ptr());
        start.errno = errno();
    }
    127
}

fn errno() -> c_int {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)
}

/// Whether an input is a pipe that holds data, which only the first run to read it will get.
pub(crate) fn input_is_used_up(input: BorrowedFd<'_>) -> bool {
    rustix::fs::tell(input).is_err() && !input.is_terminal() && ioctl_fionread(input).is_ok_and(|waiting| waiting > 0)
}
