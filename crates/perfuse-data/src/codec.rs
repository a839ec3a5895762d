//! The numbers and strings that a file's header is made of.

use perfuse_records::ByteOrder;

/// The size of the fixed header that a file starts with.
pub(crate) const FILE_HEADER: u64 = 104;

/// A stretch of a file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Section {
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

impl Section {
    /// What one takes in a file.
    pub(crate) const SIZE: u64 = 16;

    pub(crate) fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

/// Takes fields off the front of some bytes. Every method gives `None` if too few are left, so that no size or count
/// from a file leads to an allocation before the bytes have been seen.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) rest: &'a [u8],
    pub(crate) order: ByteOrder,
}

impl<'a> Input<'a> {
    pub(crate) fn new(rest: &'a [u8], order: ByteOrder) -> Self {
        Self { rest, order }
    }

    pub(crate) fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(usize::try_from(count).ok()?)?;
        self.rest = rest;
        Some(taken)
    }

    /// The next `N` bytes, least significant first.
    fn little<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes = *self.bytes(N as u64)?.first_chunk()?;
        if self.order == ByteOrder::Big {
            bytes.reverse();
        }
        Some(bytes)
    }

    pub(crate) fn u16(&mut self) -> Option<u16> {
        self.little().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        self.little().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Option<u64> {
        self.little().map(u64::from_le_bytes)
    }

    pub(crate) fn section(&mut self) -> Option<Section> {
        Some(Section { offset: self.u64()?, size: self.u64()? })
    }

    /// Bytes after a 32-bit length.
    pub(crate) fn short_block(&mut self) -> Option<&'a [u8]> {
        let length = self.u32()?;
        self.bytes(length.into())
    }

    /// Bytes after a 64-bit length.
    pub(crate) fn block(&mut self) -> Option<&'a [u8]> {
        let length = self.u64()?;
        self.bytes(length)
    }

    /// perf's string: a length, and text padded with NULs.
    pub(crate) fn string(&mut self) -> Option<String> {
        self.short_block().map(text)
    }

    /// Text that ends in a NUL.
    pub(crate) fn c_string(&mut self) -> Option<String> {
        let length = self.rest.iter().position(|&byte| byte == 0)?;
        self.bytes(length as u64 + 1).map(text)
    }

    /// A 32-bit count and that many items, each of which must take at least a byte.
    pub(crate) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.u32()? {
            items.push(item(self)?);
        }
        Some(items)
    }
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}

/// The reverse of [`Input`].
pub(crate) struct Output {
    pub(crate) bytes: Vec<u8>,
    pub(crate) order: ByteOrder,
}

impl Output {
    pub(crate) fn new(order: ByteOrder) -> Self {
        Self { bytes: Vec::new(), order }
    }

    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn little(&mut self, bytes: &mut [u8]) -> &mut Self {
        if self.order == ByteOrder::Big {
            bytes.reverse();
        }
        self.raw(bytes)
    }

    pub(crate) fn u16(&mut self, value: u16) -> &mut Self {
        self.little(&mut value.to_le_bytes())
    }

    pub(crate) fn u32(&mut self, value: u32) -> &mut Self {
        self.little(&mut value.to_le_bytes())
    }

    pub(crate) fn u64(&mut self, value: u64) -> &mut Self {
        self.little(&mut value.to_le_bytes())
    }

    pub(crate) fn words(&mut self, words: &[u64]) -> &mut Self {
        for &word in words {
            self.u64(word);
        }
        self
    }

    pub(crate) fn section(&mut self, section: Section) -> &mut Self {
        self.u64(section.offset).u64(section.size)
    }

    pub(crate) fn count(&mut self, count: usize) -> &mut Self {
        self.u32(count as u32)
    }

    pub(crate) fn block(&mut self, bytes: &[u8]) -> &mut Self {
        self.u64(bytes.len() as u64).raw(bytes)
    }

    /// `text` and at least one NUL, up to a multiple of 8 bytes.
    pub(crate) fn padded(&mut self, text: &[u8]) -> &mut Self {
        self.raw(text).raw(&[0; 8][text.len() % 8..])
    }

    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
        self.count((text.len() + 1).next_multiple_of(8)).padded(text.as_bytes())
    }
}
