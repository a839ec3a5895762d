//! One sequence of packets, cut into chunks and handed to the service.
//!
//! Chunks are filled in private memory and copied when they are whole. So no length ever needs patching, and a packet is
//! never cut short by a lack of pages: its chunks wait. It is for the caller to stop writing while too many do.

use super::{Link, Method, SharedMemory};
use crate::proto::ipc::{Chunk, CommitData, Id, RegisterTraceWriter};
use crate::stream::Output;
use std::sync::Arc;
use std::time::{Duration, Instant};

const CHUNK_HEADER: usize = 8;
const MAX_FRAGMENTS: u16 = (1 << 10) - 1;
const CONTINUES_PREVIOUS: u16 = 1 << 10;
const CONTINUES_IN_NEXT: u16 = 1 << 11;
/// The most that the length of a fragment takes.
const MAX_PREFIX: usize = 3;
/// In place of a length: the service counts a loss, and reads no further in the chunk.
const ABANDONED: [u8; 4] = [0xff, 0xff, 0xff, 0x7f];
/// The chunks named in one call, which has to fit a frame.
const MAX_COMMIT: usize = 1024;

/// Whole chunks, followed by the one being filled.
#[derive(Debug)]
struct Chunks {
    bytes: Vec<u8>,
    size: usize,
    writer_id: u16,
    next_id: u32,
    /// The open chunk's count of fragments, and its flags.
    fragments: u16,
}

impl Chunks {
    fn whole(&self) -> usize {
        self.bytes.len() / self.size
    }

    fn used(&self) -> usize {
        self.bytes.len() % self.size
    }

    fn open(&mut self) {
        if self.used() == 0 {
            self.bytes.extend(self.next_id.to_le_bytes());
            self.bytes.extend(self.writer_id.to_le_bytes());
            self.bytes.extend([0; 2]);
            self.next_id = self.next_id.wrapping_add(1);
        }
    }

    fn append(&mut self, mut packet: &[u8]) {
        while !packet.is_empty() {
            self.open();
            // A byte is left over, so that an open chunk never looks whole.
            let room = self.size - self.used() - MAX_PREFIX - 1;
            let (fragment, rest) = packet.split_at(room.min(packet.len()));
            packet = rest;
            _ = prost::encode_length_delimiter(fragment.len(), &mut self.bytes);
            self.bytes.extend_from_slice(fragment);
            self.fragments += 1;
            if !packet.is_empty() {
                self.fragments |= CONTINUES_IN_NEXT;
                self.close();
                self.fragments = CONTINUES_PREVIOUS;
            } else if self.size - self.used() < 2 * MAX_PREFIX || self.fragments & MAX_FRAGMENTS == MAX_FRAGMENTS {
                self.close();
            }
        }
    }

    fn close(&mut self) {
        if self.used() > 0 {
            let start = self.whole() * self.size;
            let count = std::mem::take(&mut self.fragments).to_le_bytes();
            self.bytes[start + CHUNK_HEADER - 2..start + CHUNK_HEADER].copy_from_slice(&count);
            self.bytes.resize(start + self.size, 0);
        }
    }
}

#[derive(Debug)]
pub(crate) struct Writer {
    link: Arc<Link>,
    memory: Arc<SharedMemory>,
    target_buffer: u32,
    chunks: Chunks,
}

impl Writer {
    pub(crate) fn register(link: Arc<Link>, memory: Arc<SharedMemory>, id: u16, target_buffer: u32) -> Self {
        link.call(Method::RegisterTraceWriter, &RegisterTraceWriter { id: id.into(), target_buffer });
        let chunks = Chunks { bytes: Vec::new(), size: memory.chunk_size(), writer_id: id, next_id: 0, fragments: 0 };
        Self { link, memory, target_buffer, chunks }
    }

    /// Hands over the whole chunks for which there are pages, and says whether that was all of them.
    pub(crate) fn commit(&mut self) -> bool {
        let Chunks { bytes, size, .. } = &mut self.chunks;
        let pages = bytes.chunks_exact(*size).map_while(|chunk| self.memory.put(chunk));
        let moved: Vec<_> = pages.map(|page| Chunk { page, chunk: 0, target_buffer: self.target_buffer }).collect();
        bytes.drain(..moved.len() * *size);
        for chunks in moved.chunks(MAX_COMMIT) {
            self.link.call(Method::CommitData, &CommitData { chunks: chunks.into(), flush_request_id: None });
        }
        self.chunks.whole() == 0
    }

    /// Hands over everything, waiting for pages at most for `patience`, and says whether it did.
    pub(crate) fn flush(&mut self, patience: Duration) -> bool {
        self.chunks.close();
        let start = Instant::now();
        while !(self.commit() & self.link.push()) {
            if self.link.is_closed() || start.elapsed() > patience {
                return false;
            }
            // The service does not say when it has freed a page.
            std::thread::sleep(Duration::from_millis(2));
        }
        true
    }
}

impl Output for Writer {
    fn put(&mut self, packet: &[u8]) {
        let before = self.chunks.whole();
        self.chunks.append(packet);
        let waiting = self.chunks.whole();
        // In a long burst the service should not have to wait for its end.
        if waiting > before && waiting >= self.memory.pages() / 8 {
            self.commit();
        }
    }

    fn mark_gap(&mut self) {
        self.chunks.open();
        self.chunks.bytes.extend(ABANDONED);
        self.chunks.fragments += 1;
        self.chunks.close();
    }

    fn is_full(&self) -> bool {
        self.chunks.bytes.len() > self.memory.pages() * self.chunks.size
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.link.call(Method::UnregisterTraceWriter, &Id { id: self.chunks.writer_id.into() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads chunks as the service does.
    fn packets(chunks: &Chunks) -> Vec<Vec<u8>> {
        let (mut packets, mut unfinished) = (Vec::<Vec<u8>>::new(), false);
        for (id, chunk) in chunks.bytes.chunks(chunks.size).enumerate() {
            assert_eq!(chunk[..6], [&(id as u32).to_le_bytes()[..], &[7, 0]].concat());
            let word = u16::from_le_bytes([chunk[6], chunk[7]]);
            assert_eq!(word & CONTINUES_PREVIOUS != 0, unfinished);
            let mut rest = &chunk[CHUNK_HEADER..];
            for _ in 0..word & MAX_FRAGMENTS {
                let length = prost::decode_length_delimiter(&mut rest).unwrap();
                assert_ne!(length, 0);
                if !std::mem::take(&mut unfinished) {
                    packets.push(Vec::new());
                }
                packets.last_mut().unwrap().extend(rest.split_off(..length).unwrap());
            }
            unfinished = word & CONTINUES_IN_NEXT != 0;
        }
        assert!(!unfinished);
        packets
    }

    #[test]
    fn packets_of_any_size_come_out_as_they_went_in() {
        let sizes = (4050..4100).chain(1..300).chain([1; 3000]).chain([100_000, 32_740, 2]);
        let written: Vec<Vec<u8>> = sizes.map(|size| (size..2 * size).map(|byte| byte as u8).collect()).collect();
        for size in [4088, 32_760] {
            let mut chunks = Chunks { bytes: Vec::new(), size, writer_id: 7, next_id: 0, fragments: 0 };
            written.iter().for_each(|packet| chunks.append(packet));
            chunks.close();
            assert!(packets(&chunks) == written);
        }
    }
}
