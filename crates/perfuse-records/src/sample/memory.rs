//! What a sample says about a memory access: its cost, where the data came from, and why a transaction failed.

use std::fmt;

/// The cost of a sampled operation, in a unit that the PMU chooses; usually cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    pub(crate) word: u64,
    pub(crate) split: bool,
}

impl Weight {
    /// The main cost; on most PMUs the latency of the access.
    pub fn value(self) -> u64 {
        if self.split { self.word & 0xffff_ffff } else { self.word }
    }

    /// Under `PERF_SAMPLE_WEIGHT_STRUCT`, the second cost; on x86 the latency of the instruction.
    pub fn second(self) -> Option<u16> {
        self.split.then_some((self.word >> 32) as u16)
    }

    /// Under `PERF_SAMPLE_WEIGHT_STRUCT`, the third cost; on x86 the latency of retirement.
    pub fn third(self) -> Option<u16> {
        self.split.then_some((self.word >> 48) as u16)
    }
}

flags! {
    /// Why a hardware memory transaction was aborted.
    Transaction {
        /// It came from an elided lock.
        is_elision = 0,
        /// It was an explicit transaction.
        is_transaction = 1,
        /// The sampled instruction was the cause.
        is_synchronous = 2,
        /// Something else was the cause.
        is_asynchronous = 3,
        /// Trying again may succeed.
        may_retry = 4,
        /// Another thread touched the same memory.
        is_conflict = 5,
        /// Too much was written.
        exceeded_write_capacity = 6,
        /// Too much was read.
        exceeded_read_capacity = 7,
    }
}

impl Transaction {
    /// The code that the program gave when it aborted the transaction.
    pub fn abort_code(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

flags! {
    /// What an access did. No flag is set if the PMU does not say.
    Operation {
        /// It read.
        is_load = 1,
        /// It wrote.
        is_store = 2,
        /// It prefetched.
        is_prefetch = 3,
        /// It fetched code.
        is_execution = 4,
    }
}

flags! {
    /// Hit or miss, and the level in the older form that [`DataSource::level`] supersedes.
    Lookup {
        /// The data was there.
        is_hit = 1,
        /// The data was not there.
        is_miss = 2,
        /// The first-level cache.
        in_l1 = 3,
        /// The line fill buffer.
        in_fill_buffer = 4,
        /// The second-level cache.
        in_l2 = 5,
        /// The third-level cache.
        in_l3 = 6,
        /// Local memory.
        in_local_ram = 7,
        /// Memory one hop away.
        in_remote_ram_1 = 8,
        /// Memory two hops away.
        in_remote_ram_2 = 9,
        /// A cache one hop away.
        in_remote_cache_1 = 10,
        /// A cache two hops away.
        in_remote_cache_2 = 11,
        /// Device memory.
        in_io = 12,
        /// Uncached memory.
        in_uncached = 13,
    }
}

flags! {
    /// What other caches answered. The kernel's extended flags follow its first five.
    Snoop {
        /// None was asked.
        is_none = 1,
        /// One had the line.
        is_hit = 2,
        /// None had the line.
        is_miss = 3,
        /// One had the line and had changed it.
        is_hit_modified = 4,
        /// One forwarded the line.
        is_forwarded = 5,
        /// The line came from a peer.
        is_from_peer = 6,
    }
}

flags! {
    /// How the address was translated.
    Tlb {
        /// The translation was there.
        is_hit = 1,
        /// The translation was not there.
        is_miss = 2,
        /// The first-level TLB.
        in_l1 = 3,
        /// The second-level TLB.
        in_l2 = 4,
        /// The hardware walked the page table.
        by_walker = 5,
        /// The kernel handled a fault.
        by_fault = 6,
    }
}

flags! {
    /// Why a load had to wait for a store.
    Blocked {
        /// The data could not be forwarded.
        by_data = 1,
        /// The addresses conflicted.
        by_address = 2,
    }
}

codes! {
    /// The level of the memory hierarchy that served an access.
    Level(u8) {
        /// The first-level cache.
        L1 = 1,
        /// The second-level cache.
        L2 = 2,
        /// The third-level cache.
        L3 = 3,
        /// The fourth-level cache.
        L4 = 4,
        /// The second-level cache's buffer for misses.
        L2MissBuffer = 5,
        /// A cache on the memory's side.
        MemorySideCache = 6,
        /// A cache before the first level.
        L0 = 7,
        /// Uncached memory.
        Uncached = 8,
        /// Memory behind CXL.
        Cxl = 9,
        /// Device memory.
        Io = 10,
        /// Some cache.
        AnyCache = 11,
        /// The line fill buffer.
        FillBuffer = 12,
        /// Main memory.
        Ram = 13,
        /// Persistent memory.
        PersistentMemory = 14,
    }
}

codes! {
    /// How far away the data was.
    Hops(u8) {
        /// Another core of the same node.
        Core = 1,
        /// Another node of the same socket.
        Node = 2,
        /// Another socket of the same board.
        Socket = 3,
        /// Another board.
        Board = 4,
    }
}

codes! {
    /// The cache or memory region that held the data.
    Region(u8) {
        /// A shared cache of the local caching agent.
        LocalShared = 2,
        /// A private cache of the local caching agent.
        LocalPrivate = 3,
        /// Another agent, for I/O.
        RemoteIo = 4,
        /// A shared cache of another agent.
        RemoteShared = 5,
        /// A private cache of another agent.
        RemotePrivate = 6,
        /// Device memory.
        Mmio = 7,
        /// Memory region 0.
        Memory0 = 8,
        /// Memory region 1.
        Memory1 = 9,
        /// Memory region 2.
        Memory2 = 10,
        /// Memory region 3.
        Memory3 = 11,
        /// Memory region 4.
        Memory4 = 12,
        /// Memory region 5.
        Memory5 = 13,
        /// Memory region 6.
        Memory6 = 14,
        /// Memory region 7.
        Memory7 = 15,
    }
}

/// Where the data of a memory access came from.
#[doc(alias = "perf_mem_data_src")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DataSource(u64);

impl DataSource {
    /// Wraps the kernel's word, which is the same in both byte orders.
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The kernel's word.
    pub fn bits(self) -> u64 {
        self.0
    }

    fn field(self, shift: u32, width: u32) -> u64 {
        self.0 >> shift & ((1 << width) - 1)
    }

    /// What the access did.
    pub fn operation(self) -> Operation {
        Operation(self.field(0, 5))
    }

    /// Whether the access hit or missed.
    pub fn lookup(self) -> Lookup {
        Lookup(self.field(5, 14))
    }

    /// What other caches answered.
    pub fn snoop(self) -> Snoop {
        Snoop(self.field(19, 5) | self.field(38, 2) << 5)
    }

    /// Whether the instruction was locked.
    pub fn is_locked(self) -> bool {
        self.field(25, 1) != 0
    }

    /// How the address was translated.
    pub fn tlb(self) -> Tlb {
        Tlb(self.field(26, 7))
    }

    /// The level that served the access, if the PMU says.
    pub fn level(self) -> Option<Level> {
        Some(self.field(33, 4) as u8).filter(|code| !matches!(code, 0 | 15)).map(Level::from)
    }

    /// Whether that level belongs to another core or node.
    pub fn is_remote(self) -> bool {
        self.field(37, 1) != 0
    }

    /// Why the access had to wait.
    pub fn blocked(self) -> Blocked {
        Blocked(self.field(40, 3))
    }

    /// How far away the data was, if the PMU says.
    pub fn hops(self) -> Option<Hops> {
        Some(self.field(43, 3) as u8).filter(|&code| code != 0).map(Hops::from)
    }

    /// The region that held the data, if the PMU says.
    pub fn region(self) -> Option<Region> {
        Some(self.field(46, 5) as u8).filter(|&code| code != 0).map(Region::from)
    }
}

impl fmt::Debug for DataSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DataSource({:#x}: {:?} {:?} {:?})", self.0, self.operation(), self.lookup(), self.level())
    }
}
