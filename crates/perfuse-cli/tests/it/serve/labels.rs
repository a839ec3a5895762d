//! The process, cgroup and container of samples.

use super::*;
use crate::common::PERFUSE;

const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// The listing of `/proc` is replaced in a mount namespace of the test's, so that no cgroup of this machine changes.
#[testkit::test(Native, Root, Tool("go"), Tool("mount"))]
fn a_tree_is_labelled_by_process_cgroup_and_container() {
    let children = ["inside", "outside"].map(|name| Running::start(testkit::command("serve_busy").arg(name)));
    let cgroup = format!("/system.slice/docker-{ID}.scope");
    fs::write("cgroup", format!("0::{cgroup}\n")).unwrap();
    testkit::unshare_mounts();
    run(Command::new("mount").args(["--bind", "cgroup", &format!("/proc/{}/cgroup", children[0].pid())]));
    let served = Served::start(&mut perfuse(&format!("serve --listen 0 --tree -p {}", std::process::id())));

    let mut profile = None;
    wait_until("both have samples", || {
        let tags = read_profile(profile.insert(served.get("/debug/pprof/profile?seconds=0.5")), "-tags");
        tags.contains("inside") && tags.contains("outside")
    });
    let tags_of = |name| read_profile(profile.as_ref().unwrap(), &format!("-tags -tagfocus=process={name}"));
    let (inside, outside) = (tags_of("inside"), tags_of("outside"));
    assert!(inside.contains(&format!(": {cgroup}\n")) && inside.contains(&format!(": {ID}\n")), "{inside}");
    assert!(outside.contains("cgroup:") && !outside.contains(ID), "{outside}");
    let labels = format!(r#"{{process="inside",cgroup="{cgroup}",container="{ID}"}}"#);
    assert!(served.get("/metrics").metric("perfuse_cpu_seconds_total", &labels) > 0.0);
}

#[testkit::test(Native)]
fn a_process_that_has_ended_unseen_has_its_parents_cgroup_and_says_so() {
    use std::io::{BufRead, BufReader, Write};
    let mut shell = Running::piped(&mut Command::new("sh"));
    let served = Served::on(&shell, "");
    served.process.signal(libc::SIGSTOP);
    let state = || perfuse::system::TaskStat::of_process(served.process.pid()).unwrap().state;
    wait_until("it has stopped", || state() == b'T');
    writeln!(shell.0.stdin.as_mut().unwrap(), "{} 0.05; echo", testkit::program("split").join(" ")).unwrap();
    BufReader::new(shell.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    served.process.signal(libc::SIGCONT);
    let metrics = served.get("/metrics").text();
    let line = metrics.lines().find(|line| line.contains(r#"process="split""#));
    assert!(line.is_some_and(|line| line.contains(r#"cgroup="/"#) && line.contains("cgroup_from")), "{metrics}");
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn a_cgroup_or_the_whole_machine_is_served_without_idle_time() {
    let group = format!("/sys/fs/cgroup/docker-{ID}.scope");
    fs::create_dir(&group).unwrap();
    let inside = Running::start(testkit::command("serve_busy").arg("inside"));
    fs::write(format!("{group}/cgroup.procs"), inside.pid().to_string()).unwrap();
    let labels = format!(r#"{{process="inside",cgroup="/docker-{ID}.scope",container="{ID}"}}"#);
    // A guest's kernel cannot tell whose a socket is.
    write_token();
    let authorization = format!("Authorization: Bearer {TOKEN}\r\n");
    for (flags, sees_others) in [(format!("-G {group}"), false), ("-a".into(), true)] {
        let served =
            Served::start(&mut perfuse(&format!("serve --listen 0 --token-file token --call-graph fp {flags}")));
        run(testkit::command("split").arg("0.5"));
        let get = |path| http::fetch(served.address, path, &authorization);
        let seconds = |part: &str| get("/metrics").metric("perfuse_cpu_seconds_total", part);
        wait_until("it has samples", || seconds(&labels) > 0.0);
        assert_eq!((seconds("\"split\"") > 0.0, seconds("swapper")), (sees_others, 0.0), "{flags}");
        assert_eq!(get("/debug/pprof/profile?seconds=0.2").status, 200);
    }
    drop(inside);
    fs::remove_dir(group).unwrap();
}

#[testkit::test(Native, Root, Tool("go"), Tool("setpriv"))]
fn the_units_capabilities_name_another_users_functions() {
    const UNIT: &str = include_str!("../../../../../dist/perfuse-serve.service");
    let sets = UNIT.lines().filter_map(|line| line.strip_prefix("CapabilityBoundingSet="));
    let kept: String =
        sets.flat_map(|set| set.split(' ')).map(|name| name.replace("CAP_", ",+").to_lowercase()).collect();
    let line = UNIT.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/perfuse ")).unwrap();
    let [program, flag] = testkit::program("serve_busy");
    let target = Running::start(testkit::nobody(program).arg(flag));
    write_token();
    let words = line.split(' ').filter(|&word| word != "--all-cpus").map(|word| word.replace("/etc/perfuse/", ""));
    let mut command = Command::new("setpriv");
    command.args(["--no-new-privs", &format!("--bounding-set=-all{kept}"), PERFUSE]).args(words);
    let served = Served::start(command.args(["--listen=0", "-p", &target.pid().to_string()]));
    wait_until("it has names", || served.pprof("-top", 0.5).contains("split::sixty"));
}
