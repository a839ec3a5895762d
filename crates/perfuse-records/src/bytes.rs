//! Numbers in either byte order, and the checked cursor that all decoding goes through.

use std::fmt;

use perfuse_sys::ByteOrder;

/// Reads numbers that were stored in some byte order.
pub(crate) trait Numbers: Copy {
    fn u16(self, bytes: [u8; 2]) -> u16;
    fn u32(self, bytes: [u8; 4]) -> u32;
    fn u64(self, bytes: [u8; 8]) -> u64;

    #[inline]
    fn u32_at(self, bytes: &[u8], at: usize) -> Option<u32> {
        Some(self.u32(*bytes.get(at..at.wrapping_add(4))?.first_chunk()?))
    }

    #[inline]
    fn u64_at(self, bytes: &[u8], at: usize) -> Option<u64> {
        Some(self.u64(*bytes.get(at..at.wrapping_add(8))?.first_chunk()?))
    }
}

impl Numbers for ByteOrder {
    #[inline]
    fn u16(self, bytes: [u8; 2]) -> u16 {
        if self == Self::Little { u16::from_le_bytes(bytes) } else { u16::from_be_bytes(bytes) }
    }

    #[inline]
    fn u32(self, bytes: [u8; 4]) -> u32 {
        if self == Self::Little { u32::from_le_bytes(bytes) } else { u32::from_be_bytes(bytes) }
    }

    #[inline]
    fn u64(self, bytes: [u8; 8]) -> u64 {
        if self == Self::Little { u64::from_le_bytes(bytes) } else { u64::from_be_bytes(bytes) }
    }
}

/// A borrowed list of 64-bit numbers, which need be neither aligned nor in this machine's byte order.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    order: ByteOrder,
}

impl<'a> Words<'a> {
    /// Views `bytes` as numbers. Bytes after the last whole number are left out.
    #[inline]
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { words: bytes.as_chunks().0, order }
    }

    /// How many numbers there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The number at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|word| self.order.u64(*word))
    }

    /// The numbers in order.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + use<'a> {
        let order = self.order;
        self.words.iter().map(move |word| order.u64(*word))
    }

    /// The bytes as stored: a cheap key for hashing and comparing lists from one source.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.words.as_flattened()
    }

    /// At most `count` numbers from `start` on.
    pub(crate) fn part(&self, start: usize, count: usize) -> Self {
        let rest = self.words.get(start..).unwrap_or_default();
        Self { words: rest.get(..count).unwrap_or(rest), order: self.order }
    }
}

impl Default for Words<'_> {
    fn default() -> Self {
        Self::new(&[], ByteOrder::NATIVE)
    }
}

impl PartialEq for Words<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Words<'_> {}

impl fmt::Debug for Words<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for word in self.iter() {
            list.entry(&format_args!("{word:#x}"));
        }
        list.finish()
    }
}

/// Takes fields off the front of some bytes. Every method gives `None` if too few are left.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub(crate) rest: &'a [u8],
    pub(crate) order: ByteOrder,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*first)
    }

    pub(crate) fn u16(&mut self) -> Option<u16> {
        Some(self.order.u16(self.array()?))
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        Some(self.order.u32(self.array()?))
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Option<u64> {
        Some(self.order.u64(self.array()?))
    }

    /// A number that the record has only if `present`.
    pub(crate) fn u64_if(&mut self, present: bool) -> Option<Option<u64>> {
        if present { self.u64().map(Some) } else { Some(None) }
    }

    #[inline]
    pub(crate) fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(usize::try_from(count).ok()?)?;
        self.rest = rest;
        Some(taken)
    }

    #[inline]
    pub(crate) fn words(&mut self, count: u64) -> Option<Words<'a>> {
        Some(Words::new(self.bytes(count.checked_mul(8)?)?, self.order))
    }

    /// A count, and then that many numbers.
    #[inline]
    pub(crate) fn counted_words(&mut self) -> Option<Words<'a>> {
        let count = self.u64()?;
        self.words(count)
    }
}

/// The bytes before the first NUL, or all of them.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}
