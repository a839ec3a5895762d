//! Processes by name, by descent and in lists, and their command lines. Every name is one that only this test uses.

use super::*;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use testkit::{Running, finish, run};

const POSTGRES: &str = "/usr/lib/postgresql";

/// A link to a program, whose processes then have that name.
fn alias(program: impl AsRef<std::path::Path>, prefix: &str) -> String {
    let name = format!("{prefix}{}", std::process::id());
    std::os::unix::fs::symlink(program, &name).unwrap();
    name
}

/// A shell that computes until its folder is gone.
fn spinner(command: &mut Command, tag: &str) -> Running {
    let running = Running::start(command.args(["-c", "while [ -e . ] && [ ! -e stop ]; do :; done", tag]));
    wait_for_cpu(running.pid(), 0.01);
    running
}

/// Records until each of `busy` has worked for a while, and reports by process.
fn record_while(recorder: &mut Command, busy: &[u32]) -> Value {
    _ = fs::remove_file("perf.data");
    let mut recorder = Running::start(recorder);
    wait_for_size("perf.data", 0);
    busy.iter().for_each(|&pid| wait_for_cpu(pid, 0.1));
    recorder.signal(libc::SIGINT);
    assert!(recorder.wait().success());
    report("--no-children --sort pid")
}

fn pids(report: &Value) -> BTreeSet<u32> {
    report["rows"].as_array().unwrap().iter().map(|row| number(&row["pid"]) as u32).collect()
}

fn doubt<'a>(report: &'a Value, code: &str) -> Option<&'a Value> {
    report["doubts"].as_array().unwrap().iter().find(|doubt| doubt["code"] == code)
}

#[testkit::test]
fn a_name_finds_all_its_processes_however_long_it_is() {
    let name = alias("/bin/sh", "a-name-that-the-kernel-cuts-");
    let twin = alias("/bin/sh", "a-name-that-the-kernel-cuts-too-");
    let running = [&name, &name, &twin].map(|name| spinner(&mut Command::new(format!("./{name}")), "x"));
    let wanted = [running[0].pid(), running[1].pid()];
    let report = record_while(&mut perfuse(&format!("record -e cpu-clock --process {name}")), &wanted);
    assert_eq!(pids(&report), wanted.into());
}

#[testkit::test]
fn perfuse_never_finds_itself() {
    let name = alias(PERFUSE, "self");
    let done = finish(Command::new(format!("./{name}")).args(["record", "--process", &name]));
    assert_eq!(done.status.code(), Some(1));
    assert_says(&done, "there is no process called");

    let script = "\"$0\" record -e cpu-clock -p $$ --tree --duration 300ms; true";
    run(Command::new("sh").args(["-c", script, PERFUSE]));
    assert_eq!(samples_of(&report("--sort comm"), "comm", "perfuse"), 0.0);
}

#[testkit::test]
fn a_list_may_have_any_separators_and_processes_that_have_ended() {
    for_each_user(|perfuse| {
        let shell = || {
            let mut shell = Command::new("sh");
            if std::env::current_dir().unwrap().ends_with("nobodys") {
                shell = testkit::nobody("/bin/sh");
            }
            spinner(&mut shell, "x")
        };
        let running = [shell(), shell()];
        let [first, second] = [running[0].pid(), running[1].pid()];
        // Until it is waited for, no other process gets its id.
        let ended = Running::start(&mut Command::new("true"));
        testkit::wait_until("it has ended", || !perfuse::system::is_alive(ended.pid()));
        let list = format!("{first}\n{} {second},2147483646\n", ended.pid());
        let report = record_while(perfuse("record -e cpu-clock -p").arg(list), &[first, second]);
        assert_eq!(pids(&report), [first, second].into());
        let message = doubt(&report, "targets_ended").unwrap()["message"].as_str().unwrap();
        assert!(message.ends_with(&format!("{}, 2147483646", ended.pid())), "{message}");
    });
    let done = finish(perfuse("record -p").arg(""));
    assert_eq!(done.status.code(), Some(2));
    assert_says(&done, "the list is empty");
}

#[testkit::test(Root)]
fn another_users_processes_of_that_name_are_left_out_with_a_doubt() {
    open_folder("open");
    std::env::set_current_dir("open").unwrap();
    let name = alias("/bin/sh", "mixed");
    let roots = spinner(&mut Command::new(format!("./{name}")), "x");
    let own = spinner(Command::new(format!("./{name}")).uid(65534).gid(65534), "x");
    let report =
        record_while(testkit::nobody(PERFUSE).args(["record", "-e", "cpu-clock", "--process", &name]), &[own.pid()]);
    assert_eq!(pids(&report), [own.pid()].into());
    let message = doubt(&report, "targets_forbidden").unwrap()["message"].as_str().unwrap();
    assert!(message.ends_with(&roots.pid().to_string()), "{message}");
}

/// One of PostgreSQL's programs, run in the folder `server` by a user who is not root.
pub(super) fn postgres(program: impl AsRef<std::path::Path>, args: &str) -> Command {
    let version = fs::read_dir(POSTGRES).unwrap().map(|entry| entry.unwrap().path()).max().unwrap();
    let mut command = Command::new(version.join("bin").join(program));
    command.args(args.split(' ')).current_dir("server").env_clear();
    command.env("PGHOST", fs::canonicalize("server").unwrap()).env("PGUSER", "test").env("PGDATABASE", "postgres");
    if testkit::is_root() {
        command.uid(65534).gid(65534);
    }
    command
}

#[testkit::test(File("/usr/lib/postgresql"), Native)]
fn a_database_under_load_is_found_by_its_parent_and_by_its_name() {
    open_folder("server");
    run(&mut postgres("initdb", "--no-sync --auth trust --username test --no-locale data"));
    let name = alias(PathBuf::from(postgres("postgres", "").get_program()), "pg");
    let socket = fs::canonicalize("server").unwrap();
    let settings = "-D data -F -c listen_addresses= -c dynamic_shared_memory_type=mmap -c autovacuum=off -k";
    let mut server = Running::start(postgres(std::env::current_dir().unwrap().join(&name), settings).arg(socket));
    testkit::wait_until("it answers", || finish(&mut postgres("pg_isready", "-q")).status.success());
    run(&mut postgres("pgbench", "--initialize --quiet"));
    let load = Running::start(&mut postgres("pgbench", "--select-only --no-vacuum --client 2 --time 120"));
    let mut backends = Vec::new();
    testkit::wait_until("both clients work", || {
        let query = "select pid from pg_stat_activity where query like 'SELECT abalance%'";
        let listed = run(postgres("psql", "--no-psqlrc -Atc").arg(query)).stdout;
        backends = listed.lines().map(|pid| pid.parse().unwrap()).collect();
        backends.len() == 2
    });

    let parent = server.pid();
    let alone = record_while(&mut perfuse(&format!("record -e cpu-clock -p {parent}")), &backends);
    assert!(doubt(&alone, "children_left_out").unwrap()["cure"].as_str().unwrap().contains("--tree"), "{alone}");
    for targets in [format!("-p {parent} --tree"), format!("--process {name}")] {
        let all = record_while(&mut perfuse(&format!("record -e cpu-clock {targets}")), &backends);
        assert!(backends.iter().all(|pid| pids(&all).contains(pid)), "{targets}: {all}");
        assert_eq!(doubt(&all, "children_left_out"), None);
        assert!(share(&folded("--cmdline [local]"), "PostgresMain") > 90.0);
    }
    drop(load);
    server.signal(libc::SIGINT);
    assert!(server.wait().success());
}

#[testkit::test]
fn command_lines_tell_processes_apart_and_stay_out_of_shared_files() {
    let spin = "echo $$ > $0.new; mv $0.new $0.pid; while [ ! -e stop ]; do :; done";
    fs::write("build.sh", format!("for unit in secret-a secret-b; do sh -c '{spin}' $unit & done; wait")).unwrap();
    let mut recorder = Running::start(&mut perfuse("record -e cpu-clock sh build.sh"));
    let units = ["secret-a", "secret-b"].map(|unit| {
        let file = format!("{unit}.pid");
        testkit::wait_until("it runs", || fs::exists(&file).unwrap());
        fs::read_to_string(file).unwrap().trim().parse::<u32>().unwrap()
    });
    // Once a process has samples in the file, the recorder has seen it begin.
    let has_both = || units.iter().all(|pid| pids(&report("--no-children --sort pid")).contains(pid));
    testkit::wait_until("both are recorded", has_both);
    wait_for_cpu(units[0], 0.2);
    stop_forever();
    assert!(recorder.wait().success());

    let table = report("--no-children --sort pid,cmdline");
    for (unit, pid) in ["secret-a", "secret-b"].into_iter().zip(units) {
        let row = table["rows"].as_array().unwrap().iter().find(|row| row["pid"] == pid).unwrap();
        assert_eq!(row["cmdline"], format!("sh -c {spin} {unit}"));
        assert!(
            pids(&report(&format!("--no-children --sort pid --cmdline {unit}")))
                .is_disjoint(&units.into_iter().filter(|&other| other != pid).collect())
        );
    }
    for format in ["svg", "html", "pprof", "firefox", "perfetto", "folded"] {
        run(&mut perfuse(&format!("report --no-inline --cmdline secret-a --sort cmdline --format {format} -o shared")));
        let unpacked = finish(Command::new("gzip").args(["-dcf", "shared"])).stdout;
        assert!(unpacked.len() > 50 && !unpacked.contains("secret"), "{format}");
    }
}

#[testkit::test]
fn samples_without_a_command_line_are_a_doubt() {
    crate::report::made::example();
    let report = report("--cmdline app");
    assert!(report["samples"] == 0 && doubt(&report, "no_command_line").unwrap()["share"] == 1.0, "{report}");
}
