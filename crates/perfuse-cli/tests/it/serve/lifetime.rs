//! Staying on, and ending.

use super::*;
use std::io::{BufRead, BufReader, Write};

#[testkit::test]
fn a_signal_ends_it_after_it_has_answered() {
    let target = idle();
    let mut served = Served::on(&target, "");
    let profile = http::ask(served.address, "/debug/pprof/profile?seconds=300", "");
    wait_until("the profile has begun", || served.requests() == 1);
    served.process.signal(libc::SIGTERM);
    assert_eq!(Answer::read(profile).unwrap().status, 200);
    assert_eq!(served.process.wait().code(), Some(0));
}

#[testkit::test]
fn a_program_keeps_its_output_and_status_and_gets_no_socket() {
    let done = testkit::finish(perfuse("serve --listen 0 -- sh -c").arg("ls -l /proc/self/fd/; exit 7"));
    assert_eq!(done.status.code(), Some(7), "{}", done.stderr);
    assert!(done.stdout.contains("pipe:") && !done.stdout.contains("socket:"), "{}", done.stdout);
}

/// The benchmark does the same with 10,000 of each.
#[testkit::test(Native)]
fn scrapes_and_short_processes_leave_memory_and_descriptors_flat() {
    let mut shell = Running::piped(&mut Command::new("sh"));
    let served = Served::on(&shell, "--call-graph fp -e cpu-clock:u -F 999");
    // The symbols of a library are read at its first sample.
    wait_until("the libraries have been named", || {
        let page = http::ask(served.address, "/debug/pprof/viewer?seconds=0.5", "");
        writeln!(shell.0.stdin.as_mut().unwrap(), "for turn in $(seq 200); do /bin/true; done; echo").unwrap();
        BufReader::new(shell.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let page = Answer::read(page).unwrap().text();
        page.contains("libc.so") && page.contains("ld-linux")
    });
    let mut after = |rounds: u32| {
        for round in 0..rounds {
            writeln!(shell.0.stdin.as_mut().unwrap(), "/bin/true; echo").unwrap();
            served.get(if round % 2 == 0 { "/debug/pprof/profile?seconds=0.001" } else { "/metrics" });
            BufReader::new(shell.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        }
        wait_until("it is at rest", || served.requests() == 0);
        let status = fs::read_to_string(format!("/proc/{}/status", served.process.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
        let kibibytes: u64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
        (kibibytes, served.descriptors())
    };
    // The last 512 processes are remembered.
    let (early_memory, early_descriptors) = after(600);
    let (late_memory, late_descriptors) = after(1000);
    assert!(late_memory < early_memory + 1000, "{late_memory} KiB after {early_memory}");
    assert!(late_descriptors < early_descriptors + 8, "{late_descriptors} after {early_descriptors}");
}
