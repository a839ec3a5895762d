//! The Linux `perf_event_open` ABI, as of Linux 7.3, for every architecture.
//!
//! Structs and constants have the names that the kernel's headers give them. They build on any system, without `std`, a
//! C compiler or bindgen, so that recordings can be read anywhere; the calls exist on Linux and Android. [`Arch`] has
//! the numbers that differ between architectures as plain data. For a safe interface, use the `perfuse` crate.
//!
//! ```
//! use perfuse_sys::*;
//!
//! let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
//! attr.set_exclude_kernel(true);
//!
//! // Bit fields move with the byte order, and the conversions move them.
//! let stored = attr.to_bytes(ByteOrder::Big);
//! assert_eq!(stored[40], 0b0000_0100);
//! assert_eq!(perf_event_attr::from_bytes(&stored, ByteOrder::Big), attr);
//! ```
#![no_std]
#![allow(non_camel_case_types, reason = "the kernel's own names")]

#[macro_use]
mod macros;

mod arch;
mod attr;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod calls;
mod constants;
mod flags;
mod order;
pub mod regs;
mod request;
mod structs;
#[doc(hidden)]
pub mod tables;

pub use arch::Arch;
pub use attr::perf_event_attr;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use calls::*;
pub use constants::{branch::*, event::*, memory::*, record::*, sample::*};
pub use order::ByteOrder;
pub use request::*;
pub use structs::*;
