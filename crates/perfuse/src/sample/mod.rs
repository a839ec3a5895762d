//! Sampling: events that write records into rings.
//!
//! A [`Sampler`] is made by its [`Builder`], and lends its records in [`Batch`]es without copying them. They are decoded
//! by the [`records`](perfuse_records) crate. A [`Control`] steers the events from any thread, and a [`FlightRecorder`]
//! keeps only the newest records.
//!
//! ```
//! use perfuse::{Sampler, child::HeldChild, event::Software};
//! use std::{process::Command, time::Duration};
//!
//! let child = HeldChild::spawn(Command::new("true"))?;
//! let mut sampler = Sampler::builder(Software::PageFaults).target(&child).open()?;
//! let mut child = child.release()?;
//!
//! let mut faults = 0;
//! while let Some(batch) = sampler.wait(Duration::from_secs(1))? {
//!     faults += batch.iter().filter_map(|entry| entry.sample()).count();
//! }
//! println!("{faults} samples, {} lost", sampler.lost()?.records());
//! # assert!(faults > 0);
//! child.wait()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attach;
mod batch;
mod builder;
mod calls;
mod catalog;
mod clock;
mod control;
mod flight;
mod hotplug;
mod options;
mod order;
mod peek;
mod plan;
mod rings;
mod sampler;
#[cfg(feature = "tokio")]
mod stream;
#[cfg(test)]
mod tests;

pub use crate::ring::AuxData;
pub use batch::{Batch, Entries, Entry};
pub use builder::Builder;
#[cfg(feature = "measure")]
pub(crate) use calls::milliseconds;
pub use catalog::SampledEvent;
pub use clock::{Clock, CycleClock};
pub use control::{Control, Tally};
pub use flight::FlightRecorder;
pub use options::{AuxAction, BranchFilter, Fields, SideBand};
#[doc(hidden)]
pub use order::{Round, Span, TimeOrder};
#[doc(hidden)]
pub use peek::Peek;
pub use plan::DEFAULT_FREQUENCY;
pub use sampler::{Lost, Sampler};
#[cfg(feature = "tokio")]
pub use stream::RecordStream;
