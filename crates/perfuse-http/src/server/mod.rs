//! A listener for the endpoints alone.

mod connection;
mod owner;

use crate::Endpoints;
use crate::access::Peer;
use connection::{Connection, Stage};
use owner::TrustedUsers;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::{self, SocketAddr};
use std::pin::Pin;
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

const MOST_CONNECTIONS: usize = 64;
/// The pause after a failure to accept, such as a lack of descriptors.
const BACK_OFF: Duration = Duration::from_millis(50);
/// How long requests may take to finish when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// Serves [`Endpoints`] over HTTP/1 on a thread of its own, so it answers also while a service's workers are stuck.
///
/// It asks the kernel whose process a client is, so that this user and root need no token. Dropping it closes the port,
/// and gives the requests under way five seconds to finish.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: SocketAddr,
    stop: Option<oneshot::Sender<Infallible>>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Starts to answer the clients of a listener.
    ///
    /// # Errors
    /// If there is no thread or no descriptor to be had.
    pub fn start(listener: net::TcpListener, endpoints: Endpoints) -> io::Result<Self> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let (stop, stopped) = oneshot::channel();
        let (tell, started) = std::sync::mpsc::channel();
        // The runtime is made on the new thread, since the caller's may be another runtime's, which cannot drop one.
        let run = move || {
            let serve = || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                runtime.block_on(async {
                    let listener = TcpListener::from_std(listener)?;
                    _ = tell.send(Ok(()));
                    listen(listener, endpoints, stopped).await;
                    Ok(())
                })
            };
            _ = tell.send(serve());
        };
        let thread = thread::Builder::new().name("perfuse-http".into()).spawn(run)?;
        let outcome: io::Result<()> = started.recv().map_err(io::Error::other)?;
        outcome.map(|()| Self { address, stop: Some(stop), thread: Some(thread) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn listen(listener: TcpListener, endpoints: Endpoints, mut stopped: oneshot::Receiver<Infallible>) {
    let trusted = TrustedUsers::find();
    let mut connections = Vec::new();
    while let Some(accepted) = accept(&listener, &mut stopped).await {
        let Ok((stream, client)) = accepted else {
            tokio::time::sleep(BACK_OFF).await;
            continue;
        };
        let Ok(server) = stream.local_addr() else { continue };
        let peer = Peer { reached: server.ip().to_canonical(), is_trusted: trusted.own(client, server) };
        make_room(&mut connections);
        connections.push(Connection::serve(stream, peer, endpoints.clone()));
        // Its request is read before a flood of later connections can push it out.
        tokio::task::yield_now().await;
    }
    drop(listener);
    connections.retain(|connection| connection.stage() != Stage::Unserved);
    let finish = async {
        for connection in connections {
            connection.end().await;
        }
    };
    _ = tokio::time::timeout(GRACE, finish).await;
}

/// `None` once the server is to stop.
async fn accept(
    listener: &TcpListener,
    stopped: &mut oneshot::Receiver<Infallible>,
) -> Option<io::Result<(TcpStream, SocketAddr)>> {
    poll_fn(|context| match Pin::new(&mut *stopped).poll(context) {
        Poll::Ready(_) => Poll::Ready(None),
        Poll::Pending => listener.poll_accept(context).map(Some),
    })
    .await
}

/// At the limit, closes the oldest of the connections that matter least, so that idle ones cannot lock others out.
fn make_room(connections: &mut Vec<Connection>) {
    connections.retain(Connection::is_open);
    if connections.len() >= MOST_CONNECTIONS
        && let Some(least) = (0..connections.len()).min_by_key(|&index| connections[index].stage())
    {
        connections.remove(least);
    }
}
