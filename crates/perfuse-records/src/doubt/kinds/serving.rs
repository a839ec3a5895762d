//! Doubts about Perfetto traces, served or exported.

use super::advice;
use crate::doubt::Cure;

kinds! {
    /// A data source could not start. The detail has the cause.
    NOTHING_RECORDED = "nothing_recorded", Skewed, [], |doubt| format!("nothing is recorded: {}", doubt.detail);
    /// A data source ended before its trace. The detail has the cause.
    RECORDING_STOPPED = "recording_stopped", Skewed, [], |doubt| format!("recording has stopped: {}", doubt.detail);
    /// A field of a config is ignored, or honoured in another way. The detail says which, and why.
    CONFIG_NOT_FOLLOWED = "config_not_followed", Minor, [], |doubt| doubt.detail.clone();
    /// A descendant of a target may not be measured. The detail is its id.
    CHILD_FORBIDDEN = "child_forbidden", Skewed, [],
        |doubt| format!("the child process {} is left out: it is privileged, or another user's", doubt.detail);
    /// A CPU is not polled, or not all the time. The detail says which, and why.
    CPU_NOT_POLLED = "cpu_not_polled", Skewed, [], |doubt| doubt.detail.clone();
    /// Samples have begun to be dropped, because the tracing service falls behind.
    SERVICE_BEHIND = "service_behind", Skewed, [Cure::LowerRate],
        |_| "the service is not taking packets as fast as they come, so samples are dropped".into();
    /// This many samples found a buffer of the producer's full.
    BUFFER_FULL = "buffer_full", Skewed, [Cure::LowerRate, advice("raise shm_size_kb or max_enqueued_footprint_kb")],
        |doubt| format!("{} dropped for a full buffer", doubt.counted("sample"));
    /// A sampled group was on the PMU for a part of the time.
    SAMPLED_IN_TURNS = "sampled_in_turns", Skewed, [Cure::FewerEvents],
        |_| "the events took turns with others on the PMU, so samples and counts cover a part of the time".into();
    /// The samples of an event have different periods, which Perfetto has only in the event's counter.
    UNEQUAL_PERIODS = "unequal_periods", Skewed, [advice("weigh each by the growth of its counter"), advice("sample at a fixed period")],
        |_| "the samples stand for unequal amounts, so a view that counts them is skewed".into();
    /// A recording's samples have no CPU, which a trace's must.
    CPUS_UNKNOWN = "cpus_unknown", Missing, [],
        |_| "the recording does not say on which CPUs, so all is shown on CPU 0".into();
    /// A trace has as many doubts as it takes.
    DOUBTS_LEFT_OUT = "doubts_left_out", Minor, [], |_| "further notes are left out".into();
}
