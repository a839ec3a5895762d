//! What to count: the values of `type_`, `config` and `bp_type`, and the flags of the calls.

constants! {
    /// A generic hardware event; `config` is a `PERF_COUNT_HW_*`.
    PERF_TYPE_HARDWARE: u32 = 0;
    /// An event that the kernel counts itself; `config` is a `PERF_COUNT_SW_*`.
    PERF_TYPE_SOFTWARE: u32 = 1;
    /// A tracepoint; `config` is its id in tracefs.
    PERF_TYPE_TRACEPOINT: u32 = 2;
    /// A generic cache event; `config` is cache + (operation << 8) + (result << 16).
    PERF_TYPE_HW_CACHE: u32 = 3;
    /// An event in the CPU's own encoding.
    PERF_TYPE_RAW: u32 = 4;
    /// A hardware breakpoint.
    PERF_TYPE_BREAKPOINT: u32 = 5;
    /// One past the fixed types. Other PMUs get numbers from here up, which sysfs gives.
    PERF_TYPE_MAX: u32 = 6;

    /// Where a hardware or cache event's `config` holds the type of the PMU that is to count it.
    PERF_PMU_TYPE_SHIFT: u32 = 32;
    /// The part of a hardware or cache event's `config` that names the event.
    PERF_HW_EVENT_MASK: u64 = 0xffff_ffff;

    /// Cycles, at whatever frequency the core runs.
    PERF_COUNT_HW_CPU_CYCLES: u64 = 0;
    /// Instructions retired.
    PERF_COUNT_HW_INSTRUCTIONS: u64 = 1;
    /// Cache accesses, on most CPUs to the last level.
    PERF_COUNT_HW_CACHE_REFERENCES: u64 = 2;
    /// Cache misses, on most CPUs in the last level.
    PERF_COUNT_HW_CACHE_MISSES: u64 = 3;
    /// Branches retired.
    PERF_COUNT_HW_BRANCH_INSTRUCTIONS: u64 = 4;
    /// Branches predicted wrongly.
    PERF_COUNT_HW_BRANCH_MISSES: u64 = 5;
    /// Cycles of the bus clock.
    PERF_COUNT_HW_BUS_CYCLES: u64 = 6;
    /// Cycles in which fetch and decode delivered nothing.
    PERF_COUNT_HW_STALLED_CYCLES_FRONTEND: u64 = 7;
    /// Cycles in which execution could take nothing.
    PERF_COUNT_HW_STALLED_CYCLES_BACKEND: u64 = 8;
    /// Cycles at a fixed reference frequency.
    PERF_COUNT_HW_REF_CPU_CYCLES: u64 = 9;
    /// One past the last value in this header. It grows with the kernel.
    PERF_COUNT_HW_MAX: u64 = 10;

    /// The first-level data cache.
    PERF_COUNT_HW_CACHE_L1D: u64 = 0;
    /// The first-level instruction cache.
    PERF_COUNT_HW_CACHE_L1I: u64 = 1;
    /// The last-level cache.
    PERF_COUNT_HW_CACHE_LL: u64 = 2;
    /// The data TLB.
    PERF_COUNT_HW_CACHE_DTLB: u64 = 3;
    /// The instruction TLB.
    PERF_COUNT_HW_CACHE_ITLB: u64 = 4;
    /// The branch predictor.
    PERF_COUNT_HW_CACHE_BPU: u64 = 5;
    /// The local NUMA node's memory.
    PERF_COUNT_HW_CACHE_NODE: u64 = 6;
    /// One past the last value in this header. It grows with the kernel.
    PERF_COUNT_HW_CACHE_MAX: u64 = 7;

    /// Loads.
    PERF_COUNT_HW_CACHE_OP_READ: u64 = 0;
    /// Stores.
    PERF_COUNT_HW_CACHE_OP_WRITE: u64 = 1;
    /// Prefetches.
    PERF_COUNT_HW_CACHE_OP_PREFETCH: u64 = 2;
    /// One past the last value in this header. It grows with the kernel.
    PERF_COUNT_HW_CACHE_OP_MAX: u64 = 3;

    /// Every access.
    PERF_COUNT_HW_CACHE_RESULT_ACCESS: u64 = 0;
    /// Only accesses that miss.
    PERF_COUNT_HW_CACHE_RESULT_MISS: u64 = 1;
    /// One past the last value in this header. It grows with the kernel.
    PERF_COUNT_HW_CACHE_RESULT_MAX: u64 = 2;

    /// Nanoseconds of a per-CPU timer.
    PERF_COUNT_SW_CPU_CLOCK: u64 = 0;
    /// Nanoseconds that the task ran.
    PERF_COUNT_SW_TASK_CLOCK: u64 = 1;
    /// Page faults of any kind.
    PERF_COUNT_SW_PAGE_FAULTS: u64 = 2;
    /// Context switches. Reads 0 with `exclude_kernel`.
    PERF_COUNT_SW_CONTEXT_SWITCHES: u64 = 3;
    /// Moves to another CPU. Reads 0 with `exclude_kernel`.
    PERF_COUNT_SW_CPU_MIGRATIONS: u64 = 4;
    /// Page faults served without I/O.
    PERF_COUNT_SW_PAGE_FAULTS_MIN: u64 = 5;
    /// Page faults that waited for I/O.
    PERF_COUNT_SW_PAGE_FAULTS_MAJ: u64 = 6;
    /// Unaligned accesses that the kernel fixed up.
    PERF_COUNT_SW_ALIGNMENT_FAULTS: u64 = 7;
    /// Instructions that the kernel emulated.
    PERF_COUNT_SW_EMULATION_FAULTS: u64 = 8;
    /// Counts nothing; it carries side-band records.
    PERF_COUNT_SW_DUMMY: u64 = 9;
    /// Carries the samples that BPF programs write.
    PERF_COUNT_SW_BPF_OUTPUT: u64 = 10;
    /// Context switches into another cgroup (Linux 5.13).
    PERF_COUNT_SW_CGROUP_SWITCHES: u64 = 11;
    /// One past the last value in this header. It grows with the kernel.
    PERF_COUNT_SW_MAX: u64 = 12;

    /// A `bp_len` of 1 byte.
    HW_BREAKPOINT_LEN_1: u64 = 1;
    /// A `bp_len` of 2 bytes.
    HW_BREAKPOINT_LEN_2: u64 = 2;
    /// A `bp_len` of 3 bytes.
    HW_BREAKPOINT_LEN_3: u64 = 3;
    /// A `bp_len` of 4 bytes.
    HW_BREAKPOINT_LEN_4: u64 = 4;
    /// A `bp_len` of 5 bytes.
    HW_BREAKPOINT_LEN_5: u64 = 5;
    /// A `bp_len` of 6 bytes.
    HW_BREAKPOINT_LEN_6: u64 = 6;
    /// A `bp_len` of 7 bytes.
    HW_BREAKPOINT_LEN_7: u64 = 7;
    /// A `bp_len` of 8 bytes.
    HW_BREAKPOINT_LEN_8: u64 = 8;

    /// A `bp_type` that matches nothing.
    HW_BREAKPOINT_EMPTY: u32 = 0;
    /// A `bp_type` that matches reads.
    HW_BREAKPOINT_R: u32 = 1;
    /// A `bp_type` that matches writes.
    HW_BREAKPOINT_W: u32 = 2;
    /// A `bp_type` that matches reads and writes.
    HW_BREAKPOINT_RW: u32 = 3;
    /// A `bp_type` that matches execution.
    HW_BREAKPOINT_X: u32 = 4;
    /// A `bp_type` that mixes data access with execution, which the kernel refuses.
    HW_BREAKPOINT_INVALID: u32 = 7;

    /// The size of the attributes up to and including `config1`.
    PERF_ATTR_SIZE_VER0: u32 = 64;
    /// The size of the attributes up to and including `config2`.
    PERF_ATTR_SIZE_VER1: u32 = 72;
    /// The size of the attributes up to and including `branch_sample_type`.
    PERF_ATTR_SIZE_VER2: u32 = 80;
    /// The size of the attributes up to and including `clockid`.
    PERF_ATTR_SIZE_VER3: u32 = 96;
    /// The size of the attributes up to and including `sample_regs_intr`.
    PERF_ATTR_SIZE_VER4: u32 = 104;
    /// The size of the attributes up to and including `sample_max_stack`.
    PERF_ATTR_SIZE_VER5: u32 = 112;
    /// The size of the attributes up to and including `aux_action`.
    PERF_ATTR_SIZE_VER6: u32 = 120;
    /// The size of the attributes up to and including `sig_data`.
    PERF_ATTR_SIZE_VER7: u32 = 128;
    /// The size of the attributes up to and including `config3`.
    PERF_ATTR_SIZE_VER8: u32 = 136;
    /// The size of the attributes up to and including `config4`.
    PERF_ATTR_SIZE_VER9: u32 = 144;
    /// The size of the attributes up to and including `sample_simd_vec_reg_user`.
    PERF_ATTR_SIZE_VER10: u32 = 176;

    /// Use `group_fd` only for [`PERF_FLAG_FD_OUTPUT`], without joining its group.
    PERF_FLAG_FD_NO_GROUP: u64 = 1 << 0;
    /// Write records to the ring of `group_fd`.
    PERF_FLAG_FD_OUTPUT: u64 = 1 << 1;
    /// `pid` is a descriptor of a cgroup's folder. Needs a CPU.
    PERF_FLAG_PID_CGROUP: u64 = 1 << 2;
    /// Close the new descriptor on exec.
    PERF_FLAG_FD_CLOEXEC: u64 = 1 << 3;

    /// Makes enable, disable and reset act on every member of the group.
    PERF_IOC_FLAG_GROUP: u32 = 1;

    /// The `prctl` option that stops every event which the calling thread opened.
    PR_TASK_PERF_EVENTS_DISABLE: i32 = 31;
    /// The `prctl` option that starts every event which the calling thread opened.
    PR_TASK_PERF_EVENTS_ENABLE: i32 = 32;

    /// A read gives the nanoseconds for which the event was enabled.
    PERF_FORMAT_TOTAL_TIME_ENABLED: u64 = 1 << 0;
    /// A read gives the nanoseconds for which the event was on the PMU.
    PERF_FORMAT_TOTAL_TIME_RUNNING: u64 = 1 << 1;
    /// A read gives each event's id.
    PERF_FORMAT_ID: u64 = 1 << 2;
    /// A read gives every member of the group.
    PERF_FORMAT_GROUP: u64 = 1 << 3;
    /// A read gives the number of records lost (Linux 6.0).
    PERF_FORMAT_LOST: u64 = 1 << 4;
    /// The first bit that this header leaves unused. It moves with the kernel.
    PERF_FORMAT_MAX: u64 = 1 << 5;
}
