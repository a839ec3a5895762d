//! Sorted runs of records in a temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use perfuse_records::{Layout, RawRecord};

use super::stream::{Chunk, Slot};
use crate::Error;

/// A block is closed once it has this size. One block of each run is in memory at a time.
const BLOCK: usize = 64 << 10;
/// Each record in a block follows its time, its event and its size.
const PREFIX: usize = 16;

struct Block {
    offset: u64,
    size: usize,
    first_time: u64,
}

#[derive(Default)]
pub(super) struct Spill {
    file: Option<File>,
    size: u64,
    runs: Vec<VecDeque<Block>>,
}

impl Spill {
    /// Writes what is left in `chunks`, which are in file order, as one run. Gives its number and its first time.
    pub(super) fn write(&mut self, chunks: &[&Chunk], layout: &Layout) -> Result<Option<(u32, u64)>, Error> {
        let mut order = Vec::new();
        for (index, chunk) in (0u32..).zip(chunks) {
            order.extend((chunk.taken..chunk.slots.len()).map(|slot| (chunk.slots[slot].time, index, slot as u32)));
        }
        order.sort_unstable();
        let (mut blocks, mut bytes, mut first_time) = (VecDeque::new(), Vec::new(), None);
        for (done, &(time, chunk, slot)) in (1..).zip(&order) {
            let chunk = chunks[chunk as usize];
            let slot = chunk.slots[slot as usize];
            let record = RawRecord::new(&chunk.bytes[slot.offset as usize..], layout).map_err(super::changed)?.bytes();
            let prefix = u128::from(time) << 64 | u128::from(slot.event) << 32 | record.len() as u128;
            bytes.extend_from_slice(&prefix.to_ne_bytes());
            bytes.extend_from_slice(record);
            let first = *first_time.get_or_insert(time);
            if bytes.len() >= BLOCK || done == order.len() {
                blocks.push_back(Block { offset: self.size, size: bytes.len(), first_time: first });
                self.append(&bytes).map_err(Error::temporary)?;
                bytes.clear();
                first_time = None;
            }
        }
        self.runs.push(blocks);
        Ok(order.first().map(|first| (self.runs.len() as u32 - 1, first.0)))
    }

    fn at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => self.file.insert(file),
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.at(self.size)?.write_all(bytes)?;
        self.size += bytes.len() as u64;
        Ok(())
    }

    /// Reads a run's next block into `chunk`. Gives the first time of the block after it.
    pub(super) fn read(&mut self, run: u32, chunk: &mut Chunk) -> Result<Option<u64>, Error> {
        chunk.slots.clear();
        chunk.taken = 0;
        let Some(block) = self.runs[run as usize].pop_front() else { return Ok(None) };
        // Blocks are not counted as waiting, so they must not keep hold of the larger buffer of a chunk.
        chunk.bytes.resize(block.size, 0);
        chunk.bytes.shrink_to(2 * BLOCK);
        self.at(block.offset).and_then(|file| file.read_exact(&mut chunk.bytes)).map_err(Error::temporary)?;
        let mut at = 0;
        while let Some(prefix) = chunk.bytes.get(at..).and_then(<[u8]>::first_chunk::<PREFIX>) {
            let prefix = u128::from_ne_bytes(*prefix);
            chunk.slots.push(Slot {
                time: (prefix >> 64) as u64,
                offset: (at + PREFIX) as u32,
                event: (prefix >> 32) as u32,
            });
            at += PREFIX + usize::from(prefix as u16);
        }
        Ok(self.runs[run as usize].front().map(|next| next.first_time))
    }
}
