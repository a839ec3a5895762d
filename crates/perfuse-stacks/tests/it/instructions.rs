//! x86-64 frames that have no table or a wrong one.

use crate::{PID, Process, STACK};
use perfuse_stacks::{StackMemory, Status};
use perfuse_sys::Arch;

const CODE: &str = r#"
    .macro root name, callee
        function \name
        .cfi_startproc
        .cfi_undefined %rip
        call \callee
        .cfi_endproc
        end_of \name
    .endm
    root indirect_root, *%rax
    root other_root, frameless

    function frameless
    1:  dec %rcx
        jnz 1b
        ret
        end_of frameless
    function parent
        .cfi_startproc
        push %rbp
        mov %rsp, %rbp
        .cfi_def_cfa %rbp, 16
        .cfi_offset %rbp, -16
        sub $16, %rsp
        call *%rax
        leave
        ret
        .cfi_endproc
        end_of parent
    function with_alloca
        .cfi_startproc
        push %rbp
        mov %rsp, %rbp
        .cfi_def_cfa %rbp, 16
        .cfi_offset %rbp, -16
        jz 1f
        sub %rdi, %rsp
    1:  call *%rax
        leave
        ret
        .cfi_endproc
        end_of with_alloca
    function silent_table
        .cfi_startproc
        push %rbx
        nop
        pop %rbx
        ret
        .cfi_endproc
        end_of silent_table
    function wrong_table
        .cfi_startproc
        push %rbx
        .cfi_adjust_cfa_offset 8
        push %r12
        pop %r12
        pop %rbx
        ret
        .cfi_endproc
        end_of wrong_table
    function realigned
        mov 8(%rsp), %rsi
        mov -8(%rsi), %rbx
        lea (%rsi), %rsp
        ret
        end_of realigned
    function keeps_its_size
        mov 8(%rsp), %r11
        add %r11, %rsp
        ret
        end_of keeps_its_size
    function never_returns
        push %rbx
        call *%rax
        end_of never_returns
    function follows
        ret
        end_of follows
    function pops_in_a_loop
        sub %rdi, %rsp
    1:  pop %rax
        loop 1b
        ret
        end_of pops_in_a_loop
"#;

struct Thread {
    process: Process,
    /// The return address in a root that may have called anything.
    root: u64,
}

impl Thread {
    fn new() -> Self {
        let mut process = Process::assembled(Arch::X86_64, CODE);
        Self { root: process.address("indirect_root") + 2, process }
    }

    /// The functions of the stack, with `...` after a truncated one.
    fn stack(&mut self, function: &str, offset: u64, bp: u64, stack: &[u64]) -> String {
        let ip = self.process.address(function) + offset;
        let (names, unwound) = self.process.unwind(&[("ip", ip), ("sp", STACK), ("bp", bp)], stack);
        names.join(" ") + if unwound.status() == Status::Complete { "" } else { " ..." }
    }
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn a_leaf_without_a_frame_does_not_hide_its_caller() {
    let mut thread = Thread::new();
    let stack = [thread.process.address("parent") + 10, 0, 0, 0, thread.root];
    assert_eq!(thread.stack("frameless", 3, STACK + 24, &stack), "frameless parent indirect_root");
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn the_instructions_overrule_a_table_that_leaves_pushes_out() {
    let mut thread = Thread::new();
    let (root, stale) = (thread.root, thread.process.address("other_root") + 5);
    assert_eq!(thread.stack("silent_table", 1, 0, &[stale, root]), "silent_table indirect_root");
    assert_eq!(thread.stack("wrong_table", 3, 0, &[1, 2, root]), "wrong_table indirect_root");
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn a_stack_pointer_that_is_kept_in_the_frame_is_followed() {
    let mut thread = Thread::new();
    assert_eq!(thread.stack("realigned", 0, 0, &[0, STACK + 32, 0, 0, thread.root]), "realigned indirect_root");
    assert_eq!(thread.stack("keeps_its_size", 0, 0, &[0, 24, 0, thread.root]), "keeps_its_size indirect_root");
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn the_code_after_a_call_that_never_returns_is_not_followed() {
    let mut thread = Thread::new();
    let (root, stale) = (thread.root, thread.process.address("parent") + 10);
    let stack = [thread.process.address("never_returns") + 3, stale, root];
    assert_eq!(thread.stack("frameless", 0, 0, &stack), "frameless never_returns indirect_root");
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn what_cannot_be_established_is_truncated() {
    let mut thread = Thread::new();
    let (root, other_root) = (thread.root, thread.process.address("other_root") + 5);
    assert_eq!(thread.stack("pops_in_a_loop", 3, 0, &[root; 8]), "pops_in_a_loop ...");
    // A return address must follow a call, and that call must lead to the function.
    assert_eq!(thread.stack("frameless", 0, 0, &[other_root]), "frameless other_root");
    assert_eq!(thread.stack("frameless", 0, 0, &[other_root - 1]), "frameless ...");
    assert_eq!(thread.stack("follows", 0, 0, &[other_root]), "follows ...");
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn a_blocked_thread_needs_no_frame_pointer_where_its_frame_has_one_size() {
    let Thread { mut process, root } = Thread::new();
    let mut blocked = |caller: &str, offset: u64, frame: &[u64]| {
        let words = [&[process.address(caller) + offset], frame, &[root]].concat();
        let dump: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let (pc, mut walked) = (process.address("frameless"), perfuse_stacks::Walked::default());
        process.unwinder.unwind_blocked(
            &process.tracker,
            PID,
            pc,
            StackMemory::new(STACK, &dump, &[]),
            None,
            &mut walked,
        );
        process.names(&walked.chain).join(" ")
    };
    assert_eq!(blocked("parent", 10, &[0, 0, 0]), "frameless parent indirect_root");
    assert_eq!(blocked("with_alloca", 11, &[0]), "frameless with_alloca");
}
