//! Picks tests, runs each in a process of its own, and reports.

use crate::{Need, machine};
use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::fs::{self, File};
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{env, thread};

pub(crate) const WORKLOAD: &str = "--workload=";
pub(crate) const FOLDER: &str = "PERFUSE_TEST_FOLDER";
const INSIDE: &str = "--inside=";
const TIME_LIMIT: Duration = Duration::from_secs(180);
const TRIES_FOR_TIME_SHARES: u32 = 3;

/// The tries that were followed by another. They are printed at the end, even if the last one passed.
static FAILED_TRIES: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[doc(hidden)]
pub struct Test {
    pub module: &'static str,
    pub name: &'static str,
    pub needs: &'static [Need],
    pub run: fn(),
}

#[doc(hidden)]
pub struct Workload {
    pub name: &'static str,
    pub run: fn(&[String]),
}

inventory::collect!(Test);
inventory::collect!(Workload);

impl Test {
    fn path(&self) -> String {
        match self.module.split_once("::") {
            Some((_, module)) => format!("{module}::{}", self.name),
            None => self.name.into(),
        }
    }

    /// Returns what the test printed if it fails.
    fn attempt(&self, show_output: bool) -> Result<(), String> {
        let outer = tempfile::Builder::new().prefix("perfuse-test-").tempdir().expect("a temporary folder");
        let (folder, log) = (outer.path().join("work"), outer.path().join("log"));
        fs::create_dir(&folder).expect("the test's folder");
        for path in [outer.path(), &folder] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o777)).expect("opening the folder to all users");
        }
        let output = File::create(&log).expect("the test's log");
        let mut child = Command::new(env::current_exe().expect("the test binary"))
            .arg(format!("{INSIDE}{}", self.path()))
            .current_dir(&folder)
            .env(FOLDER, outer.path())
            .env_remove("DEBUGINFOD_URLS")
            .process_group(0)
            .stdin(Stdio::null())
            .stderr(output.try_clone().expect("the test's log"))
            .stdout(output)
            .spawn()
            .expect("starting a test");
        let group = -(child.id() as i32);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait().expect("waiting for a test")));
        let status = receiver.recv_timeout(TIME_LIMIT);
        // SAFETY: takes numbers. The group holds the test and what it left running.
        unsafe { libc::kill(group, libc::SIGKILL) };
        let printed = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
        if show_output {
            eprint!("{printed}");
        }
        match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("{printed}({status})")),
            Err(_) => Err(format!("{printed}(no end within {TIME_LIMIT:?})")),
        }
    }

    fn lacking(&self) -> Option<String> {
        self.needs.iter().find_map(|need| need.lacking())
    }

    /// Runs the test once, or up to [`TRIES_FOR_TIME_SHARES`] times if it asks for that.
    fn verdict(&self, show_output: bool) -> Result<(), Failed> {
        let tries = if self.needs.contains(&Need::TimeShares) { TRIES_FOR_TIME_SHARES } else { 1 };
        for number in 1..tries {
            let Err(log) = self.attempt(show_output) else { return Ok(()) };
            let report = format!("failed try {number}: {}\n{}", self.path(), quoted(&log));
            FAILED_TRIES.lock().expect("no holder panics").push(report);
        }
        self.attempt(show_output).map_err(|log| quoted(&log).into())
    }

    /// A test that lacks something is listed as ignored. It fails if it is demanded all the same, because a caller that
    /// runs one test at a time, as nextest does, takes any other exit for a pass.
    fn trial(&'static self, args: &Arguments) -> Trial {
        let show_output = args.nocapture || args.show_output;
        let Some(lacking) = self.lacking() else {
            return Trial::test(self.path(), move || self.verdict(show_output));
        };
        let reason = format!("needs {lacking}");
        let demanded = args.ignored || args.include_ignored || (args.exact && args.filter.is_some());
        let skip = move || if demanded { Err(reason.into()) } else { Ok(Completion::ignored_with(reason)) };
        Trial::ignorable_test(self.path(), skip).with_ignored_flag(args.list || args.ignored)
    }

    /// The test itself, in the process that [`attempt`](Self::attempt) started.
    fn run_here(&self) {
        // A shell ignores the first two for a job in its background, `nohup` the third, and children inherit that.
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTERM, libc::SIGXFSZ] {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        // SAFETY: takes a number. An ordinary user's part of a test reads the files that root's part wrote.
        unsafe { libc::umask(0o022) };
        if self.needs.contains(&Need::Tracefs) {
            machine::mount_tracefs();
        }
        (self.run)();
    }
}

/// Marks what a test printed, so that none of it is read as a verdict.
fn quoted(log: &str) -> String {
    log.lines().map(|line| format!("    | {line}\n")).collect()
}

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    libtest: Arguments,
    /// Tests that match one of these run too
    more_filters: Vec<String>,
    /// Run only the tests that call for a guest
    #[arg(long)]
    lab: bool,
}

impl Options {
    fn selects(&self, test: &Test) -> bool {
        let path = test.path();
        let matches = |filter: &String| if self.libtest.exact { path == *filter } else { path.contains(filter) };
        let named = self.libtest.filter.is_none() || self.libtest.filter.iter().chain(&self.more_filters).any(matches);
        named && (!self.lab || test.needs.iter().any(|need| need.calls_for_guest()))
    }
}

/// The whole `main` of a test binary. It takes the arguments of Rust's own harness, and `--lab`.
pub fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let first = args.first().map_or("", String::as_str);
    if let Some(name) = first.strip_prefix(WORKLOAD) {
        let mut found = inventory::iter::<Workload>().filter(|workload| workload.name == name);
        let (Some(workload), None) = (found.next(), found.next()) else { panic!("not exactly one workload {name}") };
        (workload.run)(&args[1..]);
    } else if let Some(path) = first.strip_prefix(INSIDE) {
        inventory::iter::<Test>().find(|test| test.path() == path).expect("a known test").run_here();
    } else {
        return run_all(Options::parse());
    }
    ExitCode::SUCCESS
}

fn run_all(options: Options) -> ExitCode {
    let selected = inventory::iter::<Test>().filter(|test| options.selects(test));
    let mut trials: Vec<Trial> = selected.map(|test| test.trial(&options.libtest)).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    // Tests that run side by side take CPU time and locked memory from each other.
    let test_threads = options.libtest.test_threads.or(Some(1));
    let conclusion = libtest_mimic::run(&Arguments { filter: None, test_threads, ..options.libtest }, trials);
    for report in FAILED_TRIES.lock().expect("no holder panics").iter() {
        print!("{report}");
    }
    conclusion.exit_code()
}
