//! The options of a sampler.

use super::{AuxAction, BranchFilter, Clock, Fields, FlightRecorder, Sampler, SideBand};
use crate::{Result, Target, event::Event};
use perfuse_sys::*;
use std::time::Duration;

/// An event with its options.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) event: Event,
    /// One for each of the event's encodings.
    pub(super) attrs: Vec<perf_event_attr>,
    /// Whether it joins the group of the event before it.
    pub(super) member: bool,
    pub(super) standby: bool,
    pub(super) signal: Option<i32>,
    /// An option that cannot be met, which `open` reports.
    pub(super) mistake: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Wake {
    HalfFull,
    Bytes(usize),
    Samples(u32),
}

/// An AUX area, and the source that writes to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Area {
    pub(super) source: usize,
    pub(super) bytes: usize,
    pub(super) overwrites: bool,
}

/// The options of a [`Sampler`].
///
/// Some options belong to one event: they apply to the one that was added last. The others, from
/// [`target`](Self::target) on, apply to the whole sampler.
///
/// ```
/// use perfuse::{Sampler, Target, event::Software, sample::{Fields, SideBand}};
///
/// let sampler = Sampler::builder(Software::CpuClock).frequency(99).callchain()
///     .event(Software::PageFaults).period(100).fields(Fields::ADDR)
///     .event(Software::Dummy).side_band(SideBand::MMAP | SideBand::COMM)
///     .target(Target::ThisProcess)
///     .open()?;
/// assert_eq!(sampler.events().len(), 3);
/// # Ok::<(), perfuse::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is sampled until `open` is called"]
pub struct Builder {
    pub(super) sources: Vec<Source>,
    pub(super) targets: Vec<Target>,
    pub(super) spared: Vec<u32>,
    pub(super) cpus: Option<Vec<u32>>,
    pub(super) skip_failed_cpus: bool,
    pub(super) skip_ended_threads: bool,
    pub(super) rings_by_cpu: bool,
    pub(super) inherit: Option<bool>,
    pub(super) ring_bytes: Option<usize>,
    pub(super) area: Option<Area>,
    pub(super) wake: Wake,
    pub(super) clock: Option<Clock>,
    pub(super) order: Option<Duration>,
    pub(super) disabled: bool,
    pub(super) overwrites: bool,
}

/// Options of the event that was added last.
impl Builder {
    pub(super) fn new(event: Event) -> Self {
        let empty = Self {
            sources: Vec::new(),
            targets: vec![Target::ThisThread],
            spared: Vec::new(),
            cpus: None,
            skip_failed_cpus: false,
            skip_ended_threads: false,
            rings_by_cpu: false,
            inherit: None,
            ring_bytes: None,
            area: None,
            wake: Wake::HalfFull,
            clock: None,
            order: None,
            disabled: false,
            overwrites: false,
        };
        empty.add(event, false)
    }

    fn add(mut self, event: Event, member: bool) -> Self {
        let attrs = event.encodings().iter().map(|encoding| perf_event_attr::clone(&encoding.attr())).collect();
        self.sources.push(Source { event, attrs, member, standby: false, signal: None, mistake: None });
        self.fields(Fields::IP | Fields::TID | Fields::TIME)
    }

    fn last(&mut self) -> &mut Source {
        self.sources.last_mut().expect("a builder starts with an event")
    }

    /// Adds another event, whose records go into the same rings.
    pub fn event(self, event: impl Into<Event>) -> Self {
        self.add(event.into(), false)
    }

    /// Adds an event to the group of the last one. It only counts, unless it is given a rate; [`Fields::READ`] on the
    /// group's first event puts the counts of all into each sample.
    pub fn member(self, event: impl Into<Event>) -> Self {
        self.add(event.into(), true)
    }

    /// Takes this many samples in a second of running. The default for clocks and hardware events is
    /// [`DEFAULT_FREQUENCY`](super::DEFAULT_FREQUENCY). A rate above the kernel's present maximum is lowered, with a
    /// doubt. A rate in the event's own text (`/freq=99/`) goes first.
    pub fn frequency(self, hertz: u64) -> Self {
        self.rate(hertz, true)
    }

    /// Takes a sample for each `events` events; for clocks, these are nanoseconds. The default for tracepoints, probes,
    /// breakpoints and the other software events is 1.
    pub fn period(self, events: u64) -> Self {
        self.rate(events, false)
    }

    fn rate(mut self, value: u64, is_frequency: bool) -> Self {
        let source = self.last();
        if value == 0 || value > i64::MAX as u64 {
            source.mistake =
                Some(format!("a period or frequency of {value} is impossible; give one from 1 to 2^63 - 1"));
        }
        for (attr, encoding) in source.attrs.iter_mut().zip(source.event.encodings()) {
            if encoding.attr().sample_period == 0 {
                attr.sample_period = value;
                attr.set_freq(is_frequency);
            }
        }
        self
    }

    /// Adds fields to the samples. They always have `IP`, `TID` and `TIME`, and `PERIOD` if it varies.
    pub fn fields(self, fields: Fields) -> Self {
        self.edit_attr(|attr| attr.sample_type |= fields.bits())
    }

    /// Adds the call chain. The kernel follows frame pointers; for code without them, see
    /// [`user_stack`](Self::user_stack).
    pub fn callchain(self) -> Self {
        self.fields(Fields::CALLCHAIN)
    }

    /// Adds the call chain's kernel part alone.
    pub fn kernel_callchain_only(self) -> Self {
        self.callchain().edit_attr(|attr| attr.set_exclude_callchain_user(true))
    }

    /// Adds the call chain's user part alone.
    pub fn user_callchain_only(self) -> Self {
        self.callchain().edit_attr(|attr| attr.set_exclude_callchain_kernel(true))
    }

    /// Adds the call chain, and lets the kernel find its user part on the way back to user mode (Linux 6.19). Such a
    /// chain ends in a cookie, and a `DeferredCallchain` record with the same cookie brings the rest.
    pub fn deferred_callchain(self) -> Self {
        self.callchain().edit_attr(|attr| attr.set_defer_callchain(true))
    }

    /// Ends call chains after this many frames. The default and the limit is `kernel.perf_event_max_stack`.
    pub fn max_frames(self, frames: u16) -> Self {
        self.edit_attr(|attr| attr.sample_max_stack = frames)
    }

    /// Adds a copy of the top of the user stack, for unwinding later. The size is rounded up to a multiple of 8 and cut
    /// to 65,528; the kernel shortens it further to keep a record under 64 KiB.
    pub fn user_stack(self, bytes: u32) -> Self {
        self.edit_attr(|attr| {
            attr.sample_type |= PERF_SAMPLE_STACK_USER;
            attr.sample_stack_user = bytes.min(65_528).next_multiple_of(8);
        })
    }

    /// Adds the registers of user mode. [`Arch`] has the bit of each by name, and a mask of the general ones.
    pub fn user_registers(self, mask: u64) -> Self {
        self.edit_attr(|attr| {
            attr.sample_type |= PERF_SAMPLE_REGS_USER;
            attr.sample_regs_user = mask;
        })
    }

    /// Adds the registers at the moment of the sample, in whichever mode that was.
    pub fn interrupt_registers(self, mask: u64) -> Self {
        self.edit_attr(|attr| {
            attr.sample_type |= PERF_SAMPLE_REGS_INTR;
            attr.sample_regs_intr = mask;
        })
    }

    /// Adds the last branches that were taken, on PMUs that record them.
    #[doc(alias = "lbr")]
    pub fn branches(self, filter: BranchFilter) -> Self {
        self.edit_attr(|attr| {
            attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
            attr.branch_sample_type = filter.bits();
        })
    }

    /// Adds records of what happens around the samples. Ask one event only, or they come twice.
    pub fn side_band(self, records: SideBand) -> Self {
        self.edit_attr(|attr| records.apply(attr))
    }

    /// Keeps the event off when the sampler starts, until [`Control::enable`](super::Control::enable).
    pub fn standby(mut self) -> Self {
        self.last().standby = true;
        self
    }

    /// Sends `signal` at each sample: to the sampled thread if the target is one thread of this process, and to this
    /// process otherwise. Install its handler first, as most signals end a process by default.
    pub fn signal(mut self, signal: i32) -> Self {
        let source = self.last();
        if !(1..=libc::SIGRTMAX()).contains(&signal) {
            source.mistake = Some(format!("{signal} is not the number of a signal; `kill -l` lists them"));
        }
        source.signal = Some(signal);
        self
    }

    /// Sends `SIGTRAP` to the very thread that caused each sample, before it goes on, with `data` in `si_perf_data`
    /// (Linux 5.13). Install its handler first. The event leaves a process that calls `exec`.
    pub fn sigtrap(self, data: usize) -> Self {
        self.edit_attr(|attr| {
            attr.set_sigtrap(true);
            attr.set_remove_on_exec(true);
            attr.sig_data = data as u64;
        })
    }

    /// Gives each ring an AUX area for this event's hardware trace, which [`Batch::aux`](super::Batch::aux) lends. The
    /// size is rounded up to a power of two pages. Only one event of a sampler can have one.
    pub fn aux_bytes(self, bytes: usize) -> Self {
        self.area(bytes, false)
    }

    /// Like [`aux_bytes`](Self::aux_bytes), but the area overwrites itself and is read by
    /// [`Sampler::aux_snapshot`].
    pub fn aux_snapshot_bytes(self, bytes: usize) -> Self {
        self.area(bytes, true)
    }

    fn area(mut self, bytes: usize, overwrites: bool) -> Self {
        let source = self.sources.len() - 1;
        if self.area.replace(Area { source, bytes, overwrites }).is_some_and(|other| other.source != source) {
            self.last().mistake = Some("another event has the AUX area; open a second sampler for this one".into());
        }
        self
    }

    /// Adds the newest bytes of the trace of the group's leader to each sample.
    pub fn aux_sample(self, bytes: u32) -> Self {
        self.edit_attr(|attr| {
            attr.sample_type |= PERF_SAMPLE_AUX;
            attr.aux_sample_size = bytes;
        })
    }

    /// Writes the samples into the trace of the group's leader, and not into the ring.
    pub fn aux_output(self) -> Self {
        self.edit_attr(|attr| attr.set_aux_output(true))
    }

    /// Lets the event pause or resume a trace.
    pub fn aux_action(self, action: AuxAction) -> Self {
        self.edit_attr(|attr| match action {
            AuxAction::StartPaused => attr.set_aux_start_paused(true),
            AuxAction::Pause => attr.set_aux_pause(true),
            AuxAction::Resume => attr.set_aux_resume(true),
        })
    }

    /// Changes the kernel's attributes directly, for what has no method. The sampler has the last word on `disabled`,
    /// `inherit`, `enable_on_exec`, `read_format`, `sample_id_all`, `write_backward`, the clock and the wake-ups.
    pub fn edit_attr(mut self, edit: impl FnMut(&mut perf_event_attr)) -> Self {
        self.last().attrs.iter_mut().for_each(edit);
        self
    }
}

/// Options of the whole sampler.
impl Builder {
    /// Whom to sample. The default is the calling thread.
    pub fn target(mut self, target: impl Into<Target>) -> Self {
        self.targets = vec![target.into()];
        self
    }

    /// Adds a target to those set so far.
    pub fn also(mut self, target: impl Into<Target>) -> Self {
        self.targets.push(target.into());
        self
    }

    /// Leaves a running thread out of a target that is a process, with all that the thread starts. A process that
    /// samples itself should leave out its reader, whose work on each sample can cause more.
    pub fn except_thread(mut self, tid: u32) -> Self {
        self.spared.push(tid);
        self
    }

    /// Samples the targets only while they run on these CPUs.
    pub fn cpus(mut self, cpus: &[u32]) -> Self {
        self.cpus = Some(cpus.to_vec());
        self
    }

    /// Leaves out a CPU on which the events cannot be opened, with a doubt, as long as another is left.
    pub fn skip_failed_cpus(mut self, skip: bool) -> Self {
        self.skip_failed_cpus = skip;
        self
    }

    /// Leaves out a target that is a thread and has ended, as long as another is left.
    #[doc(hidden)]
    pub fn skip_ended_threads(mut self, skip: bool) -> Self {
        self.skip_ended_threads = skip;
        self
    }

    /// Gives each CPU a ring even where one for each thread would do.
    #[doc(hidden)]
    pub fn rings_by_cpu(mut self, by_cpu: bool) -> Self {
        self.rings_by_cpu = by_cpu;
        self
    }

    /// Whether the threads and processes that a target starts are sampled too. By default, those of a process are and
    /// those of a thread are not.
    pub fn inherit(mut self, inherit: bool) -> Self {
        self.inherit = Some(inherit);
        self
    }

    /// The size of each ring, up to 1 GiB. It is rounded up to a power of two pages that holds a sample, and halved,
    /// with a doubt, until the rings fit in the user's locked memory. The default is 256 KiB, or more for stack copies.
    pub fn ring_bytes(mut self, bytes: usize) -> Self {
        self.ring_bytes = Some(bytes);
        self
    }

    /// Ends a wait each time a ring has got this many bytes. The default and the limit is half the ring.
    pub fn wake_after_bytes(mut self, bytes: usize) -> Self {
        self.wake = Wake::Bytes(bytes.max(1));
        self
    }

    /// Also ends a wait each time a ring has got this many samples. Other records do not count.
    pub fn wake_after_samples(mut self, samples: u32) -> Self {
        self.wake = Wake::Samples(samples.max(1));
        self
    }

    /// The clock of the timestamps.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = Some(clock);
        self
    }

    /// Merges the rings by time. [`Sampler::wait`] then copies each record and holds it for `delay` (at most an hour),
    /// in case an older one is still being written on another CPU. A few milliseconds are enough, unless a hypervisor
    /// stops a CPU for longer; [`Sampler::late`] counts the records that came out of order all the same.
    pub fn time_ordered(mut self, delay: Duration) -> Self {
        self.order = Some(delay.min(Duration::from_secs(3600)));
        self
    }

    /// With `false`, the events wait for [`Sampler::enable`]. By default they start at once, or at a child's `exec`.
    pub fn enabled(mut self, enabled: bool) -> Self {
        self.disabled = !enabled;
        self
    }

    /// Opens the events and maps their rings.
    ///
    /// # Errors
    /// With the option, permission or limit that is at fault. What could be worked around is in [`Sampler::doubts`].
    pub fn open(&self) -> Result<Sampler> {
        Sampler::open(self.clone())
    }

    /// Opens the events on rings that overwrite their oldest records.
    ///
    /// # Errors
    /// As [`open`](Self::open).
    #[doc(alias = "overwrite")]
    pub fn open_flight_recorder(&self) -> Result<FlightRecorder> {
        Sampler::open(Self { overwrites: true, ..self.clone() }).map(FlightRecorder::new)
    }
}
