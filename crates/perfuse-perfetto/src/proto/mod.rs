//! The parts of Perfetto's protocol buffers that are used here, by their field numbers.
//!
//! They are proto2, so a field that is set to zero differs from an absent one, and lists of numbers are not packed. The
//! members of a `oneof` are plain optional fields.

pub(crate) mod config;
pub(crate) mod ipc;
pub(crate) mod trace;
