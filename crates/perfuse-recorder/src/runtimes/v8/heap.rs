//! Objects of V8's heap, each checked against its map before it is believed.

use super::layout::Layout;
use crate::runtimes::Memory;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// In a `Map`.
const INSTANCE_TYPE: u64 = 12;
/// In an array of any kind.
pub(super) const LENGTH: u64 = 8;
pub(super) const ELEMENTS: u64 = 16;
/// The tables of the largest functions are smaller.
pub(super) const MAX_ARRAY_BYTES: usize = 2 << 20;
const MAX_MAPS: usize = 4096;
/// Covers every field that is wanted.
const HEAD: usize = 80;

/// Whether a word refers to an object. If not, it is a small integer.
pub(super) fn is_pointer(word: u64) -> bool {
    word & 1 == 1
}

pub(super) fn small_integer(word: u64) -> Option<i32> {
    (word as u32 == 0).then_some((word >> 32) as i32)
}

/// The address of a field of the object that a strong or weak pointer refers to.
pub(super) fn field(pointer: u64, offset: u64) -> u64 {
    (pointer & !3).wrapping_add(offset)
}

/// A copy of the first fields of an object.
#[derive(Clone, Copy, Debug)]
pub(super) struct Object {
    pub(super) pointer: u64,
    pub(super) instance_type: u16,
    head: [u8; HEAD],
}

impl Object {
    pub(super) fn bytes(&self, offset: u64, length: usize) -> Option<&[u8]> {
        self.head.get(usize::try_from(offset).ok()?..)?.get(..length)
    }

    pub(super) fn word(&self, offset: u64) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes(offset, 8)?.try_into().ok()?))
    }

    pub(super) fn u32(&self, offset: u64) -> Option<u32> {
        Some(u32::from_le_bytes(self.bytes(offset, 4)?.try_into().ok()?))
    }

    /// A small integer that is not negative.
    pub(super) fn count(&self, offset: u64) -> Option<u64> {
        small_integer(self.word(offset)?)?.try_into().ok()
    }
}

#[derive(Debug)]
pub(super) struct Heap {
    pub(super) memory: Memory,
    pub(super) layout: Layout,
    /// The instance types of the maps of V8's own objects. Unlike those of a program's, they never move.
    maps: RefCell<FxHashMap<u64, u16>>,
}

impl Heap {
    pub(super) fn new(memory: Memory, layout: Layout) -> Self {
        Self { memory, layout, maps: RefCell::default() }
    }

    /// An object of any type. One that the collector has moved has its new address in place of a map, and is none.
    pub(super) fn any(&self, pointer: u64) -> Option<Object> {
        let mut head = [0; HEAD];
        if !is_pointer(pointer) || self.memory.read_some(field(pointer, 0), &mut head) < 16 {
            return None;
        }
        let instance_type = self.instance_type(u64::from_le_bytes(*head.first_chunk()?))?;
        Some(Object { pointer, instance_type, head })
    }

    pub(super) fn object(&self, pointer: u64, instance_type: u16) -> Option<Object> {
        self.any(pointer).filter(|object| object.instance_type == instance_type)
    }

    fn instance_type(&self, map: u64) -> Option<u16> {
        if let Some(&known) = self.maps.borrow().get(&map) {
            return Some(known);
        }
        let stated = |map| self.memory.u16(field(map, INSTANCE_TYPE)).filter(|_| is_pointer(map));
        let instance_type = stated(map)?;
        if stated(self.memory.u64(field(map, 0))?)? != self.layout.types.map {
            return None;
        }
        let mut maps = self.maps.borrow_mut();
        if instance_type < self.layout.types.first_object && maps.len() < MAX_MAPS {
            maps.insert(map, instance_type);
        }
        Some(instance_type)
    }

    pub(super) fn byte_array(&self, pointer: u64) -> Option<Vec<u8>> {
        self.elements(pointer, &self.layout.types.byte_arrays, 1)
    }

    pub(super) fn word_array(&self, pointer: u64) -> Option<Vec<u64>> {
        let bytes = self.elements(pointer, &self.layout.types.word_arrays, 8)?;
        Some(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    fn elements(&self, pointer: u64, types: &[u16], size: u64) -> Option<Vec<u8>> {
        let array = self.any(pointer).filter(|array| types.contains(&array.instance_type))?;
        self.memory.bytes(field(pointer, ELEMENTS), array.count(LENGTH)? * size, MAX_ARRAY_BYTES)
    }
}
