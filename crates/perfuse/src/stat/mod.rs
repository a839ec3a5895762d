//! `perfuse stat` as a library: lists of events on a program, sums over intervals and runs, and derived figures.
//!
//! ```
//! use perfuse::stat::{Counters, Metric, Options, Start, Summary};
//! use perfuse::{Target, child::HeldChild, event::parse_list};
//! use std::{process::Command, time::Instant};
//!
//! let mut summary = Summary::default();
//! for _ in 0..3 {
//!     let child = HeldChild::spawn(Command::new("true"))?;
//!     let options = Options::new(parse_list("task-clock,page-faults:u")?, Start::AtExec);
//!     let mut counters = Counters::open(options, &[Target::from(&child)])?;
//!     let started = Instant::now();
//!     child.release()?.wait()?;
//!     let elapsed = started.elapsed();
//!     summary.add(counters.take(elapsed)?, elapsed, None);
//! }
//! for row in summary.table().rows() {
//!     println!("{:?} {} {:?}", row.value(), row.event(), Metric::of(row, summary.table()));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod counters;
mod metric;
mod summary;
mod table;

pub use counters::{Counters, Options, Start};
pub use metric::Metric;
pub use summary::{Summary, Usage};
pub use table::{Row, Spread, Subject, Table};
#[doc(hidden)]
pub use table::{add_doubt, shared_notes};
