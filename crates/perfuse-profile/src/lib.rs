//! Sums perf samples by call stack, and writes them as tables, flame graphs, pprof and Firefox profiles.
//!
//! ```no_run
//! use perfuse_profile::{Key, Options, Profile, Weight};
//!
//! let profile = Profile::open("perf.data", &Options::new())?;
//! for row in profile.table(&[Key::Symbol]).rows().iter().take(10) {
//!     println!("{:6.2}% {}", row.percent(), row.symbol().unwrap_or_default());
//! }
//! for doubt in profile.doubts() {
//!     eprintln!("note: {doubt}");
//! }
//! profile.write_flame_graph(Weight::Period, "my program", std::fs::File::create("flame.svg")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | read a `perf.data` file | [`Profile::open`], [`Profile::read`] |
//! | sum the samples of a running recorder | [`Builder`] |
//! | see each sample with its names | [`Walk`] |
//! | charge the cost of libraries to the user's code | [`Options::charge_own_code`], [`Profile::own_lines`] |
//! | see a function's lines and instructions | [`Annotator`] |
//! | see who ended each wait | [`Profile::wakeups`] |
//! | see how long calls took | [`Latencies`] |
//! | compare two profiles | [`Diff`] |

mod annotate;
mod build;
mod calls;
mod code;
mod diff;
mod event;
mod export;
mod filter;
mod function;
mod heap;
mod html;
mod intern;
mod labels;
mod latency;
mod model;
mod options;
#[doc(hidden)]
pub mod outline;
mod own;
mod paths;
mod resolve;
mod script;
mod shorten;
mod table;
mod text;
mod tree;
mod trie;
mod waits;
mod walk;
mod weight;

pub use annotate::{Annotation, Annotator, Cost, InlinedCall, Instruction, Line};
pub use build::{Builder, Slice};
pub use calls::CallGraph;
pub use code::{Frame, Location, Module};
pub use diff::{Diff, DiffDoubt};
pub use event::{Event, WholeEvent, whole_events};
pub use filter::Filter;
pub use heap::HeapSize;
pub use html::Page;
pub use latency::{Bucket, Latencies, Latency, SlowCall, Stay};
pub use model::{Profile, StackCounts};
pub use options::Options;
pub use own::{CodeKind, OwnCode, OwnLine};
/// Why a recording could not be read.
pub use perfuse_data::Error;
pub use perfuse_recorder::model::WaitKind;
pub use shorten::{cut_middle, shorten};
pub use table::{Key, Row, Table, UnknownKey};
pub use waits::{Wakeup, Wakeups};
pub use walk::{ResolvedSample, Walk};
pub use weight::{Weight, WeightError};
