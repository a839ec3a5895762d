//! The debuginfod client does as elfutils' does, against servers of the test's own on the loopback interface.
#![cfg(feature = "debuginfod")]

use crate::files::sh;
use crate::{BASE, PID, mapping};
use perfuse_records::Record;
use perfuse_stacks::{Search, Symbolizer, Tracker};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::{env, fs, thread};

const STRIPPED: &[u8] = include_bytes!("../../examples/frozen/stripped");
const DEBUG_FILE: &[u8] = include_bytes!("../../examples/frozen/program");

/// Prints the name of a function of the stripped program if it gets one, and the doubts.
#[testkit::workload]
fn name_by_debuginfod(_: &[String]) {
    let mut tracker = Tracker::new(Search::recorded().debuginfod_from_env());
    tracker.observe(&Record::Mmap(mapping(PID, &env::current_dir().unwrap().join("stripped"))));
    let mut symbolizer = Symbolizer::new();
    if let Some(symbol) = symbolizer.resolve(&tracker, tracker.space(PID).locate(BASE + 0x250)) {
        print!("{}", symbol.name());
    }
    for doubt in symbolizer.doubts(&tracker) {
        print!("{}: {}", doubt.kind.code(), doubt.detail);
    }
}

/// What the workload prints with these variables and an empty cache.
fn ask(urls: &str, variables: &[(&str, &str)]) -> String {
    fs::write("stripped", STRIPPED).unwrap();
    sh("rm -rf cache");
    let mut command = testkit::command("name_by_debuginfod");
    command.env_clear().env("DEBUGINFOD_URLS", urls).env("DEBUGINFOD_CACHE_PATH", "cache");
    testkit::run(command.envs(variables.iter().copied())).stdout
}

/// Returns the server's address, and the head of each request.
fn serve<S: Read + Write>(
    statuses: &'static [u32],
    wrap: impl Fn(TcpStream) -> S + Send + 'static,
) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (asked, requests) = mpsc::channel();
    let answer = move |mut stream: S, status: u32| -> io::Result<()> {
        let lines = BufReader::new(&mut stream).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        _ = asked.send(lines.collect::<io::Result<Vec<_>>>()?.join("\n"));
        write!(stream, "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", DEBUG_FILE.len())?;
        stream.write_all(DEBUG_FILE)?;
        stream.flush()
    };
    thread::spawn(move || {
        for (stream, &status) in listener.incoming().zip(statuses.iter().cycle()) {
            // A client that does not trust the certificate hangs up.
            _ = answer(wrap(stream.unwrap()), status);
        }
    });
    (address, requests)
}

#[testkit::test]
fn a_failure_is_tried_twice_more_and_a_file_that_is_not_there_is_not() {
    let tries = |statuses, variables| {
        let (address, requests) = serve(statuses, |stream| stream);
        let printed = ask(&format!("http://user:secret@{address}"), variables);
        assert!(!printed.contains("secret"), "{printed}");
        (printed.split(':').next().unwrap().to_owned(), requests.try_iter().count())
    };
    assert_eq!(tries(&[503, 503, 200], &[]), ("freeze".into(), 3));
    assert_eq!(tries(&[503, 503, 503, 200], &[]), ("debuginfod_failed".into(), 3));
    assert_eq!(tries(&[503, 200], &[("DEBUGINFOD_RETRY_LIMIT", "0")]), ("debuginfod_failed".into(), 1));
    assert_eq!(tries(&[404, 200], &[]), (String::new(), 1));
    assert_eq!(tries(&[200], &[("DEBUGINFOD_MAXSIZE", "100")]), ("debuginfod_failed".into(), 1));
}

#[testkit::test]
fn the_headers_in_a_file_are_sent() {
    fs::write("headers", "Authorization: Bearer 123\nno header\nX-Team:  compilers\n").unwrap();
    let (address, requests) = serve(&[200], |stream| stream);
    assert_eq!(ask(&address, &[("DEBUGINFOD_HEADERS_FILE", "headers")]), "freeze");
    let head = requests.try_recv().unwrap();
    assert!(head.contains("\nauthorization: Bearer 123") && head.contains("\nx-team: compilers"), "{head}");
}

#[testkit::test]
fn a_server_whose_files_must_be_signed_is_not_asked() {
    let (address, requests) = serve(&[200], |stream| stream);
    assert!(ask(&format!("ima:enforcing http://{address}"), &[]).starts_with("debuginfod_failed"));
    assert_eq!(requests.try_iter().count(), 0);
    assert_eq!(ask(&format!("ima:enforcing ima:ignore http://{address}"), &[]), "freeze");
}

#[testkit::test]
fn a_server_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let variables = [("DEBUGINFOD_TIMEOUT", "1"), ("DEBUGINFOD_RETRY_LIMIT", "0")];
    let printed = ask(&format!("http://{}", silent.local_addr().unwrap()), &variables);
    assert!(printed.starts_with("debuginfod_failed") && printed.contains("timeout"), "{printed}");
}

#[testkit::test(Tool("readelf"))]
fn a_folder_is_a_server() {
    fs::write("debug", DEBUG_FILE).unwrap();
    sh("install -D debug served/buildid/$(readelf -n debug | sed -n 's/.*Build ID: //p')/debuginfo");
    let here = env::current_dir().unwrap().display().to_string();
    assert_eq!(ask(&format!("file://{here}/empty file://{here}/served/"), &[]), "freeze");
}

#[testkit::test(Tool("openssl"))]
fn https_needs_a_certificate_that_the_system_or_the_user_trusts() {
    sh("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=authority -keyout authority.key -out authority.pem
        $new -subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
    let chain = vec![CertificateDer::from_pem_file("server.pem").unwrap()];
    let key = PrivateKeyDer::from_pem_file("server.key").unwrap();
    #[allow(deprecated)]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let encrypt =
        move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
    let (address, requests) = serve(&[200], encrypt);

    let url = format!("https://{address}");
    let printed = ask(&url, &[]);
    assert!(printed.starts_with("debuginfod_failed") && printed.contains("certificate"), "{printed}");
    assert_eq!(requests.try_iter().count(), 0);
    assert_eq!(ask(&url, &[("SSL_CERT_FILE", "authority.pem")]), "freeze");
}
