//! What a section, a scope and a poll cost, beside the two bare group reads that each needs.

use peers::{cpu_time, medians};
use perfuse::{
    Software,
    measure::{Events, MeasureExt, Meter, Scopes, region},
};
use perfuse_sys::*;
use std::{
    hint::black_box,
    pin::pin,
    task::{Context, Waker},
    time::Duration,
};
use testkit::{Goal, figure};

const TURNS: u32 = 5000;
const ROUNDS: usize = 61;
const EVENTS: [Software; 4] = [Software::TaskClock, Software::PageFaults, Software::MinorFaults, Software::MajorFaults];

fn bare_group() -> i32 {
    let mut leader = -1;
    for event in EVENTS {
        let mut attr = perfuse::Event::from(event).user_only().encodings()[0].attr();
        attr.size = perf_event_attr::SIZE as u32;
        attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr.set_disabled(leader < 0);
        let fd = unsafe { perf_event_open(&mut attr, 0, -1, leader, 0) };
        assert!(fd >= 0, "{}", std::io::Error::last_os_error());
        leader = if leader < 0 { fd } else { leader };
    }
    unsafe { ioctl::enable(leader, PERF_IOC_FLAG_GROUP) };
    leader
}

fn repeated(mut once: impl FnMut()) -> impl FnMut() -> Duration {
    move || cpu_time(|| (0..TURNS).for_each(|_| once()))
}

fn main() {
    let (group, mut words) = (bare_group(), [0u64; 3 + EVENTS.len()]);
    let mut read = || assert!(unsafe { libc::read(group, words.as_mut_ptr().cast(), size_of_val(&words)) } > 0);
    let (mut meter, events) = (Meter::new(EVENTS).unwrap(), Events::new(EVENTS).unwrap());
    let (scopes, mut future) = (Scopes::new(&events), pin!(std::future::pending::<()>().measured(&events)));
    let times = medians(
        ROUNDS,
        [
            &mut repeated(|| (0..2).for_each(|_| read())),
            &mut repeated(|| _ = black_box(meter.measure(|| ()).unwrap())),
            &mut repeated(|| _ = black_box(future.as_mut().poll(&mut Context::from_waker(Waker::noop())))),
            &mut repeated(|| drop(scopes.enter(black_box("scope")))),
            &mut repeated(|| drop(black_box(region()))),
        ],
    );
    let [bare, section, poll, scope, region] = times.map(|time| time.as_nanos() as f64 / f64::from(TURNS));
    for (what, time) in [("a section", section), ("a poll", poll), ("a named scope", scope)] {
        let detail = format!("{time:.0} ns; two reads of four events {bare:.0} ns");
        figure(&format!("{what}: time over two bare group reads"), time / bare, Goal::AtMost(1.15), &detail);
    }
    figure("a region with no tool attached, ns", region, Goal::None, "");
}
