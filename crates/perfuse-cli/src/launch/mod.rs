//! The life of a measurement: starting the program if there is one, passing signals on, and knowing when it is over.

pub(crate) mod dispositions;
mod ending;
mod process;
mod signals;

pub(crate) use ending::Ending;

use crate::{failure::Failure, target::Selection};
use perfuse::{ErrorKind, Target, child::HeldChild, system};
use signals::{Request, Signals};
use std::os::fd::BorrowedFd;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{ffi::OsString, mem};

/// How often to look whether the processes that were attached to still exist.
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// How long a program has between SIGTERM and SIGKILL when its time is up.
const GRACE: Duration = Duration::from_secs(2);

/// The command for a command line, unless that is empty.
pub(crate) fn command(words: &[OsString]) -> Option<Command> {
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

/// The program of a command line, if it is given by its path. No output may replace it.
pub(crate) fn program_file(words: &[OsString]) -> Option<&Path> {
    words.first().filter(|word| word.as_encoded_bytes().contains(&b'/')).map(Path::new)
}

/// Turns a panic, which has printed its own message, into a failure.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Failure::new("a bug has ended the measurement")))
}

fn hold(mut command: Command) -> perfuse::Result<HeldChild> {
    dispositions::restore_in(&mut command);
    HeldChild::spawn(command)
}

/// One measurement. While it exists, signals end the measurement and not this process. No failure of ours ends the
/// program: dropping this waits for it.
#[derive(Debug)]
pub(crate) struct Session {
    program: Program,
    selection: Selection,
    signals: Signals,
    started: Instant,
    /// The next thing that the passing of time brings: the end of `--duration`, then of the grace.
    deadline: Option<Instant>,
    timed_out: bool,
    interrupted: bool,
    ignored_signal: Option<i32>,
    ending: Option<Ending>,
}

#[derive(Debug)]
enum Program {
    None,
    Held(HeldChild),
    /// Its process is made only at the release.
    Unborn(Box<Command>),
    Running(u32),
}

impl Session {
    /// Creates the program's process and holds it before its `exec`. It also raises our limit of open files; the
    /// program keeps the limit and the ignored signals that we were started with.
    pub(crate) fn start(command: Option<Command>, selection: &Selection) -> Result<Self, Failure> {
        let signals = Signals::take_over()?;
        dispositions::survive_file_size_limit();
        system::raise_file_limit();
        let mut session = Self {
            program: Program::None,
            selection: selection.clone(),
            signals,
            started: Instant::now(),
            deadline: None,
            timed_out: false,
            interrupted: false,
            ignored_signal: None,
            ending: None,
        };
        session.prepare(command).map(|()| session)
    }

    /// Gets ready for another run, after the last has ended. A signal between the two is not lost.
    pub(crate) fn prepare(&mut self, command: Option<Command>) -> Result<(), Failure> {
        self.forget_last_run();
        if let Some(command) = command {
            self.program = Program::Held(hold(command)?);
        }
        Ok(())
    }

    /// Like [`prepare`](Self::prepare), but with no process until the release, which saves a thread and a copy of our
    /// address space. The program must inherit its events from this thread, where they wait for an `exec`.
    pub(crate) fn prepare_unborn(&mut self, command: Command) {
        self.forget_last_run();
        self.program = Program::Unborn(command.into());
    }

    fn forget_last_run(&mut self) {
        self.ending = None;
        self.timed_out = false;
    }

    /// Does the work of a measurement. If that fails or panics while the program runs, it says so at once, waits for the
    /// program, and returns the failure to be told again. The work should own all that slows or holds up the program.
    pub(crate) fn guard<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Failure>) -> Result<T, Failure> {
        let failure = match catch_panic(|| work(self)) {
            Err(failure) if matches!(self.program, Program::Running(_)) => failure,
            result => return result,
        };
        failure.announce("the program runs on, unmeasured");
        let status = self.wait()?.exit_code();
        Err(failure.after_program(status))
    }

    fn wait(&mut self) -> Result<Ending, Failure> {
        loop {
            if let Some(ending) = self.wait_or_readable(None, None)? {
                return Ok(ending);
            }
        }
    }

    /// Lets a program that still runs outlive the measurement, and returns its process.
    pub(crate) fn leave_program(&mut self) -> Result<Option<u32>, Failure> {
        self.wait_or_readable(Some(Duration::ZERO), None)?;
        let pid = self.pid();
        self.program = Program::None;
        Ok(pid)
    }

    /// The program's process, until it has ended.
    pub(crate) fn pid(&self) -> Option<u32> {
        match &self.program {
            Program::None | Program::Unborn(_) => None,
            Program::Held(child) => Some(child.pid()),
            Program::Running(pid) => Some(*pid),
        }
    }

    /// The program as a target.
    pub(crate) fn child_target(&self) -> Option<Target> {
        if let Program::Unborn(_) = self.program { Some(Target::ThisThread) } else { self.pid().map(Target::Child) }
    }

    /// What to open events on: the selection's targets, or else the program.
    pub(crate) fn targets(&self) -> Vec<Target> {
        let chosen = &self.selection.targets;
        if chosen.is_empty() { self.child_target().into_iter().collect() } else { chosen.clone() }
    }

    /// Lets the program run, and starts the clock. The failure's status is 127 or 126.
    pub(crate) fn release(&mut self) -> Result<(), Failure> {
        self.started = Instant::now();
        self.deadline = self.selection.duration.map(|duration| self.started + duration);
        let child = match mem::replace(&mut self.program, Program::None) {
            Program::Held(child) => child,
            Program::Unborn(mut command) => {
                if let Some(pid) = dispositions::spawn_quickly(&mut command) {
                    self.program = Program::Running(pid);
                    return Ok(());
                }
                // The slow way knows why it fails, and runs scripts that have no #! line.
                hold(*command)?
            }
            other => {
                self.program = other;
                return Ok(());
            }
        };
        let status = |kind| if kind == ErrorKind::ProgramNotFound { 127 } else { 126 };
        let child = child.release().map_err(|error| Failure::with_status(status(error.kind()), error))?;
        self.program = Program::Running(child.id());
        Ok(())
    }

    /// The time since [`release`](Self::release).
    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Waits for the end: the program's exit or, without a program, a signal, `--duration` or the end of all targets.
    /// Returns `None` if `timeout` passes first, or `other` can be read.
    pub(crate) fn wait_or_readable(
        &mut self,
        timeout: Option<Duration>,
        other: Option<BorrowedFd<'_>>,
    ) -> Result<Option<Ending>, Failure> {
        let give_up = timeout.map(|timeout| Instant::now() + timeout);
        let mut readable = false;
        loop {
            if self.ending.is_none() {
                self.ending = self.look()?;
            }
            let now = Instant::now();
            if self.ending.is_some() || readable || give_up.is_some_and(|time| time <= now) {
                return Ok(self.ending);
            }
            let look_again = self.pid().is_none().then(|| now + LOOK_AGAIN);
            let wake = [give_up, self.deadline, look_again].into_iter().flatten().min();
            readable = self.signals.sleep(wake.map(|time| time.saturating_duration_since(now)), other)?;
        }
    }

    /// Acts on signals and deadlines, and tells whether it is over.
    fn look(&mut self) -> Result<Option<Ending>, Failure> {
        let pid = self.pid();
        for request in self.signals.requests_to_end() {
            self.interrupted = true;
            if let Some(pid) = pid {
                self.pass_on(&request, pid);
            }
        }
        let due = self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some();
        let mut exit = None;
        if let Some(pid) = pid {
            exit = process::reap(pid)?;
            if exit.is_none() {
                if due {
                    process::signal(pid, if self.timed_out { libc::SIGKILL } else { libc::SIGTERM });
                    self.timed_out = true;
                    self.deadline = Some(Instant::now() + GRACE);
                }
                return Ok(None);
            }
            self.program = Program::None;
        } else if due {
            self.timed_out = true;
        } else if !self.interrupted && !self.selection.has_ended() {
            return Ok(None);
        }
        let Self { timed_out, interrupted, ignored_signal, .. } = *self;
        Ok(Some(Ending { exit, elapsed: self.elapsed(), timed_out, interrupted, ignored_signal }))
    }

    fn pass_on(&mut self, request: &Request, pid: u32) {
        if request.reached_program {
            return;
        }
        // A shell starts its background jobs with SIGINT and SIGQUIT ignored, to shield them from the terminal. Whoever
        // sends one to us means the measurement to end, so the program gets SIGTERM, as it does from perf.
        if dispositions::ignored_at_start(request.signal) && process::ignores(pid, request.signal) {
            self.ignored_signal = Some(request.signal);
            process::signal(pid, libc::SIGTERM);
        } else {
            process::signal(pid, request.signal);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Program::Running(_) = self.program {
            _ = self.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_lets_the_program_run_to_its_end() {
        let program = command(&["sh", "-c", "sleep 0.2; exit 7"].map(OsString::from));
        let mut session = Session::start(program, &Selection::default()).unwrap();
        let failure = session.guard::<()>(|session| session.release().map(|()| panic!("on purpose"))).unwrap_err();
        assert_eq!(session.wait().unwrap().exit_code(), 7);
        assert_eq!(failure.report(), 125.into());
    }
}
