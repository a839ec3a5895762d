//! Rotation and the flight recorder.

use super::*;
use std::fs;
use testkit::{Running, wait_until};

fn parts() -> Vec<String> {
    names_here().into_iter().filter(|name| name.starts_with("perf.data.2")).collect()
}

#[testkit::test]
fn each_rotated_file_stands_alone_and_no_sample_falls_between() {
    let done = testkit::run(&mut record("--switch-output 200ms", "split 0.7"));
    let (mut samples, mut named) = (0.0, 0.0);
    for part in parts() {
        let report = report(&format!("-i {part}"));
        samples += number(&report["samples"]);
        named += samples_of(&report, "symbol", "testkit::work::split");
        assert_eq!(
            samples_of(&report, "comm", "split") + samples_of(&report, "comm", "exec"),
            number(&report["samples"])
        );
    }
    assert!(parts().len() >= 2 && samples > 620.0 && named > 0.9 * samples, "{named} of {samples}: {}", done.stderr);
}

#[testkit::test]
fn only_the_newest_files_are_kept() {
    let mut recorder = Running::start(&mut record("--switch-output signal --switch-max-files 2", "rec_forever"));
    pid_of_forever();
    wait_until("there is a file", || !parts().is_empty());
    for _ in 0..3 {
        let before = parts().pop();
        recorder.signal(libc::SIGUSR2);
        wait_until("there is a new file", || parts().pop() > before);
    }
    let newest = parts().pop();
    stop_forever();
    assert!(recorder.wait().success());
    assert_eq!((parts().len(), parts().pop()), (2, newest));
}

#[testkit::test]
fn the_flight_recorder_writes_only_the_recent_past() {
    let mut recorder = Running::start(&mut record("--flight-recorder 400ms", "rec_forever"));
    let pid = pid_of_forever();
    wait_for_cpu(pid, 0.2);
    assert!(parts().is_empty() && !fs::exists("perf.data").unwrap());
    recorder.signal(libc::SIGUSR2);
    wait_until("it is written", || !parts().is_empty());
    fs::write("later", "").unwrap();
    wait_for_cpu(pid, 0.6);
    stop_forever();
    assert!(recorder.wait().success());

    let first = folded(&format!("-i {}", parts()[0]));
    assert!(share(&first, "burn") > 80.0 && share(&first, "burn_later") == 0.0);
    let last = report("");
    assert_eq!(samples_of(&last, "symbol", "burn"), samples_of(&last, "symbol", "burn_later"));
    assert!((10.0..=460.0).contains(&samples_of(&last, "symbol", "burn_later")), "{last}");
    assert_eq!(samples_of(&last, "comm", "rec_forever"), number(&last["samples"]));
}
