//! Compares commands by time, memory and perf events, with confidence intervals. This is `perfuse bench` as a library.
//!
//! The commands run in rounds, each once a round and in a new random order, so that a machine which speeds up or slows
//! down favours none. Each is compared with the first, round by round.
//!
//! ```
//! use perfuse_bench::{Benchmark, CommandLine};
//!
//! let commands = [CommandLine::parse("true")?, CommandLine::parse("sleep 0.01")?];
//! let report = Benchmark::new(commands).runs(10).run()?;
//! println!("{report}");
//! # Ok::<(), perfuse_bench::Error>(())
//! ```

mod benchmark;
mod case;
mod command;
mod compare;
mod counters;
mod error;
mod hyperfine;
mod json;
mod launcher;
mod machine;
mod measurement;
mod render;
mod report;
mod stats;

pub use benchmark::Benchmark;
pub use case::{Case, Parameter};
pub use command::CommandLine;
pub use compare::{Comparison, Verdict};
pub use error::{Error, ErrorKind};
pub use hyperfine::TimeUnit;
pub use launcher::Sink;
pub use measurement::{MAX_RSS, Measurement, Metric, WALL_TIME};
pub use report::Report;
