//! Building and running the programs that tests measure.

use crate::machine;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

/// The command line of a [`workload`](macro@crate::workload); its arguments may follow. Any user may run it, and both
/// the process and its file are called `name`.
pub fn program(name: &str) -> [String; 2] {
    let path = machine::reachable_as(&env::current_exe().expect("the test binary"), name.as_ref());
    [path.to_str().expect("a UTF-8 path").into(), format!("{}{name}", crate::runner::WORKLOAD)]
}

/// A command that runs a [`workload`](macro@crate::workload).
pub fn command(name: &str) -> Command {
    let [path, flag] = program(name);
    let mut command = Command::new(path);
    command.arg(flag);
    command
}

/// Compiles C with `cc -O2 -g -pthread` and `flags`, and puts the result in the test's folder as `name`.
pub fn cc(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    compile(&["cc", "-O2", "-g", "-pthread"], name, "c", source, flags)
}

/// Compiles Rust with `rustc -O -g` and `flags`, and puts the result in the test's folder as `name`.
pub fn rustc(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    compile(&["rustc", "--edition=2024", "-O", "-g"], name, "rs", source, flags)
}

/// Results are kept beside the test binary, with their source, under a hash of all that went in.
fn compile(compiler: &[&str], name: &str, extension: &str, source: &str, flags: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (compiler, name, source, flags).hash(&mut hasher);
    let folder = env::current_exe().expect("the test binary").with_file_name(format!("built-{:x}", hasher.finish()));
    let built = folder.join(name);
    fs::create_dir_all(&folder).expect("a folder for the program");
    let lock = fs::File::open(&folder).expect("the program's folder");
    // SAFETY: takes numbers. The lock keeps out a test that builds the same program at the same time.
    assert_eq!(unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) }, 0);
    if !built.exists() {
        let (input, output) = (folder.join(format!("{name}.{extension}")), folder.join(format!("new-{name}")));
        fs::write(&input, source).expect("writing the source");
        run(Command::new(compiler[0]).args(&compiler[1..]).arg(&input).args(flags).arg("-o").arg(&output));
        fs::rename(output, &built).expect("keeping the program");
    }
    let copy = env::current_dir().expect("the test's folder").join(name);
    _ = fs::remove_file(&copy);
    fs::copy(built, &copy).expect("copying the program");
    copy
}

/// What a program left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end, whatever its status.
#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Finished { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs a command that must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    let done = finish(command);
    assert!(done.status.success(), "{command:?}: {}\n{}{}", done.status, done.stdout, done.stderr);
    done
}

/// A program in the background, killed when this is dropped.
#[derive(Debug)]
pub struct Running(pub Child);

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    /// Starts it with pipes for its input and output.
    #[track_caller]
    pub fn piped(command: &mut Command) -> Self {
        Self::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: takes numbers; the process is our child.
        assert_eq!(unsafe { libc::kill(self.pid() as i32, signal) }, 0);
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.0.wait().expect("waiting for a child")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Waits for a condition, so that no test has to guess how slow the machine is. Panics after a minute.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "still waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
