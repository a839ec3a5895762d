//! The JVM's structures and compressed streams, as bytes.

use crate::runtimes::Memory;

/// The address of a field. Any sum will do, as a wild address only fails to be read.
pub(super) fn at(structure: u64, offset: usize) -> u64 {
    structure.wrapping_add(offset as u64)
}

/// A copy of a structure.
#[derive(Debug)]
pub(super) struct Fields(Vec<u8>);

impl Fields {
    pub(super) fn read(memory: &Memory, address: u64, size: usize) -> Option<Self> {
        memory.bytes(address, size as u64, u16::MAX.into()).map(Self)
    }

    /// Leaves what follows the first bytes.
    pub(super) fn skip(&mut self, length: usize) {
        self.0.drain(..length.min(self.0.len()));
    }

    fn array<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.0.get(offset..)?.first_chunk().copied()
    }

    pub(super) fn u8(&self, offset: usize) -> Option<u8> {
        self.0.get(offset).copied()
    }

    pub(super) fn u16(&self, offset: usize) -> Option<u16> {
        self.array(offset).map(u16::from_ne_bytes)
    }

    pub(super) fn u32(&self, offset: usize) -> Option<u32> {
        self.array(offset).map(u32::from_ne_bytes)
    }

    pub(super) fn u64(&self, offset: usize) -> Option<u64> {
        self.array(offset).map(u64::from_ne_bytes)
    }
}

/// How numbers are packed: in up to five bytes, of which the first below 192 is the last.
#[derive(Clone, Copy, Debug)]
pub(super) enum Packing {
    /// Up to JDK 19.
    AnyByte,
    /// Each byte is one more, so that none is zero.
    NoZeros,
}

pub(super) struct Stream<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) packing: Packing,
}

impl Stream<'_> {
    pub(super) fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub(super) fn unsigned(&mut self) -> Option<u32> {
        let bias = match self.packing {
            Packing::AnyByte => 0,
            Packing::NoZeros => 1,
        };
        let mut sum = 0u32;
        for place in 0..5 {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(bias)?) << (6 * place));
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    /// The sign is in the lowest bit.
    pub(super) fn signed(&mut self) -> Option<i32> {
        let folded = self.unsigned()?;
        Some((folded >> 1).cast_signed() ^ -(folded & 1).cast_signed())
    }
}
