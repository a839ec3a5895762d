//! Doubts about how the kernel took samples.

use super::advice;
use crate::doubt::{Cure, Doubt};
use crate::text;

kinds! {
    /// The rate is this many samples a second, which is less than was asked.
    RATE_LOWERED = "rate_lowered", Minor, [advice("raise kernel.perf_event_max_sample_rate")], |doubt| {
        format!("samples are taken at {} Hz, the kernel's present maximum", doubt.amount.unwrap_or(0))
    };
    /// The kernel is too old to name mapped files by their build ids.
    OLD_MAPPINGS = "old_mappings", Minor, [], |_| "mappings are recorded without build ids, which need Linux 5.12".into();
    /// Each ring has this many bytes, which is less than was asked. The detail says why.
    SMALL_RINGS = "small_rings", Minor, [], |doubt| {
        let size = text::size(doubt.amount.unwrap_or(0));
        format!("each ring has only {size}, so samples are lost sooner: {}", doubt.detail)
    };
    /// The CPU with this number has no events. The detail says why.
    CPU_UNSAMPLED = "cpu_unsampled", Skewed, [],
        |doubt| format!("CPU {} is not sampled: {}", doubt.amount.unwrap_or(0), doubt.detail);
    /// The CPU with this number got its events a moment after it came online.
    CPU_SAMPLED_LATE = "cpu_sampled_late", Minor, [], |doubt| {
        let cpu = doubt.amount.unwrap_or(0);
        format!("CPU {cpu} came online during the recording, and was not sampled for its first moments")
    };
    /// Reading or switching the events failed. The detail is the error.
    SAMPLING_FAILED = "sampling_failed", Skewed, [], |doubt| format!("samples may be missing: {}", doubt.detail);
    /// Children that a process had before it was attached to used this many nanoseconds. The detail lists the busiest.
    CHILDREN_LEFT_OUT = "children_left_out", Skewed, [Cure::NameChildren], |doubt| {
        let time = nanoseconds(doubt);
        format!("children that were started before the recording are not sampled, and ran for {time}: {}", doubt.detail)
    };
    /// This many nanoseconds of the targets' CPU time went to threads that have no events. The detail says which have.
    THREADS_LEFT_OUT = "threads_left_out", Skewed, [], |doubt| match doubt.amount {
        Some(_) => format!(
            "{} of the CPU time since the start ({}) is left out: {}",
            doubt.percent(),
            nanoseconds(doubt),
            doubt.detail
        ),
        None => doubt.detail.clone(),
    };
    /// Something is done in a lesser way for lack of descriptors. The detail says what, and how many it would take.
    FEW_DESCRIPTORS = "few_descriptors", Minor, [], |doubt| doubt.detail.clone();
    /// There is no unwinder for the architecture in the detail.
    NO_UNWINDER = "no_unwinder", Missing, [advice("build with -fno-omit-frame-pointer; on s390x, with -mbackchain")],
        |doubt| format!(
            "there is no DWARF unwinder for {}, so stacks are the kernel's call chains, which are whole only in code \
             that keeps frame pointers",
            doubt.detail
        );
    /// The stacks of waits are read from outside, as the kernel may not be sampled.
    WAITS_SEEN_FROM_OUTSIDE = "waits_seen_from_outside", Missing, [KERNEL_MODE],
        |_| "waits are timed exactly, but have no kernel frames and no wakers, those shorter than about 5 ms have no \
             stack, and the time from a wake-up to the thread's turn counts as blocked".into();
    /// This many nanoseconds off the CPU have no stack.
    WAITS_WITHOUT_STACK = "waits_without_stack", Missing, [],
        |doubt| format!("{} of the time off the CPU has no stack", doubt.percent());
    /// The kernel is too old to read counts into the samples of inherited events.
    SAMPLES_WITHOUT_COUNTS = "samples_without_counts", Missing, [],
        |_| "samples carry no counts and no followers: for a process and its children, that takes Linux 6.12".into();
    /// The recorder's queue had no room for this many samples.
    DROPPED = "dropped", Skewed, [Cure::LowerRate, Cure::FramePointers],
        |doubt| format!("{} lost because the recorder fell behind", doubt.counted("sample"));
    /// The recorder's queue had no room for the stacks of this many samples.
    NOT_UNWOUND = "not_unwound", Skewed, [Cure::LowerRate, Cure::FramePointers],
        |doubt| format!("{} without a stack because unwinding fell behind", doubt.counted("sample"));
    /// This many records other than samples were lost, or could not be decoded.
    SIDE_BAND_LOST = "side_band_lost", Missing, [], |doubt| {
        format!("{} of mappings, names and switches lost, so some names may be missing or stale", doubt.counted("record"))
    };
    /// The kernel is too old to count the last losses.
    LOSS_UNCOUNTED = "loss_uncounted", Minor, [],
        |_| "before Linux 6.0, samples that are lost at the very end cannot be counted".into();
    /// A clock's timer passed over this many periods.
    TIMER_LATE = "timer_late", Skewed, [Cure::LowerRate], |doubt| {
        format!(
            "{} never taken, because the kernel's timer fired too late: the rate is too high for this machine, or its \
             host is busy",
            doubt.counted("sample")
        )
    };
    /// No sample has the function of this many nanoseconds of CPU time, although kernel mode was sampled.
    TIME_UNSAMPLED = "time_unsampled", Skewed, [], |doubt| {
        format!(
            "{} of the CPU time was not sampled ({}): it went to short-lived tasks or set-user-ID programs, or passed \
             while the timer could not fire",
            doubt.percent(),
            nanoseconds(doubt)
        )
    };
    /// No sample has the function of this many nanoseconds of CPU time, and only user mode was sampled.
    KERNEL_TIME_UNSAMPLED = "kernel_time_unsampled", Skewed, [], |doubt| {
        let time = nanoseconds(doubt);
        format!("{} of the CPU time was not sampled ({time}): time in the kernel is not sampled", doubt.percent())
    };
    /// The event had no counter for this many nanoseconds of the targets' CPU time.
    SAMPLED_PART_TIME = "sampled_part_time", Skewed, [Cure::FewerEvents],
        |doubt| format!("{} of the time was not sampled, as the PMU has too few counters", doubt.percent());
    /// A pinned event was taken off the PMU for good.
    SAMPLER_EVICTED = "sampler_evicted", Skewed, [Cure::FewerEvents],
        |_| "the event lost its place on the PMU, and was not sampled after that".into();
    /// The mappings of this many processes that ran already may not be read.
    MAPPINGS_HIDDEN = "mappings_hidden", Missing, [advice("run as their owner, or with CAP_SYS_PTRACE")], |doubt| {
        let processes = doubt.amount.unwrap_or(0);
        format!("the mappings of {processes} running processes may not be read, so their code has no names")
    };
    /// Threads were stopped through ptrace, this many times in a second of CPU time. The detail says why.
    STOPPED_THREADS = "stopped_threads", Missing, [], |doubt| {
        format!(
            "samples were taken by stopping threads through ptrace, at {} Hz, so there are no kernel frames and no \
             other events, and time in the kernel goes to the function that called it: {}",
            doubt.amount.unwrap_or(0),
            doubt.detail
        )
    };
    /// No sample stands for this many nanoseconds of CPU time, as threads could not be stopped often enough.
    STOPS_LATE = "stops_late", Skewed, [advice("run the program under `nice`"), advice("allow perf events")], |doubt| {
        format!(
            "{} of the CPU time was not sampled: so many threads compete for the CPUs that the one which stops them \
             got too little",
            doubt.percent()
        )
    };
    /// Threads could be stopped only this many times, so each stop stands for several samples.
    FEW_STOPS = "few_stops", Skewed, [advice("run the program under `nice`"), advice("allow perf events")], |doubt| {
        format!(
            "threads could be stopped only {} times, so the shares are no more precise than with that many samples",
            doubt.amount.unwrap_or(0)
        )
    };
    /// Some samples are of threads that had lost their CPU in a system call.
    GAVE_WAY = "gave_way", Skewed, [advice("run the program under `nice`"), advice("allow perf events")], |doubt| {
        format!(
            "{} of the samples found a thread waiting for a CPU in a system call, so such calls have some of their \
             callers' self time",
            doubt.percent()
        )
    };
    /// The program in the detail could not be stopped for its samples.
    UNTRACEABLE = "untraceable", Skewed, [advice("allow perf events")], |doubt| {
        format!(
            "{} is left out, as it may not be traced: it is set-user-ID or otherwise privileged, another user's, a \
             32-bit program, or under a debugger",
            doubt.detail
        )
    };
    /// Stops had an effect on this many system calls that could not be undone.
    CALLS_DISTURBED = "calls_disturbed", Skewed, [advice("allow perf events")], |doubt| {
        format!(
            "the program may have noticed its stops: {} returned early, or started a program without its privileges",
            doubt.counted("system call")
        )
    };
    /// A hardware event counted nothing in this many nanoseconds on the PMU.
    EVENT_SILENT = "event_silent", Skewed, [advice("sample cpu-clock, which needs no PMU")], |doubt| {
        format!(
            "there are no samples, as nothing was counted in {}: the event never happened, or the PMU does not count \
             it, as in some virtual machines",
            nanoseconds(doubt)
        )
    };
}

const KERNEL_MODE: Cure = advice("set kernel.perf_event_paranoid=1, or run with CAP_PERFMON");

fn nanoseconds(doubt: &Doubt) -> String {
    text::duration(doubt.amount.unwrap_or(0))
}
