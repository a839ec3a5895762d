//! The life of a measurement: starting the program if there is one, passing signals on, and knowing when it is over.

mod process;
mod signals;

use crate::{failure::Failure, target::Selection};
use perfuse::{ErrorKind, Target, child::HeldChild, system};
use process::{Exit, Inherited};
use signals::Signals;
use std::os::{fd::BorrowedFd, unix::process::ExitStatusExt};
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

fn hold(mut command: Command) -> perfuse::Result<HeldChild> {
    Inherited::at_first_call().restore_in(&mut command);
    HeldChild::spawn(command)
}

/// One measurement. While it exists, signals end the measurement and not this process. Dropping it kills a program
/// that still runs.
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

/// How a measurement ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    /// The program's end, if there was a program.
    pub(crate) exit: Option<Exit>,
    /// The time since [`Session::release`].
    pub(crate) elapsed: Duration,
    /// `--duration` ran out.
    pub(crate) timed_out: bool,
    /// We were sent Ctrl-C or a signal like it.
    pub(crate) interrupted: bool,
}

impl Ending {
    /// The status to exit with: the program's, or 128 plus its signal. It is 0 if we ended the program ourselves.
    pub(crate) fn exit_code(&self) -> u8 {
        match self.exit.map(|exit| (exit.status.code(), exit.status.signal())) {
            Some((Some(code), _)) => code as u8,
            Some((_, Some(libc::SIGTERM | libc::SIGKILL))) if self.timed_out => 0,
            Some((_, Some(signal))) => 128 + signal as u8,
            _ => 0,
        }
    }

    /// The CPU time of the program and of the children that it waited for.
    pub(crate) fn cpu_time(&self) -> Option<Duration> {
        self.exit.map(|exit| exit.user + exit.system)
    }

    /// A sentence for a program that did not end by itself.
    pub(crate) fn note(&self) -> Option<String> {
        let signal = self.exit?.status.signal()?;
        Some(if self.exit_code() == 0 {
            "the program was ended because --duration ran out".into()
        } else {
            let name =
                signal_hook::low_level::signal_name(signal).map_or_else(|| format!("signal {signal}"), Into::into);
            format!("the program was killed by {name}")
        })
    }
}

impl Session {
    /// Creates the program's process and holds it before its `exec`. It also raises our limit of open files; the
    /// program keeps the limit and the ignored signals that we were started with.
    pub(crate) fn start(command: Option<Command>, selection: &Selection) -> Result<Self, Failure> {
        let signals = Signals::take_over(Inherited::at_first_call())?;
        system::raise_file_limit();
        let mut session = Self {
            program: Program::None,
            selection: selection.clone(),
            signals,
            started: Instant::now(),
            deadline: None,
            timed_out: false,
            interrupted: false,
            ending: None,
        };
        session.prepare(command).map(|()| session)
    }

    /// Gets ready for another run, after the last has ended. A signal between the two is not lost.
    pub(crate) fn prepare(&mut self, command: Option<Command>) -> Result<(), Failure> {
        (self.ending, self.timed_out) = (None, false);
        if let Some(command) = command {
            self.program = Program::Held(hold(command)?);
        }
        Ok(())
    }

    /// Like [`prepare`](Self::prepare), but with no process until the release, which saves a thread and a copy of our
    /// address space. The program must inherit its events from this thread, where they wait for an `exec`.
    pub(crate) fn prepare_unborn(&mut self, command: Command) {
        (self.ending, self.timed_out, self.program) = (None, false, Program::Unborn(command.into()));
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
                if let Some(pid) = Inherited::at_first_call().spawn_quickly(&mut command) {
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
            if let Some(pid) = pid.filter(|_| !request.reached_program) {
                process::signal(pid, request.signal);
            }
        }
        let due = self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some();
        let mut exit = None;
        if let Some(pid) = pid {
            exit = process::reap(pid, false)?;
            if exit.is_none() {
                if due {
                    process::signal(pid, if self.timed_out { libc::SIGKILL } else { libc::SIGTERM });
                    (self.timed_out, self.deadline) = (true, Some(Instant::now() + GRACE));
                }
                return Ok(None);
            }
            self.program = Program::None;
        } else if due {
            self.timed_out = true;
        } else if !self.interrupted && !self.selection.has_ended() {
            return Ok(None);
        }
        Ok(Some(Ending { exit, elapsed: self.elapsed(), timed_out: self.timed_out, interrupted: self.interrupted }))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Program::Running(pid) = self.program {
            process::signal(pid, libc::SIGKILL);
            _ = process::reap(pid, true);
        }
    }
}
