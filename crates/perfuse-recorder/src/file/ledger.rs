//! The names and mappings of the processes that are alive, with which a file that starts in mid-recording must begin.

use super::encode::Encoder;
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
    pub(super) fn describe(&self, layout: &Encoder, out: &mut Vec<u8>) -> io::Result<()> {
        for (&pid, process) in &self.processes {
            for (&tid, name) in process.threads.iter().filter(|(_, name)| !name.is_empty()) {
                layout.record(&Record::Comm(Comm::new(pid, tid, name)), SampleId::default(), out)?;
            }
            for (_, map) in process.maps.iter() {
                if let Ok(Record::Mmap(mut map)) = map.parse() {
                    (map.pid, map.tid) = (pid, pid);
                    layout.record(&Record::Mmap(map), SampleId::default(), out)?;
                }
            }
        }
        Ok(())
    }
}
