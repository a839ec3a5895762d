//! Cost by route.

use super::{Service, scopes};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::get;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use perfuse::measure::{Scopes, in_current_scope};
use perfuse_http::CostLayer;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};
use testkit::http::{self, Answer};
use testkit::{FreshPages, assert_near, wait_until};
use tower_layer::Layer;

const STEP: Duration = Duration::from_millis(40);

fn calls(scopes: &Scopes) -> Vec<(String, u64)> {
    scopes.report().scopes().iter().map(|scope| (scope.name().into(), scope.calls())).collect()
}

#[testkit::test(Native, TimeShares)]
fn routes_that_spin_sleep_block_and_spawn_are_charged_their_times_under_load() {
    // A sleep lasts longer than was asked on a busy machine, so each is timed where it happens.
    static SLEPT: Mutex<Duration> = Mutex::new(Duration::ZERO);
    static BLOCKED: Mutex<Duration> = Mutex::new(Duration::ZERO);
    let sleep = async || {
        let start = Instant::now();
        tokio::time::sleep(STEP).await;
        *SLEPT.lock().unwrap() += start.elapsed();
    };
    let block = async || {
        let start = Instant::now();
        thread::sleep(STEP);
        *BLOCKED.lock().unwrap() += start.elapsed();
    };
    let spawn = async || tokio::task::spawn_blocking(in_current_scope(|| testkit::spin(STEP))).await.unwrap();
    let scopes = scopes();
    let app = Router::new()
        .route("/spin", get(async || testkit::spin(STEP)))
        .route("/sleep", get(sleep))
        .route("/block", get(block))
        .route("/spawn", get(spawn));
    let service = Service::start(app.layer(CostLayer::new(&scopes)), 2);
    thread::scope(|clients| {
        for path in ["/spin", "/sleep", "/block", "/spawn"].repeat(2) {
            clients.spawn(move || (0..5).for_each(|_| drop(http::get(service.address, path))));
        }
    });

    let report = scopes.report();
    let route = |path| report.get(&[&format!("GET {path}")]).unwrap();
    let cpu = |path| Duration::from_nanos(route(path).cost()["task-clock"].value().unwrap());
    let sleeping = route("/sleep").times();
    for (what, charged, known) in [
        ("spin", cpu("/spin"), STEP * 10),
        ("spawn", cpu("/spawn"), STEP * 10),
        ("block", route("/block").times().blocked(), *BLOCKED.lock().unwrap()),
        ("sleep", sleeping.idle() + sleeping.waiting(), *SLEPT.lock().unwrap()),
    ] {
        assert_near(&format!("{what} in\n{report}"), charged.div_duration_f64(known), 1.0, 0.05);
    }
    assert!(cpu("/sleep") + cpu("/block") < STEP / 2, "{report}");
}

#[testkit::test]
fn no_client_can_make_up_a_route() {
    let scopes = scopes();
    let users = Router::new().route("/{id}", axum::routing::any(async || ()));
    let service = Service::start(Router::new().nest("/users", users).layer(CostLayer::new(&scopes)), 1);
    for line in ["GET /users/1", "GET /users/2?a=b", "PUT /users/3", "BREW /users/4", "GET /a", "GET /b"] {
        Answer::read(http::send(service.address, format!("{line} HTTP/1.0\r\n\r\n"))).unwrap();
    }
    let expected = [("GET /users/{id}", 2), ("PUT /users/{id}", 1), ("[other]", 3)];
    assert_eq!(calls(&scopes), expected.map(|(name, calls)| (name.into(), calls)));
}

#[testkit::test]
fn a_request_whose_client_has_left_is_charged_what_it_did() {
    let scopes = scopes();
    let hang = async || {
        FreshPages::new(1000).touch();
        std::future::pending::<()>().await;
    };
    let service = Service::start(Router::new().route("/", get(hang)).layer(CostLayer::new(&scopes)), 1);
    let client = http::ask(service.address, "/", "");
    let route = || scopes.report().get(&["GET /"]).cloned();
    wait_until("it has run", || route().is_some_and(|route| route.cost()["page-faults"].value() >= Some(1000)));
    assert_eq!(route().unwrap().latency().count(), 0);
    drop(client);
    wait_until("it has ended", || route().unwrap().latency().count() == 1);
}

/// A body of unknown length that faults 1,000 times for each of its frames.
struct Stream {
    frames: u32,
}

impl http_body::Body for Stream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Infallible>>> {
        let Some(left) = self.frames.checked_sub(1) else { return Poll::Ready(None) };
        self.frames = left;
        FreshPages::new(1000).touch();
        Poll::Ready(Some(Ok(http_body::Frame::data("x".into()))))
    }
}

/// It faults 500 times before it has a future.
#[derive(Clone)]
struct Streaming;

impl<B> tower_service::Service<::http::Request<B>> for Streaming {
    type Response = ::http::Response<Body>;
    type Error = Infallible;
    type Future = std::future::Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: ::http::Request<B>) -> Self::Future {
        FreshPages::new(500).touch();
        std::future::ready(Ok(::http::Response::new(Body::new(Stream { frames: 3 }))))
    }
}

#[testkit::test]
fn a_hyper_service_is_charged_by_listed_routes_for_its_call_and_its_stream() {
    let scopes = scopes();
    let layer = CostLayer::new(&scopes).routes(["/files/{*path}"]).unwrap();
    assert!(layer.clone().routes(["/files/{"]).unwrap_err().to_string().contains("\"/files/{\""));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = http::ask(listener.local_addr().unwrap(), "/files/a/b", "");
        let stream = TokioIo::new(listener.accept().await.unwrap().0);
        let service = TowerToHyperService::new(layer.layer(Streaming));
        hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.unwrap();
        client
    });
    assert_eq!(Answer::read(client).unwrap().text(), "xxx");
    assert_eq!(calls(&scopes), [("GET /files/{*path}".into(), 1)]);
    let faults = scopes.report().scopes()[0].cost()["page-faults"].value().unwrap();
    assert_near("faults", faults as f64, 3500.0, 50.0);
}
