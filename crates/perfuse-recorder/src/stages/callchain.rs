//! From the kernel's call chains to frames.

use super::stored_frames::{self, StoredFrames};
use crate::model::{Frame, Stack};
use perfuse_records::{Callchain, CpuMode};
use perfuse_sys::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER, PERF_CONTEXT_USER_DEFERRED};

/// Appends the words of a chain whose first addresses are in `mode` unless it says otherwise.
#[inline]
pub(super) fn append(stack: &mut Stack, chain: Callchain, mut mode: CpuMode, stored: &StoredFrames) {
    let is_address = |word: u64| (word < PERF_CONTEXT_MAX) & !stored_frames::is_interpreted(word);
    let mut follows_call = false;
    let mut has_guessed = false;
    let mut words = chain.iter();
    while let Some(word) = words.next() {
        if stored_frames::is_interpreted(word) {
            stack.frames.extend(stored.get(word));
            continue;
        }
        if word < PERF_CONTEXT_MAX && follows_call {
            stack.frames.push(Frame::Return { mode, address: word });
            continue;
        }
        if word < PERF_CONTEXT_MAX {
            stack.frames.push(Frame::Instruction { mode, address: word });
            follows_call = true;
            if mode != CpuMode::User || std::mem::replace(&mut has_guessed, true) {
                continue;
            }
            // Mostly all the rest are its callers. It is faster to take them for that, and to go back if they are not.
            let callers = stack.frames.len();
            let mut are_callers = true;
            stack.frames.extend(words.clone().map(|address| {
                are_callers &= is_address(address);
                Frame::Return { mode, address }
            }));
            if are_callers {
                return;
            }
            stack.frames.truncate(callers);
            continue;
        }
        follows_call = false;
        mode = match word {
            PERF_CONTEXT_KERNEL => CpuMode::Kernel,
            PERF_CONTEXT_USER => CpuMode::User,
            PERF_CONTEXT_USER_DEFERRED => return,
            _ => CpuMode::Unknown,
        };
    }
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
