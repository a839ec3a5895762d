//! The events that the kernel names alike on every machine.

use super::pmu::{self, Pmu};
use super::{Encoding, Event, Origin};
use perfuse_sys::*;

macro_rules! named {
    ($(#[$meta:meta])* $type:ident { $(#[doc = $doc:literal] $variant:ident = $value:ident, $($name:literal)|+;)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $type {
            $(#[doc = $doc] $variant = $value as isize,)*
        }

        impl $type {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that `perf` gives it.
            pub fn name(self) -> &'static str {
                self.spellings()[0]
            }

            /// One line on what it is.
            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $doc,)* }.trim_matches([' ', '.'])
            }

            pub(super) fn spellings(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$($name),+],)* }
            }
        }
    };
}

named! {
    /// An event of the CPU that the kernel translates for each model. Not every CPU has all of them.
    Hardware {
        /// Cycles, at whatever frequency the core runs.
        Cycles = PERF_COUNT_HW_CPU_CYCLES, "cycles" | "cpu-cycles";
        /// Instructions retired.
        Instructions = PERF_COUNT_HW_INSTRUCTIONS, "instructions";
        /// Cache accesses, on most CPUs to the last level.
        CacheReferences = PERF_COUNT_HW_CACHE_REFERENCES, "cache-references";
        /// Cache misses, on most CPUs in the last level.
        CacheMisses = PERF_COUNT_HW_CACHE_MISSES, "cache-misses";
        /// Branches retired.
        Branches = PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches" | "branch-instructions";
        /// Branches predicted wrongly.
        BranchMisses = PERF_COUNT_HW_BRANCH_MISSES, "branch-misses";
        /// Cycles of the bus clock.
        BusCycles = PERF_COUNT_HW_BUS_CYCLES, "bus-cycles";
        /// Cycles in which fetch and decode delivered nothing.
        StalledCyclesFrontend = PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend" | "idle-cycles-frontend";
        /// Cycles in which execution could take nothing.
        StalledCyclesBackend = PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend" | "idle-cycles-backend";
        /// Cycles at a fixed reference frequency.
        RefCycles = PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles";
    }
}

named! {
    /// An event that the kernel counts itself, so that it works without a PMU.
    Software {
        /// Nanoseconds of a per-CPU timer.
        CpuClock = PERF_COUNT_SW_CPU_CLOCK, "cpu-clock";
        /// Nanoseconds that the task ran.
        TaskClock = PERF_COUNT_SW_TASK_CLOCK, "task-clock";
        /// Page faults of any kind.
        PageFaults = PERF_COUNT_SW_PAGE_FAULTS, "page-faults" | "faults";
        /// Times that the task left a CPU.
        ContextSwitches = PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches" | "cs";
        /// Times that the task moved to another CPU.
        CpuMigrations = PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations" | "migrations";
        /// Page faults served without I/O.
        MinorFaults = PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults";
        /// Page faults that waited for I/O.
        MajorFaults = PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults";
        /// Unaligned accesses that the kernel fixed up.
        AlignmentFaults = PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults";
        /// Instructions that the kernel emulated.
        EmulationFaults = PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults";
        /// Counts nothing, and carries the records of mappings, names and switches.
        Dummy = PERF_COUNT_SW_DUMMY, "dummy";
        /// Carries the samples that BPF programs write.
        BpfOutput = PERF_COUNT_SW_BPF_OUTPUT, "bpf-output";
        /// Context switches into another cgroup (Linux 5.13).
        CgroupSwitches = PERF_COUNT_SW_CGROUP_SWITCHES, "cgroup-switches";
    }
}

named! {
    /// The cache that a [`Cache`] event watches.
    CacheKind {
        /// The first-level data cache.
        L1Data = PERF_COUNT_HW_CACHE_L1D, "L1-dcache" | "l1-d" | "l1d" | "L1-data";
        /// The first-level instruction cache.
        L1Instruction = PERF_COUNT_HW_CACHE_L1I, "L1-icache" | "l1-i" | "l1i" | "L1-instruction";
        /// The last-level cache.
        LastLevel = PERF_COUNT_HW_CACHE_LL, "LLC";
        /// The data TLB.
        DataTlb = PERF_COUNT_HW_CACHE_DTLB, "dTLB" | "d-tlb" | "Data-TLB";
        /// The instruction TLB.
        InstructionTlb = PERF_COUNT_HW_CACHE_ITLB, "iTLB" | "i-tlb" | "Instruction-TLB";
        /// The branch predictor.
        BranchPredictor = PERF_COUNT_HW_CACHE_BPU, "branch" | "bpu" | "btb" | "bpc";
        /// The local NUMA node's memory.
        Node = PERF_COUNT_HW_CACHE_NODE, "node";
    }
}

named! {
    /// The operation that a [`Cache`] event counts.
    CacheOp {
        /// Loads.
        Load = PERF_COUNT_HW_CACHE_OP_READ, "load" | "loads" | "read";
        /// Stores.
        Store = PERF_COUNT_HW_CACHE_OP_WRITE, "store" | "stores" | "write";
        /// Prefetches.
        Prefetch = PERF_COUNT_HW_CACHE_OP_PREFETCH, "prefetch" | "prefetches" | "speculative-read" | "speculative-load";
    }
}

/// The accesses or misses of one operation on one cache. Each CPU has only some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cache {
    kind: CacheKind,
    op: CacheOp,
    misses: bool,
}

impl Cache {
    /// Every access.
    pub const fn accesses(kind: CacheKind, op: CacheOp) -> Self {
        Self { kind, op, misses: false }
    }

    /// The accesses that miss.
    pub const fn misses(kind: CacheKind, op: CacheOp) -> Self {
        Self { kind, op, misses: true }
    }

    /// Every combination.
    pub fn all() -> impl Iterator<Item = Self> {
        let both = |kind, op| [Self::accesses(kind, op), Self::misses(kind, op)];
        CacheKind::ALL.iter().flat_map(move |&kind| CacheOp::ALL.iter().flat_map(move |&op| both(kind, op)))
    }

    /// The name that `perf` gives it, such as `LLC-load-misses`.
    pub fn name(self) -> String {
        let (kind, op) = (self.kind.name(), self.op.spellings());
        if self.misses { format!("{kind}-{}-misses", op[0]) } else { format!("{kind}-{}", op[1]) }
    }

    pub(super) fn description(self) -> String {
        let which = if self.misses { " that miss" } else { "" };
        format!("{}: {}{which}", self.kind.description(), self.op.spellings()[1])
    }

    /// Reads `CACHE[-OP][-RESULT]`. A bare cache is no event here, so that a word like `branch` gets suggestions.
    fn from_name(name: &str) -> Option<Self> {
        let (kind, rest) = CacheKind::ALL.iter().find_map(|&kind| Some((kind, after(name, kind.spellings())?)))?;
        let op = CacheOp::ALL.iter().find_map(|&op| Some((op, after(rest, op.spellings())?)));
        let result = op.map_or(rest, |op| op.1);
        let is = |spellings| after(result, spellings) == Some("");
        let misses = is(&["misses", "miss"]);
        let known = misses || is(&["refs", "reference", "ops", "access"]) || (result.is_empty() && op.is_some());
        known.then_some(Self { kind, op: op.map_or(CacheOp::Load, |op| op.0), misses })
    }
}

/// What follows one of the spellings and its hyphen at the start of `text`.
fn after<'a>(text: &'a str, spellings: &[&str]) -> Option<&'a str> {
    spellings.iter().find_map(|spelling| {
        let (head, rest) = text.split_at_checked(spelling.len())?;
        let rest = if rest.is_empty() { rest } else { rest.strip_prefix('-').filter(|rest| !rest.is_empty())? };
        head.eq_ignore_ascii_case(spelling).then_some(rest)
    })
}

/// An event in the CPU's own encoding, from its manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_structs, reason = "it is only a number")]
pub struct Raw(pub u64);

/// Any of the events that need no look-up.
#[derive(Clone, Copy)]
pub(super) enum Generic {
    Hardware(Hardware),
    Software(Software),
    Cache(Cache),
    Raw(u64),
}

impl Generic {
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let is = |spellings: &[&str]| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
        if let Some(&which) = Hardware::ALL.iter().find(|which| is(which.spellings())) {
            return Some(Self::Hardware(which));
        }
        if let Some(&which) = Software::ALL.iter().find(|which| is(which.spellings())) {
            return Some(Self::Software(which));
        }
        if let Some(which) = Cache::from_name(name) {
            return Some(Self::Cache(which));
        }
        let digits = name.strip_prefix("r0x").or(name.strip_prefix('r'))?;
        u64::from_str_radix(digits, 16).ok().map(Self::Raw)
    }

    /// The event on each of `cores`, which are the PMUs of the CPU itself.
    pub(super) fn event(self, cores: &[Pmu]) -> Event {
        let (name, origin, type_, config) = match self {
            Self::Hardware(which) => (which.name().into(), Origin::Hardware(which), PERF_TYPE_HARDWARE, which as u64),
            Self::Software(which) => (which.name().into(), Origin::Other, PERF_TYPE_SOFTWARE, which as u64),
            Self::Cache(which) => {
                let config = which.kind as u64 | (which.op as u64) << 8 | u64::from(which.misses) << 16;
                (which.name(), Origin::Cache(which), PERF_TYPE_HW_CACHE, config)
            }
            Self::Raw(config) => (format!("r{config:x}"), Origin::Other, PERF_TYPE_RAW, config),
        };
        let attr = perf_event_attr::new(type_, config);
        if type_ == PERF_TYPE_SOFTWARE || cores.is_empty() {
            return Event::new(name, origin, vec![Encoding::new(attr)]);
        }
        let on_core = |core: &Pmu| {
            let mut encoding = core.encoding(attr);
            if !encoding.is_core_type() {
                return encoding;
            }
            match self.config_on_arm(core).or((type_ == PERF_TYPE_RAW).then_some(config)) {
                Some(config) => (encoding.attr.type_, encoding.attr.config) = (core.type_, config),
                None => encoding.attr.config |= u64::from(core.type_) << PERF_PMU_TYPE_SHIFT,
            }
            encoding
        };
        Event::new(name, origin, cores.iter().map(on_core).collect())
    }

    /// Before Linux 6.6, Arm's driver cannot be told which PMU a generic event is for. The architecture's own event
    /// numbers, which the driver would choose too, work on every kernel.
    fn config_on_arm(self, core: &Pmu) -> Option<u64> {
        let Self::Hardware(which) = self else { return None };
        let (alias, number) = match which {
            Hardware::Cycles => ("cpu_cycles", 0x11),
            Hardware::Instructions => ("inst_retired", 0x08),
            Hardware::CacheReferences => ("l1d_cache", 0x04),
            Hardware::CacheMisses => ("l1d_cache_refill", 0x03),
            Hardware::Branches => ("br_retired", 0x21),
            Hardware::BranchMisses => ("br_mis_pred", 0x10),
            Hardware::BusCycles => ("bus_cycles", 0x1d),
            Hardware::StalledCyclesFrontend => ("stall_frontend", 0x23),
            Hardware::StalledCyclesBackend => ("stall_backend", 0x24),
            Hardware::RefCycles => return None,
        };
        (core.name.starts_with("armv") && core.alias(alias).is_some()).then_some(number)
    }
}

impl From<Hardware> for Event {
    fn from(which: Hardware) -> Self {
        Generic::Hardware(which).event(&pmu::system_cores())
    }
}

impl From<Software> for Event {
    fn from(which: Software) -> Self {
        Generic::Software(which).event(&[])
    }
}

impl From<Cache> for Event {
    fn from(which: Cache) -> Self {
        Generic::Cache(which).event(&pmu::system_cores())
    }
}

impl From<Raw> for Event {
    fn from(Raw(config): Raw) -> Self {
        Generic::Raw(config).event(&pmu::system_cores())
    }
}
