//! The structs that the kernel writes.
#![expect(clippy::exhaustive_structs, reason = "the kernel's ABI fixes these")]

use crate::ByteOrder;

structure! {
    /// The first page of an event's mapping.
    ///
    /// The kernel writes to it at any time, so never make a reference to a mapped one: reach each field through a raw
    /// pointer. The fields from `index` to `time_mask` agree only if `lock` is the same before and after reading them.
    #[derive(Clone, Copy, Debug)]
    #[non_exhaustive]
    pub struct perf_event_mmap_page {
        /// The version of this struct.
        pub version: u32,
        /// The oldest version that it is compatible with.
        pub compat_version: u32,
        /// Changes whenever the kernel updates the page.
        pub lock: u32,
        /// The number of the hardware counter plus one, or 0 if user space cannot read the event now.
        pub index: u32,
        /// What to add to the hardware counter to get the count.
        pub offset: i64,
        /// Nanoseconds for which the event was enabled, at the last update.
        pub time_enabled: u64,
        /// Nanoseconds for which the event was on the PMU, at the last update.
        pub time_running: u64,
        /// Bit fields, which [`Capabilities`] reads.
        pub capabilities: u64,
        /// The width of the hardware counter in bits, from which to extend its sign.
        pub pmc_width: u16,
        /// Nanoseconds are `(cycles * time_mult) >> time_shift`.
        pub time_shift: u16,
        /// See `time_shift`.
        pub time_mult: u32,
        /// Added to the cycle counter in nanoseconds, gives the time since the last update.
        pub time_offset: u64,
        /// Added to the cycle counter in nanoseconds, gives a timestamp.
        pub time_zero: u64,
        /// How many bytes at the start of this struct the kernel fills.
        pub size: u32,
        __reserved_1: u32,
        /// With a short cycle counter, the full value is `time_cycles + ((cycles - time_cycles) & time_mask)`.
        pub time_cycles: u64,
        /// See `time_cycles`.
        pub time_mask: u64,
        __reserved: [u8; 116 * 8],
        /// How far the kernel has written, in bytes since the start. Load it with acquire ordering.
        pub data_head: u64,
        /// How far the reader has read. Store it with release ordering.
        pub data_tail: u64,
        /// Where the ring starts in the mapping.
        pub data_offset: u64,
        /// The size of the ring.
        pub data_size: u64,
        /// As `data_head`, for the AUX area.
        pub aux_head: u64,
        /// As `data_tail`, for the AUX area.
        pub aux_tail: u64,
        /// The file offset of the AUX area, which the reader sets before mapping it.
        pub aux_offset: u64,
        /// The size of the AUX area, which the reader sets before mapping it.
        pub aux_size: u64,
    }
}

/// A copy of [`perf_event_mmap_page::capabilities`], for reading its bit fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// The word as the page has it.
    pub bits: u64,
}

bit_fields! {
    Capabilities.bits: u64, BITS;
    /// Always clear. Before Linux 3.12 it had two meanings at once.
    cap_bit0, set_cap_bit0: bool = 0, 1;
    /// Always set: the bits below can be trusted.
    cap_bit0_is_deprecated, set_cap_bit0_is_deprecated: bool = 1, 1;
    /// User space may read the hardware counter while `index` is not 0.
    cap_user_rdpmc, set_cap_user_rdpmc: bool = 2, 1;
    /// `time_shift`, `time_mult` and `time_offset` are valid.
    cap_user_time, set_cap_user_time: bool = 3, 1;
    /// `time_zero` is valid.
    cap_user_time_zero, set_cap_user_time_zero: bool = 4, 1;
    /// `time_cycles` and `time_mask` are valid.
    cap_user_time_short, set_cap_user_time_short: bool = 5, 1;
}

structure! {
    /// The start of every record.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct perf_event_header {
        /// A `PERF_RECORD_*` type.
        pub type_: u32,
        /// `PERF_RECORD_MISC_*` flags.
        pub misc: u16,
        /// The size of the record with this header.
        pub size: u16,
    }
}

structure! {
    /// The identity of a namespace.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct perf_ns_link_info {
        /// The device of its file.
        pub dev: u64,
        /// The inode of its file.
        pub ino: u64,
    }
}

structure! {
    /// The head of the buffer for [`PERF_EVENT_IOC_QUERY_BPF`](crate::PERF_EVENT_IOC_QUERY_BPF).
    #[derive(Clone, Copy, Debug, Default)]
    pub struct perf_event_query_bpf {
        /// How many ids the buffer has room for.
        pub ids_len: u32,
        /// How many programs are attached; set by the kernel.
        pub prog_cnt: u32,
        /// Where the ids start.
        pub ids: [u32; 0],
    }
}

structure! {
    /// One branch of a branch stack.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct perf_branch_entry {
        /// The address of the branch.
        pub from: u64,
        /// The address of its target.
        pub to: u64,
        /// The bit fields from `mispred` on. Their places depend on the byte order: use the accessors.
        pub flags: u64,
    }
}

bit_fields! {
    perf_branch_entry.flags: u64, FLAGS;
    /// The target was predicted wrongly.
    mispred, set_mispred: bool = 0, 1;
    /// The target was predicted rightly. If the hardware cannot tell, neither this nor `mispred` is set.
    predicted, set_predicted: bool = 1, 1;
    /// The branch was inside a transaction.
    in_tx, set_in_tx: bool = 2, 1;
    /// The branch aborted a transaction.
    abort, set_abort: bool = 3, 1;
    /// Cycles since the branch before, or 0 if unknown.
    cycles, set_cycles: u16 = 4, 16;
    /// A `PERF_BR_*` type.
    type_, set_type: u8 = 20, 4;
    /// A `PERF_BR_SPEC_*` outcome.
    spec, set_spec: u8 = 24, 2;
    /// A `PERF_BR_NEW_*` type, if `type_` is [`PERF_BR_EXTEND_ABI`](crate::PERF_BR_EXTEND_ABI).
    new_type, set_new_type: u8 = 26, 4;
    /// A `PERF_BR_PRIV_*` level.
    priv_, set_priv: u8 = 30, 3;
}

impl perf_branch_entry {
    /// The entry that a machine of the given order stored as these three numbers, whose bytes are already swapped.
    #[inline]
    #[doc(hidden)]
    pub fn from_words([from, to, flags]: [u64; 3], order: ByteOrder) -> Self {
        Self { from, to, flags: if order.is_native() { flags } else { order.mirror(flags, 64, Self::FLAGS) } }
    }

    /// The reverse of [`from_words`](Self::from_words).
    #[doc(hidden)]
    pub fn to_words(&self, order: ByteOrder) -> [u64; 3] {
        let flags = if order.is_native() { self.flags } else { ByteOrder::NATIVE.mirror(self.flags, 64, Self::FLAGS) };
        [self.from, self.to, flags]
    }
}

/// A C union of a word with parts that the header declares once for each byte order, so that they never move.
macro_rules! word_in_parts {
    (
        $(#[$meta:meta])* $name:ident.$word:ident;
        $($(#[$doc:meta])* $part:ident: $type:ty = $shift:literal, $width:literal;)*
    ) => {
        structure! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name {
                /// The whole word, which has the same value in both byte orders.
                pub $word: u64,
            }
        }

        impl $name {
            $(
                $(#[$doc])*
                #[inline]
                pub const fn $part(&self) -> $type {
                    ((self.$word >> $shift) & ((1 << $width) - 1)) as $type
                }
            )*

            pub(crate) const PARTS: &[crate::order::BitField] = &[$((stringify!($part), $shift, $width)),*];
        }
    };
}

word_in_parts! {
    /// Where a sampled memory access found its data.
    perf_mem_data_src.val;
    /// `PERF_MEM_OP_*` flags.
    mem_op: u64 = 0, 5;
    /// `PERF_MEM_LVL_*` flags.
    mem_lvl: u64 = 5, 14;
    /// `PERF_MEM_SNOOP_*` flags.
    mem_snoop: u64 = 19, 5;
    /// `PERF_MEM_LOCK_*` flags.
    mem_lock: u64 = 24, 2;
    /// `PERF_MEM_TLB_*` flags.
    mem_dtlb: u64 = 26, 7;
    /// A `PERF_MEM_LVLNUM_*` level.
    mem_lvl_num: u64 = 33, 4;
    /// [`PERF_MEM_REMOTE_REMOTE`](crate::PERF_MEM_REMOTE_REMOTE) or 0.
    mem_remote: u64 = 37, 1;
    /// `PERF_MEM_SNOOPX_*` flags.
    mem_snoopx: u64 = 38, 2;
    /// `PERF_MEM_BLK_*` flags.
    mem_blk: u64 = 40, 3;
    /// A `PERF_MEM_HOPS_*` distance.
    mem_hops: u64 = 43, 3;
    /// A `PERF_MEM_REGION_*` region.
    mem_region: u64 = 46, 5;
}

word_in_parts! {
    /// The cost of a sampled operation: whole, or in three parts whose meaning the PMU decides.
    perf_sample_weight.full;
    /// The first part, usually the latency of the memory access.
    var1_dw: u32 = 0, 32;
    /// The second part, usually the latency of the instruction.
    var2_w: u16 = 32, 16;
    /// The third part, such as the latency of retirement.
    var3_w: u16 = 48, 16;
}
