//! What a sample holds: the bits of `sample_type` and the values inside samples.

constants! {
    /// Samples hold the instruction pointer.
    PERF_SAMPLE_IP: u64 = 1 << 0;
    /// Samples hold the process and thread ids.
    PERF_SAMPLE_TID: u64 = 1 << 1;
    /// Samples hold a timestamp.
    PERF_SAMPLE_TIME: u64 = 1 << 2;
    /// Samples hold the data address.
    PERF_SAMPLE_ADDR: u64 = 1 << 3;
    /// Samples hold counter values, as `read_format` lays them out.
    PERF_SAMPLE_READ: u64 = 1 << 4;
    /// Samples hold the call chain.
    PERF_SAMPLE_CALLCHAIN: u64 = 1 << 5;
    /// Samples hold the event's id, which inherited copies share.
    PERF_SAMPLE_ID: u64 = 1 << 6;
    /// Samples hold the CPU's number.
    PERF_SAMPLE_CPU: u64 = 1 << 7;
    /// Samples hold the number of events that they stand for.
    PERF_SAMPLE_PERIOD: u64 = 1 << 8;
    /// Samples hold an id that is different for each inherited copy.
    PERF_SAMPLE_STREAM_ID: u64 = 1 << 9;
    /// Samples hold the event's own data, such as a tracepoint's fields.
    PERF_SAMPLE_RAW: u64 = 1 << 10;
    /// Samples hold the latest branches.
    PERF_SAMPLE_BRANCH_STACK: u64 = 1 << 11;
    /// Samples hold the user registers in `sample_regs_user`.
    PERF_SAMPLE_REGS_USER: u64 = 1 << 12;
    /// Samples hold a copy of the top of the user stack.
    PERF_SAMPLE_STACK_USER: u64 = 1 << 13;
    /// Samples hold a cost, usually a latency.
    PERF_SAMPLE_WEIGHT: u64 = 1 << 14;
    /// Samples hold a [`perf_mem_data_src`](crate::perf_mem_data_src).
    PERF_SAMPLE_DATA_SRC: u64 = 1 << 15;
    /// Samples hold the event's id at a fixed place: first, and last in other records.
    PERF_SAMPLE_IDENTIFIER: u64 = 1 << 16;
    /// Samples hold `PERF_TXN_*` flags.
    PERF_SAMPLE_TRANSACTION: u64 = 1 << 17;
    /// Samples hold the interrupted registers in `sample_regs_intr`.
    PERF_SAMPLE_REGS_INTR: u64 = 1 << 18;
    /// Samples hold the physical data address.
    PERF_SAMPLE_PHYS_ADDR: u64 = 1 << 19;
    /// Samples hold a piece of the group leader's AUX area.
    PERF_SAMPLE_AUX: u64 = 1 << 20;
    /// Samples hold the cgroup's id.
    PERF_SAMPLE_CGROUP: u64 = 1 << 21;
    /// Samples hold the size of the data address's page.
    PERF_SAMPLE_DATA_PAGE_SIZE: u64 = 1 << 22;
    /// Samples hold the size of the instruction's page.
    PERF_SAMPLE_CODE_PAGE_SIZE: u64 = 1 << 23;
    /// Samples hold a [`perf_sample_weight`](crate::perf_sample_weight) in three parts.
    PERF_SAMPLE_WEIGHT_STRUCT: u64 = 1 << 24;
    /// The first bit that this header leaves unused. It moves with the kernel.
    PERF_SAMPLE_MAX: u64 = 1 << 25;
    /// Both forms of weight, of which an event may have one.
    PERF_SAMPLE_WEIGHT_TYPE: u64 = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;

    /// No registers follow: the task has no user mode.
    PERF_SAMPLE_REGS_ABI_NONE: u64 = 0;
    /// The registers are a 32-bit task's.
    PERF_SAMPLE_REGS_ABI_32: u64 = 1 << 0;
    /// The registers are a 64-bit task's.
    PERF_SAMPLE_REGS_ABI_64: u64 = 1 << 1;
    /// Vector and predicate registers follow the general ones.
    PERF_SAMPLE_REGS_ABI_SIMD: u64 = 1 << 2;

    /// The abort was of an elided lock.
    PERF_TXN_ELISION: u64 = 1 << 0;
    /// The abort was of an explicit transaction.
    PERF_TXN_TRANSACTION: u64 = 1 << 1;
    /// The sampled instruction caused the abort.
    PERF_TXN_SYNC: u64 = 1 << 2;
    /// Something else caused the abort.
    PERF_TXN_ASYNC: u64 = 1 << 3;
    /// Trying again may succeed.
    PERF_TXN_RETRY: u64 = 1 << 4;
    /// Another thread touched the same memory.
    PERF_TXN_CONFLICT: u64 = 1 << 5;
    /// The transaction wrote too much.
    PERF_TXN_CAPACITY_WRITE: u64 = 1 << 6;
    /// The transaction read too much.
    PERF_TXN_CAPACITY_READ: u64 = 1 << 7;
    /// The first bit that this header leaves unused. It moves with the kernel.
    PERF_TXN_MAX: u64 = 1 << 8;
    /// The bits that hold the program's abort code.
    PERF_TXN_ABORT_MASK: u64 = 0xffff_ffff << 32;
    /// Where the abort code starts.
    PERF_TXN_ABORT_SHIFT: u32 = 32;

    /// The default limit on the frames of a call chain.
    PERF_MAX_STACK_DEPTH: u32 = 127;
    /// The default limit on the context markers of a call chain.
    PERF_MAX_CONTEXTS_PER_STACK: u32 = 8;

    /// In a call chain: hypervisor frames follow.
    PERF_CONTEXT_HV: u64 = -32_i64 as u64;
    /// In a call chain: kernel frames follow.
    PERF_CONTEXT_KERNEL: u64 = -128_i64 as u64;
    /// In a call chain: user frames follow.
    PERF_CONTEXT_USER: u64 = -512_i64 as u64;
    /// In a call chain: a cookie follows, and a later record brings the user frames.
    PERF_CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
    /// In a call chain: a guest's frames follow.
    PERF_CONTEXT_GUEST: u64 = -2048_i64 as u64;
    /// In a call chain: a guest kernel's frames follow.
    PERF_CONTEXT_GUEST_KERNEL: u64 = -2176_i64 as u64;
    /// In a call chain: a guest's user frames follow.
    PERF_CONTEXT_GUEST_USER: u64 = -2560_i64 as u64;
    /// Entries of a call chain from this value up are markers, not addresses.
    PERF_CONTEXT_MAX: u64 = -4095_i64 as u64;
}
