//! Whose service is served. The usual paths are in a `/tmp` and a `/run` of the test's own.

use crate::common::PERFUSE;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use testkit::Running;

const ROOT: u32 = 0;
const SERVICE: u32 = 61_001;
const STRANGER: u32 = 61_002;
const VARIABLE: &str = "PERFETTO_PRODUCER_SOCK_NAME";

/// A machine with an empty `/tmp` and `/run`.
struct Machine {
    /// Held open, as it may lie under `/tmp`.
    perfuse: File,
}

impl Machine {
    fn new() -> Self {
        let perfuse = File::open(PERFUSE).unwrap();
        testkit::unshare_mounts();
        for (folder, options) in [(c"/tmp", c"mode=1777"), (c"/run", c"mode=755")] {
            let kind = c"tmpfs".as_ptr();
            // SAFETY: all strings end in NUL.
            assert_eq!(unsafe { libc::mount(kind, folder.as_ptr(), kind, 0, options.as_ptr().cast()) }, 0);
        }
        Self { perfuse }
    }

    fn producer(&self) -> Command {
        let mut command = Command::new(format!("/proc/self/fd/{}", self.perfuse.as_raw_fd()));
        command.args(["producer", "--pid", &std::process::id().to_string()]);
        command.env_remove(VARIABLE).current_dir("/").stderr(Stdio::piped());
        command
    }
}

fn folder(path: &str, owner: u32, mode: u32) {
    fs::create_dir(path).unwrap();
    chown(path, Some(owner), None).unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// A socket on which `user` listens, and to which anyone may connect.
fn listen(name: &str, user: u32) -> UnixListener {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, net::SocketFlags::CLOEXEC, None).unwrap();
    match name.strip_prefix('@') {
        Some(name) => net::bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes()).unwrap()).unwrap(),
        None => {
            net::bind(&socket, &SocketAddrUnix::new(name).unwrap()).unwrap();
            fs::set_permissions(name, Permissions::from_mode(0o777)).unwrap();
        }
    }
    let as_user = std::thread::spawn(move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(user)).unwrap();
        net::listen(&socket, 8).unwrap();
        socket
    });
    as_user.join().unwrap().into()
}

/// Whether the next producer to connect sends anything.
fn is_served(listener: &UnixListener) -> bool {
    let (mut connection, _) = listener.accept().unwrap();
    connection.read(&mut [0]).unwrap() == 1
}

fn serves(producer: &mut Command, listener: UnixListener) -> bool {
    let _running = Running::start(producer);
    is_served(&listener)
}

#[testkit::test(Root)]
fn another_users_socket_in_tmp_gets_nothing_and_the_real_service_is_served_after_it() {
    let machine = Machine::new();
    let squatter = listen("/tmp/perfetto-producer", STRANGER);
    let mut producer = Running::start(&mut machine.producer());
    assert!(!is_served(&squatter));
    let mut log = BufReader::new(producer.0.stderr.take().unwrap()).lines();
    let complaint = log.next().unwrap().unwrap();
    assert!(complaint.contains("user 61002's and others can write to /tmp; to serve it, name the"), "{complaint}");

    fs::remove_file("/tmp/perfetto-producer").unwrap();
    assert!(is_served(&listen("/tmp/perfetto-producer", ROOT)));
    fs::remove_file("/tmp/perfetto-producer").unwrap();
    assert!(!is_served(&listen("/tmp/perfetto-producer", STRANGER)));
}

#[testkit::test(Root)]
fn another_users_service_is_served_only_where_nobody_else_can_write() {
    let machine = Machine::new();
    folder("/run/perfetto", SERVICE, 0o755);
    assert!(serves(&mut machine.producer(), listen("/run/perfetto/traced-producer.sock", SERVICE)));

    folder("/run/group", ROOT, 0o775);
    folder("/run/strangers", STRANGER, 0o755);
    folder("/run/open", ROOT, 0o777);
    folder("/run/open/roots", ROOT, 0o755);
    folder("/tmp/roots", ROOT, 0o755);
    folder("/tmp/first-come", SERVICE, 0o755);
    symlink("/tmp", "/run/to-tmp").unwrap();
    symlink("perfetto", "/run/to-perfetto").unwrap();
    symlink("/run/perfetto", "/tmp/to-perfetto").unwrap();
    let abstract_name = format!("@perfuse-trust-{}", std::process::id());
    for (name, expected) in [
        ("/tmp/roots/a", true),
        ("/run/to-perfetto/b", true),
        ("/run/group/c", false),
        ("/run/strangers/d", false),
        ("/run/open/roots/e", false),
        ("/tmp/first-come/f", false),
        ("/run/to-tmp/g", false),
        ("/tmp/to-perfetto/h", false),
        (&abstract_name, false),
    ] {
        assert_eq!(serves(machine.producer().env(VARIABLE, name), listen(name, SERVICE)), expected, "{name}");
    }
}

#[testkit::test(Root)]
fn a_named_socket_is_trusted_for_the_user_who_first_answers() {
    let machine = Machine::new();
    let service = listen("/tmp/named", SERVICE);
    let _producer = Running::start(machine.producer().args(["--socket", "/tmp/named"]));
    assert!(is_served(&service));
    for (user, expected) in [(STRANGER, false), (SERVICE, true)] {
        fs::remove_file("/tmp/named").unwrap();
        assert_eq!(is_served(&listen("/tmp/named", user)), expected, "{user}");
    }
}

#[testkit::test(Root)]
fn a_producer_that_is_not_root_keeps_the_same_rules() {
    let machine = Machine::new();
    for (user, expected) in [(STRANGER, false), (SERVICE, true), (ROOT, true)] {
        let listener = listen("/tmp/perfetto-producer", user);
        assert_eq!(serves(machine.producer().uid(SERVICE).gid(SERVICE), listener), expected, "{user}");
        fs::remove_file("/tmp/perfetto-producer").unwrap();
    }
}
