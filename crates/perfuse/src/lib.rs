//! Linux performance counters and sampling: all that `perf_event_open` can do, with no `unsafe` in your code.
//!
//! The example of the manual page, which counts the instructions of one print:
//!
//! ```no_run
//! let counter = perfuse::Counter::open(perfuse::Hardware::Instructions)?;
//! counter.enable()?;
//! println!("Measuring the instructions of this line");
//! counter.disable()?;
//! println!("Used {} instructions", counter.read()?);
//! # Ok::<(), perfuse::Error>(())
//! ```
//!
//! # A number is right, or says why it may not be
//!
//! A [`Count`] is no bare integer. It knows whether it was scaled up from a part of the time, whether kernel mode was
//! left out, and whether the event ever counted at all, and it prints its doubts with its value.
//!
//! ```
//! use perfuse::{Counter, Software, count::Status};
//!
//! let never_enabled = Counter::open(Software::PageFaults)?.read()?;
//! assert_eq!((never_enabled.value(), never_enabled.status()), (None, Status::NotCounted));
//! # Ok::<(), perfuse::Error>(())
//! ```
//!
//! # An error names its cause and its cure
//!
//! Most virtual machines have no hardware counters, and most systems restrict what a user may measure. An [`Error`] says
//! which it is, in words and as an [`ErrorKind`].
//!
//! ```
//! use perfuse::{Counter, ErrorKind, Hardware, Software};
//!
//! let counter = match Counter::open(Hardware::Cycles) {
//!     Err(error) if error.kind() == ErrorKind::NoPmu => Counter::open(Software::TaskClock)?,
//!     other => other?,
//! };
//! # Ok::<(), perfuse::Error>(())
//! ```
//!
//! # Where things are
//!
//! | to | see |
//! |---|---|
//! | learn what a piece of code or an async task costs | [`measure`](mod@measure) |
//! | count, on any [`Target`] | [`Counter`], [`Group`], [`count`] |
//! | take samples and read records | [`Sampler`], [`sample`], [`records`] |
//! | name an event, by type or in `perf`'s syntax | [`Event`], [`event`] |
//! | measure a program from its first instruction | [`child`] |
//! | ask what the machine allows | [`system`] |
//! | reach the kernel's own structs and constants | [`sys`] |
//!
//! # Features
//!
//! | feature | adds | by default |
//! |---|---|---|
//! | `sample` | the module `sample`, and `Sampler` | yes |
//! | `syntax` | events from text: `FromStr`, `parse_list` and `Catalog` | yes |
//! | `measure` | sections, scopes, futures, allocations, labels and regions | yes |
//! | `probes` | `event::Probe` | yes |
//! | `uprobes` | finding a function of a program by its name | yes |
//! | `disassembler` | on x86, probes inside a function, where an instruction must be known to start | no |
//! | `stat` | the module `stat`: lists of events on a program, means over runs, derived figures | no |
//! | `tokio` | a sampler as a `Stream` | no |
//! | `tracing` | a layer that charges spans | no |
//!
//! With no feature the crate counts typed events, and builds in a third of the time.
//!
//! Linux 5.10 and later are supported; what a kernel can do is found out at run time.

// What only an absent feature uses stays in the source, and gets no code.
#![cfg_attr(not(all(feature = "sample", feature = "syntax")), allow(dead_code, unreachable_pub))]

pub mod child;
pub mod count;
mod error;
pub mod event;
#[cfg(feature = "measure")]
pub mod measure;
mod open;
mod ring;
#[cfg(feature = "sample")]
pub mod sample;
#[cfg(feature = "stat")]
pub mod stat;
pub mod system;
mod target;

pub use count::{Count, Counter, Group};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Hardware, Heap, Software};
#[cfg(feature = "measure")]
pub use measure::measure;
pub use perfuse_records as records;
pub use perfuse_records::doubt;
pub use perfuse_sys as sys;
#[cfg(feature = "sample")]
pub use sample::Sampler;
pub use target::Target;

/// Locks a mutex, also after a panic in another thread that held it: measuring must not add a panic of its own.
fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
