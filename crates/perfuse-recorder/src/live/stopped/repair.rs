//! Undoing what a stop does to a system call.
//!
//! Only running threads are stopped, but one may be in a call by then, and to the kernel a stop is a pending signal. Most
//! calls it makes again by itself. Those that wait for a time, such as `epoll_wait`, `semtimedop`, `sigtimedwait`,
//! `io_uring_enter` and any on a socket with a timeout, fail with `EINTR`. Transfers return what they have done so far.

use super::remainder;
use super::tracee::{Call, EINTR, ERESTARTNOHAND, Tracee};

/// The program will see what the stop has done.
#[derive(Clone, Copy, Debug)]
pub(super) struct Disturbed;

pub(super) fn repair(tracee: &Tracee, call: Call) -> Result<(), Disturbed> {
    if call.result >= 0 {
        return remainder::complete(tracee, call);
    }
    // `close` has let go of the descriptor, whatever it returns.
    if call.result != EINTR || call.number == tracee.registers.abi.close {
        return Ok(());
    }
    let mut registers = tracee.registers;
    registers.set_result(ERESTARTNOHAND);
    registers.write(tracee.tid).map_err(|_| Disturbed)
}
