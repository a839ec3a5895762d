//! A stack that is deeper than its dump.

use crate::{Process, STACK};
use perfuse_stacks::Status;
use perfuse_sys::Arch;

const WORDS: usize = 3000;
const CODE: &str = r#"__asm__(
    ".macro function name, words\n"
    "   .type \\name, @function\n"
    "\\name: .cfi_startproc\n"
    "   .cfi_def_cfa_offset 8 * \\words\n"
    "   .ifc \\name, root\n .cfi_undefined %rip\n .endif\n"
    "   call *%rax\n"
    "   nop\n"
    "   .cfi_endproc\n"
    "   .size \\name, . - \\name\n"
    ".endm\n"
    ".text\n"
    "function root, 1\n function left, 1\n function right, 1\n function big, 3000\n function leaf, 1\n");"#;

struct Thread(Process);

impl Thread {
    fn new() -> Self {
        Self(Process::new(Arch::X86_64, &testkit::cc("libframes.so", CODE, &["-g0", "-shared"])))
    }

    /// A sample in root > `caller` > big > leaf, where `big` holds pointers from `heap` up, or none if that is 0.
    fn sample(&mut self, caller: &str, heap: u64, is_cut: bool) -> (String, Status) {
        let [root, caller, big, leaf] = ["root", caller, "big", "leaf"].map(|name| self.0.address(name));
        let mut stack = vec![big + 2];
        stack.extend((1..WORDS as u64).map(|word| if heap == 0 { 0 } else { heap + 16 * word }));
        stack.extend([caller + 2, root + 2]);
        stack.truncate(if is_cut { 500 } else { stack.len() });
        let (names, unwound) = self.0.unwind(&[("ip", leaf), ("sp", STACK)], &stack);
        (names.join(" "), unwound.status())
    }
}

const HEAP: u64 = 0x10_0000_0000;

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn a_cut_stack_never_borrows_callers_from_an_earlier_one() {
    let mut thread = Thread::new();
    for _ in 0..100 {
        assert_eq!(thread.sample("left", HEAP, false), ("leaf big left root".into(), Status::Complete));
        assert_eq!(thread.sample("right", HEAP, true), ("leaf big".into(), Status::Truncated));
    }
}
