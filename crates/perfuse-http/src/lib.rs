//! Profiles and Prometheus metrics over HTTP, and a tower layer for cost by route.
//!
//! | to | use |
//! |---|---|
//! | charge each request of an axum or hyper service to its route | `CostLayer` |
//! | serve this process's profiles and the routes' metrics | `Endpoints::in_process` |
//! | serve those of other processes, as `perfuse serve` does | [`Sampler`] |
//! | give the endpoints a port of their own | `Server` |
//!
//! [`Endpoints`] lists the paths, and says who is answered.
//!
//! | feature | adds |
//! |---|---|
//! | `inprocess`, by default | `CostLayer` and `Endpoints::in_process` |
//! | `server`, by default | `Server` |
//! | `axum` | the layer takes its routes from axum's router |

mod access;
mod endpoints;
mod exposition;
#[cfg(feature = "inprocess")]
mod inprocess;
mod job;
#[cfg(feature = "inprocess")]
mod layer;
mod query;
mod reply;
mod sampler;
#[cfg(feature = "server")]
mod server;
mod source;

pub use access::Token;
pub use endpoints::{Endpoints, ResponseFuture};
#[cfg(feature = "inprocess")]
pub use layer::{CostBody, CostFuture, CostLayer, CostService};
pub use sampler::Sampler;
#[cfg(feature = "server")]
pub use server::Server;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The examples of the manual run as tests.
#[cfg(all(doctest, feature = "axum", feature = "server"))]
#[doc = include_str!("../../../docs/serve.md")]
struct Manual;
