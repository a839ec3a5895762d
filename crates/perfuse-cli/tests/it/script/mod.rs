//! `perfuse script`, beside `perf script` and through a real collapser.

mod fields;

use crate::common::{folded, perfuse};
use crate::report::made::{self, Made};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};
use testkit::run;

fn script(args: &str) -> String {
    run(&mut perfuse(&format!("script {args}"))).stdout
}

fn perf(args: &str) -> String {
    run(Command::new("perf").args(args.split(' ')).env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null")).stdout
}

/// Newer versions of perf give the thread's number more room.
fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")).collect()
}

#[testkit::test]
fn the_layout_is_exactly_perfs() {
    let mut made = Made::new();
    made.stack(&["main", "work"], 1).write("perf.data");
    let leaf = "ffffffffc0000010 work+0x10 (work)\n";
    let caller = "ffffffffc0000110 main+0x10 (main)\n";
    let head = "app    10 [000]   100.000000:    1000000 cpu-clock: ";
    assert_eq!(script(""), format!("{head}\n\t{leaf}\t{caller}\n"));
    assert_eq!(script("--max-stack 1"), format!("{head}\n\t{leaf}\n"));
    assert_eq!(script("-G"), format!("             {head} {leaf}"));
    assert!(script("--ns").contains(" 100.000000000: "));
    assert!(script("--header").contains("# event : name = cpu-clock"));
}

#[testkit::test]
fn filters_and_standard_input_work() {
    made::example();
    assert_eq!(script("-G").lines().count(), 100);
    assert_eq!(script("-G --comm worker --through start").lines().count(), 20);
    assert_eq!(run(perfuse("script -i -").stdin(File::open("perf.data").unwrap())).stdout, script(""));
    assert_eq!(testkit::finish(&mut perfuse("script -o perf.data")).status.code(), Some(2));
}

#[testkit::test]
fn names_stay_on_their_lines() {
    made::hostile();
    let text = script("");
    assert_eq!(text.lines().count(), 3 * (made::HOSTILE.len() + 2));
    assert!(!text.contains(['\x1b', '\x07']), "{text:?}");
}

#[testkit::test]
fn a_closed_pipe_ends_it_quietly() {
    Made::new().stack(&["main", "work"], 5000).write("perf.data");
    let mut child = perfuse("script").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[testkit::test(Tool("perf"), Shared("data/perf-data"))]
fn public_files_print_as_with_perf() {
    fs::create_dir("empty").unwrap();
    for name in ["singleprocess-3.4", "remmap-3.2", "group_desc-4.14", "lost_samples-4.4", "i686-3.4", "callgraph-3.8"]
    {
        fs::copy(testkit::shared(&format!("data/perf-data/quipper-{name}.data")), "perf.data").unwrap();
        let (ours, theirs) = (lines(&script("--symfs empty")), lines(&perf("script -f --symfs empty -i perf.data")));
        let differing: Vec<_> = ours.iter().zip(&theirs).filter(|pair| pair.0 != pair.1).take(5).collect();
        assert!(ours.len() == theirs.len() && differing.is_empty(), "{name}: {differing:#?}");
    }
}

#[testkit::test(Tool("perf"), Tool("cc"))]
fn a_real_program_prints_as_with_perf() {
    testkit::cc("split", testkit::SPLIT_C, &["-fno-omit-frame-pointer"]);
    for stacks in ["-g", "--no-buffering"] {
        perf(&format!("record -q -B -N --no-bpf-event -e cpu-clock:u -o perf.data {stacks} -- ./split 0.1"));
        // Only for the program's own functions are both sure to choose the same name.
        let own = |text: String| {
            let names = [" main+", " rounds+", " sixty+", " thirty+", " ten+"];
            let mut lines = lines(&text);
            lines.retain(|line| line.ends_with("cpu-clock:u:") || names.iter().any(|name| line.contains(name)));
            lines
        };
        let ours = own(script("--no-inline"));
        assert!(ours.iter().any(|line| line.contains(" sixty+0x")));
        assert_eq!(ours, own(perf("script --no-inline -i perf.data")));
    }
}

#[testkit::test(Shared("data/perf-data"))]
fn tracepoints_show_their_fields() {
    let file = testkit::shared("data/perf-data/tracepoints-pipe.data");
    let text = run(perfuse("script -e sched:sched_switch -i").arg(file)).stdout;
    assert!(text.lines().count() > 100);
    for line in text.lines() {
        assert!(line.contains("sched:sched_switch: prev_comm=") && line.contains(" next_prio="), "{line}");
    }
    assert!(
        text.contains(
            ": prev_comm=perf prev_pid=2388 prev_prio=120 prev_state=D ==> next_comm=migration/0 next_pid=17 "
        )
    );
}

#[testkit::test(Tool("perf"), Tracefs)]
fn tracepoints_are_worded_as_by_perf() {
    let events = "sched:sched_process_exec,sched:sched_process_exit,sched:sched_switch,syscalls:sys_enter_close,\
        syscalls:sys_exit_openat,raw_syscalls:sys_enter";
    perf(&format!("record -q -B -N --no-bpf-event -m 64 -e {events} -o perf.data -- sleep 0.01"));
    // perf's plugins word some events in ways of their own.
    let plain =
        |text: String| lines(&text).into_iter().filter(|line| !line.contains("sched_switch")).collect::<Vec<_>>();
    let ours = plain(script(""));
    assert!(ours.iter().any(|line| line.contains("sys_enter_close: fd: 0x0000000")), "{ours:#?}");
    assert_eq!(ours, plain(perf("script -i perf.data")));
}

#[testkit::test(Tool("inferno-collapse-perf"), Tool("cc"))]
fn inferno_collapses_it_to_our_own_stacks() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    run(&mut perfuse("record -e cpu-clock:u -c 1000000 -- ./split 0.15 2"));
    script("-o script.txt");
    let collapsed = run(Command::new(testkit::which("inferno-collapse-perf").unwrap()).arg("script.txt"));
    assert_eq!(collapsed.stderr, "");
    // Stacks that end in the program's own functions: elsewhere the two spell an address without a name differently.
    let is_own = |stack: &str| ["sixty", "thirty", "ten"].contains(&stack.rsplit(';').next().unwrap());
    let key = |stack: &str| {
        stack
            .split(';')
            .filter(|name| name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b)))
            .collect::<Vec<_>>()
            .join(";")
    };
    let (mut theirs, mut ours) = (BTreeMap::new(), BTreeMap::new());
    for (stack, period) in collapsed.stdout.lines().filter_map(|line| line.rsplit_once(' ')).filter(|it| is_own(it.0)) {
        *theirs.entry(key(stack)).or_insert(0) += period.parse::<u64>().unwrap();
    }
    for (stack, period) in folded("--weight period").iter().map(|it| (it.0.join(";"), it.1)).filter(|it| is_own(&it.0))
    {
        *ours.entry(key(&stack)).or_insert(0) += period;
    }
    assert!(ours.len() >= 4, "{ours:?}");
    assert_eq!(theirs, ours);
}
