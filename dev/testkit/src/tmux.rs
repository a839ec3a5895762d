//! A real terminal: tmux, on a socket of its own.

use crate::programs::{Running, run, wait_until};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

const SOCKET: &str = "tmux.socket";
const PROMPT: &str = "ready>";

/// A terminal of 80 by 24 with a shell in it. That is `sh`, which has job control and mends no terminal's mode.
#[derive(Debug)]
pub struct Tmux {
    folder: PathBuf,
    _server: Running,
}

impl Tmux {
    /// The folder is the shell's, and holds the socket.
    pub fn start(folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref().to_owned();
        _ = fs::remove_file(folder.join(SOCKET));
        let mut server = Self::command(&folder);
        server.args(["-f", "/dev/null", "-D"]).env("PS1", PROMPT).env("DEBUGINFOD_URLS", "").env_remove("ENV");
        let tmux = Self { _server: Running::start(server.stdin(Stdio::null())), folder };
        // With -N, a client that comes too early starts no server of its own.
        let has_session = |args: &[&str]| Self::command(&tmux.folder).arg("-N").args(args).output().unwrap().status;
        wait_until("tmux listens", || has_session(&["new-session", "-d", "-x80", "-y24", "sh", "-i"]).success());
        tmux.wait_for(PROMPT);
        tmux
    }

    fn command(folder: &Path) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-u", "-S", SOCKET]).current_dir(folder).env_remove("TMUX").env("LC_ALL", "C.UTF-8");
        command
    }

    /// Runs one of tmux's commands, and returns what it printed.
    #[track_caller]
    pub fn ask(&self, args: &[&str]) -> String {
        run(Self::command(&self.folder).args(args)).stdout
    }

    /// The value of one of tmux's formats, such as `#{pane_pid}`.
    pub fn value(&self, format: &str) -> String {
        self.ask(&["display-message", "-p", format]).trim().into()
    }

    /// Types a line, and Enter.
    pub fn enter(&self, line: &str) {
        self.ask(&["send-keys", "-l", "--", line]);
        self.press("Enter");
    }

    /// Presses keys by tmux's names for them, with spaces between.
    pub fn press(&self, keys: &str) {
        for key in keys.split(' ') {
            self.ask(&["send-keys", key]);
        }
    }

    pub fn screen(&self) -> String {
        self.ask(&["capture-pane", "-p"])
    }

    /// Waits until the screen has this text, and returns it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    /// Waits for a screen that passes, and returns it. Panics with the last one after a minute.
    #[track_caller]
    pub fn wait_until(&self, what: &str, passes: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = self.screen();
            if passes(&screen) {
                return screen;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "still waiting for {what}:\n{screen}");
            thread::sleep(Duration::from_millis(10));
        }
    }
}
