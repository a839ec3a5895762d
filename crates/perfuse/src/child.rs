//! A child process that waits just before its `exec`, so that events can be opened on it first.

// The wait runs between `fork` and `exec`.
#![allow(unsafe_code)]

use crate::{Error, ErrorKind, Result, system};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};

/// The thread inside `Command::spawn` for the newest child that is still held.
static NEWEST_SPAWNER: Mutex<Option<u32>> = Mutex::new(None);

/// A process that exists, but has not begun to run its program.
///
/// Events opened on it as a [`Target`](crate::Target) start at the `exec`, so they see all of the program and nothing
/// of its launch. If this is dropped, or the parent dies, the program never runs.
///
/// Until then it has a copy of each of the parent's descriptors. So release all held children before reading the piped
/// output of one to its end.
///
/// ```
/// use perfuse::{Counter, child::HeldChild, event::Software};
/// use std::process::Command;
///
/// let child = HeldChild::spawn(Command::new("true"))?;
/// let faults = Counter::builder(Software::PageFaults).target(&child).open()?;
/// child.release()?.wait()?;
/// println!("{}", faults.read()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct HeldChild {
    pid: u32,
    program: PathBuf,
    gate: UnixStream,
    /// `Command::spawn` returns only after the `exec`, so it has a thread of its own.
    spawner: Option<JoinHandle<io::Result<Child>>>,
    spawner_id: u32,
}

impl HeldChild {
    /// Creates the process with all the settings of `command`, and holds it.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let program = PathBuf::from(command.get_program());
        let failed = |error| Error::os(&format!("cannot start {program:?}"), error);

        // Just after its fork, a spawner still has the child's end of the channel that tells it of the `exec`. Were it
        // inherited by another held child, releasing the first would wait for the second.
        let mut newest = NEWEST_SPAWNER.lock().unwrap_or_else(PoisonError::into_inner);
        while newest.is_some_and(|tid| matches!(system::thread_state(tid), Some(b'R' | b'D'))) {
            thread::yield_now();
        }

        let (mut gate, mut far_end) = UnixStream::pair().map_err(failed)?;
        let (near, far) = (gate.as_raw_fd(), far_end.as_raw_fd());
        // SAFETY: the hook makes only async-signal-safe calls and does not allocate. Both descriptors stay open until
        // the fork has happened or failed.
        unsafe { command.pre_exec(move || hold(near, far)) };
        let spawner = thread::Builder::new().name("perfuse-spawn".into()).spawn(move || {
            far_end.write_all(&system::thread_id().to_ne_bytes())?;
            command.spawn()
        });
        let spawner = spawner.map_err(failed)?;

        let mut ids = [[0; 4]; 2];
        if let Err(error) = gate.read_exact(ids.as_flattened_mut()) {
            _ = gate.shutdown(Shutdown::Both);
            return Err(failed(join(spawner).and_then(|mut child| child.wait()).err().unwrap_or(error)));
        }
        let [spawner_id, pid] = ids.map(u32::from_ne_bytes);
        *newest = Some(spawner_id);
        Ok(Self { pid, program, gate, spawner: Some(spawner), spawner_id })
    }

    /// The id of the process.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Lets the program run, and returns once it does.
    ///
    /// # Errors
    /// [`ErrorKind::ProgramNotFound`] or [`ErrorKind::ProgramNotExecutable`] if the `exec` fails.
    pub fn release(mut self) -> Result<Child> {
        // If this fails the child is dead already, which its status will say.
        // SAFETY: the buffer is one byte long, and the socket is open.
        unsafe { libc::send(self.gate.as_raw_fd(), [1u8].as_ptr().cast(), 1, libc::MSG_NOSIGNAL) };
        let spawner = self.spawner.take().expect("only `release` and `drop` take the thread");
        join(spawner).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: io::Error) -> Error {
        use ErrorKind::{ProgramNotExecutable, ProgramNotFound};
        let program = &self.program;
        let is_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
        let (kind, why) = match error.raw_os_error() {
            Some(libc::ENOENT) if is_path && program.exists() => {
                (ProgramNotFound, "its interpreter or dynamic loader was not found; check its #! line".into())
            }
            Some(libc::ENOENT) if !is_path && program.is_file() => {
                (ProgramNotFound, "not found on the PATH; put ./ before it to run the one in this folder".into())
            }
            Some(libc::ENOENT) if !is_path => {
                (ProgramNotFound, "not found on the PATH; check its spelling, or give its full path".into())
            }
            Some(libc::ENOENT | libc::ENOTDIR) => (ProgramNotFound, "file not found; check its path".into()),
            Some(libc::EACCES) if program.is_dir() => (ProgramNotExecutable, "it is a folder, not a program".into()),
            Some(libc::EACCES) => {
                (ProgramNotExecutable, "it is not executable for this user; `chmod +x` may mend that".into())
            }
            _ => (ProgramNotExecutable, error.to_string()),
        };
        Error::new(kind, format!("cannot run {program:?}: {why}")).with_errno(error.raw_os_error())
    }
}

impl Drop for HeldChild {
    fn drop(&mut self) {
        if let Some(spawner) = self.spawner.take() {
            _ = self.gate.shutdown(Shutdown::Both);
            _ = join(spawner).and_then(|mut child| child.wait());
        }
        NEWEST_SPAWNER.lock().unwrap_or_else(PoisonError::into_inner).take_if(|tid| *tid == self.spawner_id);
    }
}

fn join(spawner: JoinHandle<io::Result<Child>>) -> io::Result<Child> {
    spawner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// In the child: sends its pid, then waits for a byte, or exits if the parent's end is closed.
fn hold(near: RawFd, far: RawFd) -> io::Result<()> {
    // SAFETY: the buffers are locals of the lengths given, and `near` is this process's own copy, used by nothing else.
    unsafe {
        libc::close(near);
        let pid = libc::getpid().to_ne_bytes();
        libc::send(far, pid.as_ptr().cast(), pid.len(), libc::MSG_NOSIGNAL);
        loop {
            match libc::read(far, [0u8].as_mut_ptr().cast(), 1) {
                1 => return Ok(()),
                -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                _ => libc::_exit(125),
            }
        }
    }
}
