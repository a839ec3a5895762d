//! The way from Go's `morestack`, which runs on the scheduler's stack, back to the goroutine whose stack it grows.
//!
//! Only the runtime's structures lead there: from the scheduler's `g` to the thread's `m`, and on to the goroutine's `g`.
//! The offsets are those that Go's linker and cgo rely on, for x86-64.

use super::{Region, StackMemory};
use std::ops::Range;

const STACK_END: u64 = 8;
const M: u64 = 48;
const SAVED_SP: u64 = 56;
const SAVED_PC: u64 = 64;
const SAVED_G: u64 = 72;
/// The running goroutine is within this many bytes of an `m`, at a place that differs between versions.
const M_HEAD: u64 = 512;
/// The scheduler's frames take less than this.
const SCHEDULER_STACK: u64 = 32 << 10;
const MAX_COPY: u64 = 2 << 20;

/// The Go scheduler of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoScheduler {
    pub(super) g: u64,
    /// The stack pointer of its `morestack` frame.
    pub(super) top: u64,
}

/// Where a goroutine has called `morestack`.
pub(super) struct Goroutine {
    pub(super) pc: u64,
    /// The part of its stack that is in use.
    pub(super) stack: Range<u64>,
}

impl GoScheduler {
    /// Whether a thread with this stack pointer is running the scheduler.
    pub fn runs_at(&self, sp: u64) -> bool {
        self.top.wrapping_sub(sp) < SCHEDULER_STACK
    }

    /// Copies what the unwinder needs beyond the dump. The thread must not run meanwhile.
    pub fn copy_goroutine(&self, mut copy: impl FnMut(Range<u64>) -> Region) -> Vec<Region> {
        let mut regions = Vec::new();
        let goroutine = self.goroutine(|address| {
            StackMemory::new(0, &[], &regions).word(address).ok().or_else(|| {
                regions.push(copy(address..address.checked_add(M_HEAD)?));
                StackMemory::new(0, &[], &regions).word(address).ok()
            })
        });
        if let Some(Goroutine { stack, .. }) = goroutine {
            regions.insert(0, copy(stack.start..stack.end.min(stack.start.saturating_add(MAX_COPY))));
        }
        regions
    }

    /// The `g` of the thread, other than the scheduler's, that has been set up to be resumed. That of signals never is.
    pub(super) fn goroutine(&self, mut word: impl FnMut(u64) -> Option<u64>) -> Option<Goroutine> {
        let mut field = |of: u64, offset: u64| word(of.checked_add(offset)?);
        let m = field(self.g, M)?;
        if field(self.g, SAVED_SP)? != self.top || field(m, 0)? != self.g {
            return None;
        }
        (0..M_HEAD).step_by(8).find_map(|offset| {
            let g = field(m, offset).filter(|&g| g != self.g && g >= 1 << 16 && g % 8 == 0)?;
            if field(g, M)? != m || field(g, SAVED_G)? != g {
                return None;
            }
            let stack = field(g, SAVED_SP)?..field(g, STACK_END)?;
            Some(Goroutine { pc: field(g, SAVED_PC)?, stack }).filter(|found| !found.stack.is_empty())
        })
    }
}
