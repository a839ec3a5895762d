//! Doubts about waits, timed calls and the heap.

use super::advice;
use crate::text;

kinds! {
    /// The scheduler's tracepoints could not be had. The detail says why.
    NO_WAKERS = "no_wakers", Missing, [], |doubt| {
        format!(
            "who ended a wait is unknown, and the time from a wake-up to the thread's turn counts as blocked: {}",
            doubt.detail
        )
    };
    /// This many nanoseconds off the CPU got their stacks from other waits.
    WAITS_SAMPLED = "waits_sampled", Skewed, [], |doubt| {
        format!(
            "threads switched so often that only some waits were sampled: {} of the waiting time is exact in length, \
             but has the stack of a like wait of the same thread, and no waker",
            doubt.percent()
        )
    };
    /// The probes add this many nanoseconds to each call.
    PROBE_COST = "probe_cost", Minor, [], |doubt| {
        let cost = text::duration(doubt.amount.unwrap_or(0));
        format!("the probes slow each call by about {cost}, of which a part is in its duration")
    };
    /// This many calls were not seen to return.
    UNFINISHED_CALLS = "unfinished_calls", Skewed, [], |doubt| {
        format!(
            "{} not seen to return, and so without a duration: left by an exception, a panic, longjmp or an exit, or \
             still running at the end{}",
            doubt.counted("call"),
            doubt.detail
        )
    };
    /// This many calls have only their own caller.
    CALLS_WITHOUT_STACK = "calls_without_stack", Missing, [], |doubt| {
        format!("{} came too fast for whole stacks, and have only the function that made them", doubt.counted("call"))
    };
    /// The compiler has inlined the functions in the detail somewhere.
    INLINED_CALLS = "inlined_calls", Skewed, [advice("mark the function as not to be inlined")],
        |doubt| format!("{} is also inlined into other functions, and those calls are not seen", doubt.detail);
    /// The bytes of the heap come from samples.
    HEAP_ESTIMATED = "heap_estimated", Minor, [],
        |_| "bytes are estimates from a random sample of the allocations; ± is two standard errors at most".into();
    /// The programs in the detail did not take the library that samples allocations, or do not call it.
    HEAP_UNWATCHED = "heap_unwatched", Skewed, [], |doubt| {
        format!(
            "the allocations of {} are not seen: such a program is linked statically, has its own malloc, or runs as \
             another user, with 32 bits or without its parent's environment",
            doubt.detail
        )
    };
    /// `malloc` held at most this many bytes, which is far less than the program used, or next to nothing.
    HEAP_ELSEWHERE = "heap_elsewhere", Skewed, [], |doubt| {
        format!(
            "malloc held at most {}{}; memory from mmap, a garbage collector or the program's own allocator is not seen",
            text::size(doubt.amount.unwrap_or(0)),
            doubt.detail
        )
    };
    /// The frees of this many sampled allocations could not be watched for.
    HEAP_UNFOLLOWED = "heap_unfollowed", Skewed, [], |doubt| {
        format!("{} could not be followed to their free, and count as allocated but never as held", doubt.counted("sample"))
    };
}
