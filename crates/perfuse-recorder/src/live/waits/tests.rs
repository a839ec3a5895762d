use super::*;
use perfuse_records::CpuMode;

const TASK: Task = Task { pid: 7, tid: 7 };

#[derive(Debug, PartialEq)]
enum Seen {
    Wait(u64, Option<u64>),
    Ran(u64),
}
use Seen::*;

fn stack(address: u64) -> WaitStack {
    let mut stack = Stack::default();
    stack.push_chain(CpuMode::User, [address]);
    WaitStack { stack, outcome: Outcome::default(), kind: None }
}

fn delivered(act: impl FnOnce(Deliver) -> io::Result<()>) -> Vec<Seen> {
    let mut seen = Vec::new();
    let mut keep = |interval: Interval| {
        seen.push(match interval.activity {
            Activity::Waiting { length, stack, .. } => Wait(length, stack.and_then(|at| at.stack.leaf().address())),
            Activity::Running { periods } => Ran(periods),
        });
        Ok(())
    };
    act(&mut keep).unwrap();
    seen
}

fn leave(waits: &mut Waits, time: u64) -> Vec<Seen> {
    delivered(|deliver| waits.switched_out(7, 0, time, false, deliver))
}

fn resume(waits: &mut Waits, time: u64) -> Vec<Seen> {
    delivered(|deliver| waits.switched_in(7, 0, time, deliver))
}

fn running(period: Option<u64>) -> Waits {
    let mut waits = Waits::new(Some(0), period);
    waits.executed(TASK, 0);
    waits
}

#[test]
fn a_stack_seen_from_outside_goes_only_to_the_wait_that_it_was_seen_in() {
    let mut waits = running(None);
    leave(&mut waits, 100);
    waits.look_for_stacks(|_| Some(Sighting { time: 350, stack: stack(0xabc) }));
    assert_eq!(resume(&mut waits, 200), [Wait(100, None)]);
    leave(&mut waits, 300);
    assert_eq!(resume(&mut waits, 450), [Wait(150, Some(0xabc))]);
    leave(&mut waits, 500);
    assert_eq!(resume(&mut waits, 600), [Wait(100, None)]);
    assert_eq!(resume(&mut waits, 700), []);
}

#[test]
fn a_preempted_thread_does_not_borrow_the_stack_of_an_earlier_wait() {
    let mut waits = running(None);
    waits.leaving(7, 99, stack(1));
    delivered(|deliver| waits.switched_out(7, 0, 100, true, deliver));
    assert_eq!(resume(&mut waits, 200), [Wait(100, Some(1))]);
    waits.sampled(7, 250, true);
    delivered(|deliver| waits.switched_out(7, 0, 300, true, deliver));
    assert_eq!(resume(&mut waits, 450), [Wait(150, None)]);
}

#[test]
fn the_pieces_of_a_long_wait_add_up_and_the_dead_do_not_wait() {
    let mut waits = running(None);
    waits.leaving(7, 9, stack(1));
    leave(&mut waits, 10);
    delivered(|deliver| waits.switched_out(8, 0, 10, false, deliver));
    let pieces = [PIECE / 2, PIECE + 10, PIECE + 20].map(|now| delivered(|deliver| waits.deliver_due(now, deliver)));
    assert_eq!(pieces, [vec![], vec![Wait(PIECE, Some(1))], vec![]]);
    assert_eq!(resume(&mut waits, PIECE + 50), [Wait(40, Some(1))]);
}

#[test]
fn only_the_time_while_sampling_is_on_counts() {
    let mut waits = Waits::new(Some(100), None);
    waits.existed(TASK);
    assert_eq!(resume(&mut waits, 50), []);
    leave(&mut waits, 60);
    assert_eq!(delivered(|deliver| waits.set_enabled(false, 130, deliver)), [Wait(30, None)]);
    assert_eq!(delivered(|deliver| waits.set_enabled(true, 500, deliver)), []);
    assert_eq!(resume(&mut waits, 520), [Wait(20, None)]);
}

#[test]
fn a_thread_that_runs_from_the_start_has_no_wait() {
    let mut waits = Waits::new(Some(0), None);
    waits.existed(TASK);
    waits.sampled(7, 100, true);
    assert_eq!(delivered(|deliver| waits.deliver_all(200, deliver)), []);
}

#[test]
fn samples_are_held_to_the_time_on_the_cpu() {
    let mut waits = running(Some(10));
    let kept = (1..=200).filter(|tick| waits.sampled(7, tick * 5, true)).count();
    assert_eq!(kept, 100 + SLACK as usize);
    assert_eq!(leave(&mut waits, 2000), [Ran(100 - 2 * SLACK as u64)]);
    resume(&mut waits, 3000);
    assert_eq!(delivered(|deliver| waits.exited(7, 3000, deliver)), [Ran(SLACK as u64)]);
}

/// The runnable part of the wait that ends at this time.
fn runnable_until(waits: &mut Waits, time: u64) -> u64 {
    let mut total = 0;
    let mut keep = |interval: Interval| {
        if let Activity::Waiting { runnable, .. } = interval.activity {
            total += runnable;
        }
        Ok(())
    };
    waits.switched_in(7, 0, time, &mut keep).unwrap();
    total
}

#[test]
fn a_wait_is_runnable_from_its_wake_up() {
    let mut waits = running(None);
    leave(&mut waits, 100);
    assert_eq!([waits.woken(7, 170), waits.woken(7, 171), waits.woken(8, 172)], [true, false, false]);
    assert_eq!(runnable_until(&mut waits, 200), 30);
    leave(&mut waits, 300);
    assert_eq!(runnable_until(&mut waits, 400), 0);

    // Woken on its way out; and then woken in vain, before a real wait.
    waits.woken(7, 499);
    leave(&mut waits, 500);
    assert_eq!(runnable_until(&mut waits, 600), 100);
    waits.woken(7, 699);
    leave(&mut waits, 700);
    assert!(waits.woken(7, 790));
    assert_eq!(runnable_until(&mut waits, 800), 10);
}

#[test]
fn waits_that_were_not_sampled_go_to_one_of_like_length() {
    let mut waits = running(None);
    waits.set_sparse(true);
    for (start, length) in [(100, 10), (200, 5000), (6000, 11)] {
        leave(&mut waits, start);
        assert_eq!(resume(&mut waits, start + length), []);
    }
    waits.leaving(7, 6099, stack(1));
    leave(&mut waits, 6100);
    assert_eq!(resume(&mut waits, 6112), [Wait(33, Some(1))]);
    assert_eq!(delivered(|deliver| waits.exited(7, 7000, deliver)), [Wait(5000, None)]);
}
