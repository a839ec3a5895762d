//! Each macro declares part of the ABI together with its entry in [`crate::tables`], so that the two cannot differ.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $type = $value;)*
        pub(crate) const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

macro_rules! registers {
    ($($constant:ident = $number:literal, $name:literal;)*) => {
        $(#[doc = concat!("The register `", $name, "`.")] pub const $constant: u32 = $number;)*
        pub(crate) const NAMES: &[(u32, &str)] = &[$(($number, $name)),*];
        pub(crate) const NUMBERS: &[(&str, u64)] = &[$((stringify!($constant), $number)),*];
    };
}

/// A `repr(C)` struct, and the offset and size of each field as `FIELDS`.
macro_rules! structure {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* $vis:vis $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[repr(C)]
        pub struct $name { $($(#[$doc])* $vis $field: $type,)* }

        impl $name {
            pub(crate) const FIELDS: &[(&str, usize, usize)] =
                &[$((stringify!($field), core::mem::offset_of!($name, $field), size_of::<$type>())),*];
        }
    };
}

/// Accessors for C bit fields, each given as the number of bits declared before it and its width.
macro_rules! bit_fields {
    (
        $owner:ident.$word:ident: $word_type:ty, $table:ident;
        $($(#[$doc:meta])* $get:ident, $set:ident: $type:ident = $position:literal, $width:literal;)*
    ) => {
        impl $owner {
            $(
                $(#[$doc])*
                #[inline]
                pub const fn $get(&self) -> $type {
                    let shift = const { $crate::ByteOrder::NATIVE.bit_field_shift(<$word_type>::BITS, $position, $width) };
                    bit_fields!(@narrow $type, (self.$word >> shift) & ((1 << $width) - 1))
                }

                #[doc = concat!("Sets [`", stringify!($get), "`](Self::", stringify!($get), ").")]
                #[inline]
                pub const fn $set(&mut self, value: $type) {
                    let shift = const { $crate::ByteOrder::NATIVE.bit_field_shift(<$word_type>::BITS, $position, $width) };
                    let mask = ((1 << $width) - 1) << shift;
                    self.$word = (self.$word & !mask) | (((value as $word_type) << shift) & mask);
                }
            )*

            pub(crate) const $table: &[$crate::order::BitField] = &[$((stringify!($get), $position, $width)),*];
        }
    };
    (@narrow bool, $value:expr) => { $value != 0 };
    (@narrow $type:ident, $value:expr) => { $value as $type };
}
