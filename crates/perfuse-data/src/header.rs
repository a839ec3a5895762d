//! What a recording says about itself.

use std::ops::RangeInclusive;

use perfuse_records::doubt::Doubt;
use perfuse_records::tracepoint::Format;
use perfuse_records::{ByteOrder, CpuMode, Layout};
use perfuse_sys::{Arch, perf_event_attr};

/// All that a recording holds besides its records. It displays as lines of the form `# key : value`.
///
/// Its strings come from a file and may hold anything: show them through [`perfuse_records::Printable`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Header {
    /// The byte order of the file.
    pub byte_order: ByteOrder,
    /// The events, in the order that [`Entry::event`](crate::Entry::event) counts them.
    pub events: Vec<Event>,
    /// The events that were scheduled together.
    pub groups: Vec<Group>,
    /// The machine's architecture, as `uname -m` spells it.
    pub arch: Option<String>,
    /// The machine's name.
    pub hostname: Option<String>,
    /// The kernel's version.
    pub os_release: Option<String>,
    /// The recorder's version.
    pub tool_version: Option<String>,
    /// The CPU's model name.
    pub cpu_description: Option<String>,
    /// The CPU's vendor, family, model and stepping.
    pub cpu_id: Option<String>,
    /// How many CPUs the machine has.
    pub cpus_available: Option<u32>,
    /// How many of them were online.
    pub cpus_online: Option<u32>,
    /// The machine's memory in bytes.
    pub total_memory: Option<u64>,
    /// The recorder's command line.
    pub command: Vec<String>,
    /// The build ids of the kernel and of the files that were sampled.
    pub build_ids: Vec<BuildId>,
    /// The times of the first and the last sample.
    pub sample_times: Option<RangeInclusive<u64>>,
    /// What relates the records' times to the calendar.
    pub clock: Option<ClockReference>,
    /// Who wrote the file that this was read from. A [`Writer`](crate::Writer) ignores it.
    pub origin: Origin,
    /// The recorder's doubts. Only perfuse writes and reads these.
    pub doubts: Vec<Doubt>,
    /// Further data, such as the names of functions. Only perfuse writes and reads these.
    #[doc(hidden)]
    pub attachments: Vec<Attachment>,
    /// The feature sections that have no field here, as stored.
    #[doc(hidden)]
    pub features: Vec<Feature>,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            byte_order: ByteOrder::NATIVE,
            events: Vec::new(),
            groups: Vec::new(),
            arch: None,
            hostname: None,
            os_release: None,
            tool_version: None,
            cpu_description: None,
            cpu_id: None,
            cpus_available: None,
            cpus_online: None,
            total_memory: None,
            command: Vec::new(),
            build_ids: Vec::new(),
            sample_times: None,
            clock: None,
            origin: Origin::Other,
            doubts: Vec::new(),
            attachments: Vec::new(),
            features: Vec::new(),
        }
    }
}

impl Header {
    /// The architecture that [`arch`](Self::arch) names.
    pub fn architecture(&self) -> Option<Arch> {
        Arch::from_machine(self.arch.as_deref()?)
    }

    /// The data of the attachment with this name.
    #[doc(hidden)]
    pub fn attachment(&self, name: &str) -> Option<&[u8]> {
        self.attachments.iter().find(|attachment| attachment.name == name).map(|attachment| &attachment.data[..])
    }

    /// The layout of the records of one of the events.
    pub fn layout(&self, event: &Event) -> Layout {
        Layout::new(&event.attr).with_byte_order(self.byte_order)
    }
}

/// Who wrote a file, and so how much its [doubts](Header::doubts) tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Another tool, or a later release whose format this one does not know. There are no doubts.
    Other,
    /// perfuse, but the end of the file is missing. The doubts are those that the recorder had at the start.
    Unfinished,
    /// perfuse. The doubts are all that the recorder had at the end, losses included.
    Finished,
}

/// One event of a recording.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The name that the recorder gave it, or else the one that perf derives from the attributes.
    pub name: String,
    /// The attributes, in this machine's byte order.
    pub attr: perf_event_attr,
    /// The ids that its records carry: one for each CPU and thread that it was opened on.
    pub ids: Vec<u64>,
    /// For a tracepoint, the description of its data.
    pub format: Option<Format>,
}

impl Event {
    /// An event without a tracepoint's format.
    pub fn new(name: impl Into<String>, attr: perf_event_attr, ids: Vec<u64>) -> Self {
        Self { name: name.into(), attr, ids, format: None }
    }
}

/// Neighbouring events that were scheduled together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Its name; perf writes `{anon_group}` if it has none.
    pub name: String,
    /// The index of the first event, which leads.
    pub leader: usize,
    /// The number of events, with the leader.
    pub size: usize,
}

impl Group {
    /// An unnamed group.
    pub fn new(leader: usize, size: usize) -> Self {
        Self { name: "{anon_group}".into(), leader, size }
    }
}

/// Identifies the exact build of a program, a library or the kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildId {
    /// The path as mappings spell it, or a name such as `[kernel.kallsyms]` or `[vdso]`.
    pub path: Vec<u8>,
    /// The id. Older recorders pad one of under 20 bytes with zeros, and none keeps more than 20.
    pub id: Vec<u8>,
    /// Whether it is the kernel's or a program's, of the host or of a guest.
    pub cpu_mode: CpuMode,
}

impl BuildId {
    /// The id of the file at `path`.
    pub fn new(path: impl Into<Vec<u8>>, id: impl Into<Vec<u8>>, cpu_mode: CpuMode) -> Self {
        Self { path: path.into(), id: id.into(), cpu_mode }
    }
}

/// One moment on two clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClockReference {
    /// The `CLOCK_*` number of the records' clock.
    pub clock_id: u32,
    /// The moment on that clock, in nanoseconds.
    pub time: u64,
    /// The moment in nanoseconds since 1970.
    pub wall_time: u64,
}

impl ClockReference {
    /// Says that the clock `clock_id` showed `time` at `wall_time`.
    pub fn new(clock_id: u32, time: u64, wall_time: u64) -> Self {
        Self { clock_id, time, wall_time }
    }
}

/// Named bytes that other tools ignore.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Attachment {
    /// Says what the data is, and so who defines its format.
    pub name: String,
    /// The data.
    pub data: Vec<u8>,
}

impl Attachment {
    /// Gives `data` a name.
    pub fn new(name: impl Into<String>, data: Vec<u8>) -> Self {
        Self { name: name.into(), data }
    }
}

/// A feature section as it is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Feature {
    /// perf's `HEADER_*` number. simpleperf's own start at 128.
    pub number: u8,
    /// The contents, in the file's byte order.
    pub data: Vec<u8>,
}

impl Feature {
    /// The section with this number.
    pub fn new(number: u8, data: Vec<u8>) -> Self {
        Self { number, data }
    }
}
