//! `perfuse serve`.

mod access;
mod clients;
mod labels;
mod lifetime;
mod profiles;

use crate::common::perfuse;
use std::fs::{self, File, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;
use testkit::http::{self, Answer};
use testkit::{Running, run, wait_until};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

/// Spends 60, 30 and 10% of its time in `sixty`, `thirty` and `ten`, for two minutes. Its argument is its name.
#[testkit::workload]
fn serve_busy(args: &[String]) {
    if let Some(name) = args.first() {
        fs::write("/proc/self/comm", name).unwrap();
    }
    (0..4000).for_each(|_| testkit::split(Duration::from_millis(29)));
}

fn busy() -> Running {
    Running::start(&mut testkit::command("serve_busy"))
}

fn idle() -> Running {
    Running::start(Command::new("sleep").arg("170"))
}

fn write_token() {
    fs::write("token", format!("{TOKEN}\n")).unwrap();
    fs::set_permissions("token", Permissions::from_mode(0o600)).unwrap();
}

/// A running `serve`, whose messages go to the file `log`.
struct Served {
    process: Running,
    address: SocketAddr,
}

impl Served {
    fn on(target: &Running, flags: &str) -> Self {
        Self::start(&mut perfuse(&format!("serve --listen 0 -p {} {flags}", target.pid())))
    }

    fn start(command: &mut Command) -> Self {
        let mut process = Running::start(command.stderr(File::create("log").unwrap()));
        let mut address = None;
        wait_until("it listens", || {
            let log = fs::read_to_string("log").unwrap();
            address = log.split_once("http://").and_then(|(_, rest)| rest.split_once("/\n")?.0.parse().ok());
            assert!(address.is_some() || process.0.try_wait().unwrap().is_none(), "{log}");
            address.is_some()
        });
        Self { process, address: address.unwrap() }
    }

    fn get(&self, path: &str) -> Answer {
        http::get(self.address, path)
    }

    /// What `go tool pprof` prints with these flags for a profile that it fetches.
    fn pprof(&self, flags: &str, seconds: f64) -> String {
        let url = format!("http://{}/debug/pprof/profile?seconds={seconds}", self.address);
        run(http::pprof().args(flags.split_whitespace()).arg(url)).stdout
    }

    /// The threads that make answers.
    fn requests(&self) -> usize {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.pid())).unwrap();
        let names = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("comm")).ok());
        names.filter(|name| name == "perfuse-request\n").count()
    }

    fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.process.pid())).unwrap().count()
    }
}

/// What `go tool pprof` prints with these flags for a profile that is at hand.
fn read_profile(answer: &Answer, flags: &str) -> String {
    assert_eq!(answer.status, 200, "{}", answer.text());
    fs::write("profile.pprof", &answer.body).unwrap();
    run(http::pprof().args(flags.split_whitespace()).arg("profile.pprof")).stdout
}

/// The total of the function whose name ends so, in a listing of `-top -sample_index=samples`.
fn samples_in(top: &str, function: &str) -> f64 {
    let row = top.lines().find(|line| line.ends_with(function));
    row.map_or(0.0, |row| row.split_whitespace().nth(3).unwrap().parse().unwrap())
}
