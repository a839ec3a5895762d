//! The contents of a stack.

use crate::outcome::Stop;

/// A copy of some of a thread's memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "a pair that is built in place")]
pub struct Region {
    /// Where the bytes were.
    pub address: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

/// A thread's stack at the instant of a sample.
#[derive(Clone, Copy, Debug)]
pub struct StackMemory<'a> {
    /// The stack pointer.
    pub(super) start: u64,
    /// The dump, from there up.
    pub(super) bytes: &'a [u8],
    /// What was copied at the same instant of the memory outside the dump.
    pub(super) beyond: &'a [Region],
}

impl<'a> StackMemory<'a> {
    /// The dump from the stack pointer `sp` up, and any more that was copied at the same instant.
    pub fn new(sp: u64, dump: &'a [u8], beyond: &'a [Region]) -> Self {
        Self { start: sp, bytes: dump, beyond }
    }

    /// The eight bytes at an address.
    ///
    /// # Errors
    /// If they were not copied.
    #[inline]
    pub fn word(&self, address: u64) -> Result<u64, Stop> {
        word_at(self.start, self.bytes, address).map_or_else(|| self.word_beyond(address), Ok)
    }

    #[inline(never)]
    fn word_beyond(&self, address: u64) -> Result<u64, Stop> {
        let found = self.beyond.iter().find_map(|region| word_at(region.address, &region.bytes, address));
        found.ok_or(if address < self.start { Stop::BadFrame } else { Stop::EndOfDump })
    }
}

#[inline]
fn word_at(start: u64, bytes: &[u8], address: u64) -> Option<u64> {
    let offset = usize::try_from(address.checked_sub(start)?).ok()?;
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
