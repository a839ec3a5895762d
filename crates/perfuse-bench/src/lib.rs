//! Compares commands by time, memory and perf events, with confidence intervals.
