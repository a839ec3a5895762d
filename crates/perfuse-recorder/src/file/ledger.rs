//! The names and mappings of the processes that are alive, with which a file that starts in mid-recording must begin.

use super::SideLayout;
use perfuse_records::{Comm, OwnedRecord, RawRecord, Record, SampleId};
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

#[derive(Debug, Default)]
struct Process {
    /// In the order of their making, and shared with the parent until one of them maps more.
    maps: Arc<Vec<(Range<u64>, OwnedRecord)>>,
    threads: BTreeMap<u32, Vec<u8>>,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    processes: BTreeMap<u32, Process>,
}

impl Ledger {
    pub(super) fn observe(&mut self, raw: RawRecord, record: &Record) {
        match *record {
            Record::Mmap(map) => {
                let new = map.address..map.address.saturating_add(map.length);
                let maps = Arc::make_mut(&mut self.processes.entry(map.pid).or_default().maps);
                maps.retain(|(old, _)| old.start < new.start || old.end > new.end);
                maps.push((new, raw.to_owned()));
            }
            Record::Comm(comm) => {
                let process = self.processes.entry(comm.pid).or_default();
                if comm.exec {
                    *process = Process::default();
                }
                process.threads.insert(comm.tid, comm.name.into());
            }
            Record::Fork(task) if !task.synthesized => {
                let parent = self.processes.get(&task.parent_pid);
                let name = parent.and_then(|parent| parent.threads.get(&task.parent_tid)).cloned().unwrap_or_default();
                if task.pid != task.parent_pid {
                    let maps = parent.map(|parent| parent.maps.clone()).unwrap_or_default();
                    self.processes.insert(task.pid, Process { maps, threads: BTreeMap::new() });
                }
                self.processes.entry(task.pid).or_default().threads.insert(task.tid, name);
            }
            Record::Exit(task) => {
                let Some(process) = self.processes.get_mut(&task.pid) else { return };
                process.threads.remove(&task.tid);
                if process.threads.is_empty() {
                    self.processes.remove(&task.pid);
                }
            }
            _ => {}
        }
    }

    /// Appends records that bring a reader to the same state.
    pub(super) fn describe(&self, layout: &SideLayout, out: &mut Vec<u8>) -> io::Result<()> {
        for (&pid, process) in &self.processes {
            for (&tid, name) in process.threads.iter().filter(|(_, name)| !name.is_empty()) {
                layout.encode(&Record::Comm(Comm::new(pid, tid, name)), SampleId::default(), out)?;
            }
            for (_, map) in process.maps.iter() {
                if let Ok(Record::Mmap(mut map)) = map.parse() {
                    (map.pid, map.tid) = (pid, pid);
                    layout.encode(&Record::Mmap(map), SampleId::default(), out)?;
                }
            }
        }
        Ok(())
    }
}

/// The records in bytes that were encoded here.
pub(super) fn records<'a>(mut bytes: &'a [u8], layout: &'a SideLayout) -> impl Iterator<Item = RawRecord<'a>> {
    std::iter::from_fn(move || {
        let raw = RawRecord::new(bytes, &layout.0).ok()?;
        bytes = &bytes[raw.bytes().len()..];
        Some(raw)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_records::{Layout, Mmap, Task};

    #[test]
    fn only_the_living_are_described_with_what_they_inherited() {
        let (layout, mut ledger) = (SideLayout(Layout::default(), 1), Ledger::default());
        let task = |pid, parent| Task::new(pid, pid, parent);
        let map = |path| Record::Mmap(Mmap::new(1, 0x1000, 0x1000, path));
        let mut exec = Comm::new(1, 1, b"app");
        exec.exec = true;
        let name = Record::Comm(exec);
        for record in [name, map(b"/old"), map(b"/new"), Record::Fork(task(2, 1)), Record::Exit(task(1, 0))] {
            let mut bytes = Vec::new();
            layout.encode(&record, SampleId::default(), &mut bytes).unwrap();
            ledger.observe(RawRecord::new(&bytes, &layout.0).unwrap(), &record);
        }
        let mut bytes = Vec::new();
        ledger.describe(&layout, &mut bytes).unwrap();
        let found: Vec<_> = records(&bytes, &layout).map(|raw| raw.parse().unwrap()).collect();
        assert!(
            matches!(
                found[..],
                [Record::Comm(Comm { pid: 2, name: b"app", .. }), Record::Mmap(Mmap { pid: 2, path: b"/new", .. })]
            ),
            "{found:?}"
        );
    }
}
