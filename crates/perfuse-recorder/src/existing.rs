//! Records for what was there before the events were opened, of which the kernel says nothing.

use crate::procfs;
use perfuse::{Target, system};
use perfuse_records::{Comm, CpuMode, FileId, Layout, Mmap, RawRecord, Record, SampleId, Task};
use std::{fs, io};

/// The process id of the kernel's own mappings.
pub(crate) const KERNEL: u32 = u32::MAX;
pub(crate) const KERNEL_NAME: &str = "[kernel.kallsyms]";

/// The targets as they were just after the events were opened. It is read at once, as threads may end at any time.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    /// In the default layout.
    records: Vec<u8>,
    /// The process and thread of each thread that is sampled.
    pub(crate) threads: Vec<(u32, u32)>,
    /// The processes whose mappings may not be read.
    pub(crate) hidden: u32,
}

impl Snapshot {
    pub(crate) fn take(targets: &[Target], excepted: &[u32]) -> Self {
        let mut snapshot = Self::default();
        for target in targets {
            // Events start in the middle of the `exec`, a moment before the kernel reports the program's name.
            if let Target::Child(pid) = *target {
                let comm = Record::Comm(Comm::new(pid, pid, b"perfuse-exec"));
                _ = comm.encode(&Layout::default(), &SampleId::default(), &mut snapshot.records);
            }
        }
        for same in running(targets).chunk_by(|a, b| a.0 == b.0) {
            let pid = same[0].0;
            let threads: Vec<_> = match same[0].1 {
                None => system::threads(pid).unwrap_or_default(),
                Some(_) => same.iter().filter_map(|(_, tid)| *tid).collect(),
            };
            // No path in procfs is too long for a record.
            let keep =
                |record: &Record| _ = record.encode(&Layout::default(), &SampleId::default(), &mut snapshot.records);
            snapshot.hidden += u32::from(!describe(pid, &threads, keep));
            // Only a main thread stays listed after its end.
            let alive = threads.into_iter().filter(|&tid| tid != pid || system::is_alive(tid));
            snapshot.threads.extend(alive.filter(|tid| !excepted.contains(tid)).map(|tid| (pid, tid)));
        }
        snapshot
    }

    pub(crate) fn replay(&self, mut emit: impl FnMut(&Record) -> io::Result<()>) -> io::Result<()> {
        let (mut bytes, layout) = (&self.records[..], Layout::default());
        while let Ok(raw) = RawRecord::new(bytes, &layout) {
            raw.parse().iter().try_for_each(&mut emit)?;
            bytes = &bytes[raw.bytes().len()..];
        }
        Ok(())
    }
}

/// The processes that run already, each with the one thread of it that is sampled, unless all are.
fn running(targets: &[Target]) -> Vec<(u32, Option<u32>)> {
    let thread = |tid| system::process_of(tid).map(|pid| (pid, Some(tid)));
    let mut found = Vec::new();
    for target in targets {
        match *target {
            Target::Child(_) => {}
            Target::ThisThread => found.extend(thread(system::thread_id())),
            Target::Thread(tid) => found.extend(thread(tid)),
            Target::ThisProcess => found.push((std::process::id(), None)),
            Target::Process(pid) => found.push((pid, None)),
            // Any process may be moved into a cgroup later.
            _ => return procfs::processes().into_iter().map(|pid| (pid, None)).collect(),
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// Describes a process, and tells whether its mappings could be read.
fn describe(pid: u32, threads: &[u32], mut emit: impl FnMut(&Record)) -> bool {
    let Some(parent) = procfs::parent(pid) else { return true };
    let mut task = Task::new(pid, pid, parent);
    task.synthesized = true;
    emit(&Record::Fork(task));
    for &tid in [pid].iter().chain(threads.iter().filter(|&&tid| tid != pid)) {
        if let Some(name) = procfs::comm(pid, tid) {
            emit(&Record::Comm(Comm::new(pid, tid, &name)));
        }
    }
    // A main thread that has ended before the others has no mappings.
    let mut maps = fs::read(format!("/proc/{pid}/maps"));
    if let Some(tid) = threads.iter().rfind(|&&tid| tid != pid && maps.as_ref().is_ok_and(Vec::is_empty)) {
        maps = fs::read(format!("/proc/{pid}/task/{tid}/maps"));
    }
    let maps = match maps {
        Ok(maps) => maps,
        Err(error) => return error.kind() != io::ErrorKind::PermissionDenied,
    };
    for map in maps.split(|&byte| byte == b'\n').filter_map(procfs::parse_map) {
        let mut record = Mmap::new(pid, map.start, map.end.saturating_sub(map.start), map.path);
        (record.offset, record.protection) = (map.offset, map.protection);
        record.file = FileId::Inode { major: map.device.0, minor: map.device.1, inode: map.inode, generation: 0 };
        record.flags = if map.shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE } as u32;
        emit(&Record::Mmap(record));
    }
    true
}

/// Describes the kernel and its modules, and tells whether this user may know their addresses.
pub(crate) fn describe_kernel(mut emit: impl FnMut(&Record) -> io::Result<()>) -> io::Result<bool> {
    let Some((text, symbol)) = procfs::kernel_text() else { return Ok(false) };
    let modules = procfs::kernel_modules();
    let end = modules.iter().map(|module| module.0).find(|&start| start > text).unwrap_or(u64::MAX);
    let mut map = |address, length, offset, name: &str| {
        let mut record = Mmap::new(KERNEL, address, length, name.as_bytes());
        (record.tid, record.offset, record.cpu_mode) = (0, offset, CpuMode::Kernel);
        emit(&Record::Mmap(record))
    };
    // The offset is the address of the symbol, from which perf works out where the kernel was loaded.
    map(text, end - text, text, &format!("{KERNEL_NAME}{symbol}"))?;
    modules.iter().try_for_each(|(address, size, name)| map(*address, *size, 0, name)).map(|()| true)
}
