//! Samples from `perf_event_open` as [Perfetto](https://perfetto.dev) traces.
//!
//! A [`Producer`] serves the `linux.perf` data source to a running tracing service, in place of `traced_perf`.
//! [`export`] writes the same packets from a `perf.data` file, with no service.
//!
//! ```no_run
//! use std::os::{fd::AsFd, unix::net::UnixStream};
//!
//! // Serves until `stop` is dropped or written to.
//! let (stop, stopped) = UnixStream::pair()?;
//! let producer = perfuse_perfetto::Producer::new().confine_to(std::process::id());
//! let thread = std::thread::spawn(move || producer.run(stopped.as_fd(), |line| eprintln!("{line}")));
//! // The work to be profiled goes here.
//! drop(stop);
//! thread.join().unwrap()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod connection;
mod error;
mod export;
mod os;
mod producer;
mod proto;
mod session;
mod sink;
mod stream;
mod targets;
mod transport;

pub use error::{Error, ErrorKind};
pub use export::{Include, export, export_with};
pub use producer::Producer;
