//! Undoing what a stop does to a system call.
//!
//! Only running threads are stopped, but one may be in a call by then, and to the kernel a stop is a pending signal. Most
//! calls it makes again by itself. Those that wait for a time, such as `epoll_wait`, `semtimedop`, `sigtimedwait`,
//! `io_uring_enter` and any on a socket with a timeout, fail with `EINTR`. Transfers return what they have done so far.

use super::tracee::{Call, EINTR, ERESTARTNOHAND, Tracee};
use super::{calls, remainder};
use perfuse_sys::Arch;
use std::fs;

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
    if tracee.registers.abi.arch == Arch::Aarch64 {
        return wind_back(tracee, call);
    }
    let mut registers = tracee.registers;
    registers.set_result(ERESTARTNOHAND);
    registers.write(tracee.tid).map_err(|_| Disturbed)
}

/// AArch64 decides on a restart before it stops a thread, so here that is done by hand.
fn wind_back(tracee: &Tracee, call: Call) -> Result<(), Disturbed> {
    if tracee.has_signal_to_handle() || has_left_handler(tracee) {
        return Ok(());
    }
    let mut registers = tracee.registers;
    registers.set_arguments(&[first_argument(tracee, call).ok_or(Disturbed)?]);
    registers.set_pc(registers.pc() - 4);
    registers.write(tracee.tid).map_err(|_| Disturbed)
}

/// A thread that returns from a signal's handler has the registers of the call that the signal has interrupted. The
/// kernel's frame for a signal ends in a copy of the frame pointer and the link register.
fn has_left_handler(tracee: &Tracee) -> bool {
    const FRAME_RECORD: u64 = 1 << 29 | 1 << 30;
    let record = tracee.words(tracee.registers.sp().wrapping_sub(16) & !15, 2);
    record == Some(tracee.registers.sampled(FRAME_RECORD))
}

/// The result has replaced it in its register. The kernel has a copy, which procfs shows while a thread is in a call.
fn first_argument(tracee: &Tracee, call: Call) -> Option<u64> {
    calls::write_aarch64_call_number(tracee.tid, call.number as i32).ok()?;
    let text = fs::read_to_string(tracee.path("syscall"));
    calls::write_aarch64_call_number(tracee.tid, -1).ok()?;
    u64::from_str_radix(text.ok()?.split(' ').nth(1)?.strip_prefix("0x")?, 16).ok()
}
