//! The Linux perf_event_open ABI for every architecture.
