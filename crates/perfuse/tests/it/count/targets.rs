//! Other threads and processes.

use super::{Watched, assert_faults, touch};
use perfuse::count::{Doubt, Status};
use perfuse::{Counter, Group, Software::*, Target, system};
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::{thread, time::Duration};

#[testkit::test]
fn a_process_is_all_its_threads_old_and_new_and_a_thread_is_one() {
    let (ids, turn) = (mpsc::channel(), Arc::new(Barrier::new(2)));
    let old = thread::spawn({
        let turn = turn.clone();
        move || (ids.0.send(system::thread_id()), turn.wait(), touch(200), turn.wait(), turn.wait())
    });
    let tid = ids.1.recv().unwrap();
    let open = |target| Counter::builder(PageFaults).target(target).enabled(true).open().unwrap();
    let mut builder = Group::builder();
    let (_, faults) = (builder.add(TaskClock), builder.add(PageFaults));
    let mut process = builder.target(Target::ThisProcess).enabled(true).open().unwrap();
    let existing =
        Counter::builder(PageFaults).target(Target::ThisProcess).inherit(false).enabled(true).open().unwrap();
    let with_heirs = Counter::builder(PageFaults).inherit(true).enabled(true).open().unwrap();
    let (this, other) = (open(Target::ThisThread), open(Target::Thread(tid)));
    process.reset().unwrap();

    turn.wait();
    touch(100);
    thread::spawn(|| touch(400)).join().unwrap();
    turn.wait();
    assert_faults(process.read().unwrap()[faults], 700);
    for (counter, pages) in [(existing, 300), (with_heirs, 500), (this, 100), (other, 200)] {
        assert_faults(counter.read().unwrap(), pages);
    }
    let each = process.read_each().unwrap();
    for (tid, pages) in [(system::thread_id(), 500), (tid, 200)] {
        assert_faults(each.iter().find(|(target, _)| *target == Target::Thread(tid)).unwrap().1[faults], pages);
    }

    // The kernel's own reset would keep what the ended thread counted.
    process.reset().unwrap();
    assert_faults(process.read().unwrap()[faults], 0);
    turn.wait();
    _ = old.join().unwrap();
}

/// Has two threads, of which one touches pages at a line of input. The main thread ends first.
#[testkit::workload]
fn count_waits_then_touches(_: &[String]) {
    thread::spawn(|| {
        println!("ready");
        _ = std::io::stdin().read(&mut [0]);
        touch(500);
        // SAFETY: ends the process.
        unsafe { libc::_exit(0) };
    });
    // SAFETY: ends this thread alone, which owns nothing that the other uses.
    unsafe { libc::syscall(libc::SYS_exit, 0usize) };
}

#[testkit::test]
fn another_process_is_counted_to_its_end_though_its_main_thread_is_gone() {
    let mut program = testkit::Running::piped(&mut testkit::command("count_waits_then_touches"));
    BufReader::new(program.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    testkit::wait_until("the main thread has ended", || !system::is_alive(program.pid()));
    let counter = Counter::builder(PageFaults).target(&program.0).enabled(true).open().unwrap();
    assert!(counter.read().unwrap().value().is_some(), "a thread that sleeps has a true zero");
    program.0.stdin.take().unwrap().write_all(b"\n").unwrap();
    program.wait();
    assert_faults(counter.read().unwrap(), 500);
}

/// Threads keep being born, of old threads and of new ones, all through the attachment. Then each that is alive makes
/// one store.
#[testkit::test(Breakpoints, Native)]
fn threads_born_during_the_attachment_are_counted_once() {
    static WORD: Watched = Watched::new();
    static ATTACHED: AtomicBool = AtomicBool::new(false);
    static STORES: AtomicU64 = AtomicU64::new(0);
    fn live<'scope>(scope: &'scope thread::Scope<'scope, '_>, heirs: u32) {
        for turn in 0..10 {
            if ATTACHED.load(SeqCst) {
                STORES.fetch_add(1, SeqCst);
                return WORD.store(1);
            }
            if turn == 2 && heirs > 0 {
                scope.spawn(move || live(scope, heirs - 1));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    let mut certain = 0;
    for _ in 0..5 {
        ATTACHED.store(false, SeqCst);
        STORES.store(0, SeqCst);
        let mut builder = Group::builder();
        let (_, stores) = (builder.add(TaskClock), builder.add(WORD.breakpoint()));
        let group = thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !ATTACHED.load(SeqCst) {
                        scope.spawn(|| live(scope, 1));
                        thread::sleep(Duration::from_micros(700));
                    }
                });
            }
            thread::sleep(Duration::from_millis(15));
            let group = builder.target(Target::ThisProcess).enabled(true).open();
            ATTACHED.store(true, SeqCst);
            group.unwrap()
        });
        let (count, made) = (group.read().unwrap()[stores], STORES.load(SeqCst));
        if count.has(Doubt::ThreadsMissed) {
            assert!(count.status() == Status::Partial && count.raw() <= made, "{count:?} of {made}");
        } else {
            assert_eq!(count.value(), Some(made));
            certain += 1;
        }
    }
    assert!(certain > 0);
}

#[testkit::test(Native)]
fn a_group_can_be_read_while_threads_come_and_go() {
    let mut builder = Group::builder();
    let members = [TaskClock, PageFaults, MinorFaults].map(|event| builder.add(event));
    let group = builder.inherit(true).enabled(true).open().unwrap();
    let churn = thread::spawn(|| (0..300).for_each(|_| thread::spawn(|| touch(1)).join().unwrap()));
    while !churn.is_finished() {
        group.read().unwrap();
    }
    assert!(group.read().unwrap()[members[1]].value() >= Some(300));
}
