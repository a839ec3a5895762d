//! Reads and writes `perf.data` files, on any operating system.
//!
//! A [`Recording`] opens what `perf record`, simpleperf and perfuse write: files, pipe streams and directories, in
//! either byte order, compressed or not, whole or cut short. Its records come in time order, in bounded memory.
//!
//! ```no_run
//! let recording = perfuse_data::Recording::open("perf.data")?;
//! let mut records = recording.records()?;
//! while let Some(entry) = records.next()? {
//!     if let Some(sample) = entry.record.as_sample() {
//!         println!("{} at {:?}", recording.header().events[entry.event].name, sample?.ip());
//!     }
//! }
//! for note in records.notes() {
//!     eprintln!("{note}");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The example `count_samples` is a whole reader. A [`Writer`] makes files that `perf` reads, and that stay readable
//! if the writer is killed.

#![forbid(unsafe_code)]

mod additions;
mod codec;
mod command_lines;
mod describe;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub mod destination;
mod error;
mod events;
mod features;
mod header;
mod names;
mod open;
mod order;
mod outer;
#[cfg(feature = "zstd")]
mod pack;
mod periods;
mod pipe;
mod print_format;
mod recording;
mod sniff;
mod storage;
mod writer;

pub use command_lines::CommandLine;
pub use error::{Error, ErrorKind};
pub use header::{Attachment, BuildId, ClockReference, Event, Feature, Group, Header, Origin};
pub use order::{Entry, Records};
pub use periods::Periods;
pub use print_format::PrintFormat;
pub use recording::Recording;
pub use writer::Writer;
