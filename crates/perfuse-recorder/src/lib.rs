//! Records perf events with call stacks that are unwound while recording.
