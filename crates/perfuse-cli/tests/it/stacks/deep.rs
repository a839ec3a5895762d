//! Stacks that are deeper than their dump.

use super::{Stacks, UNWOUND, cc, has, next_line, notes, perf_record, record, recorder, sh};
use crate::common::{perfuse, report};
use ::perfuse::{Target, system};
use perfuse_recorder::{Config, Context, Sample, Sink};
use perfuse_stacks::Status;
use std::hint::black_box;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};
use testkit::{Running, run};

const ROOTS: &str = include_str!("programs/roots.c");
const SESSION: &str = include_str!("programs/session.c");
/// The percentage of deep stacks that are whole. An ordinary user's reader cannot always displace the thread, the less
/// so the slower it is and the busier the machine.
const WHOLE_AS_ROOT: f64 = 99.0;
const WHOLE_AS_ANYONE: f64 = 80.0;

/// `perfuse` as an ordinary user, who may write to the test's folder.
fn as_nobody(args: &str) -> Command {
    fs::set_permissions(".", fs::Permissions::from_mode(0o777)).unwrap();
    let mut command = testkit::nobody(env!("CARGO_BIN_EXE_perfuse"));
    command.args(args.split_whitespace());
    command
}

#[track_caller]
fn assert_no_crossed_pair(stacks: &Stacks) {
    let is = |frames: &[String], name: &str| frames.iter().any(|frame| frame == name);
    assert!(stacks.with("left_leaf") >= 20 && stacks.with("right_leaf") >= 20, "{stacks:#?}");
    let crossed = stacks.count(|f| is(f, "left") && is(f, "right_leaf") || is(f, "right") && is(f, "left_leaf"));
    assert_eq!(crossed, 0, "{stacks:#?}");
}

/// The first samples go by while the recorder finds out that the stack is deep, so the share is that of the rest.
#[track_caller]
fn assert_whole(leaf: &str, least: f64) {
    let share = Stacks::read("--time 0.25s..").whole_share(leaf);
    assert!(share >= least, "{share:.1}% are whole");
    assert_eq!(report("")["stacks"]["joined"], 0);
}

/// Records two roots that share their frames, in three ways, and checks each recording.
fn record_roots(perfuse: fn(&str) -> Command, seconds: f64, check: impl Fn()) {
    cc("roots", ROOTS, &["-fomit-frame-pointer"]);
    // With few turns, the two roots take turns many times between two samples.
    for program in ["recursion 20000", "recursion 2000000", "giant 20000"] {
        run(&mut perfuse(&format!("record -e cpu-clock:u -- ./roots {program} {seconds}")));
        check();
        fs::remove_file("perf.data").unwrap();
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND), Root, Native)]
fn no_stack_gets_the_wrong_root() {
    record_roots(perfuse, 0.5, || assert_no_crossed_pair(&Stacks::read("")));
}

/// This user's reader does not always displace the thread at once, and these roots change places within microseconds.
#[testkit::test(Tool("cc"), Arch(UNWOUND), Root, Native)]
fn none_does_for_an_ordinary_user() {
    record_roots(as_nobody, 0.5, || assert_no_crossed_pair(&Stacks::read("")));
}

#[testkit::test(Tool("cc"), Arch(UNWOUND), Root, Native, TimeShares)]
fn deep_stacks_are_whole() {
    record_roots(perfuse, 1.0, || assert_whole("_leaf", WHOLE_AS_ROOT));
}

#[testkit::test(Tool("cc"), Arch(UNWOUND), Root, Native, TimeShares)]
fn most_are_for_an_ordinary_user_too() {
    record_roots(as_nobody, 1.0, || assert_whole("_leaf", WHOLE_AS_ANYONE));
}

/// No reader can displace a real-time thread.
#[testkit::test(Tool("cc"), Tool("chrt"), Arch(UNWOUND), Root, Native)]
fn a_thread_that_runs_on_after_its_sample_gets_no_root() {
    cc("roots", ROOTS, &["-fomit-frame-pointer"]);
    let stacks = record("chrt -f 2 ./roots giant 20000 0.3");
    assert_no_crossed_pair(&stacks);
    assert!(stacks.whole_share("_leaf") < 5.0, "{stacks:#?}");
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(UNWOUND))]
fn perfs_dumps_are_truncated_and_the_note_says_why() {
    cc("roots", ROOTS, &["-fomit-frame-pointer"]);
    perf_record("./roots recursion 500000 0.5");
    assert_no_crossed_pair(&Stacks::read(""));
    let notes = notes("");
    assert!(notes.contains("deeper than its dump") && notes.contains("dwarf,BYTES"), "{notes}");
}

/// The kernel's chain ends in the C library, which keeps no frame pointer, or after 127 frames.
#[testkit::test(Tool("cc"), Arch(UNWOUND), Native)]
fn a_deep_stack_of_frame_pointers_reaches_its_start() {
    cc("roots", ROOTS, &["-fno-omit-frame-pointer"]);
    let stacks = record("./roots recursion 500000 0.8");
    assert_no_crossed_pair(&stacks);
    for depth in [45, 90, 160] {
        let is_this_deep = |frames: &[String]| frames.iter().filter(|frame| *frame == "sink").count() == depth + 1;
        assert!(stacks.count(|frames| is_this_deep(frames) && frames[0] == "_start") >= 20, "{depth}: {stacks:#?}");
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND), Native)]
fn a_stack_over_the_limit_is_truncated_and_the_note_says_why() {
    cc("session", SESSION, &["-fomit-frame-pointer"]);
    assert_eq!(record("./session 1500 0.3 0").whole_share("work"), 0.0);
    let notes = notes("");
    assert!(notes.contains("deeper than its dump") && notes.contains("1 MiB"), "{notes}");
}

#[testkit::test(Tool("cc"), Arch(UNWOUND), Native, TimeShares)]
fn a_running_process_or_thread_has_whole_stacks() {
    cc("session", SESSION, &["-fomit-frame-pointer"]);
    let mut program = Running::piped(Command::new("./session").args(["200", "60", "0"]));
    assert_eq!(next_line(&mut program), "ready");
    for flag in ["-p", "-t"] {
        run(&mut perfuse(&format!("record -e cpu-clock:u --duration 1s {flag} {}", program.pid())));
        assert_whole("work", WHOLE_AS_ANYONE);
    }
}

#[testkit::test(Tool("cc"), Arch(&["x86_64"]), Root, Native)]
fn a_deep_wait_is_whole() {
    cc("session", SESSION, &["-fomit-frame-pointer"]);
    for perfuse in [perfuse, as_nobody] {
        run(&mut perfuse("record -e cpu-clock:u --off-cpu -- ./session 200 0 500000"));
        let waits = Stacks::read("--weight off-cpu");
        let whole = waits.count(|frames| has(frames, "rest") && frames[0] == "_start");
        assert!(whole >= 500_000, "{waits:#?}");
        fs::remove_file("perf.data").unwrap();
    }
}

fn has_readers(pid: u32) -> bool {
    let threads = system::threads(pid).unwrap_or_default();
    threads.into_iter().filter_map(system::thread_name).any(|name| name == "perfuse-reader")
}

#[testkit::test(Tool("cc"), Arch(UNWOUND), Native)]
fn only_a_deep_program_has_readers() {
    cc("session", SESSION, &["-fomit-frame-pointer"]);
    let needs_readers = |depth: &str| {
        let mut recording = Running::piped(&mut recorder(["./session", depth, "0.5", "0"]));
        let mut seen = false;
        testkit::wait_until("the recording ends", || {
            seen |= has_readers(recording.pid());
            recording.0.try_wait().unwrap().is_some()
        });
        seen
    };
    assert_eq!([needs_readers("8"), needs_readers("200")], [false, true]);
}

#[inline(never)]
fn descend(depth: u32, work: &mut dyn FnMut()) {
    let room = black_box([0u8; 4096]);
    if depth == 0 {
        work()
    } else {
        descend(depth - 1, work)
    }
    black_box(&room);
}

/// Counts the whole stacks that have many frames.
struct DeepStacks(u32);

impl Sink for DeepStacks {
    fn sample(&mut self, sample: &Sample<'_>, _: &Context) -> io::Result<()> {
        self.0 += u32::from(sample.stack.status == Status::Complete && sample.stack.frames.len() > 40);
        Ok(())
    }
}

#[testkit::test(Arch(UNWOUND), Native)]
fn a_process_reads_its_own_deep_stacks() {
    let mut recorder = Config::new().start(&[Target::ThisProcess]).unwrap();
    let mut stacks = DeepStacks(0);
    testkit::wait_until("deep stacks are whole", || {
        descend(40, &mut || testkit::spin(Duration::from_millis(20)));
        recorder.flush(&mut stacks).unwrap();
        stacks.0 >= 50
    });
    recorder.finish(&mut stacks).unwrap();
    testkit::wait_until("the readers are gone", || !has_readers(std::process::id()));
}

/// Its main thread works under a frame of half a megabyte.
#[testkit::test(Tool("rustc"), Arch(UNWOUND), Root, Native, TimeShares)]
fn rustc_reaches_its_root() {
    let functions = (0..800).map(|n| format!("pub fn f{n}(v: &[u32]) -> u32 {{ v.iter().map(|x| x + {n}).sum() }}\n"));
    fs::write("many.rs", functions.collect::<String>()).unwrap();
    record(&format!("{}/bin/rustc --crate-type=lib --emit=mir many.rs", sh("rustc --print sysroot").trim()));
    assert_whole("rustc_", WHOLE_AS_ROOT);
}
