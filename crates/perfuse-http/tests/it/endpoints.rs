//! The endpoints inside a service.

use super::{Service, scopes};
use axum::Router;
use axum::routing::get;
use perfuse::measure::{Events, Scopes};
use perfuse_http::{CostLayer, Endpoints, Server, Token};
use perfuse_inprocess::Profiler;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;
use testkit::http::{self, Prometheus};
use testkit::{FreshPages, assert_near, run, wait_until};

const TOKEN: &str = "0123456789abcdef";

fn endpoints(scopes: &Scopes) -> Endpoints {
    Endpoints::in_process(Profiler::builder().frequency(99).debug_info(false).start().unwrap(), scopes).unwrap()
}

fn serve(scopes: &Scopes) -> Server {
    Server::start(TcpListener::bind("127.0.0.1:0").unwrap(), endpoints(scopes)).unwrap()
}

#[inline(never)]
fn crunch() {
    testkit::spin(Duration::from_millis(20));
}

#[testkit::test(Native, Tool("go"))]
fn pprof_fetches_a_routes_samples_from_the_services_own_port_with_the_token() {
    let scopes = scopes();
    let app = Router::new().route("/work/{id}", get(async || crunch())).layer(CostLayer::new(&scopes));
    let endpoints = endpoints(&scopes).token(Token::new(TOKEN).unwrap());
    let app = app.route_service("/debug/pprof/{*rest}", endpoints.clone()).route_service("/metrics", endpoints);
    // With one worker, a profile that blocked it would have no samples of the route.
    let Service { address, _runtime } = Service::start(app, 1);
    assert_eq!(http::fetch(address, "/metrics", "").status, 401);
    let refused = testkit::finish(http::pprof().args(["-top", &format!("http://{address}/debug/pprof/profile")]));
    assert!(refused.stderr.contains("needs the token"), "{}", refused.stderr);

    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let load = thread::spawn(move || {
        while !IS_DONE.load(Ordering::Relaxed) {
            http::get(address, "/work/1");
        }
    });
    let url = format!("http://any:{TOKEN}@{address}/debug/pprof/profile?seconds=1");
    let top = || run(http::pprof().args(["-top", "-tagfocus=label=GET /work/.id.", &url])).stdout;
    wait_until("the route has samples", || top().contains("endpoints::crunch"));
    let page = http::fetch(address, "/debug/pprof/viewer?seconds=1", &format!("Authorization: Bearer {TOKEN}\r\n"));
    assert!(page.head.contains("text/html") && page.text().contains("GET /work/{id}"), "{}", page.head);
    IS_DONE.store(true, Ordering::Relaxed);
    load.join().unwrap();
}

#[testkit::test(Native, Tool("prometheus"), Tool("promtool"))]
fn prometheus_answers_queries_about_routes_and_their_scopes() {
    const HOSTILE: &str = "a\"} 1\n\\<b>é";
    let scopes = scopes();
    let inner = scopes.clone();
    let touch = move || async move {
        FreshPages::new(1000).touch();
        let _scope = inner.enter(HOSTILE);
        FreshPages::new(500).touch();
        thread::sleep(Duration::from_millis(30));
    };
    let service = Service::start(Router::new().route("/touch", get(touch)).layer(CostLayer::new(&scopes)), 1);
    (0..4).for_each(|_| drop(http::get(service.address, "/touch")));
    let server = serve(&scopes);
    http::lint_metrics(&http::get(server.address(), "/metrics"));

    let job = format!("{{job_name: a, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}", server.address());
    let prometheus = Prometheus::start(&format!("scrape_configs: [{job}]"));
    assert_eq!(prometheus.value(r#"perfuse_route_duration_seconds_count{route="GET /touch"}"#), 4.0);
    assert_eq!(prometheus.value(r#"perfuse_route_duration_seconds_bucket{le="0.025"}"#), 0.0);
    assert!(prometheus.value("histogram_quantile(0.5, perfuse_route_duration_seconds_bucket)") > 0.025);
    assert!(prometheus.value(r#"perfuse_route_time_seconds_total{state="blocked"}"#) > 0.11);
    let faults = r#"event=~"page-faults.*""#;
    assert_near("route", prometheus.value(&format!("sum(perfuse_route_events_total{{{faults}}})")), 6000.0, 200.0);
    let of_scope = format!("perfuse_scope_events_total{{{faults},scope={HOSTILE:?}}}");
    assert_near("scope", prometheus.value(&of_scope), 2000.0, 50.0);
}

#[testkit::test(NoPmu)]
fn a_count_that_is_missing_is_no_zero() {
    let scopes = Scopes::new(&Events::new("page-faults,instructions").unwrap());
    drop(scopes.enter("job"));
    // A guest's kernel cannot tell whose a socket is.
    let server = Server::start(TcpListener::bind("127.0.0.1:0").unwrap(), endpoints(&scopes).unguarded()).unwrap();
    let metrics = http::get(server.address(), "/metrics");
    assert_eq!(metrics.metric("perfuse_route_inexact", r#"event="instructions",status="unavailable""#), 1.0);
    assert!(!metrics.text().contains(r#"event="instructions"}"#), "{}", metrics.text());
}

#[testkit::test(Root)]
fn an_ordinary_user_is_answered_and_dropping_the_server_leaves_nothing() {
    testkit::become_nobody();
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let scopes = scopes();
    let before = [count("/proc/self/task"), count("/proc/self/fd")];
    let server = serve(&scopes);
    wait_until("it has samples", || {
        crunch();
        http::get(server.address(), "/metrics").metric("perfuse_samples_total", "") > 0.0
    });
    http::get(server.address(), "/debug/pprof/profile?seconds=0.01");
    drop(server);
    wait_until("threads and descriptors are back", || [count("/proc/self/task"), count("/proc/self/fd")] == before);
}
