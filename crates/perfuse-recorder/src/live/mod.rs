//! The live sources: the kernel's rings, or stopped threads where there can be no rings.
//!
//! ```text
//! rings ─ drain (a thread of its own) ─ queue ─ time order ─ pipeline ─ delivery ─ Sink
//! ```
//!
//! | module | job |
//! |---|---|
//! | `open`, `sizes`, `streams` | which events are opened, with what rings and dumps, and what each is for |
//! | `share`, `partial` | what the limits on descriptors leave room for, and which threads are sampled if not all can be |
//! | `drain`, `young`, `queue` | emptying the rings, and choosing among the samples of young tasks |
//! | `tops` | how much of a dump is worth copying |
//! | `instant` | reading what a sample lacks, at its instant |
//! | `stopped` | making the same records through ptrace, in place of the rings and the drain |
//! | `priority`, `usage` | how the threads of those two are scheduled, and the scheduler's accounts |
//! | `pipeline`, `unwinding` | what becomes of each record; its steps that make stacks |
//! | `waits`, `short_lived` | samples that the kernel does not take: time off the CPU, and of tasks that have ended |
//! | `calls`, `heap`, `explain` | timed calls and sampled allocations; the pipeline's steps for those and for wake-ups |
//! | `budget` | how many stacks are taken of waits and calls |
//! | `existing`, `unsampled` | what ran before the start, and what runs out of sight |
//! | `delivery`, `summary`, `audit` | the accounts, and the doubts that follow from them |

mod audit;
mod budget;
mod calls;
mod config;
mod control;
mod delivery;
mod drain;
mod existing;
mod explain;
mod heap;
mod instant;
mod open;
mod partial;
mod pipeline;
mod priority;
mod queue;
mod recorder;
mod share;
mod short_lived;
mod sizes;
mod stopped;
mod streams;
mod summary;
mod tops;
mod unsampled;
mod unwinding;
mod usage;
mod waits;
mod young;

pub use calls::{Probes, Scope};
pub use config::{Config, Rate, Stacks};
pub use control::Control;
pub use heap::Heap;
pub use recorder::Recorder;
pub use summary::Summary;
