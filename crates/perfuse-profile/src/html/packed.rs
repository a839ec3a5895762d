//! Numbers in few bytes, as text.

/// Unsigned numbers of seven bits a byte, lowest first; the top bit says that more follow.
#[derive(Default)]
pub(super) struct Packed(Vec<u8>);

impl Packed {
    #[inline]
    pub(super) fn number(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub(super) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    /// Adds one to each, which makes `NONE` the smallest.
    #[inline]
    pub(super) fn ids<const N: usize>(&mut self, ids: [u32; N]) {
        ids.into_iter().for_each(|id| self.number(id.wrapping_add(1).into()));
    }

    /// Base64 of the bytes, filled up with zeros so that it needs no padding.
    pub(super) fn base64(mut self) -> Vec<u8> {
        const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        self.0.resize(self.0.len().next_multiple_of(3), 0);
        let digits = |&[a, b, c]: &[u8; 3]| {
            let word = u32::from_be_bytes([0, a, b, c]) as usize;
            [18, 12, 6, 0].map(|shift| DIGITS[word >> shift & 63])
        };
        self.0.as_chunks().0.iter().map(digits).collect::<Vec<_>>().into_flattened()
    }
}
