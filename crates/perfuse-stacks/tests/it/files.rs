//! Binaries and sources that change, and binaries that are let go.

use crate::{BASE, PID, codes, mapping, write_later};
use perfuse_records::{Comm, Mmap, Record, Task};
use perfuse_stacks::{Location, Names, Search, SourceFile, Symbolizer, Tracker};
use rustix::time::{ClockId, clock_gettime};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const FROZEN: &[u8] = include_bytes!("../../examples/frozen/program");
/// An offset in its function `freeze`.
const IN_FREEZE: u64 = 0x250;

/// The frozen program without its build id, and with six other letters for `freeze`.
fn program(function: &str) -> Vec<u8> {
    let mut bytes = FROZEN.to_vec();
    for (old, new) in [(&b"freeze"[..], function.as_bytes()), (b"GNU\0", b"???\0")] {
        for at in (0..FROZEN.len()).filter(|&at| FROZEN[at..].starts_with(old)) {
            bytes[at..at + old.len()].copy_from_slice(new);
        }
    }
    bytes
}

fn here(name: &str) -> PathBuf {
    env::current_dir().unwrap().join(name)
}

fn name(tracker: &Tracker, location: Location) -> Option<String> {
    Some(Symbolizer::new().resolve(tracker, location)?.name().to_string())
}

fn monotonic() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    std::time::Duration::try_from(now).unwrap().as_nanos() as u64
}

#[testkit::test]
fn a_binary_that_is_overwritten_while_recording_gives_its_names_only_to_its_own_samples() {
    // The recorder sees the first mapping before the file is overwritten, or only afterwards.
    for is_prompt in [true, false] {
        let path = here("app");
        fs::write(&path, program("before")).unwrap();
        let (first, second) = (mapping(1, &path), mapping(2, &path));
        let mut recorder = Tracker::new(Search::live());
        let mapped_at = monotonic();
        if is_prompt {
            recorder.observe_at(&Record::Mmap(first), mapped_at);
        }
        write_later(&path, program("latter"));
        if !is_prompt {
            recorder.observe_at(&Record::Mmap(first), mapped_at);
        }
        assert_eq!(recorder.amended(&first), None);
        recorder.observe_at(&Record::Mmap(second), monotonic());
        let second = recorder.amended(&second).expect("a new generation");
        let locate = |tracker: &Tracker| [1, 2].map(|pid| tracker.space(pid).locate(BASE + IN_FREEZE));
        let mut names = Names::new();
        names.add(&recorder, locate(&recorder));

        let mut reader = Tracker::new(Search::recorded().names(&names.encode()).unwrap());
        reader.observe(&Record::Mmap(first));
        reader.observe(&Record::Mmap(second));
        for tracker in [&recorder, &reader] {
            assert_eq!(locate(tracker).map(|at| name(tracker, at)), [None, Some("latter".into())], "{is_prompt}");
            let mut symbolizer = Symbolizer::new();
            symbolizer.prefetch(tracker, locate(tracker));
            assert_eq!(codes(&symbolizer, tracker), ["overwritten_binary"]);
        }
    }
}

#[testkit::test]
fn a_binary_that_is_overwritten_after_the_recording_is_not_used() {
    let path = here("app");
    fs::write(&path, program("before")).unwrap();
    let mmap = Record::Mmap(mapping(PID, &path));
    let mut recorder = Tracker::new(Search::live());
    recorder.observe(&mmap);
    let mut names = Names::new();
    names.add(&recorder, [recorder.space(PID).locate(BASE)]);
    fs::write("perf.data", "").unwrap();

    let perfs = Search::recorded().recording(&fs::metadata("perf.data").unwrap());
    let ours = Search::recorded().names(&names.encode()).unwrap();
    let read = |search: &Search| {
        let mut tracker = Tracker::new(search.clone());
        tracker.observe(&mmap);
        name(&tracker, tracker.space(PID).locate(BASE + IN_FREEZE))
    };
    assert_eq!([&perfs, &ours].map(read), [Some("before".into()), Some("before".into())]);
    write_later(&path, program("latter"));
    assert_eq!([&perfs, &ours].map(read), [None, None]);
}

fn open_files() -> usize {
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    descriptors.filter(|path| path.starts_with(here("bin"))).count()
}

fn start(tracker: &mut Tracker, pid: u32, path: &Path) -> Location {
    let mut exec = Comm::new(pid, pid, b"app");
    exec.exec = true;
    tracker.observe(&Record::Comm(exec));
    tracker.observe(&Record::Mmap(mapping(pid, path)));
    tracker.space(pid).locate(BASE + IN_FREEZE)
}

fn exit(tracker: &mut Tracker, pid: u32) {
    tracker.observe(&Record::Exit(Task::new(pid, pid, 0)));
}

#[testkit::test]
fn what_nothing_maps_is_let_go_and_what_is_run_again_and_again_is_not() {
    fs::create_dir("bin").unwrap();
    let [running, deleted, compiler] = ["bin/running", "bin/deleted", "bin/compiler"].map(here);
    let mut tracker = Tracker::new(Search::live());
    for path in [&running, &deleted, &compiler] {
        fs::write(path, FROZEN).unwrap();
    }
    start(&mut tracker, 1, &running);
    let record = Record::Mmap(mapping(2, &deleted));
    let in_deleted = start(&mut tracker, 2, &deleted);
    fs::remove_file(&running).and_then(|()| fs::remove_file(&deleted)).unwrap();
    exit(&mut tracker, 2);
    assert_eq!(tracker.unused_modules(), []);
    assert_eq!(tracker.unused_modules(), [in_deleted.module()]);
    let mut names = Names::new();
    names.add(&tracker, [in_deleted]);
    tracker.release(&[in_deleted.module()]);
    assert_eq!(open_files(), 1);
    assert!(tracker.module(in_deleted.module()).build_id().is_some());

    let mut in_compiler = None;
    for pid in 10..110 {
        in_compiler = Some(start(&mut tracker, pid, &compiler).module());
        exit(&mut tracker, pid);
        assert_eq!(tracker.unused_modules(), []);
    }
    let due = (0..30).map(|_| tracker.unused_modules()).find(|due| !due.is_empty());
    assert_eq!(due, Some(vec![in_compiler.unwrap()]));

    names.add(&tracker, [in_deleted]);
    let mut reader = Tracker::new(Search::recorded().names(&names.encode()).unwrap());
    reader.observe(&record);
    assert_eq!(name(&reader, reader.space(2).locate(BASE + IN_FREEZE)).unwrap(), "freeze");
}

#[testkit::test]
fn few_unused_files_stay_open() {
    fs::create_dir("bin").unwrap();
    let mut tracker = Tracker::new(Search::live());
    for pid in 1..=100 {
        let path = here(&format!("bin/{pid}"));
        fs::write(&path, FROZEN).unwrap();
        start(&mut tracker, pid, &path);
        exit(&mut tracker, pid);
    }
    let due = tracker.unused_modules();
    tracker.release(&due);
    assert_eq!(open_files(), 64);
}

/// The source of the first address of `path` that has a line, and the names that a recording would carry.
pub(crate) fn source(search: Search, path: &Path) -> (SourceFile, Vec<u8>) {
    let mut tracker = Tracker::new(search);
    let mmap = mapping(PID, path);
    tracker.observe(&Record::Mmap(mmap));
    let mut symbolizer = Symbolizer::new();
    let with_file = |at| Some((at, symbolizer.resolve(&tracker, at)?.frames()[0].file()?.clone()));
    let mut locations = (BASE..BASE + mmap.length).map(|address| tracker.space(PID).locate(address));
    let (location, file) = locations.find_map(with_file).expect("an address with a line");
    let mut names = Names::new();
    names.add(&tracker, [location]);
    (symbolizer.source(&tracker, location.module(), &file), names.encode())
}

pub(crate) fn sh(line: &str) {
    testkit::run(Command::new("sh").args(["-ec", line]));
}

const OLD: &str = "int main(void) { return 1; }\n";
const NEW: &str = "int main(void) { return 2; }\n";

#[testkit::test(Tool("cc"))]
fn source_is_quoted_only_as_it_was_built() {
    let app = here("app");
    fs::write("app.c", OLD).unwrap();
    sh("cc -g -gdwarf-4 app.c -o app");
    let (from_binary, names) = source(Search::live(), &app);
    let (carried, _) = source(Search::recorded().names(&names).unwrap(), &app);
    assert_eq!([from_binary.read(), carried.read()], [Some(OLD.into()), Some(OLD.into())]);

    write_later("app.c", NEW);
    let (_, names_after_edit) = source(Search::live(), &app);
    let (edited_first, _) = source(Search::recorded().names(&names_after_edit).unwrap(), &app);
    assert_eq!([from_binary.read(), carried.read(), edited_first.read()], [None, None, None]);
    sh("touch -d 2001-01-01 app.c");
    assert_eq!(from_binary.read(), None);

    // After a rebuild in place the binary is newer than its source again.
    sh("cc -g -gdwarf-4 app.c -o new; cat new >app");
    for names in [&names, &names_after_edit] {
        assert_eq!(source(Search::recorded().names(names).unwrap(), &app).0.read(), None);
    }
    fs::write("app.c", OLD).unwrap();
    assert_eq!(carried.read().unwrap(), OLD);
}

#[testkit::test(Tool("clang-19"))]
fn the_digest_in_dwarf_5_decides_whatever_the_times_say() {
    fs::write("app.c", OLD).unwrap();
    sh("clang-19 -g -gdwarf-5 app.c -o first");
    fs::write("app.c", NEW).unwrap();
    write_later("app", fs::read("first").unwrap());
    let (source, _) = source(Search::recorded(), &here("app"));
    assert_eq!(source.read(), None);
    write_later("app.c", OLD);
    assert_eq!(source.read().unwrap(), OLD);
}

#[testkit::test(Native)]
fn a_jit_map_past_the_limit_names_its_first_functions_and_says_so() {
    fs::create_dir("tmp").unwrap();
    let map = ["10 8 first\n", &"20 8 f\n".repeat(4_300_000), "30 8 last\n"].concat();
    fs::write(format!("tmp/perf-{PID}.map"), map).unwrap();
    let mut tracker = Tracker::new(Search::recorded().symfs(std::env::current_dir().unwrap()));
    tracker.observe(&Record::Mmap(Mmap::new(PID, 0, 0x1000, b"//anon")));
    let mut symbolizer = Symbolizer::new();
    let mut name = |address| Some(symbolizer.resolve(&tracker, tracker.space(PID).locate(address))?.name().to_string());
    assert_eq!([name(0x10), name(0x30)], [Some("first".into()), None]);
    let doubts = symbolizer.doubts(&tracker);
    assert!(format!("{doubts:?}").contains("only the first 4 million"), "{doubts:?}");
}
