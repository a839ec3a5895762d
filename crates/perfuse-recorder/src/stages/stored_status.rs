//! What our recordings say of each stack, in three bits of the sample's `misc` field that the kernel and other tools leave
//! zero. Recordings that exist are read by these numbers.

use crate::model::{Frame, Marker, Stack};
use perfuse_stacks::Status;

const SHIFT: u16 = 9;
const MASK: u16 = 7;
const COMPLETE: u16 = 1;
const JOINED: u16 = 2;
const TRUNCATED: u16 = 3;
const NO_STACK: u16 = 4;
const ESTIMATE: u16 = 5;

/// The bits for a stack.
pub(crate) fn encode(stack: &Stack, status: Status) -> u16 {
    let code = match status {
        _ if stack.leaf() == Frame::Marker(Marker::ShortLived) => ESTIMATE,
        Status::Complete => COMPLETE,
        Status::Joined => JOINED,
        Status::Truncated => TRUNCATED,
        _ => NO_STACK,
    };
    code << SHIFT
}

/// The status, if the sample is one of ours.
#[inline]
pub(super) fn status(misc: u16) -> Option<Status> {
    match misc >> SHIFT & MASK {
        COMPLETE => Some(Status::Complete),
        JOINED => Some(Status::Joined),
        TRUNCATED => Some(Status::Truncated),
        NO_STACK | ESTIMATE => Some(Status::None),
        _ => None,
    }
}

#[inline]
pub(super) fn is_estimate(misc: u16) -> bool {
    misc >> SHIFT & MASK == ESTIMATE
}
