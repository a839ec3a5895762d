//! The sampled blocks that have not been freed, by address.
//!
//! Every `free` asks, so the common answer takes one load. No two threads touch one block at a time, as only its owner
//! frees it.

use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering};

const BUCKET_BITS: u32 = 14;
const BUCKETS: usize = 1 << BUCKET_BITS;
const WAYS: usize = u16::BITS as usize;

#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) number: u32,
    /// What it stands for.
    pub(crate) bytes: u64,
}

struct Slot {
    address: AtomicUsize,
    number: AtomicU32,
    bytes: AtomicU64,
}

/// For each bucket, a bit for each of its slots that is in use.
static USED: [AtomicU16; BUCKETS] = [const { AtomicU16::new(0) }; BUCKETS];
/// Way by way, so that a small heap touches few pages of it.
static SLOTS: [[Slot; BUCKETS]; WAYS] = [const {
    [const { Slot { address: AtomicUsize::new(0), number: AtomicU32::new(0), bytes: AtomicU64::new(0) } }; BUCKETS]
}; WAYS];

#[inline(always)]
fn bucket_of(address: usize) -> usize {
    ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKET_BITS)) as usize
}

#[inline(always)]
pub(crate) fn may_have(address: usize) -> bool {
    USED[bucket_of(address)].load(Ordering::Relaxed) != 0
}

/// Returns false if there is no room.
pub(crate) fn put(address: usize, block: Block) -> bool {
    let bucket = bucket_of(address);
    let claim = |used: u16| (used != u16::MAX).then(|| used | 1 << used.trailing_ones());
    let Ok(used) = USED[bucket].fetch_update(Ordering::Acquire, Ordering::Relaxed, claim) else { return false };
    let slot = &SLOTS[used.trailing_ones() as usize % WAYS][bucket];
    slot.number.store(block.number, Ordering::Relaxed);
    slot.bytes.store(block.bytes, Ordering::Relaxed);
    slot.address.store(address, Ordering::Release);
    true
}

#[inline]
pub(crate) fn take(address: usize) -> Option<Block> {
    let bucket = bucket_of(address);
    let mut used = if address == 0 { 0 } else { USED[bucket].load(Ordering::Relaxed) };
    while used != 0 {
        let way = used.trailing_zeros() as usize % WAYS;
        let slot = &SLOTS[way][bucket];
        if slot.address.load(Ordering::Acquire) == address {
            let block =
                Block { number: slot.number.load(Ordering::Relaxed), bytes: slot.bytes.load(Ordering::Relaxed) };
            slot.address.store(0, Ordering::Relaxed);
            USED[bucket].fetch_and(!(1 << way), Ordering::Release);
            return Some(block);
        }
        used &= used - 1;
    }
    None
}
