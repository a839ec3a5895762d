//! Doubts about counts, and about comparisons of them.

use super::advice;
use crate::doubt::{Cure, Doubt};

/// The detail, or what stands for it where there is none.
fn detail_or<'a>(doubt: &'a Doubt, otherwise: &'a str) -> &'a str {
    if doubt.detail.is_empty() { otherwise } else { &doubt.detail }
}

kinds! {
    /// An event could not be opened. The detail has the cause and the cure.
    UNAVAILABLE = "unavailable", Missing, [], |doubt| detail_or(doubt, "it could not be opened").into();
    /// An event was never enabled. The detail may say why.
    NEVER_ENABLED = "never_enabled", Missing, [], |doubt| detail_or(doubt, "it was never enabled").into();
    /// An event never got onto the PMU.
    NEVER_SCHEDULED = "never_scheduled", Missing, [Cure::FewerEvents],
        |_| "it was never scheduled: the PMU had too few free counters, or it ran on other CPUs".into();
    /// A pinned event found no place on the PMU.
    PINNED_FAILED = "pinned_failed", Skewed, [Cure::FewerEvents], |_| "it is pinned, and the PMU had no room for it".into();
    /// The kernel took the events off a process at its `exec`. The detail names the programs.
    PRIVILEGED_EXEC = "privileged_exec", Skewed, [
        advice("measure a readable copy of the program that has no set-user-ID or set-group-ID bit"),
        advice("measure the whole CPU or cgroup as root"),
    ], |doubt| format!(
        "the result is partial: the kernel stopped measuring where {} started, as it does for a set-user-ID, \
         set-group-ID or unreadable program",
        detail_or(doubt, "a program")
    );
    /// Processes that the program started have outlived it. The detail names them.
    CHILDREN_RUNNING = "children_running", Skewed, [advice("make the program wait for its children")], |doubt| format!(
        "the result is partial: {} outlived the program, and the rest of that work is left out",
        detail_or(doubt, "a child")
    );
    /// Programs were started, and it is not known whether the kernel went on counting them. The detail says why.
    EXECS_UNWATCHED = "execs_unwatched", Skewed, [], |doubt| format!(
        "the result may be partial, as a set-user-ID program or a child that lives on would have gone unnoticed: {}",
        detail_or(doubt, "there was no room to watch for them")
    );
    /// An event counted for a part of the time, and its value is scaled up.
    MULTIPLEXED = "multiplexed", Skewed, [Cure::FewerEvents],
        |_| "it took turns with other events, so this is an estimate".into();
    /// Kernel mode was asked for, and is forbidden. The detail says what forbids it, and the cure.
    KERNEL_MODE_LEFT_OUT = "kernel_mode_left_out", Skewed, [], |doubt| match doubt.detail.as_str() {
        "" => "kernel mode is left out".into(),
        why => format!("kernel mode is left out: {why}"),
    };
    /// The faults by the kernel's own accounts are the amount, where only those in user mode could be counted.
    FAULTS_IN_BOTH_MODES = "faults_in_both_modes", Minor, [],
        |doubt| format!("by the kernel's own accounts there were {} in both modes, launch included", doubt.counted("fault"));
    /// An event covers some CPUs only, and the target also ran on others.
    OTHER_CPUS = "other_cpus", Skewed, [], |_| "the time on other CPUs is left out".into();
    /// A CPU went offline, which ends its events for good.
    CPU_WENT_OFFLINE = "cpu_went_offline", Skewed, [], |_| "a CPU went offline, and is not counted from then on".into();
    /// A CPU came online, and has no events.
    CPU_CAME_ONLINE = "cpu_came_online", Skewed, [], |_| "a CPU came online after the start, and is not counted".into();
    /// Threads were started too fast to be sure that all are covered.
    THREADS_MISSED = "threads_missed", Skewed, [], |_| "threads that started during the attachment may be left out".into();
    /// The measured code started threads, which are not covered.
    NEW_THREADS_LEFT_OUT = "new_threads_left_out", Skewed, [advice("measure the whole process")],
        |_| "threads that it started are left out".into();
    /// It is not known whether the measured code started threads. The detail may say why.
    NEW_THREADS_UNWATCHED = "new_threads_unwatched", Skewed, [], |doubt| {
        format!("threads that it started would go unnoticed: {}", detail_or(doubt, "raise `ulimit -l` and `ulimit -n`"))
    };
    /// The work ran on a thread that may not have inherited the events.
    OTHER_THREAD = "other_thread", Skewed, [advice("measure the whole process")],
        |_| "the work ran on another thread, which is counted only if it has inherited the events".into();
    /// A count is made from records, of which some were lost.
    RECORDS_LOST = "records_lost", Skewed, [], |_| "records were lost, so the true count is higher".into();
    /// One mode was asked of a clock.
    BOTH_MODES = "both_modes", Minor, [],
        |_| "the clocks count user and kernel mode together, whichever is asked for".into();
    /// This many nanoseconds of a program's CPU time passed outside its events.
    CPU_TIME_UNCOUNTED = "cpu_time_uncounted", Skewed, [], |doubt| format!(
        "{} of the program's CPU time was not counted; the kernel takes the events off a process as it exits, which can \
         be before its memory is freed",
        doubt.percent()
    );
    /// Counts are from the kernel's accounts of a process. The detail says what forbids perf events, if anything does.
    FROM_ACCOUNTS = "from_accounts", Missing, [], |doubt| match doubt.detail.as_str() {
        "" => "this is from the kernel's accounts, which are read in steps of 10 ms and may lack a child or thread that \
               has ended".into(),
        why => format!(
            "only the clock, faults and switches are given, from the kernel's accounts (which may lack a child that is \
             not waited for), since {why}"
        ),
    };
    /// A formula has no finite result.
    UNDEFINED = "undefined", Missing, [], |_| "its formula divides by zero, or overflows".into();
    /// The top-down shares do not make a whole. The detail says how.
    SHARES_INCONSISTENT = "shares_inconsistent", Skewed, [advice("measure a longer and steadier run"), Cure::FewerEvents],
        |doubt| format!("the top-down shares do not make a whole, as {}", doubt.detail);
    /// A measured program failed or was ended. The detail says how.
    PROGRAM_FAILED = "program_failed", Skewed, [], |doubt| detail_or(doubt, "the program failed").into();
    /// One of several runs is not in the mean. The detail says why.
    RUN_LEFT_OUT = "run_left_out", Minor, [], |doubt| format!("a run {}, and is left out", doubt.detail);

    /// A section's cost is within the noise of measuring.
    TOO_SMALL = "too_small", Skewed, [advice("measure many turns in one section")],
        |_| "it is too small to stand above the noise of measuring".into();
    /// A thread could not measure its sections. The detail says why.
    THREAD_UNMEASURED = "thread_unmeasured", Skewed, [],
        |doubt| format!("a thread could not measure, and its share is left out: {}", doubt.detail);
    /// The guard of a scope seems to have been held across an `await`.
    HELD_ACROSS_AWAIT = "held_across_await", Skewed, [advice("wrap the future with `in_scope` in place of a guard")],
        |_| "its guard seems to have been held across an await, so it may have other tasks' cost or lack its own".into();
    /// There are more scopes than are kept apart. The detail has the limit.
    TOO_MANY_SCOPES = "too_many_scopes", Missing, [],
        |doubt| format!("there can be {}; those beyond are counted only in the scopes around them", doubt.detail);

    /// A benchmark has a single run.
    ONE_RUN = "one_run", Missing, [Cure::MoreRuns], |_| "one run gives no interval, and so no verdict".into();
    /// A benchmark has too few runs for rank statistics.
    FEW_RUNS = "few_runs", Skewed, [Cure::MoreRuns],
        |_| "with fewer than 6 runs the intervals assume normal noise, which times rarely have".into();
    /// The command in the detail was run by a shell.
    SHELL_INCLUDED = "shell_included", Minor, [],
        |doubt| format!("the figures of {} include the start of a shell", doubt.detail);
    /// The runs of a benchmark do not get the same input.
    INPUT_USED_UP = "input_used_up", Skewed, [advice("give a file, which is rewound for each run")],
        |_| "standard input is a pipe, which only the first run to read it gets".into();
    /// A command's peak memory is below what can be seen.
    UPPER_LIMIT = "upper_limit", Minor, [],
        |_| "this is an upper limit, as the kernel counts in the small process that starts a command".into();
    /// A metric is not compared. The detail says with what, and why.
    NO_VERDICT = "no_verdict", Missing, [], |doubt| format!("there is no verdict {}", doubt.detail);
    /// A baseline is from another machine. The detail has the differences.
    OTHER_MACHINE = "other_machine", Skewed, [],
        |doubt| format!("the baseline is from a different machine or set-up: {}", doubt.detail);
    /// A baseline lacks the command or the metric in the detail.
    NOT_IN_BASELINE = "not_in_baseline", Missing, [], |doubt| format!("the baseline does not have {}", doubt.detail);
    /// A baseline has a doubt that the new runs lack. The detail is its message.
    BASELINE_DOUBTED = "baseline_doubted", Skewed, [], |doubt| format!("in the baseline, {}", doubt.detail);
    /// Saved runs were not interleaved with the new ones.
    NOT_INTERLEAVED = "not_interleaved", Minor, [],
        |_| "a saved baseline cannot be interleaved, so its intervals leave out how the machine has drifted since".into();
    /// The commands of a benchmark ran one after the other.
    IN_SERIES = "in_series", Minor, [], |_| {
        "commands with a setup or cleanup run one after the other, so the intervals leave out how the machine has \
         drifted".into()
    };

    /// The machine has no hardware counters.
    NO_PMU = "no_pmu", Missing, [],
        |_| "this machine has no PMU, so it cannot count hardware, cache or vendor events".into();
    /// No event matches the pattern in the detail.
    NO_SUCH_EVENT = "no_such_event", Missing, [], |doubt| format!("no event of this machine matches {}", doubt.detail);
    /// Something that perfuse offers works here in part, or not at all. The detail says what, the cause and the cure.
    RESTRICTED = "restricted", Missing, [], |doubt| doubt.detail.clone();
}
