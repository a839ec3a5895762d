//! Remembers whole stacks, so that one seen before costs one look-up and not one for each frame.

const FEWEST_SLOTS: usize = 1 << 10;
const MOST_SLOTS: usize = 1 << 20;

/// Two independent hashes of a context and a stack, 95 bits in all, which stand for them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fingerprint {
    /// Never zero.
    first: u64,
    second: u32,
}

impl Fingerprint {
    #[inline]
    pub(super) fn new(context: u32, locations: &[u32]) -> Self {
        let mut first = u64::from(context);
        let mut second = locations.len() as u64;
        let mut add = |word: u64| {
            let product = u128::from(first ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
            first = product as u64 ^ (product >> 64) as u64;
            second = (second.rotate_left(23) ^ word).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        };
        add(u64::from(context) << 32);
        let (pairs, rest) = locations.as_chunks();
        pairs.iter().for_each(|&[a, b]| add(u64::from(a) << 32 | u64::from(b)));
        add(rest.first().map_or(u64::MAX, |&last| last.into()));
        Self { first: first | 1, second: (second >> 32) as u32 }
    }
}

/// A fingerprint and its entry, in 16 bytes. An empty slot is all zeros.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    first: u64,
    second: u32,
    entry: u32,
}

/// A cache of bounded size: a stack may be forgotten, and is then looked up frame by frame again.
#[derive(Debug)]
pub(super) struct Seen {
    slots: Vec<Slot>,
    filled: usize,
}

impl Default for Seen {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); FEWEST_SLOTS], filled: 0 }
    }
}

impl Seen {
    /// The first of the two neighbouring slots that a stack may be in.
    #[inline]
    fn home(&self, first: u64) -> usize {
        (first >> 32) as usize & (self.slots.len() - 2)
    }

    /// Reads the memory that [`get`](Self::get) will, with no branch on it, so that many reads overlap.
    #[inline]
    pub(super) fn touch(&self, print: Fingerprint) -> u32 {
        self.slots[self.home(print.first)].entry
    }

    #[inline]
    pub(super) fn get(&self, print: Fingerprint) -> Option<u32> {
        let pair = &self.slots[self.home(print.first)..][..2];
        pair.iter().find(|slot| slot.first == print.first && slot.second == print.second).map(|slot| slot.entry)
    }

    pub(super) fn insert(&mut self, print: Fingerprint, entry: u32) {
        self.place(Slot { first: print.first, second: print.second, entry });
        if self.filled * 2 > self.slots.len() && self.slots.len() < MOST_SLOTS {
            let larger = Self { slots: vec![Slot::default(); self.slots.len() * 2], filled: 0 };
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
