//! What to record, and how.

use super::sizes::MAX_DUMP;
use super::{Heap, Probes, Recorder};
use perfuse::Target;
use perfuse::event::Event;
use perfuse::sample::Clock;
use std::time::Duration;

/// How often to take a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rate {
    /// This many times in a second of CPU time.
    Frequency(u64),
    /// Once in this many events.
    Period(u64),
}

/// Where the user-space part of a call stack comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stacks {
    /// The top of the stack is copied and unwound from the program's unwind tables, so it needs no frame pointers. On
    /// an architecture with no unwinder this becomes [`FramePointers`](Self::FramePointers), with a doubt.
    #[default]
    Unwind,
    /// The kernel follows frame pointers.
    FramePointers,
    /// Nowhere.
    None,
}

/// Events that are scheduled together.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub(super) leader: Event,
    pub(super) members: Vec<Event>,
    /// The members are read with the leader's samples, and take none of their own.
    pub(super) follow: bool,
}

/// The settings of a [`Recorder`]. With none changed, it samples the CPU clock about a thousand times a second, with
/// call stacks.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(super) groups: Vec<Group>,
    pub(super) rate: Option<Rate>,
    pub(super) stacks: Stacks,
    pub(super) dump_bytes: Option<u32>,
    pub(super) kernel_frames: bool,
    pub(super) counts: bool,
    pub(super) addresses: bool,
    pub(super) off_cpu: bool,
    pub(super) every_stack: bool,
    pub(super) probes: Option<Probes>,
    pub(super) heap: Option<Heap>,
    pub(super) short_lived: bool,
    pub(super) stop_threads: bool,
    pub(super) enabled: bool,
    pub(super) clock: Clock,
    pub(super) cpus: Option<Vec<u32>>,
    pub(super) skip_failed_cpus: bool,
    pub(super) excepted: Vec<u32>,
    pub(super) ring_pages: Option<usize>,
    pub(super) read_period: Duration,
    pub(super) unhurried: bool,
    pub(super) may_raise_priority: bool,
    pub(super) shares_limits: bool,
    pub(super) queue_limit: usize,
    pub(super) clear_period: Option<Duration>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// The default settings.
    pub fn new() -> Self {
        Self {
            groups: Vec::new(),
            rate: None,
            stacks: Stacks::Unwind,
            dump_bytes: None,
            kernel_frames: true,
            counts: false,
            addresses: false,
            off_cpu: false,
            every_stack: false,
            probes: None,
            heap: None,
            short_lived: false,
            stop_threads: false,
            enabled: true,
            clock: Clock::Monotonic,
            cpus: None,
            skip_failed_cpus: false,
            excepted: Vec::new(),
            ring_pages: None,
            read_period: Duration::from_millis(100),
            unhurried: false,
            may_raise_priority: false,
            shares_limits: false,
            queue_limit: if cfg!(target_pointer_width = "64") { 512 << 20 } else { 128 << 20 },
            clear_period: None,
        }
    }

    /// Adds an event to sample.
    pub fn event(self, event: impl Into<Event>) -> Self {
        self.sampled_group(event, [])
    }

    /// Adds an event to sample, and others whose [counts](crate::Sample::record) are read at each of its samples.
    pub fn group(mut self, leader: impl Into<Event>, followers: impl IntoIterator<Item = Event>) -> Self {
        self.groups.push(Group { leader: leader.into(), members: followers.into_iter().collect(), follow: true });
        self
    }

    /// Adds events that are on the PMU together or not at all, and are each sampled.
    pub fn sampled_group(mut self, leader: impl Into<Event>, members: impl IntoIterator<Item = Event>) -> Self {
        self.groups.push(Group { leader: leader.into(), members: members.into_iter().collect(), follow: false });
        self
    }

    /// The rate of every event that names none itself. By default tracepoints, probes and breakpoints are sampled at
    /// each hit, and other events at [`DEFAULT_FREQUENCY`](perfuse::sample::DEFAULT_FREQUENCY).
    pub fn rate(mut self, rate: Rate) -> Self {
        self.rate = Some(rate);
        self
    }

    /// Where user-space call stacks come from.
    pub fn stacks(mut self, stacks: Stacks) -> Self {
        self.stacks = stacks;
        self
    }

    /// Fixes how much of the stack is copied for [`Stacks::Unwind`], up to the kernel's limit of 65,528 bytes. By
    /// default the size follows what the program needs and what the rings hold.
    pub fn dump_bytes(mut self, bytes: u32) -> Self {
        self.dump_bytes = Some(bytes.clamp(8, MAX_DUMP).next_multiple_of(8));
        self
    }

    /// Whether samples carry the kernel's part of the call stack, where that is permitted. On by default.
    pub fn kernel_frames(mut self, on: bool) -> Self {
        self.kernel_frames = on;
        self
    }

    /// Whether samples carry the event's [count](crate::Sample::record) also when it has no followers.
    pub fn counts(mut self, on: bool) -> Self {
        self.counts = on;
        self
    }

    /// Whether samples carry the data [address](crate::Sample::record). Those of breakpoints always do.
    pub fn addresses(mut self, on: bool) -> Self {
        self.addresses = on;
        self
    }

    /// Adds the event `offcpu-time`. Each of its samples is a wait: the stack is where the thread left the CPU, the
    /// period is the length in nanoseconds, and the time is its end. A long wait comes in pieces of about a second.
    /// Where the kernel may be sampled it also adds `waker`, whose samples are of threads that end a wait.
    pub fn off_cpu(mut self, on: bool) -> Self {
        self.off_cpu = on;
        self
    }

    /// Adds the event `call-time`. Each of its samples is a call of one of these functions: the period is its duration in
    /// nanoseconds, and the time is its end.
    pub fn latency(mut self, probes: Probes) -> Self {
        self.probes = Some(probes);
        self
    }

    /// Adds the events `heap-allocated` and `heap-freed`, whose periods are bytes, for a program that has been given this
    /// [`Heap`]. If nothing else is asked for, the CPU clock is then not sampled.
    pub fn heap(mut self, heap: Heap) -> Self {
        self.heap = Some(heap);
        self
    }

    /// Takes the stack of every wait and timed call, however much that slows the program. By default, past 10,000 waits or
    /// 20,000 calls a second on a CPU, all are still timed but only some have their stacks taken.
    pub fn every_stack(mut self, on: bool) -> Self {
        self.every_stack = on;
        self
    }

    /// Checks the samples of a clock against the CPU time of the targets. What ended tasks used after their last sample is
    /// delivered as [estimated](crate::model::Marker::ShortLived) samples of the first event.
    pub fn short_lived(mut self, on: bool) -> Self {
        self.short_lived = on;
        self
    }

    /// Where `perf_event_open` is refused altogether, samples the CPU clock of other processes by stopping their threads for
    /// a moment through ptrace, 499 times a second by default. That works on x86-64 and AArch64.
    ///
    /// It is off by default because the calling process must play along. A wait for a child that is being sampled can
    /// return one of those stops, as [`Child::try_wait`](std::process::Child::try_wait) does: use `waitid` with `WNOWAIT`
    /// until it reports the end. And while a [held child](Target::Child) is recorded, the process adopts that one's
    /// orphans, and takes any new child of its own for one.
    pub fn stop_threads(mut self, on: bool) -> Self {
        self.stop_threads = on;
        self
    }

    /// Whether sampling starts at once, which is the default, or waits for [`Control::enable`](crate::Control::enable).
    /// Processes are followed all the same.
    pub fn enabled(mut self, on: bool) -> Self {
        self.enabled = on;
        self
    }

    /// The clock of all timestamps. The default is the monotonic clock.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Samples the targets only while they run on one of these CPUs.
    pub fn cpus(mut self, cpus: &[u32]) -> Self {
        self.cpus = Some(cpus.into());
        self
    }

    /// Goes on, with a doubt, without a CPU on which an event cannot be opened.
    #[doc(hidden)]
    pub fn skip_failed_cpus(mut self, on: bool) -> Self {
        self.skip_failed_cpus = on;
        self
    }

    /// Leaves out one thread of a target process, and what it starts. A process that records itself should name the
    /// thread that calls [`Recorder::pump`], whose work would otherwise make more work; the recorder's own thread is
    /// always left out.
    #[doc(hidden)]
    pub fn except_thread(mut self, tid: u32) -> Self {
        self.excepted.push(tid);
        self
    }

    /// The size of each CPU's ring. By default it holds about a tenth of a second of samples, or what fits in locked
    /// memory. A size that is given and does not fit is lowered, with a doubt.
    pub fn ring_pages(mut self, pages: usize) -> Self {
        self.ring_pages = Some(pages);
        self
    }

    /// The longest time for which a record stays in its ring; a ring that fills up is read sooner. 100 ms by default.
    #[doc(hidden)]
    pub fn read_period(mut self, period: Duration) -> Self {
        self.read_period = period.clamp(Duration::from_millis(1), Duration::from_secs(3600));
        self
    }

    /// Reads the rings less often, which is most of a recorder's cost at a low rate: for a caller that looks at the
    /// samples only after a [flush](Recorder::flush). A program that has just started is still read promptly.
    #[doc(hidden)]
    pub fn unhurried(mut self, on: bool) -> Self {
        self.unhurried = on;
        self
    }

    /// Lets the recorder raise the priority of the thread that [pumps](Recorder::pump) it, once that has fallen behind: for
    /// a thread that does nothing else. Against a program with far more busy threads than CPUs, it gets too little time.
    #[doc(hidden)]
    pub fn may_raise_priority(mut self, on: bool) -> Self {
        self.may_raise_priority = on;
        self
    }

    /// Takes only a share of the descriptors and of the locked memory that are left, for a recorder inside a program
    /// that needs them too.
    #[doc(hidden)]
    pub fn share_limits(mut self, on: bool) -> Self {
        self.shares_limits = on;
        self
    }

    /// The most bytes that may wait to be unwound. Past that, samples come [without their
    /// stacks](crate::Skip::QueueFull); once another quarter, or 4 MiB, has piled up, they are
    /// [lost](crate::LossCause::Queue). The default is 512 MiB, and 128 MiB in a 32-bit program.
    pub fn queue_limit(mut self, bytes: usize) -> Self {
        self.queue_limit = bytes;
        self
    }

    /// How often the unwinder's caches are dropped. By default only those of files that nothing maps any more are.
    #[doc(hidden)]
    pub fn clear_period(mut self, period: Duration) -> Self {
        self.clear_period = Some(period);
        self
    }

    /// Opens the events on the targets, with the threads and processes that those start from now on, and begins to
    /// record. A [held child](Target::Child) is recorded from its `exec`.
    ///
    /// # Errors
    /// If an event cannot be opened or a ring cannot be mapped. The error names the cause and the cure.
    pub fn start(&self, targets: &[Target]) -> perfuse::Result<Recorder> {
        Recorder::start(self, targets)
    }
}
