//! RISC-V code, unwound on any machine.

use crate::{Process, STACK};
use perfuse_stacks::{Status, Stop};
use perfuse_sys::Arch;

const CODE: &str = "
    .option norvc
    .option norelax
    function root
        .cfi_startproc
        .cfi_undefined ra
        jal with_frame_pointer
        .cfi_endproc
        end_of root
    function with_frame_pointer
        .cfi_startproc
        addi sp, sp, -32
        sd ra, 24(sp)
        sd s0, 16(sp)
        addi s0, sp, 32
        .cfi_def_cfa s0, 0
        .cfi_offset ra, -8
        .cfi_offset s0, -16
        jal leaf
        .cfi_endproc
        end_of with_frame_pointer
    function leaf
        .cfi_startproc
        ret
        .cfi_endproc
        end_of leaf
        nop
    function trampoline
        li a7, 139
        ecall
        end_of trampoline
    function handler
        .cfi_startproc
        addi sp, sp, -16
        sd ra, 8(sp)
        .cfi_def_cfa_offset 16
        .cfi_offset ra, -8
        call elsewhere
        .cfi_endproc
        end_of handler
    function without_table
        ret
        end_of without_table
";

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn a_stack_leads_through_a_stub_a_signal_and_a_frame_pointer() {
    let mut process = Process::assembled(Arch::RiscV64, CODE);
    let [root, with_frame_pointer, leaf, trampoline, handler, without_table, stub] =
        ["root", "with_frame_pointer", "leaf", "trampoline", "handler", "without_table", "elsewhere@plt"]
            .map(|name| process.address(name));

    // In words: the handler's frame, the kernel's with pc, ra, sp and the rest at 40, and the frame that was interrupted.
    let mut stack = vec![0; 104];
    stack[1] = trampoline;
    stack[40..43].copy_from_slice(&[leaf, with_frame_pointer + 20, STACK + 8 * 90]);
    stack[40 + 8] = STACK + 8 * 104;
    stack[103] = root + 4;
    let (names, unwound) = process.unwind(&[("pc", stub + 4), ("sp", STACK), ("ra", handler + 16)], &stack);
    assert_eq!(names, ["elsewhere@plt", "handler", "trampoline", "leaf", "with_frame_pointer", "root"]);
    assert_eq!(unwound.status(), Status::Complete);

    let (names, unwound) = process.unwind(&[("pc", without_table), ("sp", STACK), ("s0", STACK + 8 * 104)], &stack);
    assert_eq!((names.len(), unwound.stop()), (1, Some(Stop::NoRule)));
}
