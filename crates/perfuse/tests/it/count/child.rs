//! A program that is held until its events are open.

use super::touch;
use perfuse::{Counter, Software::PageFaults, child::HeldChild, count::Doubt, system};
use std::process::{Command, Stdio};

#[testkit::workload]
fn count_touches(args: &[String]) {
    touch(args[0].parse().unwrap());
    if let Some(pages) = args.get(1) {
        let [path, flag] = [0, 1].map(|index| std::env::args().nth(index).unwrap());
        testkit::run(Command::new(path).args([&flag, pages]));
    }
}

fn toucher(args: &[&str]) -> Command {
    let mut command = testkit::command("count_touches");
    command.args(args);
    command
}

#[testkit::test]
fn a_child_is_counted_from_its_exec_with_its_own_children() {
    let faults = |args: &[&str]| {
        let child = HeldChild::spawn(toucher(args)).unwrap();
        let counter = Counter::builder(PageFaults).target(&child).open().unwrap();
        assert!(counter.read().unwrap().has(Doubt::NeverEnabled));
        assert!(child.release().unwrap().wait().unwrap().success());
        counter.read().unwrap().value().unwrap() as f64
    };
    testkit::assert_near("more faults", faults(&["300", "500"]) - faults(&["0", "0"]), 800.0, 60.0);
}

fn shell(script: &str) -> HeldChild {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env("WORD", "kept").stdout(Stdio::piped());
    HeldChild::spawn(command).unwrap()
}

#[testkit::test]
fn held_children_keep_their_settings_and_do_not_wait_for_each_other() {
    for (pid, child) in [(); 4].map(|()| shell("echo $WORD $$")).map(|child| (child.pid(), child.release().unwrap())) {
        assert_eq!(child.wait_with_output().unwrap().stdout, format!("kept {pid}\n").as_bytes());
    }
}

#[testkit::test]
fn a_child_that_is_dropped_or_orphaned_never_runs() {
    let child = shell(": > ran");
    let pid = child.pid();
    drop(child);
    assert_eq!(system::process_of(pid), None);

    super::in_child(|| {
        let child = shell(": > ran");
        std::fs::write("pid", child.pid().to_string()).unwrap();
        std::mem::forget(child);
    });
    let orphan = std::fs::read_to_string("pid").unwrap().parse().unwrap();
    testkit::wait_until("the orphan has ended", || !system::is_alive(orphan));
    assert!(!std::fs::exists("ran").unwrap());
}

#[testkit::test]
fn a_failure_before_the_hold_is_an_error() {
    let mut command = Command::new("sh");
    command.current_dir("no such folder");
    assert_eq!(HeldChild::spawn(command).unwrap_err().raw_os_error(), Some(libc::ENOENT));
}
