//! The packets of a trace.

use super::config::{Follower, Timebase};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Packet {
    #[prost(message, optional, boxed, tag = "2")]
    pub(crate) process_tree: Option<Box<ProcessTree>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub(crate) clock_snapshot: Option<Box<ClockSnapshot>>,
    #[prost(uint64, optional, tag = "8")]
    pub(crate) timestamp: Option<u64>,
    #[prost(message, optional, boxed, tag = "11")]
    pub(crate) track_event: Option<Box<TrackEvent>>,
    #[prost(message, optional, boxed, tag = "12")]
    pub(crate) interned_data: Option<Box<InternedData>>,
    #[prost(uint32, tag = "13")]
    pub(crate) sequence_flags: u32,
    #[prost(uint32, optional, tag = "58")]
    pub(crate) timestamp_clock_id: Option<u32>,
    #[prost(message, optional, boxed, tag = "59")]
    pub(crate) defaults: Option<Box<Defaults>>,
    #[prost(message, optional, boxed, tag = "60")]
    pub(crate) track_descriptor: Option<Box<TrackDescriptor>>,
    #[prost(message, optional, tag = "66")]
    pub(crate) perf_sample: Option<PerfSample>,
    #[prost(bool, tag = "87")]
    pub(crate) first_packet_on_sequence: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Defaults {
    #[prost(message, optional, tag = "12")]
    pub(crate) perf_sample: Option<SampleDefaults>,
    #[prost(uint32, optional, tag = "58")]
    pub(crate) timestamp_clock_id: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SampleDefaults {
    #[prost(message, optional, tag = "1")]
    pub(crate) timebase: Option<Timebase>,
    #[prost(uint32, optional, tag = "2")]
    pub(crate) process_shard_count: Option<u32>,
    #[prost(uint32, optional, tag = "3")]
    pub(crate) chosen_process_shard: Option<u32>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) followers: Vec<Follower>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PerfSample {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) cpu: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    pub(crate) pid: Option<u32>,
    #[prost(uint32, optional, tag = "3")]
    pub(crate) tid: Option<u32>,
    #[prost(uint32, optional, tag = "4")]
    pub(crate) callstack_iid: Option<u32>,
    #[prost(uint32, tag = "5")]
    pub(crate) cpu_mode: u32,
    #[prost(uint64, optional, tag = "6")]
    pub(crate) timebase_count: Option<u64>,
    #[prost(uint64, repeated, packed = "false", tag = "7")]
    pub(crate) follower_counts: Vec<u64>,
    #[prost(uint32, optional, tag = "16")]
    pub(crate) unwind_error: Option<u32>,
    #[prost(uint64, optional, tag = "17")]
    pub(crate) kernel_records_lost: Option<u64>,
    #[prost(uint32, optional, tag = "18")]
    pub(crate) skipped_reason: Option<u32>,
    #[prost(message, optional, tag = "19")]
    pub(crate) producer_event: Option<ProducerEvent>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProducerEvent {
    #[prost(uint32, tag = "1")]
    pub(crate) stop_reason: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InternedData {
    #[prost(message, repeated, tag = "5")]
    pub(crate) function_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "6")]
    pub(crate) frames: Vec<Frame>,
    #[prost(message, repeated, tag = "7")]
    pub(crate) callstacks: Vec<Callstack>,
    #[prost(message, repeated, tag = "16")]
    pub(crate) build_ids: Vec<InternedString>,
    #[prost(message, repeated, tag = "17")]
    pub(crate) mapping_paths: Vec<InternedString>,
    #[prost(message, repeated, tag = "18")]
    pub(crate) source_paths: Vec<InternedString>,
    #[prost(message, repeated, tag = "19")]
    pub(crate) mappings: Vec<Mapping>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InternedString {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) iid: Option<u32>,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub(crate) text: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Frame {
    #[prost(uint32, tag = "1")]
    pub(crate) iid: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) function_name_id: u32,
    #[prost(uint32, tag = "3")]
    pub(crate) mapping_id: u32,
    #[prost(uint64, tag = "4")]
    pub(crate) rel_pc: u64,
    #[prost(uint32, tag = "5")]
    pub(crate) source_path_iid: u32,
    #[prost(uint32, tag = "6")]
    pub(crate) line_number: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Callstack {
    #[prost(uint32, tag = "1")]
    pub(crate) iid: u32,
    #[prost(uint32, repeated, packed = "false", tag = "2")]
    pub(crate) frame_ids: Vec<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Mapping {
    #[prost(uint32, tag = "1")]
    pub(crate) iid: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) build_id: u32,
    #[prost(uint64, tag = "4")]
    pub(crate) start: u64,
    #[prost(uint64, tag = "5")]
    pub(crate) end: u64,
    #[prost(uint64, tag = "6")]
    pub(crate) load_bias: u64,
    #[prost(uint32, repeated, packed = "false", tag = "7")]
    pub(crate) path_string_ids: Vec<u32>,
    #[prost(uint64, tag = "8")]
    pub(crate) exact_offset: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProcessTree {
    #[prost(message, repeated, tag = "1")]
    pub(crate) processes: Vec<Process>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) threads: Vec<Thread>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Process {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) pid: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    pub(crate) ppid: Option<u32>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) cmdline: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Thread {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) tid: Option<u32>,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(uint32, optional, tag = "3")]
    pub(crate) tgid: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClockSnapshot {
    #[prost(message, repeated, tag = "1")]
    pub(crate) clocks: Vec<ClockReading>,
    #[prost(uint32, tag = "2")]
    pub(crate) primary_trace_clock: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClockReading {
    #[prost(uint32, tag = "1")]
    pub(crate) clock_id: u32,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) timestamp: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub(crate) uuid: u64,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(uint32, tag = "15")]
    pub(crate) sibling_merge_behavior: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    pub(crate) annotations: Vec<Annotation>,
    #[prost(uint32, tag = "9")]
    pub(crate) kind: u32,
    #[prost(uint64, tag = "11")]
    pub(crate) track_uuid: u64,
    #[prost(string, repeated, tag = "22")]
    pub(crate) categories: Vec<String>,
    #[prost(string, tag = "23")]
    pub(crate) name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Annotation {
    #[prost(uint64, optional, tag = "3")]
    pub(crate) number: Option<u64>,
    #[prost(string, optional, tag = "6")]
    pub(crate) text: Option<String>,
    #[prost(string, tag = "10")]
    pub(crate) name: String,
}
