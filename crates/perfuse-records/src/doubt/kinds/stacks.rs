//! Doubts about the samples of a stream, live or recorded, and about their stacks.

use super::advice;
use crate::doubt::Cure;

kinds! {
    /// There is not one sample. The detail says where they were looked for, if not everywhere.
    NO_SAMPLES = "no_samples", Skewed, [], |doubt| match doubt.detail.as_str() {
        "" => "there are no samples: the program was too short or too idle for the rate, or the event never fired".into(),
        place => format!("there are no samples {place}"),
    };
    /// The kernel had no room for this many records.
    LOST = "lost", Skewed, [Cure::LargerRing, Cure::LowerRate, Cure::FramePointers],
        |doubt| format!("{} lost because a ring was full", doubt.counted("sample"));
    /// The kernel stopped sampling for the rest of a tick this many times.
    THROTTLED = "throttled", Skewed, [Cure::LowerRate],
        |doubt| format!("the kernel throttled sampling {}, so busy moments have too few samples", doubt.counted("time"));
    /// This many stacks lack their outer frames.
    TRUNCATED = "truncated", Skewed, [], |doubt| {
        format!("{} of the stacks are truncated, so the totals of outer functions may be too low", doubt.percent())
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
    /// This many samples lack their labels.
    LABELS_LOST = "labels_lost", Missing, [advice("label larger pieces of work")], |doubt| {
        format!("{} lack their labels, as there were too many labels or changes of them to keep", doubt.counted("sample"))
    };
}
