//! Reads and writes perf.data files.
