//! What the preloaded library and the recorder agree on. Both compile this file.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The variable with the path of the file that holds the [`Page`].
pub(crate) const VARIABLE: &CStr = c"PERFUSE_HEAP";

/// Where every process maps the page, since a breakpoint is set before any of them starts. It lies above the least
/// address that may be mapped, and below where programs are linked.
pub(crate) const PAGE_ADDRESS: usize = 0x11_0000;

/// What the recorder and all its processes share.
#[repr(C)]
pub(crate) struct Page {
    /// A store here makes the kernel take a sample with a stack.
    pub(crate) with_stack: [AtomicU64; 8],
    /// And here, one without.
    pub(crate) without_stack: [AtomicU64; 8],
    /// The bytes of ring that all messages so far have taken.
    pub(crate) sent: AtomicU64,
    /// What that was before the recorder last emptied its rings.
    pub(crate) drained: AtomicU64,
    /// By how much the two may differ before a sender waits; 0 for any amount.
    pub(crate) window: AtomicU64,
    /// The bytes of ring that a message's stack takes.
    pub(crate) stack_bytes: AtomicU64,
    /// The number of the last block that was sampled.
    pub(crate) last_block: AtomicU32,
}

/// The bytes of ring that a message takes besides its stack, at most.
pub(crate) const MESSAGE_BYTES: u64 = 384;

// A message is the first four arguments of a call, in their registers: one of these, the block's number, the bytes that
// it stands for, and its size. They are unlikely numbers, as a program without the page may use its address.

/// The process has the library.
pub(crate) const STARTED: u64 = 0x7065_7266_7573_6501;
/// It has, but its `malloc` is another.
pub(crate) const BYPASSED: u64 = STARTED + 1;
pub(crate) const ALLOCATED: u64 = STARTED + 2;
/// The same for a block that was sure to be sampled.
pub(crate) const ALLOCATED_LARGE: u64 = STARTED + 3;
pub(crate) const FREED: u64 = STARTED + 4;
