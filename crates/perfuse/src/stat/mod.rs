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
//!
//! A [`Formula`] brings the events that it needs:
//!
//! ```
//! use perfuse::stat::{Counters, Formula, Options, Start};
//! use perfuse::{Target, event::Catalog};
//!
//! let mut options = Options::new(Vec::new(), Start::Now);
//! options.add_metrics(&Formula::parse_list("faults_per_ms = 1e6 * page-faults:u / task-clock")?, &Catalog::new())?;
//! let mut counters = Counters::open(options, &[Target::ThisThread])?;
//! let started = std::time::Instant::now();
//! std::hint::black_box(vec![1u8; 1 << 20]);
//! for figure in counters.take(started.elapsed())?.figures() {
//!     println!("{}: {:?} ({})", figure.name, figure.value, figure.status);
//! }
//! # Ok::<(), perfuse::Error>(())
//! ```

mod accounts;
mod counters;
mod expression;
mod figure;
mod formula;
mod metric;
mod options;
mod summary;
mod table;
mod topdown;
mod usage;

pub use counters::Counters;
pub use figure::Figure;
pub use formula::Formula;
pub use metric::Metric;
pub use options::{Options, Start};
pub use summary::Summary;
pub use table::{Row, Spread, Subject, Table};
#[doc(hidden)]
pub use table::{add_doubt, shared_notes};
pub use usage::Usage;
