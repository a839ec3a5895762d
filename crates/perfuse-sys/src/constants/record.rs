//! The records in a ring: their types, and the flags in and after their headers.

constants! {
    /// A mapping was made.
    PERF_RECORD_MMAP: u32 = 1;
    /// Records were dropped because the ring was full.
    PERF_RECORD_LOST: u32 = 2;
    /// A thread got a new name.
    PERF_RECORD_COMM: u32 = 3;
    /// A thread ended.
    PERF_RECORD_EXIT: u32 = 4;
    /// The kernel suspended sampling, as samples came too fast.
    PERF_RECORD_THROTTLE: u32 = 5;
    /// The kernel resumed sampling.
    PERF_RECORD_UNTHROTTLE: u32 = 6;
    /// A thread or process was made.
    PERF_RECORD_FORK: u32 = 7;
    /// The final counts of an inherited event.
    PERF_RECORD_READ: u32 = 8;
    /// A sample.
    PERF_RECORD_SAMPLE: u32 = 9;
    /// A mapping was made; also gives its protection and its file's identity.
    PERF_RECORD_MMAP2: u32 = 10;
    /// The AUX area has new data.
    PERF_RECORD_AUX: u32 = 11;
    /// An instruction trace began.
    PERF_RECORD_ITRACE_START: u32 = 12;
    /// The PMU dropped samples.
    PERF_RECORD_LOST_SAMPLES: u32 = 13;
    /// The measured thread went on or off a CPU.
    PERF_RECORD_SWITCH: u32 = 14;
    /// The measured CPU changed threads.
    PERF_RECORD_SWITCH_CPU_WIDE: u32 = 15;
    /// A thread's namespaces.
    PERF_RECORD_NAMESPACES: u32 = 16;
    /// A kernel symbol came or went.
    PERF_RECORD_KSYMBOL: u32 = 17;
    /// A BPF program was loaded or unloaded.
    PERF_RECORD_BPF_EVENT: u32 = 18;
    /// A cgroup was made.
    PERF_RECORD_CGROUP: u32 = 19;
    /// The kernel changed its own code.
    PERF_RECORD_TEXT_POKE: u32 = 20;
    /// The id by which hardware marks an event's data in the AUX area.
    PERF_RECORD_AUX_OUTPUT_HW_ID: u32 = 21;
    /// The user frames that earlier samples left out.
    PERF_RECORD_CALLCHAIN_DEFERRED: u32 = 22;
    /// One past the last value in this header. It grows with the kernel.
    PERF_RECORD_MAX: u32 = 23;

    /// The bits of `misc` that give the CPU's mode.
    PERF_RECORD_MISC_CPUMODE_MASK: u16 = 7;
    /// The CPU's mode is unknown.
    PERF_RECORD_MISC_CPUMODE_UNKNOWN: u16 = 0;
    /// The CPU was in the kernel.
    PERF_RECORD_MISC_KERNEL: u16 = 1;
    /// The CPU was in user mode.
    PERF_RECORD_MISC_USER: u16 = 2;
    /// The CPU was in the hypervisor.
    PERF_RECORD_MISC_HYPERVISOR: u16 = 3;
    /// The CPU was in a guest's kernel.
    PERF_RECORD_MISC_GUEST_KERNEL: u16 = 4;
    /// The CPU was in a guest's user mode.
    PERF_RECORD_MISC_GUEST_USER: u16 = 5;
    /// On a mapping that a tool read from procfs: it gave up before the list's end.
    PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT: u16 = 1 << 12;
    /// On a mapping: it is not executable.
    PERF_RECORD_MISC_MMAP_DATA: u16 = 1 << 13;
    /// On a new name: an exec caused it.
    PERF_RECORD_MISC_COMM_EXEC: u16 = 1 << 13;
    /// On a fork that a tool made up: do not copy the parent's mappings.
    PERF_RECORD_MISC_FORK_EXEC: u16 = 1 << 13;
    /// On a switch: the thread left the CPU.
    PERF_RECORD_MISC_SWITCH_OUT: u16 = 1 << 13;
    /// On a sample: the address is that of the instruction which caused the event.
    PERF_RECORD_MISC_EXACT_IP: u16 = 1 << 14;
    /// On a switch out: the thread could have run on.
    PERF_RECORD_MISC_SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    /// On a mapping: it has a build id in place of device and inode.
    PERF_RECORD_MISC_MMAP_BUILD_ID: u16 = 1 << 14;
    /// Kept for extending `misc`.
    PERF_RECORD_MISC_EXT_RESERVED: u16 = 1 << 15;

    /// The place of the network namespace in a namespaces record.
    NET_NS_INDEX: usize = 0;
    /// The place of the host name namespace in a namespaces record.
    UTS_NS_INDEX: usize = 1;
    /// The place of the IPC namespace in a namespaces record.
    IPC_NS_INDEX: usize = 2;
    /// The place of the process id namespace in a namespaces record.
    PID_NS_INDEX: usize = 3;
    /// The place of the user namespace in a namespaces record.
    USER_NS_INDEX: usize = 4;
    /// The place of the mount namespace in a namespaces record.
    MNT_NS_INDEX: usize = 5;
    /// The place of the cgroup namespace in a namespaces record.
    CGROUP_NS_INDEX: usize = 6;
    /// How many namespaces such a record has.
    NR_NAMESPACES: usize = 7;

    /// A kernel symbol of unknown kind.
    PERF_RECORD_KSYMBOL_TYPE_UNKNOWN: u16 = 0;
    /// A compiled BPF program.
    PERF_RECORD_KSYMBOL_TYPE_BPF: u16 = 1;
    /// Code that the kernel made, such as a trampoline.
    PERF_RECORD_KSYMBOL_TYPE_OOL: u16 = 2;
    /// One past the last value in this header. It grows with the kernel.
    PERF_RECORD_KSYMBOL_TYPE_MAX: u16 = 3;
    /// The kernel symbol went away.
    PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER: u16 = 1;

    /// Something unknown happened to a BPF program.
    PERF_BPF_EVENT_UNKNOWN: u16 = 0;
    /// A BPF program was loaded.
    PERF_BPF_EVENT_PROG_LOAD: u16 = 1;
    /// A BPF program was unloaded.
    PERF_BPF_EVENT_PROG_UNLOAD: u16 = 2;
    /// One past the last value in this header. It grows with the kernel.
    PERF_BPF_EVENT_MAX: u16 = 3;

    /// The AUX data was cut to fit.
    PERF_AUX_FLAG_TRUNCATED: u64 = 1 << 0;
    /// The AUX data is a snapshot of an overwriting area.
    PERF_AUX_FLAG_OVERWRITE: u64 = 1 << 1;
    /// The AUX data has gaps.
    PERF_AUX_FLAG_PARTIAL: u64 = 1 << 2;
    /// A sample began before the previous one had ended.
    PERF_AUX_FLAG_COLLISION: u64 = 1 << 3;
    /// The bits in which a PMU names the format of its trace.
    PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK: u64 = 0xff00;
    /// CoreSight: the trace is in formatter frames.
    PERF_AUX_FLAG_CORESIGHT_FORMAT_CORESIGHT: u64 = 0;
    /// CoreSight: the trace is as its source made it.
    PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW: u64 = 0x0100;
}
