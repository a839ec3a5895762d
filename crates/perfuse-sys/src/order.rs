//! Byte order, and what it does to C bit fields.

/// The order in which a machine stores the bytes of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_enums, reason = "Linux runs in these two")]
pub enum ByteOrder {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

/// A bit field's name, the number of bits declared before it, and its width.
pub(crate) type BitField = (&'static str, u32, u32);

impl ByteOrder {
    /// The order of the machine that this is compiled for.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// Whether this is [`NATIVE`](Self::NATIVE).
    #[inline]
    pub(crate) const fn is_native(self) -> bool {
        self as u8 == Self::NATIVE as u8
    }

    /// The other order.
    #[doc(hidden)]
    pub const fn swapped(self) -> Self {
        match self {
            Self::Little => Self::Big,
            Self::Big => Self::Little,
        }
    }

    /// How far up in a word of `word_bits` a C compiler puts a bit field of `width` that is declared after `position`
    /// other bits. Big-endian compilers fill a word from its top.
    #[inline]
    #[doc(hidden)]
    pub const fn bit_field_shift(self, word_bits: u32, position: u32, width: u32) -> u32 {
        match self {
            Self::Little => position,
            Self::Big => word_bits - position - width,
        }
    }

    /// Moves the bit fields of `word` from where this order has them to where the other order does.
    ///
    /// Mirroring the word would do if every field were one bit wide; wider ones keep the order of their own bits.
    /// Bits that `fields` does not name are taken as flags, so converting twice loses nothing.
    pub(crate) fn mirror(self, word: u64, word_bits: u32, fields: &[BitField]) -> u64 {
        let mut mirrored = word.reverse_bits() >> (64 - word_bits);
        for &(_, position, width) in fields.iter().filter(|field| field.2 > 1) {
            let mask = (1 << width) - 1;
            let value = (word >> self.bit_field_shift(word_bits, position, width)) & mask;
            let shift = self.swapped().bit_field_shift(word_bits, position, width);
            mirrored = (mirrored & !(mask << shift)) | (value << shift);
        }
        mirrored
    }
}
