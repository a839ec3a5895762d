//! A program that is held until its events are open.

use super::touch;
use perfuse::Software::{PageFaults, TaskClock};
use perfuse::count::{Doubt, Status};
use perfuse::{Counter, child::HeldChild, system};
use std::process::{Child, Command, Stdio};
use std::{io::Read, os::fd::AsRawFd, os::unix::fs::PermissionsExt};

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

/// A shell that has said that it runs, and goes on with `script` at the end of its input.
fn waiting_shell(script: &str) -> Child {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("echo; read line; {script}")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut shell = command.spawn().unwrap();
    shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    shell
}

#[testkit::test(Root, Tool("cc"))]
fn the_count_of_an_unreadable_program_is_partial() {
    let program = testkit::cc("secret", "int main(void) { return 0; }", &[]);
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o711)).unwrap();
    testkit::become_nobody();

    let held = shell("./secret; true");
    let counter = Counter::builder(TaskClock).target(&held).open().unwrap();
    assert!(held.release().unwrap().wait().unwrap().success());
    assert_eq!(Vec::from_iter(counter.read().unwrap().doubts()), [Doubt::PrivilegedExec]);
    assert_eq!(counter.explain(Doubt::PrivilegedExec).detail, "\"secret\"");

    let mut running = waiting_shell("exec ./secret");
    let counter = Counter::builder(TaskClock).target(&running).enabled(true).open().unwrap();
    assert!(running.wait().unwrap().success());
    assert_eq!(counter.read().unwrap().status(), Status::Partial);
}

#[testkit::test]
fn a_count_is_partial_for_as_long_as_a_child_outlives_the_program() {
    let mut command = Command::new("sh");
    command.args(["-c", "exec 3<&0; read line <&3 &"]).stdin(Stdio::piped());
    let held = HeldChild::spawn(command).unwrap();
    let counter = Counter::builder(TaskClock).target(&held).open().unwrap();
    let mut program = held.release().unwrap();
    let input = program.stdin.take();
    program.wait().unwrap();
    assert_eq!(Vec::from_iter(counter.read().unwrap().doubts()), [Doubt::ChildrenRunning]);
    drop(input);
    testkit::wait_until("the count is whole", || counter.read().unwrap().exact().is_some());
}

/// The watch takes a descriptor for each CPU.
#[testkit::test(TwoCpus)]
fn with_no_room_to_watch_a_count_is_exact_until_a_program_starts() {
    let mut running = waiting_shell("/bin/true; true");
    // Room for the counter and one more descriptor, beside the one that lists the threads.
    let free: Vec<_> = (0..3).map(|_| std::fs::File::open("/").unwrap()).collect();
    testkit::limit(libc::RLIMIT_NOFILE as _, free[2].as_raw_fd() as u32 + 1);
    drop(free);
    let counter = Counter::builder(TaskClock).target(&running).enabled(true).open().unwrap();
    assert_eq!(counter.read().unwrap().status(), Status::Exact);
    running.wait().unwrap();
    assert_eq!(Vec::from_iter(counter.read().unwrap().doubts()), [Doubt::ExecsUnwatched]);
}
