//! The addresses of one stack.

use perfuse_records::{Callchain, CpuMode};
use perfuse_sys::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER, PERF_CONTEXT_USER_DEFERRED};
use std::ops::Range;

/// A stack, leaf first, as runs of addresses in one mode. The first address of a run is where its code was interrupted.
/// The others follow a call, and may already belong to another function.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    words: Vec<u64>,
    runs: Vec<(CpuMode, Range<usize>)>,
}

impl Trace {
    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.runs.clear();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Adds frames on the outside.
    pub(crate) fn push(&mut self, mode: CpuMode, addresses: &[u64]) {
        self.runs.push((mode, self.words.len()..self.words.len() + addresses.len()));
        self.words.extend(addresses);
    }

    /// Takes a chain whose first addresses are in `mode` unless it says otherwise.
    ///
    /// This is [`Callchain::frames`] by the run, which saves most of the work for each frame.
    #[inline]
    pub(crate) fn set(&mut self, chain: &Callchain, mut mode: CpuMode) {
        self.clear();
        self.words.extend(chain.iter());
        let mut start = 0;
        while let Some(rest) = self.words.get(start..) {
            let end = start + rest.iter().position(|&word| word >= PERF_CONTEXT_MAX).unwrap_or(rest.len());
            if start < end {
                self.runs.push((mode, start..end));
            }
            mode = match self.words.get(end) {
                Some(&PERF_CONTEXT_KERNEL) => CpuMode::Kernel,
                Some(&PERF_CONTEXT_USER) => CpuMode::User,
                None | Some(&PERF_CONTEXT_USER_DEFERRED) => break,
                Some(_) => CpuMode::Unknown,
            };
            start = end + 1;
        }
    }

    /// Makes the sampled address the leaf. A chain starts with it, with a less precise one, or in another mode.
    #[inline]
    pub(crate) fn set_leaf(&mut self, mode: CpuMode, address: u64) {
        match self.runs.first() {
            Some((first, run)) if *first == mode => self.words[run.start] = address,
            _ => {
                self.push(mode, &[address]);
                self.runs.rotate_right(1);
            }
        }
    }

    /// Puts `addresses` in place of the user's frames, but keeps the innermost of those if there is one.
    pub(crate) fn replace_user_callers(&mut self, addresses: &[u64]) {
        let user = self.runs.iter().position(|(mode, _)| *mode == CpuMode::User);
        let (innermost, start) = (user.map(|run| self.words[self.runs[run].1.start]), self.words.len());
        self.runs.truncate(user.unwrap_or(usize::MAX));
        self.push(CpuMode::User, addresses);
        self.words[start] = innermost.unwrap_or(addresses[0]);
    }

    #[inline]
    pub(crate) fn runs(&self) -> impl DoubleEndedIterator<Item = (CpuMode, &[u64])> {
        self.runs.iter().map(|(mode, run)| (*mode, &self.words[run.clone()]))
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = u64> {
        self.runs().flat_map(|(_, addresses)| addresses).copied()
    }
}
