//! Steering open events, waiting, signals and clocks.

use super::*;
use perfuse::{ErrorKind, Target, sample::Clock, system};
use std::{
    os::fd::{AsFd, AsRawFd},
    sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    thread,
    time::SystemTime,
};

#[testkit::test]
fn a_period_can_be_changed() {
    let mut sampler = faults().period(10).open().unwrap();
    let pages = Pages::touched(200);
    assert_eq!(pages.hits(&sampler.drain().unwrap()).len(), 20);
    sampler.control().set_period(50).unwrap();
    Pages::touched(60);
    sampler.drain().unwrap();
    let pages = Pages::touched(200);
    assert_eq!(pages.hits(&sampler.drain().unwrap()).len(), 4);
    assert_eq!(sampler.control().set_period(0).unwrap_err().kind(), ErrorKind::InvalidOption);
}

// An emulated machine may deliver the interrupt that stops the event after further faults.
#[testkit::test(Native)]
fn a_refreshed_event_stops_itself() {
    let mut sampler = faults().period(100).enabled(false).open().unwrap();
    for wanted in [3, 2] {
        sampler.control().refresh(wanted).unwrap();
        Pages::touched(1000);
        assert_eq!(samples(&sampler.drain().unwrap()), u64::from(wanted));
    }
    let inherited = faults().target(Target::ThisProcess).open().unwrap();
    assert_eq!(inherited.control().refresh(1).unwrap_err().kind(), ErrorKind::InvalidOption);
}

#[testkit::test]
fn a_pause_loses_records_and_counts_them() {
    let mut sampler = faults().open().unwrap();
    sampler.control().pause().unwrap();
    let missed = Pages::touched(20);
    sampler.control().resume().unwrap();
    let seen = Pages::touched(20);
    let batch = sampler.drain().unwrap();
    assert_eq!((missed.hits(&batch), seen.hits(&batch)), (vec![], seen.addresses));
    drop(batch);
    assert!(sampler.lost().unwrap().records() >= 20);
}

#[testkit::test]
fn one_event_is_switched_from_another_thread() {
    let mut sampler = faults().event(Software::MinorFaults).fields(Fields::ADDR).standby().open().unwrap();
    let second = sampler.control().only(1);
    let before = Pages::touched(10);
    thread::scope(|scope| scope.spawn(|| second.enable()).join()).unwrap().unwrap();
    let during = Pages::touched(10);
    second.disable().unwrap();
    let after = Pages::touched(10);
    let batch = sampler.drain().unwrap();
    assert_eq!([before, during, after].map(|pages| pages.hits(&batch).len()), [10, 20, 10]);
}

#[testkit::test]
fn a_wait_ends_by_timeout_by_wake_and_by_samples() {
    let mut sampler = faults().wake_after_samples(5).enabled(false).open().unwrap();
    let start = std::time::Instant::now();
    assert!(sampler.wait(Duration::from_millis(20)).unwrap().unwrap().is_empty());
    assert!(start.elapsed() >= Duration::from_millis(20));

    let control = sampler.control();
    thread::spawn(move || control.wake());
    assert!(sampler.wait(Duration::MAX).unwrap().unwrap().is_empty());

    sampler.enable().unwrap();
    let pages = Pages::touched(5);
    assert_eq!(pages.hits(&sampler.wait(LONG).unwrap().unwrap()), pages.addresses);
}

#[testkit::test]
fn an_event_loop_sees_the_descriptor_become_readable() {
    let mut sampler = faults().wake_after_bytes(400).enabled(false).open().unwrap();
    let mut wanted = libc::pollfd { fd: sampler.as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: points to one entry.
    let mut readable = |timeout| unsafe { libc::poll(&mut wanted, 1, timeout) } == 1;
    assert!(!readable(0));
    sampler.enable().unwrap();
    let pages = Pages::touched(20);
    sampler.disable().unwrap();
    assert!(readable(-1));
    // The poll above has used up the ring's readiness, and still this must not block.
    assert_eq!(pages.hits(&sampler.wait(LONG).unwrap().unwrap()), pages.addresses);
}

static SIGNALS: AtomicU32 = AtomicU32::new(0);
static THREAD: AtomicU32 = AtomicU32::new(0);
static DATA: AtomicUsize = AtomicUsize::new(0);

fn count_signals(signal: i32) {
    extern "C" fn handler(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: `si_perf_data` is the word after `si_addr`, which follows three integers and their padding.
        let data = unsafe { info.cast::<usize>().add(12usize.div_ceil(size_of::<usize>()) + 1).read() };
        DATA.store(data, Relaxed);
        THREAD.store(system::thread_id(), Relaxed);
        SIGNALS.fetch_add(1, Relaxed);
    }
    // SAFETY: all zeroes is a valid action, and the handler only stores to atomics.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        assert_eq!(libc::sigaction(signal, &action, std::ptr::null_mut()), 0);
    }
}

/// Samples every 100th fault of a new thread, which must get one signal for each.
fn signals_follow_samples(builder: Builder) {
    let work = move || {
        let mut sampler = builder.period(100).open().unwrap();
        for expected in 1..=3 {
            Pages::touched(100);
            testkit::wait_until("a signal comes", || SIGNALS.load(Relaxed) >= expected);
        }
        sampler.disable().unwrap();
        assert_eq!(u64::from(SIGNALS.load(Relaxed)), samples(&sampler.drain().unwrap()));
        assert_eq!(THREAD.load(Relaxed), system::thread_id());
    };
    thread::spawn(work).join().unwrap();
}

#[testkit::test]
fn each_sample_sends_a_signal_to_its_thread() {
    count_signals(libc::SIGUSR1);
    signals_follow_samples(faults().signal(libc::SIGUSR1));
}

#[testkit::test(Linux(6, 1))]
fn sigtrap_brings_its_data() {
    count_signals(libc::SIGTRAP);
    signals_follow_samples(faults().sigtrap(0x5eed));
    assert_eq!(DATA.load(Relaxed), 0x5eed);
}

#[testkit::test]
fn timestamps_are_on_the_chosen_clock() {
    for clock in [Clock::Monotonic, Clock::MonotonicRaw, Clock::Realtime, Clock::Boottime, Clock::Tai] {
        let mut sampler = faults().clock(clock).open().unwrap();
        let (first_date, before) = (SystemTime::now(), clock.now());
        let pages = Pages::touched(1);
        let (after, last_date) = (clock.now(), SystemTime::now());
        assert_eq!(sampler.cycle_clock(), None);
        let batch = sampler.drain().unwrap();
        let sample = batch.iter().filter_map(|entry| entry.sample()).find(|sample| pages.holds(sample.address()));
        let time = sample.unwrap().time().unwrap();
        assert!((before..=after).contains(&time), "{clock:?}");
        let slack = Duration::from_millis(5);
        assert!((first_date - slack..last_date + slack).contains(&clock.to_system_time(time)), "{clock:?}");
        assert_eq!(Clock::from_id(clock.id()), Some(clock));
    }
}

#[testkit::test]
fn a_rate_above_the_maximum_is_lowered() {
    let sampler = Sampler::builder(Software::CpuClock).frequency(1 << 40).enabled(false).open().unwrap();
    let rate = sampler.events()[0].attr().sample_period;
    assert_eq!(Some(rate), system::max_sample_rate());
    assert!(sampler.notes().iter().any(|note| note.contains(&format!("at {rate} Hz"))), "{:?}", sampler.notes());
}
