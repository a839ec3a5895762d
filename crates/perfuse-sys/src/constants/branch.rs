//! Branch stacks: the bits of `branch_sample_type` and the values in a branch entry.

constants! {
    /// The position of [`PERF_SAMPLE_BRANCH_USER`].
    PERF_SAMPLE_BRANCH_USER_SHIFT: u32 = 0;
    /// The position of [`PERF_SAMPLE_BRANCH_KERNEL`].
    PERF_SAMPLE_BRANCH_KERNEL_SHIFT: u32 = 1;
    /// The position of [`PERF_SAMPLE_BRANCH_HV`].
    PERF_SAMPLE_BRANCH_HV_SHIFT: u32 = 2;
    /// The position of [`PERF_SAMPLE_BRANCH_ANY`].
    PERF_SAMPLE_BRANCH_ANY_SHIFT: u32 = 3;
    /// The position of [`PERF_SAMPLE_BRANCH_ANY_CALL`].
    PERF_SAMPLE_BRANCH_ANY_CALL_SHIFT: u32 = 4;
    /// The position of [`PERF_SAMPLE_BRANCH_ANY_RETURN`].
    PERF_SAMPLE_BRANCH_ANY_RETURN_SHIFT: u32 = 5;
    /// The position of [`PERF_SAMPLE_BRANCH_IND_CALL`].
    PERF_SAMPLE_BRANCH_IND_CALL_SHIFT: u32 = 6;
    /// The position of [`PERF_SAMPLE_BRANCH_ABORT_TX`].
    PERF_SAMPLE_BRANCH_ABORT_TX_SHIFT: u32 = 7;
    /// The position of [`PERF_SAMPLE_BRANCH_IN_TX`].
    PERF_SAMPLE_BRANCH_IN_TX_SHIFT: u32 = 8;
    /// The position of [`PERF_SAMPLE_BRANCH_NO_TX`].
    PERF_SAMPLE_BRANCH_NO_TX_SHIFT: u32 = 9;
    /// The position of [`PERF_SAMPLE_BRANCH_COND`].
    PERF_SAMPLE_BRANCH_COND_SHIFT: u32 = 10;
    /// The position of [`PERF_SAMPLE_BRANCH_CALL_STACK`].
    PERF_SAMPLE_BRANCH_CALL_STACK_SHIFT: u32 = 11;
    /// The position of [`PERF_SAMPLE_BRANCH_IND_JUMP`].
    PERF_SAMPLE_BRANCH_IND_JUMP_SHIFT: u32 = 12;
    /// The position of [`PERF_SAMPLE_BRANCH_CALL`].
    PERF_SAMPLE_BRANCH_CALL_SHIFT: u32 = 13;
    /// The position of [`PERF_SAMPLE_BRANCH_NO_FLAGS`].
    PERF_SAMPLE_BRANCH_NO_FLAGS_SHIFT: u32 = 14;
    /// The position of [`PERF_SAMPLE_BRANCH_NO_CYCLES`].
    PERF_SAMPLE_BRANCH_NO_CYCLES_SHIFT: u32 = 15;
    /// The position of [`PERF_SAMPLE_BRANCH_TYPE_SAVE`].
    PERF_SAMPLE_BRANCH_TYPE_SAVE_SHIFT: u32 = 16;
    /// The position of [`PERF_SAMPLE_BRANCH_HW_INDEX`].
    PERF_SAMPLE_BRANCH_HW_INDEX_SHIFT: u32 = 17;
    /// The position of [`PERF_SAMPLE_BRANCH_PRIV_SAVE`].
    PERF_SAMPLE_BRANCH_PRIV_SAVE_SHIFT: u32 = 18;
    /// The position of [`PERF_SAMPLE_BRANCH_COUNTERS`].
    PERF_SAMPLE_BRANCH_COUNTERS_SHIFT: u32 = 19;
    /// The position of [`PERF_SAMPLE_BRANCH_MAX`].
    PERF_SAMPLE_BRANCH_MAX_SHIFT: u32 = 20;

    /// Record branches to user code.
    PERF_SAMPLE_BRANCH_USER: u64 = 1 << 0;
    /// Record branches to kernel code.
    PERF_SAMPLE_BRANCH_KERNEL: u64 = 1 << 1;
    /// Record branches to the hypervisor.
    PERF_SAMPLE_BRANCH_HV: u64 = 1 << 2;
    /// Record branches of every kind.
    PERF_SAMPLE_BRANCH_ANY: u64 = 1 << 3;
    /// Record calls of every kind.
    PERF_SAMPLE_BRANCH_ANY_CALL: u64 = 1 << 4;
    /// Record returns of every kind.
    PERF_SAMPLE_BRANCH_ANY_RETURN: u64 = 1 << 5;
    /// Record indirect calls.
    PERF_SAMPLE_BRANCH_IND_CALL: u64 = 1 << 6;
    /// Record aborts of transactions.
    PERF_SAMPLE_BRANCH_ABORT_TX: u64 = 1 << 7;
    /// Record branches inside transactions.
    PERF_SAMPLE_BRANCH_IN_TX: u64 = 1 << 8;
    /// Record branches outside transactions.
    PERF_SAMPLE_BRANCH_NO_TX: u64 = 1 << 9;
    /// Record conditional branches.
    PERF_SAMPLE_BRANCH_COND: u64 = 1 << 10;
    /// Record the call stack that the hardware keeps.
    PERF_SAMPLE_BRANCH_CALL_STACK: u64 = 1 << 11;
    /// Record indirect jumps.
    PERF_SAMPLE_BRANCH_IND_JUMP: u64 = 1 << 12;
    /// Record direct calls.
    PERF_SAMPLE_BRANCH_CALL: u64 = 1 << 13;
    /// Record no prediction flags.
    PERF_SAMPLE_BRANCH_NO_FLAGS: u64 = 1 << 14;
    /// Record no cycle counts.
    PERF_SAMPLE_BRANCH_NO_CYCLES: u64 = 1 << 15;
    /// Record each branch's type.
    PERF_SAMPLE_BRANCH_TYPE_SAVE: u64 = 1 << 16;
    /// Record the hardware's index of the newest branch.
    PERF_SAMPLE_BRANCH_HW_INDEX: u64 = 1 << 17;
    /// Record each branch's privilege level.
    PERF_SAMPLE_BRANCH_PRIV_SAVE: u64 = 1 << 18;
    /// Record the events that occurred at each branch.
    PERF_SAMPLE_BRANCH_COUNTERS: u64 = 1 << 19;
    /// The first bit that this header leaves unused. It moves with the kernel.
    PERF_SAMPLE_BRANCH_MAX: u64 = 1 << 20;
    /// Record branches at every privilege level.
    PERF_SAMPLE_BRANCH_PLM_ALL: u64 = 0b111;

    /// A branch of unknown type.
    PERF_BR_UNKNOWN: u8 = 0;
    /// A conditional jump.
    PERF_BR_COND: u8 = 1;
    /// An unconditional jump.
    PERF_BR_UNCOND: u8 = 2;
    /// An indirect jump.
    PERF_BR_IND: u8 = 3;
    /// A direct call.
    PERF_BR_CALL: u8 = 4;
    /// An indirect call.
    PERF_BR_IND_CALL: u8 = 5;
    /// A return.
    PERF_BR_RET: u8 = 6;
    /// A system call.
    PERF_BR_SYSCALL: u8 = 7;
    /// A return from a system call.
    PERF_BR_SYSRET: u8 = 8;
    /// A conditional call.
    PERF_BR_COND_CALL: u8 = 9;
    /// A conditional return.
    PERF_BR_COND_RET: u8 = 10;
    /// A return from an exception.
    PERF_BR_ERET: u8 = 11;
    /// An interrupt.
    PERF_BR_IRQ: u8 = 12;
    /// A system error.
    PERF_BR_SERROR: u8 = 13;
    /// A branch outside any transaction.
    PERF_BR_NO_TX: u8 = 14;
    /// The type is in the entry's `new_type`.
    PERF_BR_EXTEND_ABI: u8 = 15;
    /// One past the last value in this header. It grows with the kernel.
    PERF_BR_MAX: u8 = 16;

    /// Nothing is known about speculation.
    PERF_BR_SPEC_NA: u8 = 0;
    /// The branch ran speculatively and was thrown away.
    PERF_BR_SPEC_WRONG_PATH: u8 = 1;
    /// The branch ran without speculation.
    PERF_BR_NON_SPEC_CORRECT_PATH: u8 = 2;
    /// The branch ran speculatively and was kept.
    PERF_BR_SPEC_CORRECT_PATH: u8 = 3;
    /// One past the last value in this header. It grows with the kernel.
    PERF_BR_SPEC_MAX: u8 = 4;

    /// An alignment fault.
    PERF_BR_NEW_FAULT_ALGN: u8 = 0;
    /// A data fault.
    PERF_BR_NEW_FAULT_DATA: u8 = 1;
    /// An instruction fault.
    PERF_BR_NEW_FAULT_INST: u8 = 2;
    /// Type 1 of the architecture's own.
    PERF_BR_NEW_ARCH_1: u8 = 3;
    /// Type 2 of the architecture's own.
    PERF_BR_NEW_ARCH_2: u8 = 4;
    /// Type 3 of the architecture's own.
    PERF_BR_NEW_ARCH_3: u8 = 5;
    /// Type 4 of the architecture's own.
    PERF_BR_NEW_ARCH_4: u8 = 6;
    /// Type 5 of the architecture's own.
    PERF_BR_NEW_ARCH_5: u8 = 7;
    /// One past the last value in this header. It grows with the kernel.
    PERF_BR_NEW_MAX: u8 = 8;

    /// AArch64: a fast interrupt.
    PERF_BR_ARM64_FIQ: u8 = 3;
    /// AArch64: a halt for debugging.
    PERF_BR_ARM64_DEBUG_HALT: u8 = 4;
    /// AArch64: the end of a halt for debugging.
    PERF_BR_ARM64_DEBUG_EXIT: u8 = 5;
    /// AArch64: an instruction debug exception.
    PERF_BR_ARM64_DEBUG_INST: u8 = 6;
    /// AArch64: a data debug exception.
    PERF_BR_ARM64_DEBUG_DATA: u8 = 7;

    /// The branch's privilege level is unknown.
    PERF_BR_PRIV_UNKNOWN: u8 = 0;
    /// The branch was in user mode.
    PERF_BR_PRIV_USER: u8 = 1;
    /// The branch was in the kernel.
    PERF_BR_PRIV_KERNEL: u8 = 2;
    /// The branch was in the hypervisor.
    PERF_BR_PRIV_HV: u8 = 3;

    /// How many of a branch entry's flag bits have a meaning.
    PERF_BRANCH_ENTRY_INFO_BITS_MAX: u32 = 33;
}
