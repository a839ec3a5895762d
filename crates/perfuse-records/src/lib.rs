//! Linux perf event records: decoded without copying, and encoded, in either byte order.
//!
//! A ring buffer and a `perf.data` file hold the same records, and this crate reads both. It makes no system call,
//! has no `unsafe` code, builds on any operating system, and does not panic on any input.
//!
//! Records do not describe themselves: a [`Layout`], made from the event's attributes, says which fields they have.
//! A [`RawRecord`] is the bytes of one record with their layout, and [`RawRecord::parse`] gives the typed [`Record`].
//!
//! ```
//! use perfuse_records::{Layout, RawRecord, Record, SampleBuilder};
//! use perfuse_sys::{PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_TIME, perf_event_attr};
//!
//! let mut attr = perf_event_attr::default();
//! attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
//! let layout = Layout::new(&attr);
//!
//! let mut bytes = Vec::new();
//! SampleBuilder::new().time(7).callchain(&[0x1000, 0x2000]).encode(&layout, &mut bytes)?;
//!
//! let Record::Sample(sample) = RawRecord::new(&bytes, &layout)?.parse()? else { unreachable!() };
//! assert_eq!(sample.time(), Some(7));
//! assert_eq!(sample.cpu(), None);
//! assert_eq!(sample.callchain().unwrap().iter().collect::<Vec<_>>(), [0x1000, 0x2000]);
//! # Ok::<(), perfuse_records::Error>(())
//! ```

#![forbid(unsafe_code)]

#[macro_use]
mod codes;
mod bytes;
pub mod doubt;
mod encode;
mod error;
mod layout;
mod parse;
mod printable;
mod raw;
mod record;
mod sample;
#[cfg(test)]
mod tests;
pub mod text;
pub mod tracepoint;

pub use bytes::Words;
pub use error::Error;
pub use layout::Layout;
pub use perfuse_sys::ByteOrder;
pub use printable::Printable;
pub use raw::{CpuMode, OwnedRecord, RawRecord, RecordType, SampleId};
pub use record::{
    Aux, Bpf, BpfAction, Cgroup, Comm, DeferredCallchain, FileId, ItraceStart, Ksymbol, KsymbolKind, Lost, Mmap,
    Namespace, Namespaces, Read, Record, Switch, Task, TextPoke, Thread, Throttle,
};
pub use sample::branch::{Branch, BranchKind, BranchPrivilege, Branches, Speculation};
pub use sample::builder::SampleBuilder;
pub use sample::callchain::Callchain;
pub use sample::counts::{CountValue, Counts};
pub use sample::registers::{RegisterAbi, Registers};
pub use sample::{Sample, memory};
