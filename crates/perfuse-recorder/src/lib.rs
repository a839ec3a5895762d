//! One stream of samples with unwound call stacks, from running programs or from a `perf.data`.
//!
//! There are two sources, a [`Recorder`] and a [`Replay`]. Both deliver the samples of the [`model`] to a [`Sink`].
//!
//! A [`Config`] starts a [`Recorder`]. A thread of the recorder's own empties the kernel's rings into a bounded queue,
//! and does nothing else. The thread that calls [`Recorder::pump`] puts the records in time order, follows the
//! processes' mappings, unwinds the stacks, and hands the results to a [`Sink`]. [`FileSink`] writes a `perf.data`, and
//! [`FlightSink`] keeps the recent past in memory. Every sample is delivered or counted as lost: see [`Summary`].
//!
//! ```
//! use perfuse::child::HeldChild;
//! use perfuse_recorder::{Config, FileOptions, FileSink};
//! use std::{fs::File, process::Command, time::Duration};
//!
//! # let path = std::env::temp_dir().join(format!("perfuse-doc-{}.data", std::process::id()));
//! let child = HeldChild::spawn(Command::new("true"))?;
//! let mut recorder = Config::new().start(&[(&child).into()])?;
//! let mut file = FileSink::new(File::create(&path)?, &recorder, &FileOptions::new())?;
//! let mut child = child.release()?;
//! while child.try_wait()?.is_none() {
//!     recorder.pump(&mut file, Duration::from_millis(100))?;
//! }
//! let summary = recorder.finish(&mut file)?;
//! file.finish(&recorder, &summary)?;
//! println!("{} samples; {:?}", summary.samples(), summary.notes());
//! # std::fs::remove_file(path)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod file;
mod live;
pub mod model;
mod replay;
mod runtimes;
mod scripts;
mod stages;

pub use file::{FileOptions, FileSink, FlightSink, rotation};
pub use live::{Config, Control, Heap, Probes, Rate, Recorder, Scope, Stacks, Summary};
pub use model::{Context, EventInfo, Loss, LossCause, Sample, Sink, Skip};
pub use replay::{Replay, ReplayOptions, Replayed, Window};
#[doc(hidden)]
pub use scripts::Script;
pub use stages::Tee;
