//! The description of an event, as the system call takes it and as recordings store it.

use crate::*;

/// Declares the struct with its conversions from and to bytes, which go field by field.
macro_rules! attributes {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* $vis:vis $field:ident: $type:ty,)* }) => {
        structure! { $(#[$meta])* pub struct $name { $($(#[$doc])* $vis $field: $type,)* } }

        impl $name {
            const ZERO: Self = Self { $($field: 0),* };

            fn from_native(bytes: &[u8; Self::SIZE]) -> Self {
                Self { $($field: <$type>::from_ne_bytes(array_at(bytes, core::mem::offset_of!(Self, $field)))),* }
            }

            fn native_bytes(&self) -> [u8; Self::SIZE] {
                let mut bytes = [0; Self::SIZE];
                $(put(&mut bytes, core::mem::offset_of!(Self, $field), &self.$field.to_ne_bytes());)*
                bytes
            }
        }
    };
}

attributes! {
    /// What to count or sample, and how.
    ///
    /// A C union is one field here, with accessors for its other names; so is a word of bit fields. The struct grows
    /// with the kernel, so start from [`new`](Self::new) or `default`, which set `size`. Older kernels accept it as
    /// long as the fields that they lack are zero.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    #[non_exhaustive]
    pub struct perf_event_attr {
        /// A `PERF_TYPE_*`, or the type that sysfs gives for a PMU.
        pub type_: u32,
        /// How many bytes of this struct count. On `E2BIG` the kernel stores its own size here.
        pub size: u32,
        /// Which event of that type.
        pub config: u64,
        /// The number of events between samples, or 0 to count only. With `freq`, samples per second.
        pub sample_period: u64,
        /// `PERF_SAMPLE_*` bits: what a sample holds.
        pub sample_type: u64,
        /// `PERF_FORMAT_*` bits: what a read gives.
        pub read_format: u64,
        /// The bit fields from `disabled` on. Their places depend on the byte order: use the accessors.
        pub flags: u64,
        /// The number of samples between wake-ups. With `watermark`, the number of bytes.
        pub wakeup_events: u32,
        /// A breakpoint's `HW_BREAKPOINT_*` kind of access.
        pub bp_type: u32,
        /// More of `config`. Also `bp_addr`, `kprobe_func` and `uprobe_path`.
        pub config1: u64,
        /// More of `config`. Also `bp_len`, `kprobe_addr` and `probe_offset`.
        pub config2: u64,
        /// `PERF_SAMPLE_BRANCH_*` bits: which branches a branch stack holds.
        pub branch_sample_type: u64,
        /// The user registers to sample, one bit for each number in [`regs`].
        pub sample_regs_user: u64,
        /// How many bytes of the user stack to copy: a multiple of 8, at most 65,528.
        pub sample_stack_user: u32,
        /// The clock for timestamps, with `use_clockid`.
        pub clockid: i32,
        /// The interrupted registers to sample, one bit for each number in [`regs`].
        pub sample_regs_intr: u64,
        /// The number of bytes in the AUX area between wake-ups.
        pub aux_watermark: u32,
        /// The most frames in a call chain, or 0 for the system's limit.
        pub sample_max_stack: u16,
        __reserved_2: u16,
        /// How many bytes of the AUX area a sample holds.
        pub aux_sample_size: u32,
        /// The bit fields from `aux_start_paused` on. Their places depend on the byte order: use the accessors.
        pub aux_action: u32,
        /// What a `sigtrap` handler gets as `si_perf_data`, cut to the size of a pointer.
        pub sig_data: u64,
        /// More of `config`.
        pub config3: u64,
        /// More of `config`.
        pub config4: u64,
        /// Not 0 if the `sample_simd_*` fields below are in use.
        pub sample_simd_regs_enabled: u16,
        /// The size of a sampled predicate register, in words of 8 bytes.
        pub sample_simd_pred_reg_qwords: u16,
        /// The size of a sampled vector register, in words of 8 bytes.
        pub sample_simd_vec_reg_qwords: u16,
        __reserved_4: u16,
        /// The interrupted predicate registers to sample, one bit each.
        pub sample_simd_pred_reg_intr: u32,
        /// The user predicate registers to sample, one bit each.
        pub sample_simd_pred_reg_user: u32,
        /// The interrupted vector registers to sample, one bit each.
        pub sample_simd_vec_reg_intr: u64,
        /// The user vector registers to sample, one bit each.
        pub sample_simd_vec_reg_user: u64,
    }
}

macro_rules! other_names {
    ($($(#[$doc:meta])* $get:ident, $set:ident: $type:ty = $field:ident;)*) => {
        impl perf_event_attr {
            $(
                $(#[$doc])*
                #[doc = concat!("\n\nAnother name for `", stringify!($field), "`.")]
                #[inline]
                pub const fn $get(&self) -> $type {
                    self.$field
                }

                #[doc = concat!("Sets [`", stringify!($get), "`](Self::", stringify!($get), "), and no flag.")]
                #[inline]
                pub const fn $set(&mut self, value: $type) {
                    self.$field = value;
                }
            )*

            pub(crate) const OTHER_NAMES: &[(&str, usize, usize)] =
                &[$((stringify!($get), core::mem::offset_of!(Self, $field), size_of::<$type>())),*];
        }
    };
}

other_names! {
    /// Samples per second, with `freq`.
    sample_freq, set_sample_freq: u64 = sample_period;
    /// The number of bytes between wake-ups, with `watermark`.
    wakeup_watermark, set_wakeup_watermark: u32 = wakeup_events;
    /// A breakpoint's address.
    bp_addr, set_bp_addr: u64 = config1;
    /// The address of a C string that names a kprobe's function.
    kprobe_func, set_kprobe_func: u64 = config1;
    /// The address of a C string that names a uprobe's file.
    uprobe_path, set_uprobe_path: u64 = config1;
    /// How many bytes a breakpoint watches.
    bp_len, set_bp_len: u64 = config2;
    /// A kprobe's address, if it names no function.
    kprobe_addr, set_kprobe_addr: u64 = config2;
    /// A probe's offset in its function or file.
    probe_offset, set_probe_offset: u64 = config2;
}

const SIZES: [u32; 11] = [
    PERF_ATTR_SIZE_VER0,
    PERF_ATTR_SIZE_VER1,
    PERF_ATTR_SIZE_VER2,
    PERF_ATTR_SIZE_VER3,
    PERF_ATTR_SIZE_VER4,
    PERF_ATTR_SIZE_VER5,
    PERF_ATTR_SIZE_VER6,
    PERF_ATTR_SIZE_VER7,
    PERF_ATTR_SIZE_VER8,
    PERF_ATTR_SIZE_VER9,
    PERF_ATTR_SIZE_VER10,
];

const _: () = assert!(perf_event_attr::SIZE == SIZES[SIZES.len() - 1] as usize);

impl perf_event_attr {
    /// The size of this struct. Later releases of this crate may raise it.
    pub const SIZE: usize = size_of::<Self>();

    /// The attributes of one event, with `size` set and all else zero.
    pub const fn new(type_: u32, config: u64) -> Self {
        Self { type_, config, size: Self::SIZE as u32, ..Self::ZERO }
    }

    /// The smallest `PERF_ATTR_SIZE_VER*` that holds every field which is not zero.
    #[doc(hidden)]
    pub fn min_size(&self) -> u32 {
        let used = self.native_bytes().iter().rposition(|&byte| byte != 0).map_or(0, |last| last as u32 + 1);
        SIZES.into_iter().find(|&size| size >= used).unwrap_or(Self::SIZE as u32)
    }

    /// Reads attributes of any version that a machine of the given order wrote.
    ///
    /// Fields past the end of `bytes` are zero, and bytes past [`SIZE`](Self::SIZE) are ignored. `size` is read like
    /// any other field: it is for the caller to cut `bytes` to it.
    pub fn from_bytes(bytes: &[u8], order: ByteOrder) -> Self {
        let mut whole = [0; Self::SIZE];
        put(&mut whole, 0, &bytes[..bytes.len().min(Self::SIZE)]);
        if order.is_native() {
            return Self::from_native(&whole);
        }
        swap_fields(&mut whole);
        Self::from_native(&whole).mirrored(order)
    }

    /// The bytes that a machine of the given order would have. `size` is written as it is.
    pub fn to_bytes(&self, order: ByteOrder) -> [u8; Self::SIZE] {
        if order.is_native() {
            return self.native_bytes();
        }
        let mut bytes = self.mirrored(ByteOrder::NATIVE).native_bytes();
        swap_fields(&mut bytes);
        bytes
    }

    fn mirrored(mut self, from: ByteOrder) -> Self {
        self.flags = from.mirror(self.flags, 64, Self::FLAGS);
        self.aux_action = from.mirror(self.aux_action.into(), 32, Self::AUX_ACTION) as u32;
        self
    }
}

impl Default for perf_event_attr {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

fn swap_fields(bytes: &mut [u8; perf_event_attr::SIZE]) {
    for &(_, offset, size) in perf_event_attr::FIELDS {
        bytes[offset..offset + size].reverse();
    }
}

fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[offset..offset + N]);
    array
}

fn put(bytes: &mut [u8], offset: usize, value: &[u8]) {
    bytes[offset..offset + value.len()].copy_from_slice(value);
}
