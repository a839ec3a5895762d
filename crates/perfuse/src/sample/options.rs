//! What samples hold, and which other records come with them.

use bitflags::bitflags;
use perfuse_sys::*;

bitflags! {
    /// The fields of a sample. Those that need a setting, such as registers, have a method of
    /// [`Builder`](super::Builder) instead.
    #[doc(alias = "sample_type")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Fields: u64 {
        /// The instruction pointer.
        const IP = PERF_SAMPLE_IP;
        /// The process and thread.
        const TID = PERF_SAMPLE_TID;
        /// The time, by the sampler's [`Clock`](super::Clock).
        const TIME = PERF_SAMPLE_TIME;
        /// The address of the data, for page faults, breakpoints and precise memory events.
        const ADDR = PERF_SAMPLE_ADDR;
        /// The counts of the event, or of its whole group.
        const READ = PERF_SAMPLE_READ;
        /// The call chain, as the kernel finds it by frame pointers.
        const CALLCHAIN = PERF_SAMPLE_CALLCHAIN;
        /// The id of the event, or of the one that it was inherited from.
        const ID = PERF_SAMPLE_ID;
        /// The CPU.
        const CPU = PERF_SAMPLE_CPU;
        /// The number of events that the sample stands for. With a fixed period it is left out unless asked for, as it
        /// makes software events and tracepoints give a sample every time.
        const PERIOD = PERF_SAMPLE_PERIOD;
        /// The id of the very copy of the event, which differs between the threads that inherited it.
        const STREAM_ID = PERF_SAMPLE_STREAM_ID;
        /// The fields of a tracepoint, or the output of a BPF program.
        const RAW = PERF_SAMPLE_RAW;
        /// The cost of the operation, such as the latency of a load.
        const WEIGHT = PERF_SAMPLE_WEIGHT;
        /// Where in the memory hierarchy the data was found.
        const DATA_SRC = PERF_SAMPLE_DATA_SRC;
        /// The id at a fixed place in each record. It is added when there are several events.
        const IDENTIFIER = PERF_SAMPLE_IDENTIFIER;
        /// Why a hardware transaction was aborted.
        const TRANSACTION = PERF_SAMPLE_TRANSACTION;
        /// The physical address of the data. It needs the right to measure the kernel.
        const PHYS_ADDR = PERF_SAMPLE_PHYS_ADDR;
        /// The id of the thread's cgroup.
        const CGROUP = PERF_SAMPLE_CGROUP;
        /// The size of the page that holds the data (Linux 5.11).
        const DATA_PAGE_SIZE = PERF_SAMPLE_DATA_PAGE_SIZE;
        /// The size of the page that holds the instruction (Linux 5.11).
        const CODE_PAGE_SIZE = PERF_SAMPLE_CODE_PAGE_SIZE;
        /// Up to three costs of the operation, in place of `WEIGHT` (Linux 5.12).
        const WEIGHT_STRUCT = PERF_SAMPLE_WEIGHT_STRUCT;
    }
}

bitflags! {
    /// Records that tell what happens around the samples. They cover only what happens while the event is enabled.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SideBand: u32 {
        /// Executable mappings, as `MMAP2` records.
        const MMAP = 1;
        /// The other mappings.
        const MMAP_DATA = 1 << 1;
        /// Build ids in place of inodes in those records. Before Linux 5.12 it is left out, with a doubt.
        const BUILD_ID = 1 << 2;
        /// Names of threads, and `exec`.
        const COMM = 1 << 3;
        /// The start and end of threads and processes.
        const TASK = 1 << 4;
        /// Context switches. An ordinary user gets them too.
        const SWITCH = 1 << 5;
        /// The namespaces of new threads. It needs `CAP_PERFMON`.
        const NAMESPACES = 1 << 6;
        /// New cgroups, with the ids that [`Fields::CGROUP`] gives.
        const CGROUP = 1 << 7;
        /// Kernel symbols that come and go, such as those of BPF programs.
        const KSYMBOL = 1 << 8;
        /// The loading and unloading of BPF programs.
        const BPF = 1 << 9;
        /// Changes to the kernel's code.
        const TEXT_POKE = 1 << 10;
        /// The counts of each thread that inherited the event, when it ends. Only their sum can be relied on: the
        /// kernel may mix up the counts of different events and CPUs when it switches between a thread and its child,
        /// even those of another tool.
        const THREAD_COUNTS = 1 << 11;
    }
}

impl SideBand {
    pub(super) fn apply(self, attr: &mut perf_event_attr) {
        type Setter = fn(&mut perf_event_attr, bool);
        let setters: [(Self, Setter); 14] = [
            (Self::MMAP, perf_event_attr::set_mmap),
            (Self::MMAP.union(Self::MMAP_DATA), perf_event_attr::set_mmap2),
            (Self::MMAP_DATA, perf_event_attr::set_mmap_data),
            (Self::BUILD_ID, perf_event_attr::set_build_id),
            (Self::COMM, perf_event_attr::set_comm),
            (Self::COMM, perf_event_attr::set_comm_exec),
            (Self::TASK, perf_event_attr::set_task),
            (Self::SWITCH, perf_event_attr::set_context_switch),
            (Self::NAMESPACES, perf_event_attr::set_namespaces),
            (Self::CGROUP, perf_event_attr::set_cgroup),
            (Self::KSYMBOL, perf_event_attr::set_ksymbol),
            (Self::BPF, perf_event_attr::set_bpf_event),
            (Self::TEXT_POKE, perf_event_attr::set_text_poke),
            (Self::THREAD_COUNTS, perf_event_attr::set_inherit_stat),
        ];
        setters.into_iter().filter(|(wanted, _)| self.intersects(*wanted)).for_each(|(_, set)| set(attr, true));
    }
}

bitflags! {
    /// Which branches the PMU records, and what it says about them. With none of `USER`, `KERNEL` and `HYPERVISOR`,
    /// the modes are those of the event.
    #[doc(alias = "branch_sample_type")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct BranchFilter: u64 {
        /// Branches to user mode.
        const USER = PERF_SAMPLE_BRANCH_USER;
        /// Branches to kernel mode.
        const KERNEL = PERF_SAMPLE_BRANCH_KERNEL;
        /// Branches to the hypervisor.
        const HYPERVISOR = PERF_SAMPLE_BRANCH_HV;
        /// Branches of any kind.
        const ANY = PERF_SAMPLE_BRANCH_ANY;
        /// Calls of any kind.
        const ANY_CALL = PERF_SAMPLE_BRANCH_ANY_CALL;
        /// Returns of any kind.
        const ANY_RETURN = PERF_SAMPLE_BRANCH_ANY_RETURN;
        /// Indirect calls.
        const INDIRECT_CALL = PERF_SAMPLE_BRANCH_IND_CALL;
        /// Aborts of hardware transactions.
        const TRANSACTION_ABORT = PERF_SAMPLE_BRANCH_ABORT_TX;
        /// Branches inside hardware transactions.
        const IN_TRANSACTION = PERF_SAMPLE_BRANCH_IN_TX;
        /// Branches outside hardware transactions.
        const NO_TRANSACTION = PERF_SAMPLE_BRANCH_NO_TX;
        /// Conditional branches.
        const CONDITIONAL = PERF_SAMPLE_BRANCH_COND;
        /// The calls that have not returned: a call stack kept by the hardware.
        const CALL_STACK = PERF_SAMPLE_BRANCH_CALL_STACK;
        /// Indirect jumps.
        const INDIRECT_JUMP = PERF_SAMPLE_BRANCH_IND_JUMP;
        /// Direct calls.
        const CALL = PERF_SAMPLE_BRANCH_CALL;
        /// Leave out whether a branch was predicted.
        const NO_FLAGS = PERF_SAMPLE_BRANCH_NO_FLAGS;
        /// Leave out the cycles between branches.
        const NO_CYCLES = PERF_SAMPLE_BRANCH_NO_CYCLES;
        /// Add the kind of each branch.
        const SAVE_TYPE = PERF_SAMPLE_BRANCH_TYPE_SAVE;
        /// Add the hardware's index of the newest branch.
        const HARDWARE_INDEX = PERF_SAMPLE_BRANCH_HW_INDEX;
        /// Add the mode of each branch (Linux 6.1).
        const SAVE_PRIVILEGE = PERF_SAMPLE_BRANCH_PRIV_SAVE;
        /// Add how often the group's events occurred on each branch (Linux 6.8).
        const COUNTERS = PERF_SAMPLE_BRANCH_COUNTERS;
    }
}

/// What an event's overflow does to the AUX trace of its group's leader (Linux 6.13).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AuxAction {
    /// For the tracing event itself: it traces nothing until it is resumed.
    StartPaused,
    /// Pauses the trace.
    Pause,
    /// Resumes the trace.
    Resume,
}
