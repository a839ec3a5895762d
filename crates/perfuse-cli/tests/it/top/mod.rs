//! `perfuse top` and `report --tui`, in tmux.

mod endings;
mod live;
mod recording;

use crate::common::PERFUSE;
use std::fs;
use std::ops::Deref;
use std::process::{Command, Stdio};
use testkit::{Running, Tmux};

/// A shell in a terminal, and the mode that this had at first.
struct Terminal {
    tmux: Tmux,
    mode: String,
}

impl Deref for Terminal {
    type Target = Tmux;

    fn deref(&self) -> &Tmux {
        &self.tmux
    }
}

impl Terminal {
    fn new() -> Self {
        let tmux = Tmux::start(".");
        Self { mode: mode_of(&tmux), tmux }
    }

    /// Starts the command. Its process id goes to the file `pid`.
    fn perfuse(&self, args: &str) {
        _ = fs::remove_file("pid");
        fs::write("run", format!("echo $$ > pid; TMPDIR=$PWD exec '{PERFUSE}' {args}")).unwrap();
        self.enter("clear; sh run; echo \"status $?.\"");
    }

    fn pid(&self) -> u32 {
        fs::read_to_string("pid").unwrap().trim().parse().unwrap()
    }

    /// Waits for a line with both texts, and returns it.
    #[track_caller]
    fn wait_for_line(&self, first: &str, second: &str) -> String {
        let find =
            |screen: &str| screen.lines().find(|line| line.contains(first) && line.contains(second)).map(String::from);
        find(&self.wait_until(&format!("{first} and {second}"), |screen| find(screen).is_some())).unwrap()
    }

    /// Waits for the command to end with this status, and returns the screen.
    #[track_caller]
    fn ends_with(&self, status: i32) -> String {
        let screen = self.wait_for(&format!("status {status}."));
        assert_eq!(self.value("#{alternate_on} #{cursor_flag} #{wrap_flag}"), "0 1 1");
        assert_eq!(mode_of(self), self.mode);
        screen
    }
}

fn mode_of(tmux: &Tmux) -> String {
    testkit::run(Command::new("stty").args(["-g", "-F", &tmux.value("#{pane_tty}")])).stdout
}

/// It has no debug info from the C library, over which an unoptimized build would take long.
fn build_phases() {
    testkit::cc("phases", include_str!("phases.c"), &["-static"]);
}

fn start_phases() -> Running {
    build_phases();
    Running::start(Command::new("./phases").stdout(Stdio::null()))
}

fn touch(name: &str) {
    fs::write(name, "").unwrap();
}

fn send(signal: i32, pid: u32) {
    let pid = rustix::process::Pid::from_raw(pid as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::from_named_raw(signal).unwrap()).unwrap();
}

/// The shares in a line, from the left.
fn shares(line: &str) -> Vec<f64> {
    line.split_whitespace().filter_map(|word| word.strip_suffix('%')?.parse().ok()).collect()
}

/// `T` for a process that is stopped, and `Z` for one that has ended.
fn state(pid: u32) -> char {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next()).unwrap_or('Z')
}
