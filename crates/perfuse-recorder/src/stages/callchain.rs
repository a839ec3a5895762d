//! From the kernel's call chains to frames.

use super::stored_frames::{self, StoredFrames};
use crate::model::{Frame, Stack};
use perfuse_records::{Callchain, CpuMode};
use perfuse_sys::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER, PERF_CONTEXT_USER_DEFERRED};

/// Appends the words of a chain whose first addresses are in `mode` unless it says otherwise.
#[inline]
pub(super) fn append(stack: &mut Stack, chain: Callchain, mut mode: CpuMode, stored: &StoredFrames) {
    let mut follows_call = false;
    let mut may_be_last = true;
    let mut words = chain.iter();
    while let Some(word) = words.next() {
        if stored_frames::is_interpreted(word) {
            stack.frames.extend(stored.get(word));
        } else if word >= PERF_CONTEXT_MAX {
            follows_call = false;
            mode = match word {
                PERF_CONTEXT_KERNEL => CpuMode::Kernel,
                PERF_CONTEXT_USER => CpuMode::User,
                PERF_CONTEXT_USER_DEFERRED => return,
                _ => CpuMode::Unknown,
            };
        } else if follows_call {
            stack.frames.push(Frame::Return { mode, address: word });
        } else {
            stack.frames.push(Frame::Instruction { mode, address: word });
            follows_call = true;
            if mode == CpuMode::User && std::mem::take(&mut may_be_last) && append_callers(stack, words.clone()) {
                return;
            }
        }
    }
}

/// Appends the words if all are return addresses of the program, as they mostly are. Its loop has no branch on a word.
#[inline]
fn append_callers(stack: &mut Stack, words: impl Iterator<Item = u64>) -> bool {
    let before = stack.frames.len();
    let mut are_addresses = true;
    stack.frames.extend(words.map(|address| {
        are_addresses &= (address < PERF_CONTEXT_MAX) & !stored_frames::is_interpreted(address);
        Frame::Return { mode: CpuMode::User, address }
    }));
    if !are_addresses {
        stack.frames.truncate(before);
    }
    are_addresses
}

/// Makes the sampled instruction the leaf. A chain starts with it, with a less precise one, or in another mode.
#[inline]
pub(super) fn set_leaf(stack: &mut Stack, mode: CpuMode, address: u64) {
    match stack.frames.iter_mut().find(|frame| frame.mode().is_some()) {
        Some(first) if first.mode() == Some(mode) => *first = Frame::Instruction { mode, address },
        _ => stack.frames.insert(0, Frame::Instruction { mode, address }),
    }
}

/// Removes the program's frames, and returns the address of the innermost.
pub(super) fn remove_user_frames(stack: &mut Stack) -> Option<u64> {
    let start = stack.frames.iter().position(|frame| frame.mode() == Some(CpuMode::User))?;
    let innermost = stack.frames[start].address();
    stack.frames.truncate(start);
    innermost
}

/// Puts a chain in place of the program's frames, but keeps the innermost of those if there is one.
pub(super) fn replace_user_callers(stack: &mut Stack, chain: &[u64]) {
    let Some((&first, callers)) = chain.split_first() else { return };
    let innermost = remove_user_frames(stack).unwrap_or(first);
    stack.push_chain(CpuMode::User, [innermost].into_iter().chain(callers.iter().copied()));
}
