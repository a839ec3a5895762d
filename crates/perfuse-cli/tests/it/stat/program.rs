//! Counting a program that we start.

use super::{count, counter, result, start, stat, value};
use crate::common::{PERFUSE, json, perfuse};
use std::os::unix::process::CommandExt;
use std::{fs, process::Command};
use testkit::{FreshPages, assert_near, finish, run};

#[testkit::test]
fn n_pages_add_n_faults_in_all_threads_and_children() {
    let more = |flags| {
        value(&count(flags, "stat_touches 1000 all"), "faults") - value(&count(flags, "stat_touches 0 all"), "faults")
    };
    assert_near("faults", more("-e faults"), 3000.0, 60.0);
    assert_near("faults without heirs", more("-e faults --no-inherit"), 1000.0, 60.0);
}

#[testkit::test(TimeShares)]
fn the_clock_agrees_with_the_programs_own() {
    let result = count("", "split 0.1");
    let (clock, elapsed) = (value(&result, "task-clock"), result["elapsed_ns"].as_f64().unwrap());
    assert!(clock >= 0.99e8 && clock <= elapsed, "{result}");
    assert_near(
        "CPUs used",
        counter(&result, "task-clock")["metric"]["value"].as_f64().unwrap(),
        clock / elapsed,
        1e-6,
    );
}

#[testkit::test(Root)]
fn an_ordinary_user_gets_no_false_zero() {
    let mut command = testkit::nobody(PERFUSE);
    let result = json(&run(command.args(["stat", "--format", "json"]).args(testkit::program("stat_sleeps"))).stderr);
    assert!(value(&result, "context-switches") >= 40.0, "{result}");
    for event in ["task-clock", "context-switches", "cpu-migrations"] {
        assert_eq!(counter(&result, event)["status"], "exact", "{result}");
    }
    let (faults, forbidden) = (counter(&result, "page-faults"), perfuse::system::paranoid() > Some(1));
    assert_eq!(faults["status"], if forbidden { "partial" } else { "exact" });
    assert_eq!(faults["notes"].to_string().contains("kernel mode is left out"), forbidden);
}

#[testkit::test(NoPmu)]
fn an_unavailable_event_spoils_neither_its_group_nor_the_run() {
    let result = count("-e {cycles,task-clock},cpu/event=0x3c/", "stat_touches 0");
    let cycles = counter(&result, "cycles");
    assert!(cycles["status"] == "unavailable" && cycles["value"].is_null(), "{result}");
    assert!(cycles["notes"][0].as_str().unwrap().contains("has no PMU"));
    assert_eq!(counter(&result, "cpu/event=0x3c/")["status"], "unavailable");
    assert!(value(&result, "task-clock") > 0.0);

    let nothing = finish(&mut perfuse("stat -e cycles,instructions touch ran"));
    assert_eq!((nothing.status.code(), nothing.stderr.matches("no PMU").count()), (Some(125), 1));
    assert!(!fs::exists("ran").unwrap());
}

#[testkit::test]
fn the_status_is_the_programs_or_says_whose_failure_it_was() {
    for (script, status) in [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", 139), ("kill -KILL $$", 137)] {
        assert_eq!(finish(stat("sh -c").arg(script)).status.code(), Some(status));
        assert!(result()["exit_code"] == status && value(&result(), "page-faults") > 0.0, "{}", result());
    }
    let earlier = result();
    fs::write("text", "").unwrap();
    for (flags, status, words) in [
        ("no-such-program", 127, "not found"),
        ("./text", 126, "chmod"),
        ("-e page-fualts touch ran", 2, "page-faults"),
        ("-p 2000000000 touch ran", 125, "no process"),
        ("-p 2000000000", 1, "no process"),
        ("", 2, "nothing to measure"),
        ("-C 3-1 touch ran", 2, "range of CPUs"),
        ("-p 0", 2, "above 0"),
        ("-I 0 touch ran", 2, "above zero"),
        ("--per-thread touch ran", 2, "-p or -t"),
    ] {
        let done = finish(&mut stat(flags));
        assert!(done.status.code() == Some(status) && done.stderr.contains(words), "{flags}: {done:?}");
    }
    assert_eq!(finish(&mut perfuse("stat -o no/folder touch ran")).status.code(), Some(125));
    assert!(!fs::exists("ran").unwrap() && result() == earlier);
}

#[testkit::test]
fn the_program_keeps_its_streams_limits_and_signals() {
    fs::write("inner", "cat; ulimit -n; grep '^Sig[IB]' /proc/self/status | grep -o '.....$'; ls /proc/self/fd")
        .unwrap();
    for traps in ["trap '' HUP INT", ":"] {
        let through = |wrapper: &str| {
            let script = format!("{traps}; ulimit -Sn 100; echo input | {wrapper} sh inner");
            run(Command::new("sh").args(["-c", &script, PERFUSE])).stdout
        };
        let bare = through("");
        assert!(bare.starts_with("input\n100\n"), "{bare}");
        assert_eq!([through("\"$0\" stat"), through("\"$0\" stat --no-inherit")], [bare.as_str(); 2]);
        assert_eq!(
            through("\"$0\" stat -r 2 -o out")
                .split_once("input\n")
                .unwrap()
                .1
                .lines()
                .filter(|line| *line == "100")
                .count(),
            2
        );
    }
}

#[testkit::test]
fn a_signal_ends_the_program_and_leaves_the_counts() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut command = stat("-r 5");
        // A shell starts its background jobs with SIGINT ignored, which the program would keep.
        #[allow(unsafe_code, reason = "a system call before the exec")]
        // SAFETY: `signal` is async-signal-safe.
        unsafe {
            command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL)))
        };
        let mut running = start(command.args(testkit::program("stat_waits")));
        let _input = running.0.stdin.take();
        running.signal(signal);
        assert_eq!(running.wait().code(), Some(128 + signal));
        assert!(result()["runs"] == 1 && value(&result(), "page-faults") > 0.0, "{}", result());
    }
}

#[testkit::test]
fn the_programs_end_is_seen_although_sigchld_was_blocked_or_ignored() {
    for flag in ["--block-signal=CHLD", "--ignore-signal=CHLD"] {
        let done = finish(Command::new("env").args([flag, PERFUSE, "stat", "sh", "-c", "sleep 0.02; exit 5"]));
        assert_eq!(done.status.code(), Some(5), "{done:?}");
    }
}

#[testkit::test]
fn a_script_with_no_interpreter_line_runs_and_is_counted() {
    run(Command::new("sh").args(["-c", "echo 'exit 4' > script; chmod +x script"]));
    assert_eq!(finish(&mut stat("./script")).status.code(), Some(4));
    assert!(value(&result(), "page-faults") > 20.0);
}

/// A breakpoint makes `stat` open its events on a held child; others it lets the program inherit.
#[testkit::test(Breakpoints)]
fn nothing_of_our_own_is_counted_whichever_way_the_program_starts() {
    let faults = |flags| value(&count(flags, "stat_touches 0 all"), "faults");
    assert_near("faults", faults("-r 5 -e faults"), faults("-r 5 -e faults,mem:0x1000/4:w"), 20.0);
}

#[testkit::test]
fn a_duration_ends_the_program() {
    run(&mut stat("--duration 50ms sleep 100"));
    assert!(result()["notes"][0].as_str().unwrap().contains("--duration"));
}

#[testkit::test]
fn repeated_runs_give_a_mean_and_the_first_failure() {
    let [program, flag] = testkit::program("stat_touches");
    let script = format!("n=0; [ -f n ] && read n < n; echo $((n + 1000)) > n; {program} {flag} $n; exit $((n / 500))");
    let once = finish(stat("-e faults sh -c").arg(&script));
    assert!(once.status.success());
    let base = value(&result(), "faults");
    assert_eq!(finish(stat("-e faults -r 3 sh -c").arg(&script)).status.code(), Some(2));
    assert_eq!(result()["runs"], 3);
    assert_near("the mean", value(&result(), "faults") - base, 2000.0, 40.0);
    assert_near("the spread", counter(&result(), "faults")["stddev"].as_f64().unwrap(), 1000.0, 40.0);
}

#[testkit::test]
fn intervals_add_up_to_the_total() {
    let result = count("-e faults,task-clock -I 10", "stat_sleeps");
    let intervals = result["intervals"].as_array().unwrap();
    assert!(intervals.is_sorted_by_key(|interval| interval["time_ns"].as_u64()), "{result}");
    assert!(intervals.len() > 1 || result["intervals"][0]["time_ns"].as_u64() > Some(50_000_000));
    for event in ["faults", "task-clock"] {
        let parts = intervals.iter().filter_map(|interval| counter(interval, event)["value"].as_f64());
        assert_eq!(parts.sum::<f64>(), value(&result, event));
    }
}

#[testkit::workload]
fn stat_marks_regions(_: &[String]) {
    for _ in 0..2 {
        FreshPages::new(1000).touch();
        let _region = perfuse::measure::region();
        FreshPages::new(200).touch();
    }
}

#[testkit::test]
fn only_regions_are_counted_when_asked() {
    let result = count("-e faults --regions -r 2", "stat_marks_regions");
    assert!((400.0..440.0).contains(&value(&result, "faults")), "{result}");
    assert!(value(&count("-e faults", "stat_marks_regions"), "faults") > 2400.0);
    let unmarked = count("-e faults --regions", "stat_touches 10");
    assert_eq!(counter(&unmarked, "faults")["status"], "not_counted");
    assert!(counter(&unmarked, "faults")["notes"].to_string().contains("marked no region"));
}

const CALLER: &str = r#"
#include <pthread.h>
#include <unistd.h>
#include <sys/syscall.h>
volatile long word;
__attribute__((noipa)) void probed(long i) { word = i; syscall(SYS_getsid, i % 4); }
static void *work(void *unused) { for (long i = 0; i < 100; i++) probed(i); return 0; }
int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); work(0); return pthread_join(t, 0); }
"#;

#[testkit::test(Tracefs, Uprobes, Breakpoints, Tool("cc"), Tool("nm"))]
fn every_kind_of_event_counts_exactly() {
    testkit::cc("caller", CALLER, &["-no-pie"]);
    let symbols = run(Command::new("nm").arg("caller")).stdout;
    let word = symbols.lines().find(|line| line.ends_with(" word")).unwrap().split(' ').next().unwrap();
    let events = format!("mem:0x{word}/8:w:u,uprobe:./caller:probed,uretprobe:./caller:probed,syscalls:sys_e*_getsid");
    run(stat("-e").args([&events, "-e", "syscalls:sys_enter_getsid", "--filter", "pid == 1", "./caller"]));
    let values: Vec<_> =
        result()["counters"].as_array().unwrap().iter().map(|counter| counter["value"].as_u64()).collect();
    assert_eq!(values, [200, 200, 200, 200, 200, 50].map(Some), "{}", result());
    assert_eq!(finish(&mut stat("-e syscalls:sys_enter_getsid --filter nonsense true")).status.code(), Some(2));
}
