//! The feature sections, which hold most of a [`Header`].

pub(crate) mod read;
mod tracing;
pub(crate) mod write;

pub(crate) const TRACING_DATA: u8 = 1;
pub(crate) const BUILD_ID: u8 = 2;
pub(crate) const HOSTNAME: u8 = 3;
pub(crate) const OS_RELEASE: u8 = 4;
pub(crate) const VERSION: u8 = 5;
pub(crate) const ARCH: u8 = 6;
pub(crate) const CPU_COUNT: u8 = 7;
pub(crate) const CPU_DESCRIPTION: u8 = 8;
pub(crate) const CPU_ID: u8 = 9;
pub(crate) const TOTAL_MEMORY: u8 = 10;
pub(crate) const COMMAND: u8 = 11;
pub(crate) const EVENT_NAMES: u8 = 12;
pub(crate) const CPU_TOPOLOGY: u8 = 13;
pub(crate) const NUMA_TOPOLOGY: u8 = 14;
pub(crate) const BRANCH_STACK: u8 = 15;
pub(crate) const PMU_MAPPINGS: u8 = 16;
pub(crate) const GROUPS: u8 = 17;
pub(crate) const AUXTRACE: u8 = 18;
pub(crate) const STAT: u8 = 19;
pub(crate) const CACHES: u8 = 20;
pub(crate) const SAMPLE_TIMES: u8 = 21;
pub(crate) const MEMORY_TOPOLOGY: u8 = 22;
pub(crate) const CLOCK_RESOLUTION: u8 = 23;
pub(crate) const DIRECTORY: u8 = 24;
pub(crate) const BPF_PROGRAMS: u8 = 25;
pub(crate) const BPF_TYPES: u8 = 26;
pub(crate) const COMPRESSED: u8 = 27;
pub(crate) const CPU_PMU_CAPABILITIES: u8 = 28;
pub(crate) const CLOCK_REFERENCE: u8 = 29;
pub(crate) const HYBRID_TOPOLOGY: u8 = 30;
pub(crate) const PMU_CAPABILITIES: u8 = 31;
pub(crate) const SIMPLEPERF_FILES: u8 = 128;
pub(crate) const SIMPLEPERF_META: u8 = 129;
pub(crate) const SIMPLEPERF_FILES2: u8 = 132;

/// The bit of a build id record's `misc` field that says that the id's size is stored.
const BUILD_ID_HAS_SIZE: u16 = 1 << 15;
const BUILD_ID_ROOM: usize = 20;
