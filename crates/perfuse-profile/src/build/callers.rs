//! Remembers the callers of samples, so that those seen before cost one look-up and not two for each frame.
//!
//! A program's samples are at many instructions, but reach them by far fewer ways.

use perfuse_recorder::model::{Context, Frame};
use perfuse_records::CpuMode;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, Hasher};

/// With this many, all are forgotten. It is what a hash table of 9 MB holds.
const MOST_KNOWN: usize = 7 << 16;

/// The callers of a sample that waits to be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Callers {
    /// Their locations follow that of the sampled instruction.
    Listed,
    /// Likewise, and from now on they go by this number. Numbers count up from zero, and may start again.
    Introduced(u32),
    /// They are those that were last introduced under this number.
    Known(u32),
}

#[derive(Debug, Default)]
pub(super) struct KnownCallers {
    numbers: FxHashMap<Fingerprint, u32>,
}

impl KnownCallers {
    /// Recognises the frames of a process, or introduces them.
    #[inline]
    pub(super) fn look_up(&mut self, context: &Context, pid: Option<u32>, frames: &[Frame]) -> Callers {
        if frames.is_empty() {
            return Callers::Listed;
        }
        if self.numbers.len() == MOST_KNOWN {
            self.forget();
        }
        let next = self.numbers.len() as u32;
        match self.numbers.entry(Fingerprint::new(context, pid, frames)) {
            Entry::Occupied(known) => Callers::Known(*known.get()),
            Entry::Vacant(new) => Callers::Introduced(*new.insert(next)),
        }
    }

    pub(super) fn forget(&mut self) {
        self.numbers.clear();
    }
}

/// Two independent hashes of frames and of the mappings that they are in, 96 bits in all, which stand for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Fingerprint([u32; 3]);

impl Fingerprint {
    #[inline]
    fn new(context: &Context, pid: Option<u32>, frames: &[Frame]) -> Self {
        let mut first = 0x243f_6a88_85a3_08d3_u64;
        let mut second = frames.len() as u64;
        let mut add = |word: u64| {
            let product = u128::from(first ^ word) * 0x9e37_79b9_7f4a_7c15;
            first = product as u64 ^ (product >> 64) as u64;
            second = (second.rotate_left(23) ^ word).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        };
        for mode in [CpuMode::User, CpuMode::Kernel] {
            add(context.space(pid, mode).map_or(u64::MAX, |space| space.generation()));
        }
        frames.iter().for_each(|&frame| add(word_of(frame)));
        Self([first as u32, (first >> 32) as u32, (second >> 32) as u32])
    }
}

impl Hash for Fingerprint {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u32(self.0[0]);
    }
}

/// A word that stands for a frame. Each kind and mode has a pattern of its own laid over the address.
#[inline]
fn word_of(frame: Frame) -> u64 {
    let pattern = |kind: u64| kind.wrapping_mul(0x94d0_49bb_1331_11eb);
    match frame {
        Frame::Return { mode, address } => address ^ pattern(mode as u64),
        Frame::Instruction { mode, address } => address ^ pattern(0x100 | mode as u64),
        Frame::Interpreted(id) => FxBuildHasher.hash_one(id) ^ pattern(0x200),
        Frame::Marker(marker) => marker as u64 ^ pattern(0x300),
        // The sums make no difference between the frames that they do not know.
        _ => pattern(0x400),
    }
}
