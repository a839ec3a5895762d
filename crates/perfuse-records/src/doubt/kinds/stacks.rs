//! Doubts about the samples of a stream, live or recorded, and about their stacks.

use super::advice;
use crate::doubt::Cure;

kinds! {
    /// There is not one sample. The detail says where they were looked for, if not everywhere.
    NO_SAMPLES = "no_samples", Skewed, [], |doubt| match doubt.detail.as_str() {
        "" => "there are no samples: the program was too short or too idle for the rate, or the event never fired".into(),
        place => format!("there are no samples {place}"),
    };
    /// Branches were asked for, and no sample has any.
    NO_BRANCHES = "no_branches", Skewed, [advice("record them with perf's branch stacks")],
        |_| "there are no samples with branches".into();
    /// The names that a recording carries cannot be read. The detail says why.
    NAMES_UNUSED = "names_unused", Missing, [],
        |doubt| format!("the names in the recording are not used: {}", doubt.detail);
    /// A flight recorder kept only this many nanoseconds. The detail is its limit on memory.
    WINDOW_CUT = "window_cut", Missing, [Cure::LowerRate], |doubt| {
        let kept = crate::text::duration(doubt.amount.unwrap_or(0));
        format!("only the last {kept} fitted in the flight recorder's {}", doubt.detail)
    };
    /// A file has the last part of a run, and doubts about all of it.
    WHOLE_RUN = "whole_run", Minor, [],
        |_| "the numbers in these notes are for the whole run, of which this file has the last part".into();
    /// A recording does not carry the names of the kernel's functions.
    KERNEL_NAMES_NOT_STORED = "kernel_names_not_stored", Minor, [],
        |_| "the recording was too brief to store kernel names, so they show only under the same kernel".into();
    /// The kernel had no room for this many records.
    LOST = "lost", Skewed, [Cure::LargerRing, Cure::LowerRate, Cure::FramePointers],
        |doubt| format!("{} lost because a ring was full", doubt.counted("sample"));
    /// The kernel stopped sampling for the rest of a tick this many times.
    THROTTLED = "throttled", Skewed, [Cure::LowerRate],
        |doubt| format!("the kernel throttled sampling {}, so busy moments have too few samples", doubt.counted("time"));
    /// This many stacks lack their outer frames. The detail is the commonest cause, if that is known.
    TRUNCATED = "truncated", Skewed, [], |doubt| {
        let cause = if doubt.detail.is_empty() { String::new() } else { format!(" (mostly: {})", doubt.detail) };
        format!("{} of the stacks are truncated{cause}, so the totals of outer functions may be too low", doubt.percent())
    };
    /// This many samples are estimates for tasks that ended between two samples.
    SHORT_LIVED = "short_lived", Skewed, [Cure::HigherRate], |doubt| {
        format!(
            "{} are estimates, shown as [short-lived]: they stand for the measured CPU time of tasks that ended between \
             samples, so they have a command but no function",
            doubt.counted("sample")
        )
    };
    /// This many samples have registers from one moment and a stack from a later one.
    PRECISE_STACKS = "precise_stacks", Missing, [advice("for exact callers, sample the event without the modifier p")],
        |doubt| {
            format!(
                "the callers of {} are inferred or left out, as a precise event's stack is copied after its registers",
                doubt.counted("sample")
            )
        };
    /// This many samples lack some or all of the frames of their language.
    LANGUAGE_FRAMES_MISSING = "language_frames_missing", Skewed, [], |doubt| {
        format!(
            "{} lack frames of their language, which could not be vouched for, so those functions' shares may be too low",
            doubt.counted("sample")
        )
    };
    /// This many samples are at instructions that a JIT compiler has not described.
    APPROXIMATE_LINES = "approximate_lines", Minor,
        [advice("if it is Java, run it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints")], |doubt| {
        format!(
            "{} are in compiled code that the JIT describes only in places, so their line and innermost inlined \
             functions are those of a nearby instruction",
            doubt.counted("sample")
        )
    };
    /// A runtime is of a version or build that cannot be read. The detail names it.
    UNKNOWN_RUNTIME = "unknown_runtime", Missing, [],
        |doubt| format!("the frames of {} cannot be read, so it shows only its native frames", doubt.detail);
    /// The memory of a runtime's process may not be read. The detail names the runtime.
    UNREADABLE_RUNTIME = "unreadable_runtime", Missing, [
        advice("have perfuse start the program"),
        advice("set kernel.yama.ptrace_scope=0"),
        advice("grant CAP_SYS_PTRACE"),
    ], |doubt| format!("{} shows only its native frames, as its memory may not be read", doubt.detail);
    /// This many samples lack their labels.
    LABELS_LOST = "labels_lost", Missing, [advice("label larger pieces of work")], |doubt| {
        format!("{} lack their labels, as there were too many labels or changes of them to keep", doubt.counted("sample"))
    };
}
