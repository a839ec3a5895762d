//! Reading a counter and a group of four, beside a bare `read` of the same descriptor and the two other crates.

use peers::{cpu_time, medians};
use perf_event_open::config::{Cpu, Opts, Proc};
use perf_event_open::{count::group::CounterGroup, event::sw::Software as OpenSoftware};
use perfuse::{Event, Software, count::Counts};
use std::hint::black_box;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;
use testkit::{Goal, figure};

const READS: u32 = 2000;
const ROUNDS: usize = 401;

fn timed(mut read: impl FnMut()) -> impl FnMut() -> Duration {
    move || cpu_time(|| (0..READS).for_each(|_| read()))
}

fn bare(fd: BorrowedFd<'_>) -> impl FnMut() -> Duration {
    let mut words = [0u64; 8];
    timed(move || {
        // SAFETY: the length is that of the buffer.
        assert!(unsafe { libc::read(fd.as_raw_fd(), words.as_mut_ptr().cast(), size_of_val(&words)) } > 0);
        black_box(&words);
    })
}

fn report(what: &str, times: [Duration; 4]) {
    let [ours, bare, event2, open] = times.map(|time| time.as_nanos() as f64 / f64::from(READS));
    let detail = format!("{ours:.0} ns against {bare:.0} ns; perf-event2 {event2:.0} ns, perf-event-open {open:.0} ns");
    figure(&format!("reading {what}, over a bare `read`"), ours / bare, Goal::AtMost(1.03), &detail);
}

fn event2(event: perf_event::events::Software) -> perf_event::Builder<'static> {
    perf_event::Builder::new(event)
}

/// Everyone reads the two times with the values, as a count cannot be trusted without them.
fn open_counter(group: bool) -> std::io::Result<perf_event_open::count::Counter> {
    let mut opts = Opts::default();
    (opts.exclude.kernel, opts.exclude.hv) = (true, true);
    (opts.stat_format.time_enabled, opts.stat_format.time_running, opts.stat_format.siblings) = (true, true, group);
    perf_event_open::count::Counter::new(OpenSoftware::PageFault, (Proc::CURRENT, Cpu::ALL), opts)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    use perf_event::{ReadFormat, events::Software as Software2};
    let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;

    let ours = perfuse::Counter::builder(Event::from(Software::PageFaults).user_only()).enabled(true).open()?;
    let mut second = event2(Software2::PAGE_FAULTS).read_format(times).enabled(true).build()?;
    let third = open_counter(false)?;
    third.enable()?;
    let contestants: [&mut dyn FnMut() -> Duration; 4] = [
        &mut timed(|| _ = black_box(ours.read().unwrap().value())),
        &mut bare(ours.descriptors()[0]),
        &mut timed(|| _ = black_box(second.read_full().unwrap().count())),
        &mut timed(|| _ = black_box(third.stat().unwrap().count)),
    ];
    report("a counter", medians(ROUNDS, contestants));

    let four = [Software::PageFaults, Software::MinorFaults, Software::MajorFaults, Software::AlignmentFaults];
    let ours = perfuse::Group::open(four.map(|event| Event::from(event).user_only()))?;
    let format = times | ReadFormat::GROUP | ReadFormat::ID;
    let mut second = event2(Software2::PAGE_FAULTS).read_format(format).build_group()?;
    let members = [Software2::PAGE_FAULTS_MIN, Software2::PAGE_FAULTS_MAJ, Software2::ALIGNMENT_FAULTS];
    let _members = members.map(|event| second.add(&event2(event)).unwrap());
    let mut third = CounterGroup::from(open_counter(true)?);
    let mut opts = perf_event_open::config::sibling::Opts::default();
    (opts.exclude.kernel, opts.exclude.hv) = (true, true);
    for event in [OpenSoftware::MinorPageFault, OpenSoftware::MajorPageFault, OpenSoftware::AlignFault] {
        third.add(event, &opts)?;
    }
    ours.enable()?;
    second.enable().and(third.enable())?;
    let (mut counts, leader) = (Counts::default(), ours.members().next().expect("four members"));
    let contestants: [&mut dyn FnMut() -> Duration; 4] = [
        &mut timed(|| _ = black_box(ours.read_into(&mut counts).map(|()| &counts).unwrap()[leader].value())),
        &mut bare(ours.descriptors(leader)[0]),
        &mut timed(|| _ = black_box(second.read().unwrap())),
        &mut timed(|| _ = black_box(third.leader().stat().unwrap())),
    ];
    report("a group of four", medians(ROUNDS, contestants));
    Ok(())
}
