//! Remembers the callers of samples, so that those seen before cost one look-up and not two for each frame.
//!
//! A program's samples are at many instructions, but reach them by far fewer ways.

use perfuse_recorder::model::{Context, Frame};
use perfuse_records::CpuMode;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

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
    /// Recognises callers, or introduces them.
    #[inline]
    pub(super) fn look_up(&mut self, print: Fingerprint) -> Callers {
        match self.numbers.get(&print) {
            Some(&number) => Callers::Known(number),
            None => Callers::Introduced(self.introduce(print)),
        }
    }

    #[inline(never)]
    fn introduce(&mut self, print: Fingerprint) -> u32 {
        if self.numbers.len() == MOST_KNOWN {
            self.forget();
        }
        let number = self.numbers.len() as u32;
        self.numbers.insert(print, number);
        number
    }

    pub(super) fn forget(&mut self) {
        self.numbers.clear();
    }
}

/// A hash of frames and of the mappings that they are in, which stands for them. Among [`MOST_KNOWN`], two are equal by
/// chance less than once in a hundred million times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    #[inline]
    pub(super) fn new(context: &Context, pid: Option<u32>, frames: &[Frame]) -> Self {
        let generation = |mode| context.space(pid, mode).map_or(u64::MAX, |space| space.generation());
        // Two lanes take the frames in turn, so that a multiplication need not wait for the one before.
        let mut lane = mix(generation(CpuMode::User) ^ 0x243f_6a88_85a3_08d3);
        let mut other = mix(generation(CpuMode::Kernel) ^ 0x1319_8a2e_0370_7344);
        for &frame in frames {
            (lane, other) = (other, mix(lane ^ word_of(frame)));
        }
        Self(mix(lane) ^ other)
    }
}

#[inline]
fn mix(word: u64) -> u64 {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// A word that stands for a frame.
#[inline]
fn word_of(frame: Frame) -> u64 {
    match frame {
        Frame::Return { mode: CpuMode::User, address } => address,
        _ => word_of_rarer(frame),
    }
}

/// Each kind and mode has a pattern of its own laid over the address. Inlined, this would cost every frame an indirect jump.
#[inline(never)]
fn word_of_rarer(frame: Frame) -> u64 {
    let pattern = |kind: u64| kind.wrapping_mul(0x94d0_49bb_1331_11eb);
    match frame {
        Frame::Return { mode, address } => address ^ pattern(0x500 | mode as u64),
        Frame::Instruction { mode, address } => address ^ pattern(0x100 | mode as u64),
        Frame::Interpreted(id) => FxBuildHasher.hash_one(id) ^ pattern(0x200),
        Frame::Marker(marker) => marker as u64 ^ pattern(0x300),
        // The sums make no difference between the frames that they do not know.
        _ => pattern(0x400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_stacks::{Search, Tracker};

    #[test]
    fn order_kind_and_mode_tell_callers_apart_until_too_many_are_known() {
        let context = Context::new(Tracker::new(Search::nowhere()), Vec::new());
        let mut known = KnownCallers::default();
        let mut look_up = |frames: &[Frame]| known.look_up(Fingerprint::new(&context, Some(1), frames));
        let at = |address| Frame::Return { mode: CpuMode::User, address };
        let in_kernel = Frame::Return { mode: CpuMode::Kernel, address: 1 };
        let interrupted = Frame::Instruction { mode: CpuMode::User, address: 1 };
        let chains: [&[Frame]; 5] =
            [&[at(1), at(2)], &[at(2), at(1)], &[in_kernel, at(2)], &[interrupted, at(2)], &[at(1), at(2), at(0)]];
        assert_eq!(chains.map(&mut look_up), [0, 1, 2, 3, 4].map(Callers::Introduced));
        assert_eq!(chains.map(&mut look_up), [0, 1, 2, 3, 4].map(Callers::Known));
        for number in chains.len()..MOST_KNOWN {
            assert_eq!(look_up(&[at(number as u64)]), Callers::Introduced(number as u32));
        }
        assert_eq!(look_up(&[at(0)]), Callers::Introduced(0));
        assert_eq!(look_up(chains[0]), Callers::Introduced(1));
    }
}
