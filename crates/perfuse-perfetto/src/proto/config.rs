//! `PerfEventConfig`, whose event descriptions a trace repeats.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct DataSourceConfig {
    #[prost(uint32, tag = "2")]
    pub(crate) target_buffer: u32,
    #[prost(uint64, tag = "4")]
    pub(crate) tracing_session_id: u64,
    #[prost(uint32, tag = "7")]
    pub(crate) stop_timeout_ms: u32,
    #[prost(int32, tag = "9")]
    pub(crate) buffer_exhausted_policy: i32,
    #[prost(bytes = "vec", tag = "111")]
    pub(crate) perf_event_config: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PerfEventConfig {
    #[prost(bool, tag = "1")]
    pub(crate) all_cpus: bool,
    #[prost(uint32, tag = "2")]
    pub(crate) sampling_frequency: u32,
    #[prost(uint32, tag = "3")]
    pub(crate) ring_buffer_pages: u32,
    #[prost(int32, repeated, packed = "false", tag = "4")]
    pub(crate) target_pid: Vec<i32>,
    #[prost(string, repeated, tag = "5")]
    pub(crate) target_cmdline: Vec<String>,
    #[prost(int32, repeated, packed = "false", tag = "6")]
    pub(crate) exclude_pid: Vec<i32>,
    #[prost(string, repeated, tag = "7")]
    pub(crate) exclude_cmdline: Vec<String>,
    #[prost(uint32, tag = "8")]
    pub(crate) ring_buffer_read_period_ms: u32,
    #[prost(uint32, tag = "9")]
    pub(crate) remote_descriptor_timeout_ms: u32,
    #[prost(uint32, tag = "10")]
    pub(crate) unwind_state_clear_period_ms: u32,
    #[prost(uint32, tag = "11")]
    pub(crate) additional_cmdline_count: u32,
    #[prost(bool, tag = "12")]
    pub(crate) kernel_frames: bool,
    #[prost(uint32, tag = "13")]
    pub(crate) max_daemon_memory_kb: u32,
    #[prost(message, optional, tag = "15")]
    pub(crate) timebase: Option<Timebase>,
    #[prost(message, optional, tag = "16")]
    pub(crate) callstack_sampling: Option<CallstackSampling>,
    #[prost(uint64, tag = "17")]
    pub(crate) max_enqueued_footprint_kb: u64,
    #[prost(string, repeated, tag = "18")]
    pub(crate) target_installed_by: Vec<String>,
    #[prost(message, repeated, tag = "19")]
    pub(crate) followers: Vec<Follower>,
    #[prost(uint32, repeated, packed = "false", tag = "20")]
    pub(crate) target_cpu: Vec<u32>,
    #[prost(bool, tag = "21")]
    pub(crate) ignore_open_failure: bool,
    #[prost(string, repeated, tag = "22")]
    pub(crate) cpuid: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Timebase {
    #[prost(uint64, tag = "1")]
    pub(crate) period: u64,
    #[prost(uint64, tag = "2")]
    pub(crate) frequency: u64,
    #[prost(message, optional, tag = "3")]
    pub(crate) tracepoint: Option<Tracepoint>,
    #[prost(int32, optional, tag = "4")]
    pub(crate) counter: Option<i32>,
    #[prost(message, optional, tag = "5")]
    pub(crate) raw_event: Option<RawEvent>,
    #[prost(uint32, tag = "6")]
    pub(crate) poll_period_ms: u32,
    #[prost(string, tag = "10")]
    pub(crate) name: String,
    #[prost(int32, tag = "11")]
    pub(crate) timestamp_clock: i32,
    #[prost(int32, repeated, packed = "false", tag = "12")]
    pub(crate) modifiers: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Follower {
    #[prost(int32, optional, tag = "1")]
    pub(crate) counter: Option<i32>,
    #[prost(message, optional, tag = "2")]
    pub(crate) tracepoint: Option<Tracepoint>,
    #[prost(message, optional, tag = "3")]
    pub(crate) raw_event: Option<RawEvent>,
    #[prost(string, tag = "4")]
    pub(crate) name: String,
    #[prost(int32, repeated, packed = "false", tag = "5")]
    pub(crate) modifiers: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Tracepoint {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) filter: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RawEvent {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) kind: Option<u32>,
    #[prost(uint64, tag = "2")]
    pub(crate) config: u64,
    #[prost(uint64, tag = "3")]
    pub(crate) config1: u64,
    #[prost(uint64, tag = "4")]
    pub(crate) config2: u64,
    #[prost(string, tag = "5")]
    pub(crate) pmu_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CallstackSampling {
    #[prost(message, optional, tag = "1")]
    pub(crate) scope: Option<Scope>,
    #[prost(bool, tag = "2")]
    pub(crate) kernel_frames: bool,
    #[prost(int32, tag = "3")]
    pub(crate) user_frames: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Scope {
    #[prost(int32, repeated, packed = "false", tag = "1")]
    pub(crate) target_pid: Vec<i32>,
    #[prost(string, repeated, tag = "2")]
    pub(crate) target_cmdline: Vec<String>,
    #[prost(int32, repeated, packed = "false", tag = "3")]
    pub(crate) exclude_pid: Vec<i32>,
    #[prost(string, repeated, tag = "4")]
    pub(crate) exclude_cmdline: Vec<String>,
    #[prost(uint32, tag = "5")]
    pub(crate) additional_cmdline_count: u32,
    #[prost(uint32, tag = "6")]
    pub(crate) process_shard_count: u32,
}
