//! Clients of HTTP servers on loopback: a bare one, `go tool pprof` and Prometheus.

use crate::{Running, run, wait_until, which};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::{env, fs};

/// A whole response.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Answer {
    /// Reads until the server closes the connection.
    pub fn read(mut stream: TcpStream) -> io::Result<Self> {
        let mut bytes = Vec::new();
        // A server that closes with a part of the request unread resets the connection, after its answer.
        let outcome = stream.read_to_end(&mut bytes);
        let Some(end) = bytes.windows(4).position(|window| window == b"\r\n\r\n") else {
            return Err(outcome.err().unwrap_or(io::ErrorKind::UnexpectedEof.into()));
        };
        let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
        let status = head.split(' ').nth(1).and_then(|code| code.parse().ok()).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { status, head, body: bytes.split_off(end + 4) })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The sum of the series of a metric whose lines contain `part`.
    pub fn metric(&self, name: &str, part: &str) -> f64 {
        let is_wanted = |line: &&str| line.split(['{', ' ']).next() == Some(name) && line.contains(part);
        let value = |line: &str| line.rsplit(' ').next().and_then(|number| number.parse::<f64>().ok());
        self.text().lines().filter(is_wanted).map(|line| value(line).expect("a number")).sum()
    }
}

/// Connects, and sends as much of these bytes as the server takes.
#[track_caller]
pub fn send(server: SocketAddr, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(server).expect("the server listens");
    _ = stream.write_all(bytes.as_ref());
    stream
}

/// Sends a request. Each of the further `headers` ends with CR and LF.
#[track_caller]
pub fn ask(server: SocketAddr, path: &str, headers: &str) -> TcpStream {
    send(server, format!("GET {path} HTTP/1.0\r\nHost: {server}\r\n{headers}\r\n"))
}

/// The answer to a request, whatever its status.
#[track_caller]
pub fn fetch(server: SocketAddr, path: &str, headers: &str) -> Answer {
    Answer::read(ask(server, path, headers)).expect("an answer")
}

/// The answer to a request that must succeed.
#[track_caller]
pub fn get(server: SocketAddr, path: &str) -> Answer {
    let answer = fetch(server, path, "");
    assert_eq!(answer.status, 200, "{path}: {}", answer.text());
    answer
}

/// `go tool pprof`, which keeps what it fetches in the test's folder.
pub fn pprof() -> Command {
    let mut command = Command::new(which("go").expect("the test needs go"));
    command.args(["tool", "pprof"]).env("GOTOOLCHAIN", "local").env("no_proxy", "*");
    command.env("PPROF_TMPDIR", env::current_dir().expect("the test's folder"));
    command
}

/// Has `promtool` check the syntax and the names of metrics.
#[track_caller]
pub fn lint_metrics(metrics: &Answer) {
    fs::write("metrics.txt", &metrics.body).expect("writing the metrics");
    let mut promtool = Command::new(which("promtool").expect("the test needs promtool"));
    run(promtool.args(["check", "metrics"]).stdin(fs::File::open("metrics.txt").expect("the metrics")));
}

/// A Prometheus server with its files in the test's folder.
#[derive(Debug)]
pub struct Prometheus {
    address: SocketAddr,
    _process: Running,
}

impl Prometheus {
    /// Starts it with this YAML, and waits until it is ready.
    pub fn start(config: &str) -> Self {
        fs::write("prometheus.yml", config).expect("writing the config");
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port");
        let mut command = Command::new(which("prometheus").expect("the test needs prometheus"));
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--log.level=warn"]);
        let process = Running::start(command.arg(format!("--web.listen-address={address}")));
        let is_ready = || TcpStream::connect(address).is_ok() && fetch(address, "/-/ready", "").status == 200;
        wait_until("Prometheus is ready", is_ready);
        Self { address, _process: process }
    }

    /// Waits until a query has a result, and gives the value of its first series.
    #[track_caller]
    pub fn value(&self, query: &str) -> f64 {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let mut value = None;
        wait_until(&format!("Prometheus has {query}"), || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            let text = get(self.address, &format!("/api/v1/query?query={encoded}")).text();
            value = text.split_once("\"value\":[").and_then(|(_, rest)| rest.split('"').nth(1)?.parse().ok());
            value.is_some()
        });
        value.expect("the wait has ended")
    }
}
