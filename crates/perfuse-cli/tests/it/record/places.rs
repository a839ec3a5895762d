//! Where files go: never over one another, over an input, or where another user has aimed them.

use super::*;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown, symlink};
use std::process::Stdio;
use testkit::{Running, finish, run, wait_until};

const STRANGER: u32 = 12_345;

#[track_caller]
fn assert_refused(command: &mut Command, status: i32, words: &str) {
    let done = finish(command);
    assert!(done.status.code() == Some(status) && done.stderr.contains(words), "{command:?}: {done:?}");
    assert!(!fs::exists("ran").unwrap());
}

fn plant_link(name: &str, target: &str) {
    symlink(target, name).and_then(|()| lchown(name, Some(STRANGER), None)).unwrap();
}

/// Starts a copy of `sh` that is called `name`, which computes until the file `stop` appears.
fn start_named(mut command: Command, name: &str) -> Running {
    fs::copy("/bin/sh", name).unwrap();
    command.args(["--", &format!("./{name}"), "-c", "echo $$ > $0.pid; while [ ! -e stop ]; do :; done", name]);
    Running::start(command.stderr(Stdio::piped()))
}

#[testkit::test]
fn runs_in_one_folder_keep_their_own_files_and_tables() {
    for_each_user(|perfuse| {
        let names = ["alpha", "bravo", "delta"];
        let runs = names.map(|name| start_named(perfuse("profile"), name));
        for name in names {
            let pid = || fs::read_to_string(format!("{name}.pid")).ok()?.trim().parse().ok();
            wait_until("the program runs", || pid().is_some());
            wait_for_cpu(pid().unwrap(), 0.05);
        }
        assert_refused(&mut perfuse("record -o perf.data touch ran"), 125, "another run");
        stop_forever();

        let is_only_of = |text: &str, name| names.iter().all(|other| text.contains(other) == (*other == name));
        for (mut running, name) in runs.into_iter().zip(names) {
            let said = std::io::read_to_string(running.0.stderr.take().unwrap()).unwrap();
            assert!(running.wait().success() && is_only_of(&said, name), "{said}");
            let recording = said.split(" samples to ").nth(1).unwrap().split(' ').next().unwrap();
            assert!(is_only_of(&report(&format!("-i {recording}"))["rows"].to_string(), name));
            let picture = recording.replace("perf.data", "flamegraph") + ".svg";
            assert!(is_only_of(&fs::read_to_string(picture).unwrap(), name));
        }
    });
}

#[testkit::test]
fn one_file_cannot_play_two_parts() {
    for_each_user(|perfuse| {
        run(&mut perfuse("record -o a.data true"));
        let recording = fs::read("a.data").unwrap();
        symlink("a.data", "soft").and_then(|()| fs::hard_link("a.data", "hard")).unwrap();
        symlink(".", "here").and_then(|()| symlink("absent", "dangling")).unwrap();
        fs::copy("/bin/true", "program").unwrap();
        for args in [
            "profile -o a.data --svg ./a.data touch ran",
            "profile -o a.data --html soft touch ran",
            "profile -o a.data --svg hard touch ran",
            "profile -o a.data --svg a.data.old touch ran",
            "profile -o new --html here/new touch ran",
            "profile --svg dangling --html absent touch ran",
            "profile -o ./flamegraph.svg touch ran",
            "profile --svg program ./program",
            "stat -o program ./program",
            "bench -o new --save here/new true",
            "report -i a.data -o hard",
            "script -i soft -o here/a.data",
            "diff soft hard -o a.data",
        ] {
            assert_refused(&mut perfuse(args), 2, "name");
        }
        for verb in ["report", "script"] {
            let input = File::open("a.data").unwrap();
            assert_refused(perfuse(&format!("{verb} -i - -o a.data")).stdin(input), 2, "standard input");
        }
        for args in ["report -i a.data", "script -i a.data", "record -o a.data touch ran"] {
            let output = File::options().append(true).open("a.data").unwrap();
            assert_refused(perfuse(args).stdout(output), 2, "name");
        }
        assert!(fs::read("a.data").unwrap() == recording);
        run(&mut perfuse("profile --svg /dev/null --html /dev/null true"));
    });
}

#[testkit::test(Tool("mkfifo"))]
fn a_pipe_is_written_to_only_when_it_is_named() {
    for name in ["flamegraph.svg", "flamegraph.html", "perf.data"] {
        run(Command::new("mkfifo").arg(name));
        assert_refused(&mut perfuse("profile touch ran"), 125, name);
        fs::rename(name, "pipe").unwrap();
    }
    let reader = std::thread::spawn(|| fs::read_to_string("pipe").unwrap());
    let done = run(&mut perfuse("profile --svg pipe --html /dev/stdout true"));
    assert!(reader.join().unwrap().contains("<svg") && done.stdout.contains("<html"));
    // As a shell gives it for `>(…)`.
    let script = "\"$0\" report --format svg -o /dev/fd/5 5>&1 > /dev/null";
    assert!(run(Command::new("sh").args(["-c", script, PERFUSE])).stdout.contains("<svg"));
}

#[testkit::test(Root, Tool("mkfifo"))]
fn nobody_writes_where_another_user_has_aimed() {
    for_each_user(|perfuse| {
        run(&mut perfuse("record -o victim true"));
        let victim = fs::read("victim").unwrap();
        for (name, args, status) in [
            ("flamegraph.svg", "profile touch ran", 125),
            ("flamegraph.html", "profile touch ran", 125),
            ("perf.data", "record touch ran", 125),
            ("perf.data", "record --flight-recorder 1s touch ran", 125),
            ("perf.data", "record --switch-output 1s touch ran", 125),
            ("out", "stat -o out touch ran", 125),
            ("out", "bench --save out true", 125),
            ("out", "list -o out", 1),
            ("out", "report -i victim -o out", 1),
            ("out", "script -i victim -o out", 1),
            ("out", "diff victim victim -o out", 1),
            ("perfuse.1", "man .", 1),
        ] {
            for target in ["victim", "absent"] {
                plant_link(name, target);
                assert_refused(&mut perfuse(args), status, "user 12345");
                fs::remove_file(name).unwrap();
            }
        }
        run(Command::new("mkfifo").args(["-m", "666", "pipe"]));
        chown("pipe", Some(STRANGER), None).unwrap();
        assert_refused(&mut perfuse("stat -o pipe touch ran"), 125, "user 12345");

        plant_link("perf.data.old", "victim");
        run(&mut perfuse("record true"));
        run(&mut perfuse("record true"));
        assert!(fs::symlink_metadata("perf.data.old").unwrap().is_file());
        assert!(fs::read("victim").unwrap() == victim && !fs::exists("absent").unwrap());
    });
}

#[testkit::test(Root)]
fn root_follows_a_link_to_a_folder_only_if_its_maker_could_write_there() {
    fs::create_dir("closed").and_then(|()| fs::create_dir("theirs")).unwrap();
    chown("theirs", Some(STRANGER), None).unwrap();
    plant_link("trap", "closed");
    plant_link("shortcut", "theirs");
    assert_refused(&mut perfuse("record -o trap/perf.data touch ran"), 125, "user 12345");
    run(&mut perfuse("record -o shortcut/perf.data true"));
    assert!(fs::exists("theirs/perf.data").unwrap() && fs::read_dir("closed").unwrap().count() == 0);
}

#[testkit::test]
fn a_link_of_ones_own_is_followed_and_ones_own_mode_kept() {
    fs::create_dir("big").and_then(|()| symlink("big/data", "perf.data")).unwrap();
    fs::write("big/picture", "").and_then(|()| symlink("big/picture", "flamegraph.svg")).unwrap();
    fs::set_permissions("big/picture", Permissions::from_mode(0o600)).unwrap();
    run(&mut perfuse("profile true"));
    assert!(fs::read("big/data").unwrap().starts_with(&u64::from_le_bytes(*b"PERFILE2").to_ne_bytes()));
    assert!(fs::read_to_string("big/picture").unwrap().contains("<svg"));
    assert_eq!(fs::metadata("big/picture").unwrap().mode() & 0o7777, 0o600);
}

#[testkit::test(Root)]
fn a_planted_file_passes_on_neither_its_mode_nor_its_owner() {
    for_each_user(|perfuse| {
        let planted = ["perf.data", "flamegraph.svg", "flamegraph.html"];
        for name in planted {
            fs::write(name, "planted").and_then(|()| chown(name, Some(STRANGER), None)).unwrap();
            fs::set_permissions(name, Permissions::from_mode(0o4777)).unwrap();
        }
        let held_open = File::open("flamegraph.svg").unwrap();
        run(&mut perfuse("profile touch usual"));
        run(&mut perfuse("record -o series --switch-output 1s true"));
        run(&mut perfuse("record -o flight --flight-recorder 1s true"));
        let usual = fs::metadata("usual").unwrap();
        for name in names_here().into_iter().filter(|name| name != "perf.data.old") {
            let is_recording = ["perf.data", "series", "flight"].iter().any(|start| name.starts_with(start));
            let file = fs::metadata(&name).unwrap();
            if is_recording || planted.contains(&&*name) {
                let mode = if is_recording { 0o600 } else { usual.mode() & 0o7777 };
                assert_eq!((file.uid(), file.mode() & 0o7777), (usual.uid(), mode), "{name}");
            }
        }
        assert_eq!(std::io::read_to_string(held_open).unwrap(), "planted");
    });
}

#[testkit::test(Root)]
fn a_name_that_cannot_be_taken_costs_neither_the_program_nor_the_recording() {
    fs::set_permissions(".", Permissions::from_mode(0o1777)).unwrap();
    fs::write("perf.data", "root's").unwrap();
    let done = finish(testkit::nobody(PERFUSE).args(["record", "sh", "-c", "exit 7"]));
    let names = names_here();
    assert!(done.status.code() == Some(7) && done.stderr.contains(&names[1]), "{done:?}");
    report(&format!("-i {}", names[1]));
    assert_eq!(fs::read_to_string("perf.data").unwrap(), "root's");
}
