//! The contents of a stack.

use crate::outcome::Stop;
use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// The copy of a thread's stack that came with a sample, from its stack pointer up.
#[derive(Clone, Copy)]
pub(super) struct Dump<'a> {
    pub(super) start: u64,
    pub(super) bytes: &'a [u8],
    /// Where to read what lies past the copy.
    pub(super) beyond: Option<&'a Memory>,
}

impl Dump<'_> {
    #[inline]
    pub(super) fn word(&self, address: u64) -> Result<u64, Stop> {
        let offset = address.checked_sub(self.start).ok_or(Stop::BadFrame)?;
        word_at(self.bytes, offset).or_else(|| self.beyond?.word(address)).ok_or(Stop::EndOfDump)
    }
}

#[inline]
fn word_at(bytes: &[u8], offset: u64) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(usize::try_from(offset).ok()?..)?.first_chunk()?))
}

const BLOCK: usize = 4096;

/// The memory of a running process.
pub(super) struct Memory {
    file: File,
    /// The last block that was read, and its address.
    block: RefCell<(Option<u64>, [u8; BLOCK])>,
}

impl Memory {
    /// Fails if the thread has ended, or if we may not trace it.
    pub(super) fn open(tid: u32) -> Option<Self> {
        Some(Self { file: File::open(format!("/proc/{tid}/mem")).ok()?, block: RefCell::new((None, [0; BLOCK])) })
    }

    #[inline(never)]
    pub(super) fn word(&self, address: u64) -> Option<u64> {
        let (start, (held, bytes)) = (address & !(BLOCK as u64 - 1), &mut *self.block.borrow_mut());
        if *held != Some(start) {
            *held = self.file.read_exact_at(bytes, start).ok().map(|()| start);
        }
        word_at(bytes, address - (*held)?)
    }
}
