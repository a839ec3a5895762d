//! A criterion measurement for any perf event.
