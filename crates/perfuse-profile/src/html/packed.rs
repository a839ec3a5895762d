//! Numbers in few bytes, as text.

use base64::prelude::{BASE64_STANDARD, Engine};

/// Unsigned numbers in LEB128.
#[derive(Default)]
pub(super) struct Packed(Vec<u8>);

impl Packed {
    #[inline]
    pub(super) fn number(&mut self, value: u64) {
        leb128::write::unsigned(&mut self.0, value).expect("a vector takes any bytes");
    }

    pub(super) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    /// Adds one to each, which makes `NONE` the smallest.
    #[inline]
    pub(super) fn ids<const N: usize>(&mut self, ids: [u32; N]) {
        ids.into_iter().for_each(|id| self.number(id.wrapping_add(1).into()));
    }

    pub(super) fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.0)
    }
}
