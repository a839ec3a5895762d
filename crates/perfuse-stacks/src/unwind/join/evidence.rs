//! Whether two views of a stack show the same call, and not just the same function.
//!
//! Return addresses, stack addresses and small numbers come out the same each time a function is called at the same
//! depth. Pointers into the heap are what is most likely to differ.

use super::Walk;

/// This many different pointers at the outer end of the dump are compared, and no fewer confirm.
const MOST: usize = 48;
const FEWEST: usize = 12;
/// Near the top of a stack, unused parts of frames hold what start-up code has left, the same for every call.
const LITTERED: u64 = 16 << 10;
/// Addresses this near the dump are taken for the stack's own.
const STACK_REACH: u64 = 8 << 20;

pub(super) struct Pointers {
    same: usize,
    changed: usize,
}

impl Pointers {
    pub(super) fn confirm(&self) -> bool {
        self.same >= FEWEST && !self.contradict()
    }

    /// A function that goes on running changes a few of its variables.
    pub(super) fn contradict(&self) -> bool {
        self.changed * 8 > self.same
    }
}

/// `other` reads the other view, of a stack that ends at `top`.
pub(super) fn compare(walk: &Walk<'_>, top: u64, other: impl Fn(u64) -> Option<u64>) -> Pointers {
    let (dump, mut seen, mut pointers) = (walk.dump, Vec::with_capacity(MOST), Pointers { same: 0, changed: 0 });
    for (index, word) in dump.bytes.as_chunks().0.iter().enumerate().rev() {
        let word = u64::from_le_bytes(*word);
        // Heaps start above the program, which starts at 4 MiB if not at random.
        if !(4 << 20..1 << 48).contains(&word) || word % 8 != 0 || word.abs_diff(dump.start) < STACK_REACH {
            continue;
        }
        if seen.contains(&word) || walk.space.mapping(word).is_some() {
            continue;
        }
        let address = dump.start.wrapping_add(8 * index as u64);
        if other(address) == Some(word) {
            pointers.same += usize::from(top.saturating_sub(address) > LITTERED);
        } else {
            pointers.changed += 1;
        }
        seen.push(word);
        if seen.len() == MOST {
            break;
        }
    }
    pointers
}
