//! How a measurement ended.

use super::process::Exit;
use perfuse_records::doubt::{Doubt, Kind};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    /// The program's end, if there was a program.
    pub(crate) exit: Option<Exit>,
    /// The time since the program's release.
    pub(crate) elapsed: Duration,
    /// `--duration` ran out.
    pub(crate) timed_out: bool,
    /// We were sent Ctrl-C or a signal like it.
    pub(crate) interrupted: bool,
    /// A signal to us that the program ignores, for which it was sent SIGTERM.
    pub(super) ignored_signal: Option<i32>,
}

impl Ending {
    /// The status to exit with: the program's, or 128 plus its signal. It is 0 if `--duration` ended the program.
    pub(crate) fn exit_code(&self) -> u8 {
        let Some(exit) = self.exit else { return 0 };
        match exit.status.signal() {
            None => exit.status.code().unwrap_or(0) as u8,
            Some(libc::SIGTERM | libc::SIGKILL) if self.timed_out => 0,
            Some(libc::SIGTERM) => 128 + self.ignored_signal.unwrap_or(libc::SIGTERM) as u8,
            Some(signal) => 128 + signal as u8,
        }
    }

    /// The CPU time of the program and of the children that it waited for.
    pub(crate) fn cpu_time(&self) -> Option<Duration> {
        self.exit.map(|exit| exit.user + exit.system)
    }

    /// For a program that did not end by itself.
    pub(crate) fn doubt(&self) -> Option<Doubt> {
        let how = match (self.exit?.status.signal()?, self.ignored_signal) {
            _ if self.exit_code() == 0 => "ended because --duration ran out".into(),
            (libc::SIGTERM, Some(ignored)) => format!("ended with SIGTERM, as it ignores {}", name(ignored)),
            (signal, _) => format!("killed by {}", name(signal)),
        };
        Some(Doubt::new(Kind::PROGRAM_ENDED).detail(how))
    }
}

fn name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or_else(|| format!("signal {signal}"), Into::into)
}
