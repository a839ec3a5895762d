//! An axum service with cost by route, and with profiles and metrics on a port of their own.
//!
//! `service 127.0.0.1:3000 127.0.0.1:6060` serves until it is ended. Without addresses it sends itself a few requests,
//! and prints what they have cost.

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use perfuse::measure::{Events, Scopes, in_current_scope};
use perfuse_http::{CostLayer, Endpoints, Server};
use perfuse_inprocess::Profiler;
use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let addresses: Vec<String> = std::env::args().skip(1).collect();
    let address = |index: usize| addresses.get(index).map_or("127.0.0.1:0", String::as_str);

    let scopes = Scopes::new(&Events::new("task-clock,page-faults")?);
    let app = Router::new()
        .route("/primes/{limit}", get(primes))
        .route("/sleep", get(|| tokio::time::sleep(Duration::from_millis(20))))
        .route("/block", get(async || std::thread::sleep(Duration::from_millis(20))))
        .layer(CostLayer::new(&scopes));

    let endpoints = Endpoints::in_process(Profiler::builder().frequency(99).start()?, &scopes)?;
    let server = Server::start(TcpListener::bind(address(1))?, endpoints)?;

    let listener = tokio::net::TcpListener::bind(address(0)).await?;
    let service = listener.local_addr()?;
    println!("the service is at http://{service}/, and its figures are at http://{}/", server.address());
    let serving = tokio::spawn(axum::serve(listener, app).into_future());
    if addresses.is_empty() {
        let paths = ["/primes/20000", "/primes/50000", "/sleep", "/block"];
        tokio::task::spawn_blocking(move || paths.iter().try_for_each(|path| visit(service, path))).await??;
        println!("{}", scopes.report());
        return Ok(());
    }
    Ok(serving.await??)
}

/// The work leaves the request's task, and still counts for its route.
async fn primes(Path(limit): Path<u16>) -> String {
    let is_prime = |&number: &u32| (2..=number.isqrt()).all(|divisor| number % divisor != 0);
    let count = in_current_scope(move || (2..limit.into()).filter(is_prime).count());
    tokio::task::spawn_blocking(count).await.map_or_else(|error| error.to_string(), |count| format!("{count}\n"))
}

fn visit(service: SocketAddr, path: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect(service)?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}
