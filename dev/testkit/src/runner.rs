//! Picks tests, runs each in a process of its own, and reports.

use crate::{Need, machine};
use std::fs::{self, File};
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

pub(crate) const WORKLOAD: &str = "--workload=";
pub(crate) const FOLDER: &str = "PERFUSE_TEST_FOLDER";
const INSIDE: &str = "--inside=";
const TIME_LIMIT: Duration = Duration::from_secs(180);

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
    fn attempt(&self) -> Result<(), String> {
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
        if env::args().any(|arg| arg == "--nocapture") {
            print!("{printed}");
        }
        match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("{printed}({status})")),
            Err(_) => Err(format!("{printed}(no end within {TIME_LIMIT:?})")),
        }
    }

    /// Shares of a noisy machine's time now and then miss their margin, so CI allows more tries, each reported.
    fn passes(&self) -> bool {
        let tries = env::var("PERFUSE_TEST_TRIES").map_or(1, |tries| tries.parse().expect("a number of tries"));
        (1..=tries).any(|attempt: u32| {
            let failed = |log: String| {
                println!("failed try {attempt}: {}", self.path());
                log.lines().for_each(|line| println!("    | {line}"));
            };
            self.attempt().map_err(failed).is_ok()
        })
    }
}

/// The whole `main` of a test binary. Words pick tests by part of their name; `--lab` keeps only tests that call for a
/// guest; `--nocapture` shows what tests print.
pub fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let first = args.first().map_or("", String::as_str);
    if let Some(name) = first.strip_prefix(WORKLOAD) {
        let mut found = inventory::iter::<Workload>().filter(|workload| workload.name == name);
        let (Some(workload), None) = (found.next(), found.next()) else { panic!("not exactly one workload {name}") };
        (workload.run)(&args[1..]);
    } else if let Some(path) = first.strip_prefix(INSIDE) {
        let test = inventory::iter::<Test>().find(|test| test.path() == path).expect("a known test");
        if test.needs.contains(&Need::Tracefs) {
            machine::mount_tracefs();
        }
        (test.run)();
    } else {
        return run_all(&args);
    }
    ExitCode::SUCCESS
}

fn run_all(args: &[String]) -> ExitCode {
    let words: Vec<&String> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    let lab_only = args.iter().any(|arg| arg == "--lab");
    let mut tests: Vec<&Test> = inventory::iter::<Test>()
        .filter(|test| words.is_empty() || words.iter().any(|word| test.path().contains(*word)))
        .filter(|test| !lab_only || test.needs.iter().any(|need| need.calls_for_guest()))
        .collect();
    tests.sort_by_key(|test| test.path());
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for test in tests {
        let start = Instant::now();
        let verdict = if let Some(lacking) = test.needs.iter().find_map(|need| need.lacking()) {
            skipped += 1;
            format!("skipped, needs {lacking}")
        } else if test.passes() {
            passed += 1;
            format!("ok <{:.1}s>", start.elapsed().as_secs_f64())
        } else {
            failed += 1;
            "FAILED".into()
        };
        println!("test {} ... {verdict}", test.path());
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
