//! Remembers whole call chains, so that a chain seen before costs one look-up and not one for each frame.

use crate::model::Reach;
use crate::resolve::Step;

const FEWEST_SLOTS: usize = 1 << 11;
const MOST_SLOTS: usize = 1 << 19;

/// Two independent hashes of a chain, 80 bits in all, which stand for it: the addresses themselves are not kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Fingerprint(u64, u16);

impl Fingerprint {
    /// `spaces` are the generations of the maps that give the addresses their meaning.
    #[inline]
    pub(super) fn new(spaces: [u64; 2], steps: &[Step]) -> Self {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
            product as u64 ^ (product >> 64) as u64
        };
        let (mut first, mut second) = (fold(spaces[0], spaces[1]), spaces[0]);
        for step in steps {
            let kind = (step.mode as u64) << 1 | u64::from(step.returns);
            first = fold(first ^ step.address, kind);
            second = (second.rotate_left(23) ^ step.address).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        }
        // Zero marks an empty slot.
        Self(first | 1, (second >> 48) as u16)
    }
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    first: u64,
    second: u16,
    reach: Option<Reach>,
    node: u32,
}

const EMPTY: Slot = Slot { first: 0, second: 0, reach: None, node: 0 };

/// A cache of bounded size: a chain may be forgotten, and is then looked up frame by frame again.
#[derive(Debug)]
pub(super) struct Chains {
    slots: Vec<Slot>,
    filled: usize,
}

impl Default for Chains {
    fn default() -> Self {
        Self { slots: vec![EMPTY; FEWEST_SLOTS], filled: 0 }
    }
}

impl Chains {
    /// The first of the two slots, in one cache line, that a chain may be in.
    #[inline]
    fn home(&self, first: u64) -> usize {
        (first >> 32) as usize & (self.slots.len() - 2)
    }

    /// The node of the chain, and how far it reaches if that was judged.
    #[inline]
    pub(super) fn get(&self, print: Fingerprint) -> Option<(u32, Option<Reach>)> {
        let pair = &self.slots[self.home(print.0)..][..2];
        pair.iter().find(|slot| Fingerprint(slot.first, slot.second) == print).map(|slot| (slot.node, slot.reach))
    }

    pub(super) fn insert(&mut self, Fingerprint(first, second): Fingerprint, node: u32, reach: Option<Reach>) {
        self.place(Slot { first, second, reach, node });
        if self.filled * 2 > self.slots.len() && self.slots.len() < MOST_SLOTS {
            let larger = Self { slots: vec![EMPTY; self.slots.len() * 4], filled: 0 };
            let old = std::mem::replace(self, larger).slots;
            old.into_iter().rev().filter(|slot| slot.first != 0).for_each(|slot| self.place(slot));
        }
    }

    fn place(&mut self, slot: Slot) {
        let home = self.home(slot.first);
        self.filled += usize::from(self.slots[home + 1].first == 0);
        self.slots[home + 1] = std::mem::replace(&mut self.slots[home], slot);
    }
}
