//! The buffer shared with the service: pages that each hold one chunk, and pass back and forth by their first word.

#![allow(unsafe_code)] // Memory that another process also uses.

use super::malformed;
use rustix::mm::{self, MapFlags, ProtFlags};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

const MAX_SIZE: u64 = 32 << 20;
const PAGE_HEADER: usize = 8;
/// The service leaves this in a page that it has read.
const FREE: u32 = 0;
const ONE_CHUNK: u32 = 1 << 28;
const BEING_WRITTEN: u32 = ONE_CHUNK | 1;
const COMPLETE: u32 = ONE_CHUNK | 3;

#[derive(Debug)]
pub(crate) struct SharedMemory {
    start: *mut u8,
    page_size: usize,
    pages: usize,
    /// Where to begin looking for a free page.
    next: AtomicUsize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for SharedMemory {}
// SAFETY: a page is written only by the thread that won it with an atomic exchange.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    pub(crate) fn map(fd: OwnedFd, page_size_kb: u32) -> io::Result<Self> {
        let file = File::from(fd);
        let size = file.metadata()?.len();
        let page_size = u64::from(page_size_kb) << 10;
        if ![4, 8, 16, 32, 64].contains(&page_size_kb) || size == 0 || size > MAX_SIZE || size % page_size != 0 {
            return Err(malformed(format_args!("shared memory of {size} bytes in pages of {page_size_kb} KiB")));
        }
        let size = size as usize;
        let page_size = page_size as usize;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping, at a place of the kernel's choice.
        let start = unsafe { mm::mmap(std::ptr::null_mut(), size, access, MapFlags::SHARED, &file, 0) }?;
        Ok(Self { start: start.cast(), page_size, pages: size / page_size, next: AtomicUsize::new(0) })
    }

    pub(crate) fn pages(&self) -> usize {
        self.pages
    }

    /// The size of a chunk, with its header.
    pub(crate) fn chunk_size(&self) -> usize {
        self.page_size - PAGE_HEADER
    }

    /// Copies a finished chunk into a free page, if there is one, and returns the page's number.
    pub(crate) fn put(&self, chunk: &[u8]) -> Option<u32> {
        assert_eq!(chunk.len(), self.chunk_size());
        let first = self.next.load(Ordering::Relaxed);
        for index in (first..self.pages).chain(0..first) {
            // SAFETY: `index` is below `pages`, so the page is inside the mapping. Its first word is aligned, and both
            // sides use it only atomically.
            let (page, state) = unsafe {
                let page = self.start.add(index * self.page_size);
                (page, AtomicU32::from_ptr(page.cast()))
            };
            // Acquire pairs with the service's release of the page after it has read it.
            if state.compare_exchange(FREE, BEING_WRITTEN, Ordering::Acquire, Ordering::Relaxed).is_ok() {
                // SAFETY: the chunk fills exactly the rest of the page, which is this thread's until the store below.
                unsafe { page.add(PAGE_HEADER).copy_from_nonoverlapping(chunk.as_ptr(), chunk.len()) };
                state.store(COMPLETE, Ordering::Release);
                self.next.store(index + 1, Ordering::Relaxed);
                return Some(index as u32);
            }
        }
        None
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: exactly the mapping that `map` made, into which nothing points any more.
        _ = unsafe { mm::munmap(self.start.cast(), self.pages * self.page_size) };
    }
}
