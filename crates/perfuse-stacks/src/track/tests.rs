use super::tracker::REMEMBERED;
use super::*;
use crate::Search;
use perfuse_records::{Comm, CpuMode, FileId, Mmap, Record, Task};

fn mmap(pid: u32, address: u64, path: &str) -> Record<'_> {
    let (path, cpu_mode) = (path.as_bytes(), if pid == u32::MAX { CpuMode::Kernel } else { CpuMode::User });
    let mut map = Mmap::new(pid, address, 0x1000, path);
    (map.offset, map.cpu_mode) = (0x2000, cpu_mode);
    Record::Mmap(map)
}

fn exec(pid: u32, name: &str) -> Record<'_> {
    let mut comm = Comm::new(pid, pid, name.as_bytes());
    comm.exec = true;
    Record::Comm(comm)
}

fn tracker(records: &[Record<'_>]) -> Tracker {
    let mut tracker = Tracker::new(Search::recorded());
    records.iter().for_each(|record| tracker.observe(record));
    tracker
}

fn place<'a>(tracker: &'a Tracker, space: &Space, address: u64) -> (&'a str, u64) {
    let location = space.locate(address);
    (tracker.module(location.module()).name(), location.offset())
}

#[test]
fn a_fork_has_its_parents_code_until_it_execs() {
    let mut tracker = tracker(&[exec(1, "sh"), mmap(1, 0x5000, "/bin/sh (deleted)"), Record::Fork(Task::new(2, 2, 1))]);
    assert_eq!(place(&tracker, tracker.space(2), 0x5010), ("sh", 0x2010));
    assert_eq!((&**tracker.comm(2).unwrap(), tracker.parent(2)), ("sh", Some(1)));
    assert_eq!(tracker.space(2).generation(), tracker.space(1).generation());

    tracker.observe(&exec(2, "ls"));
    tracker.observe(&mmap(2, 0x9000, "/bin/ls"));
    assert_eq!(place(&tracker, tracker.space(2), 0x5010), ("[unknown]", 0x5010));
    assert_eq!(place(&tracker, tracker.space(1), 0x9010), ("[unknown]", 0x9010));
    assert_ne!(tracker.space(2).generation(), tracker.space(1).generation());
}

#[test]
fn ended_processes_are_forgotten_but_not_one_whose_leader_alone_has_ended() {
    let mut tracker = tracker(&[exec(1, "make"), mmap(1, 0x5000, "/bin/make"), Record::Fork(Task::new(1, 2, 1))]);
    tracker.observe(&Record::Exit(Task::new(1, 1, 0)));
    for pid in (10..10_000).step_by(2) {
        for record in [Record::Fork(Task::new(pid, pid, 1)), Record::Fork(Task::new(pid, pid + 1, pid))] {
            tracker.observe(&record);
        }
        let order = if pid % 4 == 0 { [pid, pid + 1] } else { [pid + 1, pid] };
        order.into_iter().for_each(|tid| tracker.observe(&Record::Exit(Task::new(pid, tid, 1))));
        assert_eq!(place(&tracker, tracker.space(pid), 0x5000).0, "make");
    }
    assert!(tracker.processes.len() <= REMEMBERED && tracker.threads.len() <= REMEMBERED + 3);
    assert_eq!((place(&tracker, tracker.space(1), 0x5000).0, &**tracker.comm(1).unwrap()), ("make", "make"));
}

#[test]
fn its_description_brings_another_tracker_to_the_same_state() {
    let Record::Mmap(mut library) = mmap(1, 0x3000, "/lib/libc.so (deleted)") else { unreachable!() };
    library.file = FileId::Inode { major: 8, minor: 1, inode: 77, generation: 5 };
    library.protection = 5;
    let first = tracker(&[
        mmap(u32::MAX, 0x1000, "[kernel.kallsyms]_text"),
        exec(1, "app"),
        mmap(1, 0x5000, "/bin/app"),
        mmap(1, 0x3000, "/lib/unloaded.so"),
        Record::Mmap(library),
        mmap(1, 0x8000, "//anon"),
        Record::Fork(Task::new(2, 2, 1)),
        Record::Fork(Task::new(2, 3, 2)),
        Record::Comm(Comm::new(2, 3, b"worker")),
        Record::Exit(Task::new(1, 1, 0)),
        Record::Exit(Task::new(2, 2, 1)),
    ]);
    let mut second = Tracker::new(Search::nowhere());
    let mut has_library = false;
    library.pid = 2;
    library.tid = 2;
    let observe = |record: &Record<'_>| {
        has_library |= matches!(record, Record::Mmap(mmap) if *mmap == library);
        second.observe(record);
        Ok(())
    };
    first.describe(observe).unwrap();
    assert!(has_library);
    assert_eq!((second.life(1), second.is_alive(2), second.parent(2)), (None, true, Some(1)));
    assert_eq!(second.program(2), Some(&b"/bin/app"[..]));
    assert_eq!([2, 3].map(|tid| &**second.comm(tid).unwrap()), ["app", "worker"]);
    for address in [0x3001, 0x5001, 0x8001, 0x9001] {
        assert_eq!(place(&second, second.space(2), address), place(&first, first.space(2), address));
    }
    assert_eq!(second.kernel_anchor(), Some((&b"_text"[..], 0x2000)));
    second.observe(&Record::Exit(Task::new(2, 3, 1)));
    assert!(!second.is_alive(2));
}

#[test]
fn a_process_ends_although_the_thread_that_execed_had_no_exit_record() {
    let leader_exit = || Record::Exit(Task::new(1, 1, 0));
    let mut tracker = tracker(&[exec(1, "old"), Record::Fork(Task::new(1, 2, 1)), leader_exit(), exec(1, "new")]);
    assert!(tracker.is_alive(1));
    tracker.observe(&leader_exit());
    assert!(!tracker.is_alive(1));
}

#[test]
fn modules_have_perfs_names() {
    let tracker = tracker(&[
        mmap(u32::MAX, 0x1000, "[kernel.kallsyms]_text"),
        mmap(u32::MAX, 0x3000, "/lib/modules/6.1/snd-hda.ko.xz"),
        mmap(7, 0x1000, "//anon"),
        mmap(7, 0x3000, "[vdso]"),
    ]);
    let kernel = [0x1001, 0x3001, 0x5001].map(|address| place(&tracker, tracker.kernel(), address));
    assert_eq!(kernel, [("[kernel.kallsyms]", 0x1001), ("[snd_hda]", 0x3001), ("[unknown]", 0x5001)]);
    let user = [0x1001, 0x3001].map(|address| place(&tracker, tracker.space(7), address));
    assert_eq!(user, [("[JIT]", 0x1001), ("[vdso]", 1)]);
}

#[test]
fn forks_share_the_mappings_that_they_leave_alone_and_have_their_own_jit_code() {
    let mut tracker = tracker(&[exec(1, "node")]);
    for index in 1..=1000 {
        tracker.observe(&mmap(1, index << 16, if index % 2 == 0 { "/bin/node" } else { "//anon" }));
    }
    tracker.observe(&Record::Fork(Task::new(2, 2, 1)));
    tracker.observe(&mmap(2, 500 << 16, "/lib/other"));
    let paths = |address| [1, 2].map(|pid| tracker.module(tracker.space(pid).locate(address).module()).path());
    assert_eq!(paths(499 << 16), [b"/tmp/perf-1.map", b"/tmp/perf-2.map"]);
    assert_eq!(paths(500 << 16), [&b"/bin/node"[..], b"/lib/other"]);

    let (mut modules, mut runs) = Default::default();
    tracker.space(1).add_modules(&mut modules, &mut runs);
    let runs_of_parent = runs.len();
    tracker.space(2).add_modules(&mut modules, &mut runs);
    assert_eq!((runs.len(), modules.len()), (runs_of_parent + 1, 2));
}
