//! A sample's [`Detail`] as the one word that our recordings keep in its data address. Recordings that exist are read by
//! these numbers.

use crate::model::{Allocation, Call, Derived, Detail, Wait, WaitKind};

const KIND_MASK: u64 = 0x7f;
const GOES_ON: u64 = 1 << 7;
const RUNNABLE_SHIFT: u32 = 8;

const MOVED: u64 = 1;
const UNFINISHED: u64 = 2;

const OBJECTS_SHIFT: u32 = 32;
const MOST_OBJECTS: u32 = u32::MAX >> 1;
const EXACT: u64 = 1 << 63;

pub(crate) fn encode(detail: Detail) -> Option<u64> {
    let flag = |is_set, bit| if is_set { bit } else { 0 };
    Some(match detail {
        Detail::None => return None,
        Detail::Wait(wait) => wait.kind as u64 | flag(wait.goes_on, GOES_ON) | wait.runnable << RUNNABLE_SHIFT,
        Detail::Wakeup { tid } => tid.into(),
        Detail::Call(call) => flag(call == Call::Moved, MOVED) | flag(call == Call::Unfinished, UNFINISHED),
        Detail::Allocation(Allocation { block, objects, is_exact }) => {
            u64::from(block) | u64::from(objects.min(MOST_OBJECTS)) << OBJECTS_SHIFT | flag(is_exact, EXACT)
        }
        Detail::Free { block } => block.into(),
    })
}

pub(crate) fn decode(event: Derived, word: u64) -> Detail {
    match event {
        Derived::Waits => Detail::Wait(Wait {
            kind: WaitKind::ALL.get((word & KIND_MASK) as usize).copied().unwrap_or(WaitKind::Other),
            runnable: word >> RUNNABLE_SHIFT,
            goes_on: word & GOES_ON != 0,
        }),
        Derived::Wakers => Detail::Wakeup { tid: word as u32 },
        Derived::Calls => Detail::Call(match word {
            MOVED => Call::Moved,
            UNFINISHED => Call::Unfinished,
            _ => Call::Returned,
        }),
        Derived::Allocations => Detail::Allocation(Allocation {
            block: word as u32,
            objects: (word >> OBJECTS_SHIFT) as u32 & MOST_OBJECTS,
            is_exact: word & EXACT != 0,
        }),
        Derived::Frees => Detail::Free { block: word as u32 },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_is_frozen() {
        let cases = [
            (Derived::Waits, Detail::Wait(Wait { kind: WaitKind::Pipe, runnable: 0x123, goes_on: true }), 0x1_2387),
            (Derived::Wakers, Detail::Wakeup { tid: 9 }, 9),
            (Derived::Calls, Detail::Call(Call::Returned), 0),
            (Derived::Calls, Detail::Call(Call::Moved), 1),
            (Derived::Calls, Detail::Call(Call::Unfinished), 2),
            (
                Derived::Allocations,
                Detail::Allocation(Allocation { block: 5, objects: 3, is_exact: true }),
                0x8000_0003_0000_0005,
            ),
            (Derived::Frees, Detail::Free { block: 5 }, 5),
        ];
        for (event, detail, word) in cases {
            assert_eq!((encode(detail), decode(event, word)), (Some(word), detail));
        }
        assert!((0..).zip(WaitKind::ALL).all(|(number, kind)| kind as u8 == number));
    }
}
