//! What the layer and the profiler take from a service whose requests compute for 200 µs. `cargo xtask bench layer` runs it.

use axum::Router;
use axum::routing::get;
use perfuse::measure::{Events, Scopes};
use perfuse::system::TaskStat;
use perfuse_http::{CostLayer, Endpoints};
use perfuse_inprocess::Profiler;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};
use testkit::{Goal, Running, figure};

const WORK: Duration = Duration::from_micros(200);
const WARM_UP: Duration = Duration::from_millis(400);
const ROUND: Duration = Duration::from_secs(1);
const PAIRS: usize = 21;
/// Enough that the service's one worker never waits.
const CONNECTIONS: usize = 16;

static SERVED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
struct Round {
    per_second: f64,
    /// Of all threads, the profiler's too.
    per_cpu_second: f64,
}

fn main() {
    if let Some(address) = env::args().find_map(|word| word.strip_prefix("--load=").map(String::from)) {
        return load(&address);
    }
    let turns = turns_in(WORK);
    let bare = Router::new().route("/work/{id}", get(async move || work(turns)));
    let scopes = Scopes::new(&Events::new("task-clock,page-faults").expect("software events"));
    let measured = || {
        let profiler = Profiler::builder().frequency(99).start().expect("the profiler");
        let _endpoints = Endpoints::in_process(profiler, &scopes).expect("the endpoints");
        round(bare.clone().layer(CostLayer::new(&scopes)))
    };
    let pairs: Vec<_> = (0..PAIRS).map(|_| (round(bare.clone()), measured())).collect();
    assert!(scopes.report().get(&["GET /work/{id}"]).is_some(), "the layer has seen no request");

    let row = |what: &str, rate: fn(Round) -> f64, goal| {
        let [_, without, _] = quartiles(pairs.iter().map(|&(without, _)| rate(without)));
        let [low, kept, high] = quartiles(pairs.iter().map(|&(without, with)| 100.0 * rate(with) / rate(without)));
        let detail = format!("{without:.0} without; the middle half of {PAIRS} pairs is from {low:.1} to {high:.1}%");
        figure(&format!("{what}, % kept with the layer and the profiler at 99 Hz"), kept, goal, &detail);
    };
    row("requests a second", |round| round.per_second, Goal::AtLeast(97.0));
    row("requests a second of CPU time", |round| round.per_cpu_second, Goal::None);
}

#[inline(never)]
fn work(turns: u64) {
    testkit::spin_turns(turns);
    SERVED.fetch_add(1, Ordering::Relaxed);
}

fn turns_in(time: Duration) -> u64 {
    const TRIAL: u64 = 100_000_000;
    let start = testkit::thread_cpu_time();
    work(TRIAL);
    (TRIAL as f64 * time.div_duration_f64(testkit::thread_cpu_time() - start)) as u64
}

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
}

fn round(app: Router) -> Round {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("tokio");
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("a port");
    let flag = format!("--load={}", listener.local_addr().expect("its address"));
    runtime.spawn(axum::serve(listener, app).into_future());
    let _client = Running::start(Command::new(env::current_exe().expect("this program")).arg(flag));
    thread::sleep(WARM_UP);

    let cpu_seconds = || TaskStat::of_process(std::process::id()).expect("procfs").cpu_time as f64 / 1e9;
    let (start, cpu_before, served_before) = (Instant::now(), cpu_seconds(), SERVED.load(Ordering::Relaxed));
    thread::sleep(ROUND);
    let served = (SERVED.load(Ordering::Relaxed) - served_before) as f64;
    Round { per_second: served / start.elapsed().as_secs_f64(), per_cpu_second: served / (cpu_seconds() - cpu_before) }
}

/// Keeps a request under way on each connection. It is a process of its own, so that it is not sampled.
fn load(address: &str) {
    let connect = |_| TcpStream::connect(address).expect("the service");
    let mut connections: Vec<_> = (0..CONNECTIONS).map(connect).collect();
    let ask = |stream: &mut TcpStream| stream.write_all(b"GET /work/1 HTTP/1.1\r\nHost: localhost\r\n\r\n").is_ok();
    // A response has no body, and comes in one piece.
    let is_answered = |stream: &mut TcpStream| stream.read(&mut [0; 1024]).is_ok_and(|bytes| bytes > 0);
    let mut is_serving = connections.iter_mut().all(ask);
    while is_serving {
        is_serving = connections.iter_mut().all(|stream| is_answered(stream) && ask(stream));
    }
}
