//! Where each thread's stack ends.
//!
//! The kernel fills a dump with whatever lies above the stack, which is most of it for a thread of the usual depth. That
//! need not be copied again once a walk has shown where the outermost frame is.

use rustc_hash::FxHashMap;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// How many bytes from just under the outermost frame tell that it is still there. They have its return address.
const SEAL_BYTES: usize = 32;
/// What is kept above it, as the last word that a walk reads may reach into it.
const MARGIN: usize = 16;
/// A program's first thread starts in the dynamic linker, and then once more. A thread with more roots than this runs
/// coroutines, whose stacks come and go.
const MAX_ROOTS: u8 = 3;

/// The bytes of a thread's stack from its stack pointer up.
#[derive(Clone, Copy, Debug)]
pub(super) struct StackDump<'a> {
    pub(super) tid: u32,
    pub(super) sp: u64,
    pub(super) bytes: &'a [u8],
}

impl<'a> StackDump<'a> {
    pub(super) fn of(sample: &perfuse_records::Sample<'a>) -> Option<Self> {
        let sp = sample.user_registers()?.get(perfuse_sys::Arch::HOST?.stack_pointer()?)?;
        Some(Self { tid: sample.tid()?, sp, bytes: sample.user_stack()? })
    }

    /// `None` unless the dump has the bytes under this address.
    fn root_at(self, address: u64) -> Option<Root> {
        let below = self.bytes.get(..usize::try_from(address.checked_sub(self.sp)?).ok()?)?;
        Some(Root { address, seal: *below.last_chunk()? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Root {
    /// The stack pointer of the outermost frame.
    address: u64,
    seal: [u8; SEAL_BYTES],
}

#[derive(Clone, Copy, Debug)]
enum Top {
    Steady { root: Root, roots_so_far: u8 },
    Varies,
}

/// The pipeline learns them, and the drain thread goes by them. They are locked for writing only when they change.
#[derive(Debug, Default)]
pub(super) struct Tops(RwLock<FxHashMap<u32, Top>>);

impl Tops {
    fn read(&self) -> RwLockReadGuard<'_, FxHashMap<u32, Top>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, FxHashMap<u32, Top>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many bytes of a dump are worth keeping.
    pub(super) fn needed(&self, dump: StackDump) -> usize {
        match self.read().get(&dump.tid) {
            Some(&Top::Steady { root, .. }) if dump.root_at(root.address) == Some(root) => {
                dump.bytes.len().min((root.address - dump.sp) as usize + MARGIN)
            }
            _ => dump.bytes.len(),
        }
    }

    /// Learns from a walk that has ended in an outermost frame with this stack pointer.
    pub(super) fn reached(&self, dump: StackDump, outermost: u64) {
        let Some(root) = dump.root_at(outermost) else { return };
        let roots_so_far = match self.read().get(&dump.tid) {
            None => 1,
            Some(&Top::Steady { root: known, roots_so_far }) if known != root => roots_so_far + 1,
            Some(_) => return,
        };
        let top = if roots_so_far > MAX_ROOTS { Top::Varies } else { Top::Steady { root, roots_so_far } };
        self.write().insert(dump.tid, top);
    }

    /// Keeps all of a thread's dumps from now on.
    pub(super) fn distrust(&self, tid: u32) {
        self.write().insert(tid, Top::Varies);
    }

    /// The thread has ended, or runs another program.
    pub(super) fn forget(&self, tid: u32) {
        if self.read().contains_key(&tid) {
            self.write().remove(&tid);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 1,000 bytes of a memory in which each byte depends on its address and on `fill`.
    fn needed(tops: &Tops, sp: u64, fill: u8, outermost: Option<u64>) -> usize {
        let bytes: Vec<u8> = (sp..sp + 1000).map(|address| address as u8 ^ fill).collect();
        let dump = StackDump { tid: 7, sp, bytes: &bytes };
        outermost.into_iter().for_each(|outermost| tops.reached(dump, outermost));
        tops.needed(dump)
    }

    #[test]
    fn a_dump_is_cut_only_where_the_outermost_frame_still_is() {
        let tops = Tops::default();
        assert_eq!(needed(&tops, 5000, 0, None), 1000);
        assert_eq!(needed(&tops, 5000, 0, Some(5300)), 300 + MARGIN);
        assert_eq!(needed(&tops, 4500, 0, None), 800 + MARGIN);
        let others = [(4000, 0), (5290, 0), (6000, 0), (5000, 1)];
        assert_eq!(others.map(|(sp, fill)| needed(&tops, sp, fill, None)), [1000; 4]);
        tops.forget(7);
        assert_eq!(needed(&tops, 5000, 0, None), 1000);
    }

    #[test]
    fn a_thread_with_many_roots_keeps_its_dumps() {
        let tops = Tops::default();
        let kept = [5100, 5200, 5200, 5300, 5400, 5400].map(|outermost| needed(&tops, 5000, 0, Some(outermost)));
        assert_eq!(kept, [116, 216, 216, 316, 1000, 1000]);
    }
}
