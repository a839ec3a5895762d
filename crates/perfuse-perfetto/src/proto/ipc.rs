//! What a producer and the service say to each other on the socket.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Frame {
    #[prost(uint64, tag = "2")]
    pub(crate) request_id: u64,
    #[prost(message, optional, tag = "3")]
    pub(crate) bind: Option<Bind>,
    #[prost(message, optional, tag = "4")]
    pub(crate) bind_reply: Option<BindReply>,
    #[prost(message, optional, tag = "5")]
    pub(crate) invoke: Option<Invoke>,
    #[prost(message, optional, tag = "6")]
    pub(crate) invoke_reply: Option<InvokeReply>,
    #[prost(message, optional, tag = "7")]
    pub(crate) error: Option<Complaint>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Bind {
    #[prost(string, tag = "1")]
    pub(crate) service_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct BindReply {
    #[prost(bool, tag = "1")]
    pub(crate) success: bool,
    #[prost(uint32, tag = "2")]
    pub(crate) service_id: u32,
    #[prost(message, repeated, tag = "3")]
    pub(crate) methods: Vec<MethodInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MethodInfo {
    #[prost(uint32, tag = "1")]
    pub(crate) id: u32,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Invoke {
    #[prost(uint32, tag = "1")]
    pub(crate) service_id: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) method_id: u32,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) arguments: Vec<u8>,
    #[prost(bool, tag = "4")]
    pub(crate) drop_reply: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InvokeReply {
    #[prost(bool, tag = "1")]
    pub(crate) success: bool,
    #[prost(bool, tag = "2")]
    pub(crate) has_more: bool,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) reply: Vec<u8>,
}

/// The service's error frame, and also its reply to `RegisterDataSource`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Complaint {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InitializeConnection {
    #[prost(uint32, tag = "1")]
    pub(crate) page_size_hint: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) memory_size_hint: u32,
    #[prost(string, tag = "3")]
    pub(crate) producer_name: String,
    #[prost(uint32, tag = "4")]
    pub(crate) scraping: u32,
    #[prost(string, tag = "8")]
    pub(crate) sdk_version: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegisterDataSource {
    #[prost(message, optional, tag = "1")]
    pub(crate) descriptor: Option<Descriptor>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Descriptor {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(bool, tag = "2")]
    pub(crate) will_notify_on_stop: bool,
    #[prost(bool, tag = "3")]
    pub(crate) will_notify_on_start: bool,
    #[prost(bool, tag = "4")]
    pub(crate) handles_incremental_state_clear: bool,
}

/// The arguments of the methods that take the id of a writer or of a data source instance, and `StopDataSource`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Id {
    #[prost(uint64, tag = "1")]
    pub(crate) id: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegisterTraceWriter {
    #[prost(uint32, tag = "1")]
    pub(crate) id: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) target_buffer: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CommitData {
    #[prost(message, repeated, tag = "1")]
    pub(crate) chunks: Vec<Chunk>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) flush_request_id: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Chunk {
    #[prost(uint32, tag = "1")]
    pub(crate) page: u32,
    #[prost(uint32, tag = "2")]
    pub(crate) chunk: u32,
    #[prost(uint32, tag = "3")]
    pub(crate) target_buffer: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Command {
    #[prost(message, optional, tag = "1")]
    pub(crate) start: Option<Start>,
    #[prost(message, optional, tag = "2")]
    pub(crate) stop: Option<Id>,
    #[prost(message, optional, tag = "3")]
    pub(crate) setup_tracing: Option<SetupTracing>,
    #[prost(message, optional, tag = "5")]
    pub(crate) flush: Option<Instances>,
    #[prost(message, optional, tag = "7")]
    pub(crate) clear: Option<Instances>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Start {
    #[prost(uint64, tag = "1")]
    pub(crate) id: u64,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) config: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SetupTracing {
    #[prost(uint32, tag = "1")]
    pub(crate) page_size_kb: u32,
}

/// `Flush`, and `ClearIncrementalState`, which has no request id.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Instances {
    #[prost(uint64, repeated, packed = "false", tag = "1")]
    pub(crate) ids: Vec<u64>,
    #[prost(uint64, tag = "2")]
    pub(crate) request_id: u64,
}
