//! Who is answered.

use super::*;
use crate::common::PERFUSE;
use std::os::unix::process::CommandExt;
use testkit::finish;

const NOBODY: u32 = 65_534;
const STRANGER: u32 = 65_533;

/// Prints the status of a request to an address, with further headers.
#[testkit::workload]
fn serve_client(args: &[String]) {
    print!("{}", http::fetch(args[0].parse().unwrap(), "/metrics", &args[1]).status);
}

fn status_for(user: u32, served: &Served, headers: &str) -> String {
    run(testkit::command("serve_client").args([&served.address.to_string(), headers]).uid(user)).stdout
}

#[testkit::test(Root)]
fn only_its_own_user_and_root_need_no_token() {
    write_token();
    std::os::unix::fs::chown("token", Some(NOBODY), None).unwrap();
    let [program, flag] = testkit::program("serve_busy");
    let target = Running::start(testkit::nobody(program).arg(flag));
    let bearer = format!("Authorization: Bearer {TOKEN}\r\n");
    for (flags, with_token) in [(&[][..], "401"), (&["--token-file=token"], "200")] {
        let mut command = testkit::nobody(PERFUSE);
        let served = Served::start(command.args(["serve", "--listen=0", "-p", &target.pid().to_string()]).args(flags));
        assert_eq!([0, NOBODY, STRANGER].map(|user| status_for(user, &served, "")), ["200", "200", "401"]);
        assert_eq!(status_for(STRANGER, &served, &bearer), with_token);
        assert_eq!(status_for(STRANGER, &served, &bearer.replace('0', "1")), "401");
    }
}

#[testkit::test]
fn it_is_on_loopback_and_answers_no_foreign_host_even_with_the_token() {
    write_token();
    let target = idle();
    let served = Served::on(&target, "--token-file token --allow-host node.example");
    assert!(served.address.ip().is_loopback());
    assert!(run(&mut perfuse("serve --help")).stdout.contains("[default: 127.0.0.1:6060]"));
    let status = |host: &str| {
        let request = format!("GET /metrics HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {TOKEN}\r\n\r\n");
        Answer::read(http::send(served.address, request)).unwrap().status
    };
    assert_eq!(["localhost:1", "node.example:6060", "other.example"].map(status), [200, 200, 403]);
}

#[testkit::test]
fn mistakes_are_named_before_the_program_runs() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    write_token();
    fs::copy("token", "short").unwrap();
    fs::write("short", "secret").unwrap();
    fs::set_permissions("token", Permissions::from_mode(0o644)).unwrap();
    for (flags, status, message) in [
        (&*format!("--listen {}", taken.local_addr().unwrap()), 125, "choose another port"),
        ("--listen node.example:1", 2, "expected a port"),
        ("--allow-host node.example:1", 2, "without a port"),
        ("--token-file token", 125, "token: every user can read"),
        ("--token-file short", 125, "short: a token has 16 to"),
        ("--token-file /dev/zero", 125, "/dev/zero"),
        ("--token-file missing", 125, "missing: No such file"),
    ] {
        let done = finish(&mut perfuse(&format!("serve {flags} -- echo ran")));
        assert_eq!((done.status.code(), &*done.stdout), (Some(status), ""), "{flags}: {}", done.stderr);
        assert!(done.stderr.contains(message), "{flags}: {}", done.stderr);
    }
    assert_eq!(finish(&mut perfuse("serve")).status.code(), Some(2));
}
