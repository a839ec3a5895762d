//! The parts of a sample's data source. Each value is given before its shift.

constants! {
    /// The kind of access is unknown.
    PERF_MEM_OP_NA: u64 = 1 << 0;
    /// A load.
    PERF_MEM_OP_LOAD: u64 = 1 << 1;
    /// A store.
    PERF_MEM_OP_STORE: u64 = 1 << 2;
    /// A prefetch.
    PERF_MEM_OP_PFETCH: u64 = 1 << 3;
    /// An instruction fetch.
    PERF_MEM_OP_EXEC: u64 = 1 << 4;
    /// Where a data source holds the kind of access.
    PERF_MEM_OP_SHIFT: u32 = 0;

    /// The level is unknown.
    PERF_MEM_LVL_NA: u64 = 1 << 0;
    /// The access hit in the level.
    PERF_MEM_LVL_HIT: u64 = 1 << 1;
    /// The access missed in the level.
    PERF_MEM_LVL_MISS: u64 = 1 << 2;
    /// The first-level cache.
    PERF_MEM_LVL_L1: u64 = 1 << 3;
    /// The line fill buffer.
    PERF_MEM_LVL_LFB: u64 = 1 << 4;
    /// The second-level cache.
    PERF_MEM_LVL_L2: u64 = 1 << 5;
    /// The third-level cache.
    PERF_MEM_LVL_L3: u64 = 1 << 6;
    /// Local memory.
    PERF_MEM_LVL_LOC_RAM: u64 = 1 << 7;
    /// Memory one hop away.
    PERF_MEM_LVL_REM_RAM1: u64 = 1 << 8;
    /// Memory two hops away.
    PERF_MEM_LVL_REM_RAM2: u64 = 1 << 9;
    /// A cache one hop away.
    PERF_MEM_LVL_REM_CCE1: u64 = 1 << 10;
    /// A cache two hops away.
    PERF_MEM_LVL_REM_CCE2: u64 = 1 << 11;
    /// Device memory.
    PERF_MEM_LVL_IO: u64 = 1 << 12;
    /// Uncached memory.
    PERF_MEM_LVL_UNC: u64 = 1 << 13;
    /// Where a data source holds the level in its older form, as flags.
    PERF_MEM_LVL_SHIFT: u32 = 5;

    /// The level is remote.
    PERF_MEM_REMOTE_REMOTE: u64 = 1 << 0;
    /// Where a data source holds whether the level is remote.
    PERF_MEM_REMOTE_SHIFT: u32 = 37;

    /// The first-level cache.
    PERF_MEM_LVLNUM_L1: u64 = 1;
    /// The second-level cache.
    PERF_MEM_LVLNUM_L2: u64 = 2;
    /// The third-level cache.
    PERF_MEM_LVLNUM_L3: u64 = 3;
    /// The fourth-level cache.
    PERF_MEM_LVLNUM_L4: u64 = 4;
    /// The second level's miss handling buffer.
    PERF_MEM_LVLNUM_L2_MHB: u64 = 5;
    /// A cache on the memory's side.
    PERF_MEM_LVLNUM_MSC: u64 = 6;
    /// The cache ahead of the first level.
    PERF_MEM_LVLNUM_L0: u64 = 7;
    /// Uncached memory.
    PERF_MEM_LVLNUM_UNC: u64 = 8;
    /// Memory behind CXL.
    PERF_MEM_LVLNUM_CXL: u64 = 9;
    /// Device memory.
    PERF_MEM_LVLNUM_IO: u64 = 10;
    /// Some cache.
    PERF_MEM_LVLNUM_ANY_CACHE: u64 = 11;
    /// The line fill buffer.
    PERF_MEM_LVLNUM_LFB: u64 = 12;
    /// Main memory.
    PERF_MEM_LVLNUM_RAM: u64 = 13;
    /// Persistent memory.
    PERF_MEM_LVLNUM_PMEM: u64 = 14;
    /// The level is unknown.
    PERF_MEM_LVLNUM_NA: u64 = 15;
    /// Where a data source holds the level as a number.
    PERF_MEM_LVLNUM_SHIFT: u32 = 33;

    /// The outcome of snooping is unknown.
    PERF_MEM_SNOOP_NA: u64 = 1 << 0;
    /// No other cache was asked.
    PERF_MEM_SNOOP_NONE: u64 = 1 << 1;
    /// Another cache had the line.
    PERF_MEM_SNOOP_HIT: u64 = 1 << 2;
    /// No other cache had the line.
    PERF_MEM_SNOOP_MISS: u64 = 1 << 3;
    /// Another cache had the line, modified.
    PERF_MEM_SNOOP_HITM: u64 = 1 << 4;
    /// Where a data source holds the outcome of snooping.
    PERF_MEM_SNOOP_SHIFT: u32 = 19;

    /// Another cache forwarded the line.
    PERF_MEM_SNOOPX_FWD: u64 = 1 << 0;
    /// The line came from a peer's cache.
    PERF_MEM_SNOOPX_PEER: u64 = 1 << 1;
    /// Where a data source holds further outcomes of snooping.
    PERF_MEM_SNOOPX_SHIFT: u32 = 38;

    /// It is unknown whether the access was locked.
    PERF_MEM_LOCK_NA: u64 = 1 << 0;
    /// The access was locked.
    PERF_MEM_LOCK_LOCKED: u64 = 1 << 1;
    /// Where a data source holds whether the access was locked.
    PERF_MEM_LOCK_SHIFT: u32 = 24;

    /// It is unknown how the address was translated.
    PERF_MEM_TLB_NA: u64 = 1 << 0;
    /// The translation hit.
    PERF_MEM_TLB_HIT: u64 = 1 << 1;
    /// The translation missed.
    PERF_MEM_TLB_MISS: u64 = 1 << 2;
    /// The first-level TLB.
    PERF_MEM_TLB_L1: u64 = 1 << 3;
    /// The second-level TLB.
    PERF_MEM_TLB_L2: u64 = 1 << 4;
    /// The hardware's page walker.
    PERF_MEM_TLB_WK: u64 = 1 << 5;
    /// The kernel's fault handler.
    PERF_MEM_TLB_OS: u64 = 1 << 6;
    /// Where a data source holds how the address was translated.
    PERF_MEM_TLB_SHIFT: u32 = 26;

    /// It is unknown whether the access was blocked.
    PERF_MEM_BLK_NA: u64 = 1 << 0;
    /// An earlier store's data could not be forwarded.
    PERF_MEM_BLK_DATA: u64 = 1 << 1;
    /// An earlier store's address might have been the same.
    PERF_MEM_BLK_ADDR: u64 = 1 << 2;
    /// Where a data source holds what blocked the access.
    PERF_MEM_BLK_SHIFT: u32 = 40;

    /// Another core of this node.
    PERF_MEM_HOPS_0: u64 = 1;
    /// Another node of this socket.
    PERF_MEM_HOPS_1: u64 = 2;
    /// Another socket of this board.
    PERF_MEM_HOPS_2: u64 = 3;
    /// Another board.
    PERF_MEM_HOPS_3: u64 = 4;
    /// Where a data source holds the distance to the data.
    PERF_MEM_HOPS_SHIFT: u32 = 43;

    /// The region is unknown.
    PERF_MEM_REGION_NA: u64 = 0;
    /// Reserved.
    PERF_MEM_REGION_RSVD: u64 = 1;
    /// A shared cache of the local caching agent.
    PERF_MEM_REGION_L_SHARE: u64 = 2;
    /// A private cache of the local caching agent.
    PERF_MEM_REGION_L_NON_SHARE: u64 = 3;
    /// An I/O agent of another caching agent.
    PERF_MEM_REGION_O_IO: u64 = 4;
    /// A shared cache of another caching agent.
    PERF_MEM_REGION_O_SHARE: u64 = 5;
    /// A private cache of another caching agent.
    PERF_MEM_REGION_O_NON_SHARE: u64 = 6;
    /// Memory-mapped I/O.
    PERF_MEM_REGION_MMIO: u64 = 7;
    /// Memory region 0.
    PERF_MEM_REGION_MEM0: u64 = 8;
    /// Memory region 1.
    PERF_MEM_REGION_MEM1: u64 = 9;
    /// Memory region 2.
    PERF_MEM_REGION_MEM2: u64 = 10;
    /// Memory region 3.
    PERF_MEM_REGION_MEM3: u64 = 11;
    /// Memory region 4.
    PERF_MEM_REGION_MEM4: u64 = 12;
    /// Memory region 5.
    PERF_MEM_REGION_MEM5: u64 = 13;
    /// Memory region 6.
    PERF_MEM_REGION_MEM6: u64 = 14;
    /// Memory region 7.
    PERF_MEM_REGION_MEM7: u64 = 15;
    /// Where a data source holds the cache or memory region.
    PERF_MEM_REGION_SHIFT: u32 = 46;
}
