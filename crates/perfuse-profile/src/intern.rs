//! Dense numbers for values that repeat.

use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

/// Stands for an absent number: no parent, no label, no file.
pub(crate) const NONE: u32 = u32::MAX;

/// The number, unless it is [`NONE`].
pub(crate) fn known(number: u32) -> Option<u32> {
    (number != NONE).then_some(number)
}

/// Numbers small values in the order of their first appearance.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    pub(crate) values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Interner<T> {
    #[inline]
    pub(crate) fn intern(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }

    pub(crate) fn find(&self, value: T) -> Option<u32> {
        self.numbers.get(&value).copied()
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}

/// Numbers strings. Equal numbers mean equal text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strings {
    pub(crate) values: Vec<Arc<str>>,
    numbers: FxHashMap<Arc<str>, u32>,
}

impl Strings {
    pub(crate) fn intern(&mut self, text: &str) -> u32 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        let (number, text) = (self.values.len() as u32, Arc::<str>::from(text));
        self.values.push(text.clone());
        self.numbers.insert(text, number);
        number
    }

    /// The text, unless the number is [`NONE`].
    pub(crate) fn get(&self, number: u32) -> Option<&str> {
        self.values.get(number as usize).map(|text| &**text)
    }
}

impl Index<u32> for Strings {
    type Output = str;

    fn index(&self, number: u32) -> &str {
        &self.values[number as usize]
    }
}

/// A hash index over a vector that is kept elsewhere, for the sets that grow to millions: 4 bytes a slot, and no second
/// copy of the keys.
#[derive(Debug)]
pub(crate) struct Slots(Vec<u32>);

impl Default for Slots {
    fn default() -> Self {
        Self(vec![NONE; 64])
    }
}

impl Slots {
    /// The position in `items` of the one with the same key as `new`, which is added if there is none.
    #[inline]
    pub(crate) fn intern<T>(&mut self, items: &mut Vec<T>, new: T, key: impl Fn(&T) -> u64) -> u32 {
        let wanted = key(&new);
        let mut slot = self.home(wanted);
        while let Some(item) = items.get(self.0[slot] as usize) {
            if key(item) == wanted {
                return self.0[slot];
            }
            slot = (slot + 1) & (self.0.len() - 1);
        }
        let position = items.len() as u32;
        self.0[slot] = position;
        items.push(new);
        if items.len() * 2 > self.0.len() {
            self.grow(items, key);
        }
        position
    }

    #[inline]
    fn home(&self, key: u64) -> usize {
        let mixed = (key ^ (key >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - self.0.len().trailing_zeros())) as usize
    }

    #[cold]
    fn grow<T>(&mut self, items: &[T], key: impl Fn(&T) -> u64) {
        // The old slots go first: they are not needed to fill the new ones.
        let length = std::mem::take(&mut self.0).len() * 2;
        self.0 = vec![NONE; length];
        for (position, item) in items.iter().enumerate() {
            let mut slot = self.home(key(item));
            while self.0[slot] != NONE {
                slot = (slot + 1) & (length - 1);
            }
            self.0[slot] = position as u32;
        }
    }
}

/// Two numbers as one key.
#[inline]
pub(crate) fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_number_keys_as_a_hash_map_does() {
        let mut random = testkit::Random(1);
        let (mut slots, mut items, mut model) = (Slots::default(), Vec::new(), Interner::default());
        for _ in 0..20_000 {
            let key = pair(random.below(100) as u32, random.below(100) as u32);
            assert_eq!(slots.intern(&mut items, key, |&key| key), model.intern(key));
        }
        assert_eq!(items, model.values);
    }
}
