//! Figures that move.

use super::*;
use crate::common::{folded, share};
use std::os::unix::fs::PermissionsExt;

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn the_past_drops_out_and_a_pause_saves_what_came_before_it() {
    let target = start_phases();
    fs::write("perf.data", "an earlier one").unwrap();
    let terminal = Terminal::new();
    terminal.perfuse(&format!("top --window 1s -d 100ms -p {}", target.pid()));
    terminal.wait_for_line("%", "first_phase");
    terminal.press("p s");
    terminal.wait_for("to perf.data.1");
    terminal.press("Up");
    let paused = terminal.wait_for("p go on");

    // It takes a second view to know that the first has had time to see the change.
    touch("later");
    fs::create_dir("other").unwrap();
    let other = Tmux::start("other");
    other.enter(&format!("exec '{PERFUSE}' top --window 1s -d 100ms -p {}", target.pid()));
    other.wait_for("last 1.");
    assert_eq!(terminal.screen(), paused);
    terminal.press("s");
    terminal.wait_for("to perf.data.2");

    terminal.press("p");
    terminal
        .wait_until("only second_phase", |screen| screen.contains(" second_phase ") && !screen.contains("first_phase"));
    terminal.press("s q");
    assert!(terminal.ends_with(0).contains("to perf.data.3"));

    assert_eq!(fs::read_to_string("perf.data").unwrap(), "an earlier one");
    assert_eq!(fs::metadata("perf.data.2").unwrap().permissions().mode() & 0o777, 0o600);
    let [before, after] = ["-i perf.data.2", "-i perf.data.3"].map(folded);
    assert!(share(&before, "first_phase") > 0.0 && share(&before, "second_phase") == 0.0, "{before:?}");
    assert!(share(&after, "second_phase") > 0.0, "{after:?}");
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"), Arch(&["x86_64"]))]
fn where_events_are_forbidden_it_shows_figures_and_the_doubt() {
    build_phases();
    let terminal = Terminal::new();
    let tty = fs::File::options().read(true).write(true).open(terminal.value("#{pane_tty}")).unwrap();
    // The shell must not take the keys.
    terminal.enter("exec sleep 180");
    let mut command = crate::common::perfuse("top -- ./phases");
    command.env("TMPDIR", ".").env("TERM", "tmux").stdout(tty);
    let mut top = Running::start(testkit::forbid_perf(&mut command));
    terminal.wait_for_line("%", "first_phase");
    terminal.wait_for("note: ");
    terminal.press("7");
    terminal.wait_for("stopping threads through ptrace");
    touch("stop");
    assert_eq!(top.wait().code(), Some(7));
}

#[testkit::test(Native, Tool("tmux"), File("/usr/bin/python3"))]
fn python_is_shown_without_its_interpreter_which_the_recording_keeps() {
    fs::write("spin.py", "def spin():\n    while True:\n        pass  # the hot line\nspin()\n").unwrap();
    let target = Running::start(Command::new("/usr/bin/python3").arg("spin.py"));
    let terminal = Terminal::new();
    terminal.perfuse(&format!("top -d 100ms -p {}", target.pid()));
    terminal.wait_until("spin first", |screen| screen.lines().nth(3).is_some_and(|line| line.contains("spin ")));
    terminal.press("a");
    terminal.wait_for("pass  # the hot line");
    terminal.press("s q");
    terminal.ends_with(0);
    let stacks = folded("--no-inline --runtime-frames");
    let has = |frames: &[String], name| frames.iter().any(|frame| frame.contains(name));
    assert!(stacks.iter().any(|(frames, _)| has(frames, "spin") && has(frames, "_PyEval")), "{stacks:?}");
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn the_measure_changes_to_waiting_time() {
    let target = start_phases();
    let terminal = Terminal::new();
    terminal.perfuse(&format!("top --off-cpu -e cpu-clock -d 100ms -p {}", target.pid()));
    terminal.wait_for_line("%", "first_phase");
    terminal.press("e");
    terminal.wait_for("of waiting time");
    terminal.enter("/usleep");
    terminal.wait_for_line("%", "usleep");
    terminal.press("e");
    terminal.wait_for("of wall time");
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn children_that_are_left_out_are_named_while_it_runs() {
    build_phases();
    let parent = Running::start(Command::new("sh").args(["-c", "./phases & touch started; wait"]));
    testkit::wait_until("it has a child", || fs::exists("started").unwrap());
    let terminal = Terminal::new();
    terminal.perfuse(&format!("top -d 100ms -p {}", parent.pid()));
    terminal.wait_for("note: ");
    terminal.press("7");
    terminal.wait_for("--tree");
}
