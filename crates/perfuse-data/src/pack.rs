//! Compresses records as `perf record -z` does.

use std::io::{self, Write};

use perfuse_records::ByteOrder;
use zstd::stream::write::Encoder;

use crate::codec::Output;
use crate::outer;

/// The most that is compressed before the stream is flushed. Even at worst that fits in one record, as it must: perf
/// fails on a piece that unpacks to nothing.
const BATCH: usize = 60 << 10;
const MAX_PIECE: usize = u16::MAX as usize - 15;

pub(crate) struct Packer {
    encoder: Encoder<'static, Vec<u8>>,
    level: i32,
    order: ByteOrder,
    /// The bytes added since the last flush.
    batch: usize,
    bytes_in: u64,
    bytes_out: u64,
}

impl Packer {
    pub(crate) fn new(level: i32, order: ByteOrder) -> io::Result<Self> {
        let level = level.clamp(1, 22);
        Ok(Self { encoder: Encoder::new(Vec::new(), level)?, level, order, batch: 0, bytes_in: 0, bytes_out: 0 })
    }

    /// Takes records, and appends to `out` such compressed ones as are complete.
    pub(crate) fn add(&mut self, records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        for part in records.chunks(BATCH) {
            if self.batch + part.len() > BATCH {
                self.flush(out)?;
            }
            self.encoder.write_all(part)?;
            self.batch += part.len();
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.batch == 0 {
            return Ok(());
        }
        self.encoder.flush()?;
        let packed = self.encoder.get_mut();
        for piece in packed.chunks(MAX_PIECE) {
            out.extend(&Output::new(self.order).u32(outer::COMPRESSED).u16(0).u16(piece.len() as u16 + 8).bytes);
            out.extend_from_slice(piece);
        }
        self.bytes_in += std::mem::take(&mut self.batch) as u64;
        self.bytes_out += packed.len() as u64;
        packed.clear();
        Ok(())
    }

    /// The feature section: a version, the method, the level, the ratio, and the buffer that unpacking needs.
    pub(crate) fn section(&self) -> Vec<u8> {
        const ZSTD: u32 = 1;
        let ratio = self.bytes_in.checked_div(self.bytes_out).unwrap_or(1);
        let mut out = Output::new(self.order);
        out.u32(0).u32(ZSTD).u32(self.level as u32).u32(ratio as u32).count(4 * outer::MAX_RECORD);
        out.bytes
    }
}
