//! The constants of `linux/perf_event.h`, each with the type of the field that it goes into.

pub(crate) mod branch;
pub(crate) mod event;
pub(crate) mod memory;
pub(crate) mod record;
pub(crate) mod sample;
