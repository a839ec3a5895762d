//! Programs whose profile is known.

use super::*;
use std::fs;

const SPLIT: &[(&str, f64)] = &[("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)];

#[testkit::test(TimeShares, Native, Tool("cc"), Arch(WITH_STOPS))]
fn one_thread_and_two_hundred_have_their_shares() {
    forbid_events();
    for_each_user(|perfuse| {
        testkit::cc("split", testkit::SPLIT_C, &["-fomit-frame-pointer"]);
        // An ordinary user's sampler has no more right to a CPU than each of the threads.
        for (program, seconds) in [("./split 1", 1.0), ("nice -n 19 ./split 0.02 200", 4.0)] {
            run(&mut perfuse(&format!("record {program}")));
            assert_shares(SPLIT, 3.0);
            let report = report("--sort symbol");
            assert_near("seconds", number(&report["samples"]) / 499.0, seconds, seconds / 10.0);
            assert!(number(&report["stacks"]["complete"]) > 0.95 * number(&report["samples"]), "{}", report["stacks"]);
        }
    });
}

/// Each stop then stands for many samples, and a few hundred stops allow no narrower margin.
#[testkit::test(Root, TimeShares, Native, Tool("cc"), Arch(WITH_STOPS))]
fn a_sampler_that_competes_with_a_crowd_spreads_its_stops() {
    forbid_events();
    open_folder(".");
    testkit::cc("split", testkit::SPLIT_C, &[]);
    run(testkit::nobody(PERFUSE).args("record ./split 0.1 60".split(' ')));
    assert_shares(SPLIT, 8.0);
    assert_near("seconds", number(&report("")["samples"]) / 499.0, 6.0, 0.6);
    assert_noted(&report(""), "found a thread waiting for a CPU");
}

/// Threads that compete lose their CPUs mostly where they read their clocks. Only root's sampler can take a CPU at will.
#[testkit::test(Root, TimeShares, Native, Tool("cc"), Arch(WITH_STOPS))]
fn the_call_at_which_threads_give_way_does_not_get_their_time() {
    forbid_events();
    testkit::cc("split", testkit::SPLIT_C, &[]);
    run(&mut perfuse("record ./split 0.02 200"));
    let report = report("--sort symbol");
    assert!(samples_of(&report, "symbol", "sixty") > 0.45 * number(&report["samples"]), "{report}");
}

#[testkit::test(TimeShares, Native, Tool("cc"), Arch(WITH_STOPS))]
fn time_in_the_kernel_and_in_bursts_goes_to_its_function_and_waits_to_theirs() {
    forbid_events();
    for_each_user(|perfuse| {
        testkit::cc("phases", include_str!("programs/phases.c"), &[]);
        run(&mut perfuse("record ./phases"));
        assert_shares(&[("computes", 33.3), ("calls_kernel", 33.3), ("bursts", 33.3), ("naps", 0.0)], 4.0);

        run(&mut perfuse("record --off-cpu ./phases"));
        let waits = folded("--weight off-cpu");
        let seconds_in = |name: &str| {
            let stacks = waits.iter().filter(|(frames, _)| frames.iter().any(|frame| frame == name));
            stacks.map(|(_, microseconds)| *microseconds as f64 / 1e6).sum::<f64>()
        };
        assert_near("waits", seconds_in("waits"), 0.5, 0.03);
        assert!(seconds_in("naps") > 0.2, "{waits:?}");
    });
}

#[testkit::test(TimeShares, Native, Tool("cc"), Arch(WITH_STOPS))]
fn children_are_followed_through_execs_and_as_orphans() {
    forbid_events();
    testkit::cc("split", testkit::SPLIT_C, &[]);
    fs::copy("split", "orphan").unwrap();
    fs::copy("split", "last").unwrap();
    run(perfuse("record sh -c").arg("(./orphan 0.3 &) | cat; ./split 0.3; exec ./last 0.3"));
    let report = report("--sort comm");
    for name in ["orphan", "split", "last"] {
        assert_near(name, samples_of(&report, "comm", name) / 499.0, 0.3, 0.03);
    }
    assert_shares(SPLIT, 3.0);
}

#[testkit::test(Native, Arch(WITH_STOPS))]
fn time_of_tasks_too_brief_to_be_seen_is_not_lost() {
    forbid_events();
    run(perfuse("record sh -c").arg("for i in $(seq 600); do /bin/true; done"));
    assert!(share(&folded(""), "[short-lived]") > 20.0);
}

/// Yama may let an ordinary user trace only descendants.
#[testkit::test(Root, Arch(WITH_STOPS))]
fn a_running_process_or_thread_is_attached_to_and_left_running() {
    forbid_events();
    let _target = Running::start(&mut testkit::command("rec_forever"));
    let pid = pid_of_forever();
    for flag in ["-p", "-t"] {
        run(&mut perfuse(&format!("record {flag} {pid} --duration 0.5s")));
        assert_shares(&[("burn", 100.0)], 15.0);
        wait_for_cpu(pid, 0.02);
    }
}

#[testkit::test(Native, Tool("python3"), Arch(&["x86_64"]))]
fn python_has_its_frames() {
    const PROGRAM: &str = "
import time
def inner():
    for _ in range(10000): pass
def outer():
    while time.process_time() < 0.8: inner()
outer()
";
    forbid_events();
    for_each_user(|perfuse| {
        run(perfuse("record /usr/bin/python3 -c").arg(PROGRAM));
        let stacks = folded("");
        assert!(share(&stacks, "outer") > 75.0 && share(&stacks, "inner") > 70.0, "{stacks:?}");
    });
}

#[testkit::test(Native, Tool("java"), Tool("javac"), Arch(&["x86_64"]))]
fn java_has_its_frames() {
    const PROGRAM: &str = "class Busy {
        static long churn(long value) { for (int i = 0; i < 100000; i++) value = value * 31 + (value >> 3); return value; }
        public static void main(String[] words) {
            long value = 1;
            for (int round = 0; round < 6000; round++) value = churn(value);
            System.out.println(value);
        }
    }";
    fs::write("Busy.java", PROGRAM).unwrap();
    run(Command::new("javac").arg("Busy.java"));
    forbid_events();
    run(&mut perfuse("record java -cp . Busy"));
    let stacks = folded("");
    assert!(share(&stacks, "Busy.main") > 50.0 && share(&stacks, "Busy.churn") > 50.0, "{stacks:?}");
}
