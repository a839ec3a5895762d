//! Every way out of the view, and what it does to the terminal and to a launched program.

use super::*;
use crate::common::perfuse;
use testkit::{finish, wait_until};

#[testkit::test]
fn without_a_terminal_the_message_says_what_to_use() {
    let done = finish(&mut perfuse("top -- touch ran"));
    assert_eq!((done.status.code(), &*done.stdout), (Some(125), ""));
    assert!(done.stderr.contains("needs a terminal") && done.stderr.contains("perfuse profile"), "{}", done.stderr);
    assert!(!fs::exists("ran").unwrap());

    testkit::run(&mut perfuse("record true"));
    let done = finish(&mut perfuse("report --tui"));
    assert_eq!((done.status.code(), &*done.stdout), (Some(1), ""));
    assert!(done.stderr.contains("needs a terminal"), "{}", done.stderr);
    assert_eq!(finish(&mut perfuse("report --tui -o out.svg")).status.code(), Some(2));
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn every_ending_gives_the_terminal_back_and_spares_the_target() {
    let target = start_phases();
    let terminal = Terminal::new();
    let endings: [&dyn Fn(); 6] = [
        &|| terminal.press("q"),
        &|| terminal.press("C-c"),
        &|| send(libc::SIGTERM, terminal.pid()),
        &|| send(libc::SIGHUP, terminal.pid()),
        &|| send(libc::SIGQUIT, terminal.pid()),
        &|| touch("stop"),
    ];
    for end in endings {
        terminal.perfuse(&format!("top -p {}", target.pid()));
        terminal.wait_for_line("%", "first_phase");
        assert_ne!(mode_of(&terminal), terminal.mode);
        assert!(!['T', 'Z'].contains(&state(target.pid())));
        end();
        terminal.ends_with(0);
        terminal.enter("clear");
        terminal.wait_until("an empty screen", |screen| !screen.contains("status"));
    }
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn a_closed_terminal_ends_it_even_under_nohup() {
    let target = start_phases();
    let terminal = Terminal::new();
    terminal.enter("trap '' HUP");
    terminal.perfuse(&format!("top -p {}", target.pid()));
    terminal.wait_for_line("%", "first_phase");
    terminal.ask(&["kill-session"]);
    wait_until("perfuse has ended", || state(terminal.pid()) == 'Z');
}

/// It writes its process id, finds its input empty, and writes to both outputs.
const SCRIPT: &str = "-- sh -c 'echo $$ > program; cat; printf \"out \\033[2J\\n\"; echo err >&2; exec ./phases'";

fn program() -> u32 {
    fs::read_to_string("program").unwrap().trim().parse().unwrap()
}

fn output_files() -> Vec<String> {
    let names = fs::read_dir(".").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("perfuse-")).collect()
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn after_q_a_program_runs_on_and_can_still_write() {
    build_phases();
    let terminal = Terminal::new();
    terminal.perfuse(&format!("top {SCRIPT}"));
    terminal.wait_for_line("%", "first_phase");
    terminal.press("8");
    terminal.wait_for("out \\x1b[2J\nerr\n");
    terminal.press("q");
    let screen = terminal.ends_with(0);
    assert!(screen.contains(&format!("runs on as process {}", program())), "{screen}");

    touch("stop");
    wait_until("the program has ended", || state(program()) == 'Z');
    assert_eq!(fs::read_to_string(&output_files()[0]).unwrap(), "out \x1b[2J\nerr\nphases is done\n");
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn a_programs_end_leaves_its_output_its_status_and_the_figures() {
    build_phases();
    let terminal = Terminal::new();
    terminal.ask(&["resize-window", "-x", "120", "-y", "60"]);
    terminal.perfuse("top -- ./phases briefly");
    let screen = terminal.ends_with(7);
    assert!(screen.contains("phases is done") && screen.contains("first_phase"), "{screen}");
    assert_eq!(output_files(), [""; 0]);

    terminal.perfuse("top -- ./phases > kept");
    terminal.wait_for("Functions");
    terminal.wait_for_line("%", "first_phase");
    terminal.press("p");
    terminal.wait_for("PAUSED");
    touch("stop");
    terminal.wait_for("has ended");
    terminal.press("q");
    assert!(!terminal.ends_with(0).contains("runs on"));
    assert_eq!(fs::read_to_string("kept").unwrap(), "phases is done\n");

    terminal.perfuse("top -- ./missing");
    assert!(terminal.ends_with(127).contains("file not found"));
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn ctrl_z_and_ctrl_c_reach_a_program_too() {
    build_phases();
    let terminal = Terminal::new();
    terminal.perfuse(&format!("top -d 100ms {SCRIPT}"));
    terminal.wait_for_line("%", "first_phase");
    terminal.press("C-z");
    terminal.ends_with(128 + libc::SIGTSTP);
    wait_until("the program has stopped", || state(program()) == 'T');

    touch("later");
    terminal.enter("fg; echo \"status $?.\"");
    terminal.wait_for_line("%", "second_phase");
    assert_ne!(mode_of(&terminal), terminal.mode);
    terminal.press("C-c");
    assert!(terminal.ends_with(128 + libc::SIGINT).contains("err\n"));
    assert_eq!(state(program()), 'Z');
}
