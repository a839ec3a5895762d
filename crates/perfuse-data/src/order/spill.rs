//! Sorted runs of records in a temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use perfuse_records::{ByteOrder, Layout, RawRecord};

use super::Key;
use super::stream::{Chunk, Slot};
use crate::Error;
use crate::codec::{Input, Output};

/// A block is closed once it has this size. One block of each run is in memory at a time.
const BLOCK: usize = 32 << 10;

/// Holds for each record its key, its event, its size and its bytes.
struct Block {
    offset: u64,
    size: usize,
    first: Key,
}

#[derive(Default)]
pub(super) struct Spill {
    file: Option<File>,
    size: u64,
    runs: Vec<VecDeque<Block>>,
}

impl Spill {
    /// Writes what is left in `chunks`, which come in the order of their places, as one run. Gives its number and its
    /// first key.
    pub(super) fn write(&mut self, chunks: &[(u64, &Chunk)], layout: &Layout) -> Result<(u32, Option<Key>), Error> {
        let mut order = Vec::new();
        for (index, (_, chunk)) in (0u32..).zip(chunks) {
            order.extend((chunk.taken..chunk.slots.len()).map(|slot| (chunk.slots[slot].time, index, slot as u32)));
        }
        order.sort_unstable();
        let (mut blocks, mut out, mut first) = (VecDeque::new(), Output::new(ByteOrder::NATIVE), None);
        for (done, &(time, chunk, slot)) in (1..).zip(&order) {
            let (place, chunk) = chunks[chunk as usize];
            let slot = chunk.slots[slot as usize];
            let record = RawRecord::new(&chunk.bytes[slot.offset as usize..], layout).map_err(super::changed)?.bytes();
            out.u64(time).u64(place).u32(slot.event).count(record.len()).raw(record);
            let key = *first.get_or_insert((time, place));
            if out.bytes.len() >= BLOCK || done == order.len() {
                blocks.push_back(Block { offset: self.size, size: out.bytes.len(), first: key });
                self.at(self.size).and_then(|file| file.write_all(&out.bytes)).map_err(Error::temporary)?;
                self.size += out.bytes.len() as u64;
                out.bytes.clear();
                first = None;
            }
        }
        let first = blocks.front().map(|block| block.first);
        self.runs.push(blocks);
        Ok((self.runs.len() as u32 - 1, first))
    }

    fn at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => self.file.insert(file),
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    /// Reads a run's next block into `chunk`. Gives the first key of the block after it.
    pub(super) fn read(&mut self, run: u32, chunk: &mut Chunk) -> Result<Option<Key>, Error> {
        chunk.clear();
        let Some(block) = self.runs[run as usize].pop_front() else { return Ok(None) };
        // Blocks are not counted as waiting, so they must not keep hold of the larger buffer of a chunk.
        chunk.bytes.resize(block.size, 0);
        chunk.bytes.shrink_to(2 * BLOCK);
        self.at(block.offset).and_then(|file| file.read_exact(&mut chunk.bytes)).map_err(Error::temporary)?;
        let mut at = Input::new(&chunk.bytes, ByteOrder::NATIVE);
        while let (Some(time), Some(place), Some(event), Some(record)) =
            (at.u64(), at.u64(), at.u32(), at.short_block())
        {
            chunk.slots.push(Slot { time, offset: (block.size - at.rest.len() - record.len()) as u32, event });
            chunk.places.push(place);
        }
        Ok(self.runs[run as usize].front().map(|next| next.first))
    }
}
