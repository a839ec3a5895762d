//! Turns sampled addresses into stacks and names: process maps, unwinding and symbols.
//!
//! A [`Tracker`] follows the records of a live ring or a file and knows what each process has mapped. An [`Unwinder`]
//! turns a sample's registers and stack bytes into a call chain. A [`Symbolizer`] names each [`Location`], once.
//!
//! ```
//! use perfuse_records::Record;
//! use perfuse_stacks::{Search, Symbolizer, Tracker};
//!
//! fn print_leaves(records: &[Record<'_>]) {
//!     let mut tracker = Tracker::new(Search::recorded());
//!     let mut symbolizer = Symbolizer::new();
//!     for record in records {
//!         tracker.observe(record);
//!         let Record::Sample(sample) = record else { continue };
//!         let (Some(pid), Some(ip)) = (sample.pid(), sample.ip()) else { continue };
//!         let location = tracker.space(pid).locate(ip);
//!         match symbolizer.resolve(&tracker, location) {
//!             Some(symbol) => println!("{}", symbol.name()),
//!             None => println!("{}+{:#x}", tracker.module(location.module()).name(), location.offset()),
//!         }
//!     }
//! }
//! ```
//!
//! The crate's examples `unwind` and `name` run as they are, on a process that was frozen for them.
//!
//! # Features
//! - `debuginfod`: lets [`Search::debuginfod_from_env`] fetch debug files over HTTP.

mod carried;
mod cfi;
mod code;
mod demangle;
mod elf;
mod files;
mod find;
mod jit;
mod kernel;
mod outcome;
mod probes;
mod spelling;
mod symbol;
mod symbols;
mod track;
mod unwind;

pub use carried::NamesError;
pub use elf::StableFiles;
pub use find::Search;
pub use kernel::running::running_kernel_build_id;
pub use outcome::{Status, Stop, Unwound};
pub use symbol::{Frame, Function, FunctionId, Symbol};
pub use symbols::{Names, SourceFile, Symbolizer};
pub use track::{Location, Mapping, Module, ModuleId, ModuleKind, Space, Tracker};
pub use unwind::Unwinder;

// What the recorder's runtimes and a profile's annotations are built on.
#[doc(hidden)]
pub use {
    cfi::cpu::Registers,
    elf::Export,
    probes::{Exits, Instruction as ProbedInstruction, ProbedFunction, Program},
    spelling::means_function,
    symbols::{Disassembler, Listed, Listing},
    unwind::{Caller, Crew, Dump, GeneratedCode, GoScheduler, MachineFrame, Observed, Region, StackMemory, Walked},
};
