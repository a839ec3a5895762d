//! The source for machines that refuse `perf_event_open`: each running thread is stopped for a moment through ptrace.
//!
//! It writes the records that the kernel would, into the same queue. A thread is traced only from just before its stop
//! until just after, so its signals, job control, children and debuggers meet no tracer at any other time, and all
//! else is read from procfs. Every change to a stopped thread is one write of its registers, which leaves it fit to run
//! on should this process be killed.
//!
//! | module | job |
//! |---|---|
//! | `plan` | whether this source can stand in, and for what event |
//! | `sampler` | the thread that looks at the targets, and stops those that are due |
//! | `rotation`, `tally` | whose turn it is in a crowd, and how far the stops can be trusted |
//! | `family`, `newcomers`, `process`, `thread` | who is followed, what they map, and what CPU time they are owed |
//! | `timeline`, `output` | switches for the stage of waits, and the records |
//! | `request`, `pending`, `tracee`, `registers`, `calls` | one stop |
//! | `repair`, `remainder`, `privileges` | undoing what a stop does to a system call |

mod calls;
mod family;
mod newcomers;
mod output;
mod pending;
mod plan;
mod privileges;
mod process;
mod registers;
mod remainder;
mod repair;
mod request;
mod rotation;
mod sampler;
mod tally;
mod thread;
mod timeline;
mod tracee;

pub(super) use plan::{Plan, Settings};
pub(super) use sampler::{CpuTotals, Links, Sampler};
