//! Knowing that what was read of the heap held at the time of a sample.
//!
//! The collector may free or move an object between a sample and our reading, and put another in its place. What is
//! the same at one time before the sample and at one after it was so in between.

use super::heap::{Object, field};
use crate::runtimes::Memory;
use std::sync::Arc;
use std::time::Instant;

/// Bytes that stay as they are for as long as an object lives at its address.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub(super) address: u64,
    pub(super) bytes: Vec<u8>,
}

impl Mark {
    pub(super) fn of(object: &Object, offset: u64, length: usize) -> Option<Self> {
        Some(Self { address: field(object.pointer, offset), bytes: object.bytes(offset, length)?.into() })
    }

    fn is_intact(&self, memory: &Memory) -> bool {
        memory.bytes(self.address, self.bytes.len() as u64, usize::MAX).as_ref() == Some(&self.bytes)
    }
}

#[derive(Debug)]
pub(super) struct Seen<T> {
    pub(super) value: Arc<T>,
    marks: Vec<Mark>,
    /// The earliest time at which it is known to have been there.
    pub(super) since: Instant,
    until: Instant,
}

impl<T> Seen<T> {
    /// What has just been read, unless it changed meanwhile.
    pub(super) fn new(value: T, marks: Vec<Mark>, memory: &Memory) -> Option<Self> {
        let now = Instant::now();
        let is_intact = marks.iter().all(|mark| mark.is_intact(memory));
        is_intact.then(|| Self { value: Arc::new(value), marks, since: now, until: now })
    }

    /// Whether it was still there after a sample. One look serves all the samples that are waiting.
    pub(super) fn outlasts(&mut self, taken: Instant, memory: &Memory) -> bool {
        if self.until < taken {
            let now = Instant::now();
            if !self.marks.iter().all(|mark| mark.is_intact(memory)) {
                return false;
            }
            self.until = now;
        }
        true
    }
}
