//! One connection, which carries one request.

use crate::Endpoints;
use crate::access::Peer;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

const LONGEST_HEAD: usize = 16 << 10;
const TIME_TO_ASK: Duration = Duration::from_secs(10);
/// What a connection may last beyond the longest profile: for looking up names, and for the client to read.
const TIME_TO_ANSWER: Duration = Duration::from_secs(120);

/// How far a connection has come. The earlier stages are the first to give way to new clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// No request has come, or it was refused.
    Unserved,
    Sending,
    Working,
}

#[derive(Debug, Default)]
struct Progress {
    asked: OnceLock<()>,
    succeeded: OnceLock<bool>,
}

/// Dropping it closes the connection.
#[derive(Debug)]
pub(super) struct Connection {
    task: JoinHandle<()>,
    progress: Arc<Progress>,
}

impl Connection {
    pub(super) fn serve(stream: TcpStream, peer: Peer, endpoints: Endpoints) -> Self {
        let progress = Arc::<Progress>::default();
        Self { task: tokio::spawn(serve(stream, peer, endpoints, progress.clone())), progress }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.task.is_finished()
    }

    pub(super) fn stage(&self) -> Stage {
        match (self.progress.asked.get(), self.progress.succeeded.get()) {
            (Some(()), None) => Stage::Working,
            (Some(()), Some(true)) => Stage::Sending,
            _ => Stage::Unserved,
        }
    }

    pub(super) async fn end(mut self) {
        _ = (&mut self.task).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(stream: TcpStream, peer: Peer, endpoints: Endpoints, progress: Arc<Progress>) {
    let lifetime = endpoints.longest_profile.saturating_add(TIME_TO_ASK + TIME_TO_ANSWER);
    let respond = async |request: http::Request<Incoming>| {
        _ = progress.asked.set(());
        let (mut head, _) = request.into_parts();
        head.extensions.insert(peer);
        let reply = endpoints.clone().respond(head).await;
        _ = progress.succeeded.set(reply.status().is_success());
        Ok::<_, Infallible>(reply)
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(TIME_TO_ASK).max_buf_size(LONGEST_HEAD).keep_alive(false);
    let exchange = http.serve_connection(TokioIo::new(stream), service_fn(&respond));
    // Whatever fails here is the client's affair, and hyper has told it where it could.
    _ = tokio::time::timeout(lifetime, exchange).await;
}
