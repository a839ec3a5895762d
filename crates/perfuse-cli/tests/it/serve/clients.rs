//! Clients that are slow, that vanish, or that make no sense.

use super::*;
use std::io::Read;

#[testkit::test]
fn malformed_requests_are_refused_and_it_serves_on() {
    let target = idle();
    let served = Served::on(&target, "");
    let huge = format!("GET / HTTP/1.1\r\nHost: localhost\r\nX: {}\r\n\r\n", "x".repeat(100_000));
    for (request, status) in [
        (&b"\x16\x03\x01\x02\x00\xff\r\n\r\n"[..], 400),
        (b"GET /metrics HTTP/1.1\r\nHost localhost\r\n\r\n", 400),
        (huge.as_bytes(), 431),
        (b"GET /metrics HTTP/1.1\r\n\r\n", 403),
        (b"POST /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n", 405),
        (b"GET /../../etc/passwd HTTP/1.1\r\nHost: localhost\r\n\r\n", 404),
        (b"GET /debug/pprof/cmdline HTTP/1.1\r\nHost: localhost\r\n\r\n", 404),
        (b"GET /debug/pprof/profile?seconds=%3Cscript%3E HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
    ] {
        let answer = Answer::read(http::send(served.address, request)).unwrap();
        assert_eq!(answer.status, status, "{}", request[..9].escape_ascii());
        assert!(!answer.text().contains("script") && !answer.text().contains("passwd"), "{answer:?}");
    }
    assert_eq!(served.get("/metrics").metric("perfuse_responses_total", "404"), 2.0);
}

#[testkit::test]
fn slow_clients_lock_nobody_out_and_end_no_profile() {
    let target = idle();
    let served = Served::on(&target, "");
    let at_rest = served.descriptors();
    let profile = http::ask(served.address, "/debug/pprof/profile?seconds=170", "");
    wait_until("the profile has begun", || served.requests() == 1);
    let mut slow: Vec<_> = (0..300).map(|_| http::send(served.address, "GET /metrics HTTP/1.1\r\nHo")).collect();
    served.get("/metrics");
    assert!(served.descriptors() < at_rest + 80, "{} after {at_rest}", served.descriptors());
    // The newest was not pushed out, and is closed when its time is up.
    _ = slow.last_mut().unwrap().read_to_end(&mut Vec::new());
    drop(target);
    assert_eq!(Answer::read(profile).unwrap().status, 200);
}

#[testkit::test]
fn profiles_past_the_limit_are_refused_until_clients_vanish() {
    let target = idle();
    let served = Served::on(&target, "");
    let waiting: Vec<_> = (0..8).map(|_| http::ask(served.address, "/debug/pprof/profile?seconds=300", "")).collect();
    wait_until("all have begun", || served.requests() == 8);
    let refused = http::fetch(served.address, "/debug/pprof/viewer?seconds=300", "");
    assert!(refused.status == 429 && refused.head.contains("retry-after"), "{refused:?}");
    served.get("/metrics");
    drop(waiting);
    wait_until("their work has ended", || served.requests() == 0);
    served.get("/debug/pprof/profile?seconds=0.01");
}
