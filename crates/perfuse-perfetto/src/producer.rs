//! The daemon: one connection after another, until it is told to end.

use crate::connection::{self, Ending, Shared};
use crate::targets::Process;
use crate::transport::{self, Address, Trust};
use crate::{Error, ErrorKind, os};
use perfuse_records::doubt::Cure;
use rustix::event::{PollFd, PollFlags};
use std::ffi::OsString;
use std::hash::RandomState;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Serves the `linux.perf` data source to a Perfetto tracing service.
#[derive(Clone, Debug)]
#[must_use]
pub struct Producer {
    socket: Option<OsString>,
    name: String,
    pids: Vec<u32>,
    shows_arguments: bool,
    flag_for: fn(&Cure) -> Option<&'static str>,
}

impl Default for Producer {
    fn default() -> Self {
        Self::new()
    }
}

impl Producer {
    /// A producer that finds the service as Perfetto's own clients do, and samples the whole system.
    pub fn new() -> Self {
        Self {
            socket: None,
            name: "perfetto.traced_perf".into(),
            pids: Vec::new(),
            shows_arguments: false,
            flag_for: |_| None,
        }
    }

    /// Connects to this path, or to this abstract name after `@`, in place of `PERFETTO_PRODUCER_SOCK_NAME` and the
    /// default paths.
    ///
    /// A service of root or of the producer's own user is always served, and so is one whose socket lies where nobody
    /// else can write. Naming the socket here also trusts the first user who answers there, wherever it lies.
    pub fn socket(self, socket: impl Into<OsString>) -> Self {
        Self { socket: Some(socket.into()), ..self }
    }

    /// Sets the name by which a config's `producer_name_filter` picks this producer. The default is that of
    /// `traced_perf`, `perfetto.traced_perf`, so that its configs need no change.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Measures only this process, those of other calls, and their descendants, whatever a config asks for. That needs
    /// no privilege for one's own processes.
    pub fn confine_to(mut self, pid: u32) -> Self {
        self.pids.push(pid);
        self
    }

    /// Whether traces have the arguments of processes, which may be secrets. By default they have only `argv[0]`.
    pub fn arguments(self, shows_arguments: bool) -> Self {
        Self { shows_arguments, ..self }
    }

    /// Words the cures that are settings of the producer with a command's flags.
    #[doc(hidden)]
    pub fn name_flags(self, flag_for: fn(&Cure) -> Option<&'static str>) -> Self {
        Self { flag_for, ..self }
    }

    /// Serves until `until` is readable or hung up, and then hands over what running sessions have recorded.
    ///
    /// It waits for a service that is not up, and connects again after losing one. Each session runs on threads of its
    /// own, which call `log` too. Lines may quote a config or a measured program, control characters included.
    ///
    /// # Errors
    /// If the socket's name is impossible, or a process to confine it to does not exist. Nothing that the service or a
    /// config does is an error here: that goes to `log`, and into the trace concerned.
    pub fn run(&self, until: BorrowedFd<'_>, log: impl Fn(&str) + Sync) -> Result<(), Error> {
        let address = Address::find(self.socket.as_deref());
        if let Err(error) = address.resolve() {
            let message = format!("`{address}` is no Unix socket's name: {error}; give a short path, or @NAME");
            return Err(Error::new(ErrorKind::BadSocket, message));
        }
        let find = |&pid: &u32| {
            Process::find(pid).ok_or_else(|| Error::new(ErrorKind::NoSuchProcess, format!("there is no process {pid}")))
        };
        let confined = self.pids.iter().map(find).collect::<Result<_, _>>()?;
        let shared = Shared {
            name: &self.name,
            confined,
            shows_arguments: self.shows_arguments,
            flag_for: self.flag_for,
            log: &log,
            random: RandomState::new(),
        };

        let mut trust = if self.socket.is_some() { Trust::Named } else { Trust::Found };
        let mut pause = FIRST_PAUSE;
        let mut last_problem = String::new();
        loop {
            let address = Address::find(self.socket.as_deref());
            let ending = match connect(&address, &mut trust) {
                Ok(socket) => connection::serve(socket, &address, &shared, until),
                Err(error) => Ending::NotRegistered(error),
            };
            match ending {
                Ending::Asked => return Ok(()),
                Ending::Lost(error) => {
                    log(&format!("lost the service at {address}: {error}"));
                    pause = FIRST_PAUSE;
                    last_problem.clear();
                }
                Ending::NotRegistered(error) => {
                    let problem = format!("waiting for the service at {address}: {error}");
                    if problem != last_problem {
                        log(&problem);
                        last_problem = problem;
                    }
                }
            }
            let mut ending = [PollFd::new(&until, PollFlags::IN)];
            transport::poll(&mut ending, Some(pause))
                .map_err(|error| Error::caused(ErrorKind::Io, "cannot wait for the service", error))?;
            if !ending[0].revents().is_empty() {
                return Ok(());
            }
            pause = longer(pause);
        }
    }
}

fn connect(address: &Address, trust: &mut Trust) -> io::Result<UnixStream> {
    let socket = address.connect()?;
    trust.admit(os::peer_user(socket.as_fd())?, address)?;
    Ok(socket)
}

fn longer(pause: Duration) -> Duration {
    (2 * pause).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_from_a_tenth_of_a_second_to_half_a_minute() {
        let pauses = std::iter::successors(Some(FIRST_PAUSE), |&pause| Some(longer(pause)));
        let millis: Vec<_> = pauses.take(11).map(|pause| pause.as_millis()).collect();
        assert_eq!(millis, [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000]);
    }
}
