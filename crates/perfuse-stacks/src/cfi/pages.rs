//! The pages of a file that hold the unwind entries asked for so far. Neighbours are often asked for next, and by other
//! threads.

use crate::elf::Source;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

const PAGE: u64 = 4096;
/// They start afresh at this many, which are 16 MiB.
const MAX_PAGES: usize = 4096;

/// By their numbers. Each is known to be from the file as it was when it was opened.
#[derive(Default)]
pub(super) struct Pages(RwLock<FxHashMap<u64, Vec<u8>>>);

impl Pages {
    /// Appends the bytes at these offsets.
    pub(super) fn append(&self, source: &Source, mut offsets: Range<u64>, out: &mut Vec<u8>) -> Option<()> {
        while !offsets.is_empty() {
            let within = offsets.start % PAGE;
            let len = (offsets.end - offsets.start).min(PAGE - within);
            self.with_page(source, offsets.start / PAGE, |page| {
                page.get(within as usize..(within + len) as usize).map(|part| out.extend_from_slice(part))
            })?;
            offsets.start += len;
        }
        Some(())
    }

    fn with_page<T>(&self, source: &Source, number: u64, action: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        if let Some(page) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&number) {
            return action(page);
        }
        let page = source.read_up_to(number * PAGE, PAGE).filter(|_| source.is_intact())?;
        let outcome = action(&page);
        let mut pages = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if pages.len() >= MAX_PAGES {
            pages.clear();
        }
        pages.insert(number, page);
        outcome
    }
}
