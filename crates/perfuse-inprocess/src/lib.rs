//! A CPU profiler inside the process, with no signal handler and no frame pointers.
