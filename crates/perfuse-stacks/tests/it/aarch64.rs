//! AArch64 code, unwound on any machine.

use crate::{Process, STACK};
use perfuse_stacks::{Status, Stop};
use perfuse_sys::Arch;

const CODE: &str = "
    function root
        .cfi_startproc
        .cfi_undefined x30
        bl with_record
        nop
        .cfi_endproc
        .size root, . - root
    function with_record // GCC's way: the record is at the bottom, and the table goes by the stack pointer
        .cfi_startproc
        stp x29, x30, [sp, #-64]!
        .cfi_def_cfa_offset 64
        .cfi_offset x29, -64
        .cfi_offset x30, -56
        mov x29, sp
        bl without_table
        nop
        .cfi_endproc
        .size with_record, . - with_record
    function without_table
        stp x29, x30, [sp, #-32]!
        mov x29, sp
        bl leaf
        nop
        .size without_table, . - without_table
    function leaf
        .cfi_startproc
        ret
        .cfi_endproc
        .size leaf, . - leaf
        nop
    function trampoline
        mov x8, #139
        svc #0
        .size trampoline, . - trampoline
    function handler
        .cfi_startproc
        paciasp
        .cfi_negate_ra_state
        str x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x30, -16
        bl elsewhere
        nop
        .cfi_endproc
        .size handler, . - handler
    function no_record
        sub sp, sp, #1, lsl #12
        stp x19, x30, [sp, #16]
        bl frameless
        ldp x19, x30, [sp, #16]
        add sp, sp, #1, lsl #12
        ret
        end_of no_record
    function frameless
    1:  subs x0, x0, #1
        b.ne 1b
        ret
        end_of frameless
    function other_root
        .cfi_startproc
        .cfi_undefined x30
        bl no_record
        .cfi_endproc
        end_of other_root
";

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn a_stack_leads_through_a_stub_a_signed_address_a_signal_and_a_frame_record() {
    const SIGNATURE: u64 = 0x005a_0000_0000_0000;
    let mut process = Process::assembled(Arch::Aarch64, CODE);
    let [root, with_record, without_table, leaf, trampoline, handler, stub] =
        ["root", "with_record", "without_table", "leaf", "trampoline", "handler", "elsewhere@plt"]
            .map(|name| process.address(name));

    // In words: the handler's frame, the kernel's with the registers at 41, and the frames that were interrupted.
    let (mut stack, saved, inner, outer) = (vec![0; 120], 2 + 39, 100, 104);
    let at = |word: usize| STACK + 8 * word as u64;
    stack[0] = trampoline | SIGNATURE;
    stack[saved + 29..saved + 33].copy_from_slice(&[at(inner), without_table + 12, at(inner), leaf]);
    stack[inner..inner + 2].copy_from_slice(&[at(outer), with_record + 12]);
    stack[outer + 1] = root + 4;

    let registers = [("pc", stub + 4), ("sp", STACK), ("lr", handler + 12)];
    let (names, unwound) = process.unwind(&registers, &stack);
    assert_eq!(names, ["elsewhere@plt", "handler", "trampoline", "leaf", "without_table", "with_record", "root"]);
    assert_eq!((unwound.status(), unwound.stack_needed()), (Status::Complete, 8 * (outer as u32 + 8)));

    let (names, unwound) = process.unwind(&registers, &stack[..outer]);
    assert_eq!((names.len(), unwound.status(), unwound.stop()), (6, Status::Truncated, Some(Stop::EndOfDump)));
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn code_with_neither_table_nor_record_is_unwound_by_its_instructions() {
    let mut process = Process::assembled(Arch::Aarch64, CODE);
    let [root, other_root, no_record, frameless] =
        ["root", "other_root", "no_record", "frameless"].map(|name| process.address(name));
    let registers = [("pc", frameless + 4), ("sp", STACK), ("lr", no_record + 12)];

    let (names, unwound) = process.unwind(&registers, &[0, 0, 0, other_root + 4]);
    assert_eq!(names, ["frameless", "no_record", "other_root"]);
    assert_eq!((unwound.status(), unwound.stack_needed()), (Status::Complete, 4096));

    // That root calls another function.
    let (names, unwound) = process.unwind(&registers, &[0, 0, 0, root + 4]);
    assert_eq!((names.len(), unwound.status()), (2, Status::Truncated));
}
