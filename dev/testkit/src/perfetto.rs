//! Perfetto's own service and consumer, on sockets in a private folder, and the producer beside them.

use crate::{Running, wait_until, which};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

/// The place of a service, which need not be running.
#[derive(Debug)]
pub struct Service {
    folder: PathBuf,
    pub traced: Option<Running>,
    files: AtomicU32,
}

impl Service {
    pub fn stopped(folder: impl AsRef<Path>) -> Self {
        Self { folder: std::path::absolute(folder).expect("a folder"), traced: None, files: AtomicU32::new(0) }
    }

    pub fn started(folder: impl AsRef<Path>) -> Self {
        let mut service = Self::stopped(folder);
        service.start();
        service
    }

    pub fn start(&mut self) {
        let log = File::create(self.folder.join("traced.log")).expect("a log");
        self.traced = Some(Running::start(self.tool("traced").stderr(log)));
        // By way of the descriptor, since the path of a socket is at most 107 bytes.
        let folder = File::open(&self.folder).expect("the folder");
        let socket = format!("/proc/self/fd/{}/consumer.sock", std::os::fd::AsRawFd::as_raw_fd(&folder));
        wait_until("the service listens", || UnixStream::connect(&socket).is_ok());
    }

    /// Makes a command use this service, and no other.
    fn aim<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let sockets =
            [("PERFETTO_PRODUCER_SOCK_NAME", "./producer.sock"), ("PERFETTO_CONSUMER_SOCK_NAME", "./consumer.sock")];
        command.current_dir(&self.folder).envs(sockets)
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(which(name).unwrap_or_else(|| panic!("{name} is missing: `cargo xtask setup`")));
        self.aim(&mut command);
        command
    }

    fn new_file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.files.fetch_add(1, Ordering::Relaxed)))
    }

    /// Starts `command`, which is `perfuse producer`, and waits until it serves if the service is running.
    pub fn producer(&self, command: &mut Command) -> Producer {
        let log = self.new_file("log");
        let process = Running::start(self.aim(command).stderr(File::create(&log).expect("a log")));
        let producer = Producer { process, log };
        if self.traced.is_some() {
            producer.wait_for("serving linux.perf", 1);
        }
        producer
    }

    /// Starts a trace, and waits until its data sources have started. The config is in text form, in which single quotes
    /// may stand for the double ones that the consumer wants.
    pub fn trace(&self, config: &str) -> Tracing {
        self.consume(&["--txt"], config.replace('\'', "\"").as_bytes())
    }

    /// The same, for a config in binary form.
    pub fn trace_binary(&self, config: &[u8]) -> Tracing {
        self.consume(&[], config)
    }

    fn consume(&self, flags: &[&str], config: &[u8]) -> Tracing {
        let (file, mut command) = (self.new_file("pftrace"), self.tool("perfetto"));
        command.args(flags).args(["--notify-fd", "1", "-c", "-", "-o"]).arg(&file).stderr(Stdio::piped());
        let mut tracing = Tracing { consumer: Running::piped(&mut command), file };
        let child = &mut tracing.consumer.0;
        child.stdin.take().expect("a pipe").write_all(config).expect("passing the config");
        let status = child.stdout.take().expect("a pipe").read_exact(&mut [0]);
        assert!(status.is_ok(), "the trace did not start: {}", tracing.complaints());
        tracing
    }
}

/// A config of one buffer and a `linux.perf` data source for each `perf_event_config`, which runs until it is stopped.
pub fn config(sources: &[&str]) -> String {
    let source =
        |fields| format!("data_sources {{ config {{ name: \"linux.perf\" perf_event_config {{ {fields} }} }} }}\n");
    let patient = "flush_timeout_ms: 60000 data_source_stop_timeout_ms: 60000";
    format!("buffers {{ size_kb: 8192 }} {patient}\n{}", sources.iter().map(source).collect::<String>())
}

/// A trace that is being recorded.
#[derive(Debug)]
pub struct Tracing {
    consumer: Running,
    pub file: PathBuf,
}

impl Tracing {
    fn complaints(&mut self) -> String {
        std::io::read_to_string(self.consumer.0.stderr.take().expect("a pipe")).expect("text")
    }

    /// Ends the trace, and returns its file.
    pub fn stop(self) -> PathBuf {
        self.consumer.signal(libc::SIGTERM);
        self.wait()
    }

    /// Waits for a trace that ends by itself, and returns its file.
    pub fn wait(mut self) -> PathBuf {
        let complaints = self.complaints();
        assert!(self.consumer.wait().success(), "the consumer failed: {complaints}");
        self.file
    }
}

/// A running `perfuse producer`.
#[derive(Debug)]
pub struct Producer {
    pub process: Running,
    log: PathBuf,
}

impl Producer {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the log")
    }

    /// Waits until the log has said `text` this many times.
    #[track_caller]
    pub fn wait_for(&self, text: &str, times: usize) {
        wait_until(&format!("the producer says `{text}`"), || self.log().matches(text).count() >= times);
    }

    /// How often its threads have gone to sleep.
    pub fn sleeps(&self) -> u64 {
        let of_thread = |thread: fs::DirEntry| {
            let status = fs::read_to_string(thread.path().join("status")).ok()?;
            status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?.trim().parse::<u64>().ok()
        };
        self.list("task").filter_map(of_thread).sum()
    }

    /// The entries of one of its folders in `/proc`.
    pub fn list(&self, folder: &str) -> impl Iterator<Item = fs::DirEntry> + use<> {
        fs::read_dir(format!("/proc/{}/{folder}", self.process.pid())).expect("the producer runs").flatten()
    }

    /// Waits until the threads of sessions have gone, and the one that is left sleeps.
    pub fn wait_until_idle(&self) {
        let asleep =
            || fs::read_to_string(format!("/proc/{}/stat", self.process.pid())).is_ok_and(|stat| stat.contains(") S "));
        wait_until("the producer is idle", || self.list("task").count() == 1 && asleep());
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the producer's log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

/// A shell to confine the producer to, so that it measures what the shell is told to run and nothing else.
#[derive(Debug)]
pub struct Shell(pub Running);

impl Shell {
    /// `command` is `sh`, with any changes of user or folder.
    pub fn start(command: &mut Command) -> Self {
        let mut shell = Self(Running::piped(command));
        shell.run("true");
        shell
    }

    /// Runs a line that must succeed, and returns the last word that it printed.
    pub fn run(&mut self, line: &str) -> String {
        writeln!(self.0.0.stdin.as_ref().expect("a pipe"), "{line}\necho \" status $?\"").expect("the shell runs");
        let mut word = String::new();
        for said in BufReader::new(self.0.0.stdout.as_mut().expect("a pipe")).lines().map_while(Result::ok) {
            match said.strip_prefix(" status ") {
                Some("0") => return word,
                Some(_) => break,
                None => word = said.split_whitespace().last().unwrap_or_default().into(),
            }
        }
        panic!("`{line}` failed");
    }
}
