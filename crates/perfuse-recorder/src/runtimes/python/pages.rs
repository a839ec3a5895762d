//! A process's memory at one moment, read a page at a time. A page costs little more than a word, and frames lie together.

use crate::runtimes::Memory;
use std::cell::RefCell;

const PAGE: usize = 4096;
const SLOTS: usize = 8;

thread_local! {
    static BUFFERS: RefCell<Vec<[u8; PAGE]>> = RefCell::new(vec![[0; PAGE]; SLOTS]);
}

pub(super) struct Pages<'a> {
    memory: &'a Memory,
    buffers: &'a mut [[u8; PAGE]],
    /// The address of the page in each buffer.
    starts: [Option<u64>; SLOTS],
    oldest: usize,
}

impl Pages<'_> {
    /// Calls must not be nested.
    pub(super) fn with<T>(memory: &Memory, work: impl FnOnce(&mut Pages<'_>) -> T) -> T {
        BUFFERS.with_borrow_mut(|buffers| work(&mut Pages { memory, buffers, starts: [None; SLOTS], oldest: 0 }))
    }

    /// The bytes from an address to the end of its page.
    fn rest_of_page(&mut self, address: u64) -> Option<&[u8]> {
        let within = address % PAGE as u64;
        let start = address - within;
        let slot = match self.starts.iter().position(|&held| held == Some(start)) {
            Some(slot) => slot,
            None => {
                let slot = self.oldest;
                self.oldest = (slot + 1) % SLOTS;
                self.starts[slot] = None;
                self.memory.read(start, &mut self.buffers[slot])?;
                self.starts[slot] = Some(start);
                slot
            }
        };
        Some(&self.buffers[slot][within as usize..])
    }

    fn fill(&mut self, base: u64, offset: u64, buffer: &mut [u8]) -> Option<()> {
        let mut done = 0;
        while done < buffer.len() {
            let bytes = self.rest_of_page(base.checked_add(offset)?.checked_add(done as u64)?)?;
            let length = bytes.len().min(buffer.len() - done);
            buffer[done..done + length].copy_from_slice(&bytes[..length]);
            done += length;
        }
        Some(())
    }

    /// A field of the structure at `base`.
    pub(super) fn array<const N: usize>(&mut self, base: u64, offset: u64) -> Option<[u8; N]> {
        if let Some(&bytes) = self.rest_of_page(base.checked_add(offset)?)?.first_chunk() {
            return Some(bytes);
        }
        let mut bytes = [0; N];
        self.fill(base, offset, &mut bytes).map(|()| bytes)
    }

    pub(super) fn word(&mut self, base: u64, offset: u64) -> Option<u64> {
        self.array(base, offset).map(u64::from_ne_bytes)
    }

    pub(super) fn int(&mut self, base: u64, offset: u64) -> Option<i32> {
        self.array(base, offset).map(i32::from_ne_bytes)
    }

    pub(super) fn byte(&mut self, base: u64, offset: u64) -> Option<u8> {
        self.array(base, offset).map(u8::from_ne_bytes)
    }

    /// `length` bytes, unless that is more than `limit`.
    pub(super) fn bytes(&mut self, base: u64, offset: u64, length: u64, limit: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(length).ok().filter(|&length| length <= limit)?];
        self.fill(base, offset, &mut bytes).map(|()| bytes)
    }
}
