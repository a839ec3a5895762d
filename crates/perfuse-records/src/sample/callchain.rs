//! Call chains, and the markers in them that are not addresses.

use std::fmt;

use perfuse_sys::*;

use crate::{CpuMode, Words};

/// The addresses of a call stack, innermost first, between markers that say whose they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Callchain<'a> {
    words: Words<'a>,
    mode: CpuMode,
}

impl<'a> Callchain<'a> {
    /// A chain in which addresses before the first marker belong to `mode`.
    #[inline]
    pub fn new(words: Words<'a>, mode: CpuMode) -> Self {
        Self { words, mode }
    }

    /// The entries as the kernel wrote them, markers included.
    #[inline]
    pub fn words(&self) -> Words<'a> {
        self.words
    }

    /// The number of entries, markers included.
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there is no entry.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Every entry, markers (`PERF_CONTEXT_*`) included.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + use<'a> {
        self.words.iter()
    }

    /// The addresses alone, each with its privilege level. All but the first of a level are return addresses.
    #[inline]
    pub fn frames(&self) -> impl Iterator<Item = (CpuMode, u64)> + Clone + use<'a> {
        let mut mode = self.mode;
        let mut words = self.words.iter();
        std::iter::from_fn(move || {
            loop {
                mode = match words.next()? {
                    address @ ..PERF_CONTEXT_MAX => return Some((mode, address)),
                    PERF_CONTEXT_HV => CpuMode::Hypervisor,
                    PERF_CONTEXT_KERNEL => CpuMode::Kernel,
                    PERF_CONTEXT_USER => CpuMode::User,
                    PERF_CONTEXT_GUEST_KERNEL => CpuMode::GuestKernel,
                    PERF_CONTEXT_GUEST_USER => CpuMode::GuestUser,
                    PERF_CONTEXT_GUEST => CpuMode::Unknown,
                    PERF_CONTEXT_USER_DEFERRED => {
                        words.next();
                        CpuMode::User
                    }
                    _ => mode,
                };
            }
        })
    }

    /// If the user frames come later, the cookie of the [`DeferredCallchain`](crate::DeferredCallchain) that has them.
    #[inline]
    pub fn deferred_cookie(&self) -> Option<u64> {
        let marker = self.len().checked_sub(2)?;
        if self.words.get(marker)? == PERF_CONTEXT_USER_DEFERRED { self.words.get(marker + 1) } else { None }
    }
}

impl fmt::Debug for Callchain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.words.fmt(f)
    }
}
