//! Nothing that goes wrong with us ends the program, and it keeps the signals that it would have had.

use super::*;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{ChildStderr, Stdio};
use testkit::{Running, finish, limited, run, wait_until};

/// Computes until the file `stop` appears beside its folder, and then ends with status 7.
const UNTIL_STOP: &str = "echo $$ > ../pid; while [ ! -e \"$0\" ]; do :; done; exit 7";

/// A command of ours around that program, whose standard error can be followed.
struct Watched {
    perfuse: Running,
    errors: BufReader<ChildStderr>,
    program: u32,
}

impl Watched {
    /// Runs it in the new folder `inner`.
    fn start(command: &mut Command) -> Self {
        open_folder("inner");
        let stop = std::path::absolute("stop").unwrap();
        command.args(["--", "sh", "-c", UNTIL_STOP]).arg(stop).current_dir("inner").stderr(Stdio::piped());
        let mut perfuse = Running::start(command);
        let errors = BufReader::new(perfuse.0.stderr.take().unwrap());
        let program = || fs::read_to_string("pid").ok()?.trim().parse().ok();
        wait_until("the program runs", || program().is_some());
        Self { perfuse, errors, program: program().unwrap() }
    }

    /// Waits for a line with `words`, and then sees the program go on working.
    #[track_caller]
    fn outlives(&mut self, words: &str) {
        let line = (&mut self.errors).lines().map(Result::unwrap).find(|line| line.contains(words));
        assert!(line.is_some(), "it ended without saying {words:?}");
        wait_for_cpu(self.program, 0.05);
    }

    /// Lets the program end, and gives our status and what else we said.
    fn end(mut self) -> (Option<i32>, String) {
        stop_forever();
        let mut rest = String::new();
        self.errors.read_to_string(&mut rest).unwrap();
        let status = self.perfuse.wait();
        fs::remove_file("stop").and_then(|()| fs::remove_file("pid")).unwrap();
        (status.code(), rest)
    }

    #[track_caller]
    fn fails_twice(mut self, words: &str) {
        self.outlives(words);
        let (status, rest) = self.end();
        assert!(status == Some(125) && rest.contains(words) && rest.contains("status 7"), "{status:?}: {rest}");
    }
}

#[testkit::test]
fn a_limit_on_file_size_ends_the_recording_and_not_the_program() {
    for_each_user(|perfuse| {
        for verb in ["record", "profile"] {
            Watched::start(limited(&mut perfuse(verb), libc::RLIMIT_FSIZE as _, 20_000)).fails_twice("File too large");
            assert!(number(&report("-i inner/perf.data")["samples"]) > 10.0);
        }
        let mut stat = perfuse("stat -I 1 -o counts");
        Watched::start(limited(&mut stat, libc::RLIMIT_FSIZE as _, 2000)).fails_twice("File too large");
    });
}

#[testkit::test(Root, Tool("mount"))]
fn a_full_disk_ends_the_recording_and_not_the_program() {
    testkit::unshare_mounts();
    for_each_user(|perfuse| {
        open_folder("inner");
        run(Command::new("mount").args("-t tmpfs -o size=64k,mode=777 small inner".split(' ')));
        Watched::start(&mut perfuse("record -F 5000")).fails_twice("No space left");
        assert!(number(&report("-i inner/perf.data")["samples"]) > 10.0);
    });
}

#[testkit::test]
fn a_lost_folder_is_told_twice_and_a_lost_file_is_put_back() {
    for_each_user(|perfuse| {
        let mut watched = Watched::start(&mut perfuse("profile"));
        wait_for_size("inner/perf.data", 0);
        fs::remove_file("inner/perf.data").unwrap();
        watched.outlives("has been removed");
        assert_eq!(watched.end().0, Some(7));
        assert!(number(&report("-i inner/perf.data")["samples"]) > 10.0);
        fs::remove_dir_all("inner").unwrap();

        let mut watched = Watched::start(&mut perfuse("record"));
        wait_for_size("inner/perf.data", 0);
        fs::remove_dir_all("inner").unwrap();
        watched.outlives("has been removed");
        let (status, rest) = watched.end();
        assert!(status == Some(125) && rest.contains("cannot complete perf.data"), "{status:?}: {rest}");

        open_folder("series");
        let watched = Watched::start(&mut perfuse("record --switch-output signal -o ../series/perf.data"));
        fs::rename("series", "moved").unwrap();
        watched.perfuse.signal(libc::SIGUSR2);
        watched.fails_twice("ends early");
    });
}

#[testkit::test]
fn a_closed_pipe_costs_neither_the_status_nor_the_pictures() {
    for_each_user(|perfuse| {
        for verb in ["record", "stat -I 1", "profile"] {
            let Watched { mut perfuse, errors, program } = Watched::start(&mut perfuse(verb));
            drop(errors);
            wait_for_cpu(program, 0.05);
            stop_forever();
            assert_eq!(perfuse.wait().code(), Some(7), "{verb}");
            fs::remove_file("stop").and_then(|()| fs::remove_file("pid")).unwrap();
        }
        assert!(fs::exists("inner/flamegraph.svg").unwrap() && fs::exists("inner/flamegraph.html").unwrap());

        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let done = finish(perfuse("profile --svg /dev/stdout sh -c").arg("exit 7").stdout(writer));
        assert_eq!(done.status.code(), Some(7), "{done:?}");
    });
}

#[testkit::test]
fn a_report_that_passes_the_limit_on_file_size_leaves_the_earlier_one() {
    run(&mut record("", "split 0.05"));
    fs::write("out.html", "precious").unwrap();
    let done = finish(limited(&mut perfuse("report --no-inline -o out.html"), libc::RLIMIT_FSIZE as _, 100));
    assert_eq!(done.status.code(), Some(1), "{done:?}");
    assert_eq!(names_here(), ["out.html", "perf.data"]);
    assert_eq!(fs::read_to_string("out.html").unwrap(), "precious");
}

/// The command, started with these signals ignored.
fn ignoring(signals: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("trap '' {signals}; exec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

#[testkit::test]
fn a_background_job_finishes_on_sigint() {
    for verb in ["record", "profile", "stat"] {
        let mut watched = Watched::start(ignoring("INT QUIT", &perfuse(verb)).process_group(0));
        wait_for_cpu(watched.program, 0.05);
        watched.perfuse.signal(libc::SIGINT);
        assert_eq!(watched.perfuse.wait().code(), Some(128 + libc::SIGINT));
        let (_, said) = watched.end();
        assert!(said.contains("ignores SIGINT"), "{said}");
    }
    let recording = perfuse_data::Recording::open("inner/perf.data").unwrap();
    assert_eq!(recording.header().origin, perfuse_data::Origin::Finished);
}

#[testkit::test]
fn the_program_ignores_what_it_would_have_ignored() {
    let ignored = ["grep", "^Sig[IB]", "/proc/self/status"];
    let mut bare = Command::new("env");
    bare.args(ignored);
    for signals in ["USR1", "INT QUIT HUP TERM", "PIPE XFSZ USR2"] {
        // The C library's own signals, past 31, depend on how a process was spawned.
        let masks = |command: &Command| {
            let text = run(&mut ignoring(signals, command)).stdout;
            let mask = |line: &str| u128::from_str_radix(line.split('\t').nth(1).unwrap(), 16).unwrap() & 0x7fff_ffff;
            text.lines().map(mask).collect::<Vec<_>>()
        };
        for verb in ["record", "record --switch-output signal", "profile", "stat -o counts"] {
            assert_eq!(masks(perfuse(verb).args(ignored)), masks(&bare), "{verb} without {signals}");
        }
    }
}
