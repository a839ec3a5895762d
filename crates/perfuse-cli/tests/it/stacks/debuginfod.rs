//! Debug files from a server of the test's own, on the loopback interface.
#![cfg(feature = "debuginfod")]

use super::{CHAIN, INLINED, UNWOUND, build_id, cc, record, sh};
use crate::common::perfuse;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::{env, fs, thread};

/// Serves the files under the folder `served`. Returns its URL, and the paths that it is asked for.
fn serve() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (asked, paths)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap().to_owned();
            let (status, body) =
                fs::read(format!("served{path}")).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            _ = asked.send(path);
            _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            _ = stream.write_all(&body);
        }
    });
    (url, paths)
}

fn report_with(url: &str, format: &str) -> String {
    let mut command = perfuse(&format!("report --format {format}"));
    command.env("DEBUGINFOD_URLS", url).env("DEBUGINFOD_CACHE_PATH", env::current_dir().unwrap().join("cache"));
    for proxy in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"] {
        command.env_remove(proxy).env_remove(proxy.to_lowercase());
    }
    testkit::run(&mut command).stdout
}

/// Records a stripped `chain`, and serves the debug information of `program` as its own.
fn record_and_publish(program: &str) -> String {
    let path = format!("/buildid/{}/debuginfo", build_id("chain"));
    sh(&format!("objcopy --only-keep-debug {program} debug; install -D debug served{path}; rm debug; strip chain"));
    assert_eq!(record("./chain").with("hot"), 0);
    path
}

#[testkit::test(Tool("cc"), Tool("objcopy"), Arch(UNWOUND))]
fn a_debug_file_is_fetched_once_and_only_when_a_server_is_named() {
    cc("chain", CHAIN, &[]);
    let (path, (url, asked)) = (record_and_publish("chain"), serve());
    assert!(!report_with("", "folded").contains("hot"));
    for _ in 0..2 {
        assert!(report_with(&url, "folded").contains(&INLINED.join(";")));
    }
    assert_eq!(asked.try_iter().filter(|asked| *asked == path).count(), 1);
}

#[testkit::test(Tool("cc"), Tool("objcopy"), Arch(UNWOUND))]
fn a_server_that_sends_another_file_is_not_believed() {
    cc("chain", CHAIN, &[]);
    cc("other", &CHAIN.replace("hot", "new"), &["-O1"]);
    let (_, (url, _asked)) = (record_and_publish("other"), serve());
    let report = report_with(&url, "json");
    assert!(!report.contains("\"middle\"") && report.contains("is another file"), "{report}");
    assert_eq!(sh("find cache -type f"), "");
}
