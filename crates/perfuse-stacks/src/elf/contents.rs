//! The contents of sections, which may be compressed.

use super::{Bytes, Elf, MapPolicy, Section, Source};
use crate::files::spool;
use gimli::Endianity;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;

/// A compressed section may grow this many times, which is all that zlib can do, and to this many bytes.
const MAX_GROWTH: u64 = 1100;
const MAX_INFLATED: u64 = 4 << 30;
const BUFFER: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Packing {
    Plain,
    Zlib,
    Zstandard,
}

/// How a section lies in its file.
struct Stored {
    packing: Packing,
    offsets: Range<u64>,
    /// Once it is unpacked.
    size: u64,
}

impl Elf {
    /// The contents of a section, decompressed.
    pub(crate) fn read(&self, section: &Section) -> Option<Vec<u8>> {
        let stored = self.stored(section)?;
        if stored.packing == Packing::Plain {
            return self.source.read(section.offset, section.size);
        }
        let mut bytes = Vec::new();
        stored.unpack(&self.source, &mut bytes).ok().map(|()| bytes)
    }

    /// Like [`read`](Self::read), but a large section takes no private memory. It is mapped if that is allowed, or else
    /// a copy of it is.
    pub(crate) fn load(&self, section: &Section, policy: MapPolicy) -> Option<Bytes> {
        let stored = self.stored(section)?;
        let is_plain = stored.packing == Packing::Plain;
        let mapped = is_plain.then(|| self.source.map_part(section.offset, section.size, policy)).flatten();
        mapped.or_else(|| Some(spool(|out| stored.unpack(&self.source, out)).ok()?.0))
    }

    fn stored(&self, section: &Section) -> Option<Stored> {
        let end = section.offset.checked_add(section.size).filter(|&end| end <= self.source.len())?;
        let head = |len: usize| self.source.read(section.offset, len as u64).filter(|_| len as u64 <= section.size);
        let (packing, head_len, size) = if section.is_compressed {
            let head = head(3 * self.word_size())?;
            let packing = match self.endian.read_u32(&head) {
                1 => Packing::Zlib,
                2 => Packing::Zstandard,
                _ => return None,
            };
            (packing, head.len(), self.word(&head[self.word_size()..])?)
        } else if section.name.starts_with(b".zdebug") {
            let head = head(12)?;
            (Packing::Zlib, head.len(), u64::from_be_bytes(*head.strip_prefix(b"ZLIB")?.first_chunk()?))
        } else {
            return Some(Stored { packing: Packing::Plain, offsets: section.offset..end, size: section.size });
        };
        let is_credible = size <= MAX_INFLATED.min(section.size.saturating_mul(MAX_GROWTH));
        is_credible.then_some(Stored { packing, offsets: section.offset + head_len as u64..end, size })
    }
}

impl Stored {
    fn unpack(&self, source: &Source, out: &mut dyn Write) -> io::Result<()> {
        let mut input = BufReader::with_capacity(BUFFER, Part { source, offsets: self.offsets.clone() });
        let mut copy =
            |from: &mut dyn Read, most: u64| io::copy(&mut BufReader::with_capacity(BUFFER, from.take(most)), out);
        let mut left = self.size;
        match self.packing {
            Packing::Plain => left -= copy(&mut input, left)?,
            Packing::Zlib => left -= copy(&mut flate2::bufread::ZlibDecoder::new(input), left)?,
            // A linker that compresses on several threads writes several frames.
            Packing::Zstandard => {
                while left > 0 && !input.fill_buf()?.is_empty() {
                    let mut frame = ruzstd::decoding::StreamingDecoder::new(&mut input).map_err(io::Error::other)?;
                    left -= copy(&mut frame, left)?;
                }
            }
        }
        if left == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

/// What is left to read of a part of a file.
struct Part<'a> {
    source: &'a Source,
    offsets: Range<u64>,
}

impl Read for Part<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.offsets.end - self.offsets.start).min(buffer.len() as u64) as usize;
        self.source.fill(self.offsets.start, &mut buffer[..len]).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.offsets.start += len as u64;
        Ok(len)
    }
}
