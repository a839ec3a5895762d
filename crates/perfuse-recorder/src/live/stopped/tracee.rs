//! A thread while it is stopped.

use super::registers::Registers;
use crate::live::instant;
use perfuse::system;
use std::fs::File;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub(super) const EINTR: i64 = -(libc::EINTR as i64);
/// The results by which the kernel tells itself to make a call again.
const RESTARTS: RangeInclusive<i64> = -516..=-512;
/// The one of those that becomes `EINTR` if a signal's handler is run.
pub(super) const ERESTARTNOHAND: i64 = -514;

/// A system call that a thread was leaving when it stopped.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) number: u64,
    pub(super) result: i64,
}

impl Call {
    pub(super) fn was_interrupted(self) -> bool {
        self.result == EINTR || RESTARTS.contains(&self.result)
    }
}

#[derive(Debug)]
pub(super) struct Tracee<'a> {
    pub(super) tid: u32,
    /// The one that it was about to take.
    pub(super) signal: Option<i32>,
    /// Those of the program's own code, whatever a repair has it run first.
    pub(super) registers: Registers,
    pub(super) memory: Option<&'a File>,
    pub(super) vdso: Option<Range<u64>>,
}

impl Tracee<'_> {
    /// A file in the thread's folder of procfs.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{0}/task/{0}/{name}", self.tid).into()
    }

    /// Fills the buffer as far as there is memory, and returns how far that is.
    pub(super) fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.memory.and_then(|memory| memory.read_at(buffer, address).ok()).unwrap_or(0)
    }

    /// The top of its stack, in whole words. Procfs would read on through the guard page into the next thread's, so it
    /// serves only where a filter forbids the other way.
    pub(super) fn dump(&self, most: usize) -> Vec<u8> {
        let mut dump = Vec::new();
        instant::read_memory(self.tid, self.registers.sp(), most, &mut dump);
        if dump.is_empty() {
            dump.resize(most, 0);
            let length = self.read_some(self.registers.sp(), &mut dump);
            dump.truncate(length);
        }
        dump.truncate(dump.len() & !7);
        dump
    }

    pub(super) fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        (self.read_some(address, &mut bytes) == length).then_some(bytes)
    }

    pub(super) fn has_at(&self, address: u64, expected: &[u8]) -> bool {
        self.bytes(address, expected.len()).is_some_and(|found| found == expected)
    }

    pub(super) fn words(&self, address: u64, count: usize) -> Option<Vec<u64>> {
        self.bytes(address, count * 8).map(|bytes| words_of(&bytes))
    }

    /// It can write to code too, as a debugger does, which changes the process's private copy.
    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.memory?.write_all_at(bytes, address).ok()
    }

    pub(super) fn call(&self) -> Option<Call> {
        let registers = &self.registers;
        Some(Call { number: registers.call_number()?, result: registers.result() })
    }

    /// Whether it will run a signal's handler next, so that a call would have been cut short without the stop.
    pub(super) fn has_signal_to_handle(&self) -> bool {
        let set = |name| system::signal_set(self.tid, name);
        let taken = self.signal.map_or(0, |signal| 1 << (signal - 1));
        (taken | (set("SigPnd") | set("ShdPnd")) & !set("SigBlk")) & set("SigCgt") != 0
    }
}

pub(super) fn words_of(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}
