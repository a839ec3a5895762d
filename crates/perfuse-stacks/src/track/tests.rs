use super::*;
use perfuse_records::{Comm, CpuMode, Mmap, Task};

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
    assert_eq!(user, [("[JIT] tid 7", 0x1001), ("[vdso]", 1)]);
}
