//! Integration tests of `perfuse-http`. Those of `Sampler` and `Server` are with `perfuse serve`'s.

mod endpoints;
mod layer;

use axum::Router;
use perfuse::measure::{Events, Scopes};
use std::net::SocketAddr;
use tokio::runtime::Runtime;

fn scopes() -> Scopes {
    Scopes::new(&Events::new("task-clock,page-faults").unwrap())
}

/// An axum service on loopback.
struct Service {
    address: SocketAddr,
    _runtime: Runtime,
}

impl Service {
    fn start(app: Router, workers: usize) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(axum::serve(listener, app).into_future());
        Self { address, _runtime: runtime }
    }
}

fn main() -> std::process::ExitCode {
    testkit::main()
}
