//! The typed records.
//!
//! Names and paths are bytes, as the kernel does not promise UTF-8. Process and thread ids are 0 for the idle task or a
//! task outside the reader's PID namespace, and `u32::MAX` for the kernel or a task that has been reaped.
//!
//! The kernel gives new meanings to header bits, so these structs may get more fields. To encode one, make it with
//! `new` or `default` and assign the fields that should differ.

use perfuse_sys::perf_ns_link_info;

use crate::{Callchain, Counts, CpuMode, RawRecord, Sample, Words};

/// A decoded record. [`RawRecord::sample_id`] says where and when it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record<'a> {
    /// An event overflowed.
    Sample(Sample<'a>),
    /// Memory was mapped.
    #[doc(alias = "MMAP2")]
    Mmap(Mmap<'a>),
    /// A thread got a new name.
    Comm(Comm<'a>),
    /// A process or thread was made.
    Fork(Task),
    /// A thread ended.
    Exit(Task),
    /// Records were dropped because the ring was full.
    Lost(Lost),
    /// This many samples were dropped by the PMU.
    LostSamples(u64),
    /// The kernel stopped an event that overflowed too often.
    Throttle(Throttle),
    /// The kernel let a throttled event go on.
    Unthrottle(Throttle),
    /// The final counts of an inherited event.
    Read(Read<'a>),
    /// New data is in the AUX area.
    Aux(Aux),
    /// An instruction trace began.
    ItraceStart(ItraceStart),
    /// A thread got or left a CPU.
    #[doc(alias = "SWITCH_CPU_WIDE")]
    Switch(Switch),
    /// The namespaces of a new task, or of one that changed them.
    Namespaces(Namespaces<'a>),
    /// A kernel symbol came or went.
    Ksymbol(Ksymbol<'a>),
    /// A BPF program was loaded or unloaded.
    Bpf(Bpf),
    /// A cgroup was made.
    Cgroup(Cgroup<'a>),
    /// The kernel changed its own code.
    TextPoke(TextPoke<'a>),
    /// The id under which hardware writes this event's samples to the AUX area.
    AuxOutputHardwareId(u64),
    /// The user part of the call chains of earlier samples.
    DeferredCallchain(DeferredCallchain<'a>),
    /// A type that this version does not know, or one of a tool's own.
    Unknown(RawRecord<'a>),
}

/// A new mapping, which replaces whatever was at its addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mmap<'a> {
    /// The process.
    pub pid: u32,
    /// The thread that made the mapping.
    pub tid: u32,
    /// The first address.
    pub address: u64,
    /// The size in bytes.
    pub length: u64,
    /// The offset in the file of the first address, in bytes.
    pub offset: u64,
    /// What identifies the file.
    pub file: FileId<'a>,
    /// `PROT_*` bits; 0 in the older form of the record.
    pub protection: u32,
    /// `MAP_*` bits; 0 in the older form of the record.
    pub flags: u32,
    /// Whether the mapping holds code.
    pub executable: bool,
    /// Whose address space it is in.
    pub cpu_mode: CpuMode,
    /// The file's path, or a name such as `[vdso]` or `//anon`.
    pub path: &'a [u8],
}

impl<'a> Mmap<'a> {
    /// User-space code from the start of a file, mapped by the main thread of the process.
    pub fn new(pid: u32, address: u64, length: u64, path: &'a [u8]) -> Self {
        Self { pid, tid: pid, address, length, executable: true, cpu_mode: CpuMode::User, path, ..Self::default() }
    }
}

/// What identifies a mapped file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileId<'a> {
    /// Nothing: the record has the older form, `PERF_RECORD_MMAP`.
    #[default]
    Unknown,
    /// Its device and inode.
    Inode {
        /// The device's major number.
        major: u32,
        /// The device's minor number.
        minor: u32,
        /// The inode's number.
        inode: u64,
        /// Tells apart files that have had the same inode number.
        generation: u64,
    },
    /// Its ELF build id, of at most 20 bytes.
    BuildId(&'a [u8]),
}

/// A thread's new name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comm<'a> {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The name.
    pub name: &'a [u8],
    /// Whether the cause was an `exec`, which also ends the process's mappings.
    pub exec: bool,
}

impl<'a> Comm<'a> {
    /// A name that does not come from an `exec`.
    pub fn new(pid: u32, tid: u32, name: &'a [u8]) -> Self {
        Self { pid, tid, name, exec: false }
    }
}

/// A task that began or ended. It is a thread of the same process if `pid` equals `parent_pid`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// The process.
    pub pid: u32,
    /// The parent's process.
    pub parent_pid: u32,
    /// The thread.
    pub tid: u32,
    /// The parent thread.
    pub parent_tid: u32,
    /// Nanoseconds on the event's clock.
    pub time: u64,
    /// Whether a tool made the record up for a task that was already running, and so has not got its parent's mappings.
    #[doc(alias = "PERF_RECORD_MISC_FORK_EXEC")]
    pub synthesized: bool,
}

impl Task {
    /// A task whose parent is the main thread of a process, at time 0.
    pub fn new(pid: u32, tid: u32, parent_pid: u32) -> Self {
        Self { pid, tid, parent_pid, parent_tid: parent_pid, ..Self::default() }
    }
}

/// Records of any type that did not fit in the ring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lost {
    /// The event that wrote the next record.
    pub id: u64,
    /// How many were dropped.
    pub count: u64,
}

impl Lost {
    /// A loss of `count` records, reported by the event `id`.
    pub fn new(id: u64, count: u64) -> Self {
        Self { id, count }
    }
}

/// The start or end of a time in which an event made no samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Throttle {
    /// Nanoseconds on the event's clock.
    pub time: u64,
    /// The event, or the one that it was inherited from.
    pub id: u64,
    /// The event itself.
    pub stream_id: u64,
}

/// What an inherited event had counted when its thread ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Read<'a> {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The counts.
    pub counts: Counts<'a>,
}

impl<'a> Read<'a> {
    /// The counts of a thread.
    pub fn new(pid: u32, tid: u32, counts: Counts<'a>) -> Self {
        Self { pid, tid, counts }
    }
}

/// A new stretch of data in the AUX area.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Aux {
    /// Where it starts, counted from the first byte ever written.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// `PERF_AUX_FLAG_*` bits.
    pub flags: u64,
}

impl Aux {
    /// Whether the data was cut to fit.
    pub fn is_truncated(&self) -> bool {
        self.flags & 1 != 0
    }

    /// Whether the data is a snapshot of an area in overwrite mode.
    pub fn is_overwrite(&self) -> bool {
        self.flags & 2 != 0
    }

    /// Whether the data has gaps.
    pub fn is_partial(&self) -> bool {
        self.flags & 4 != 0
    }

    /// Whether a sample collided with another.
    pub fn has_collision(&self) -> bool {
        self.flags & 8 != 0
    }

    /// The PMU's own number for the format of the data.
    pub fn format(&self) -> u8 {
        (self.flags >> 8) as u8
    }
}

/// The thread in which an instruction trace began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ItraceStart {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
}

/// A context switch of the thread that [`RawRecord::sample_id`] names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Switch {
    /// Whether the thread left the CPU; otherwise it got it.
    pub out: bool,
    /// Whether it left while it could still have run.
    pub preempted: bool,
    /// For an event on a whole CPU, the thread that runs next (if `out`) or ran before.
    pub other: Option<Thread>,
}

/// A thread, with its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(clippy::exhaustive_structs, reason = "the kernel names a thread by these two")]
pub struct Thread {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
}

codes! {
    /// A kind of namespace.
    Namespace(usize) {
        /// Network.
        Net = 0,
        /// Host name.
        Uts = 1,
        /// System V IPC.
        Ipc = 2,
        /// Process ids.
        Pid = 3,
        /// User ids.
        User = 4,
        /// Mounts.
        Mount = 5,
        /// The root of the cgroup tree.
        Cgroup = 6,
    }
}

/// The namespaces of a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Namespaces<'a> {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// A device and an inode for each [`Namespace`] in turn.
    pub links: Words<'a>,
}

impl Namespaces<'_> {
    /// The device and inode of a namespace, as `stat` gives them for its link in `/proc/PID/ns`.
    pub fn get(&self, namespace: Namespace) -> Option<perf_ns_link_info> {
        let at = usize::from(namespace).checked_mul(2)?;
        Some(perf_ns_link_info { dev: self.links.get(at)?, ino: self.links.get(at + 1)? })
    }
}

codes! {
    /// What kind of code a kernel symbol names.
    KsymbolKind(u16) {
        /// The kernel does not say.
        Unknown = 0,
        /// A BPF program.
        Bpf = 1,
        /// A trampoline, or instructions that a probe displaced.
        OutOfLine = 2,
    }
}

/// Kernel code that was made or removed at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ksymbol<'a> {
    /// The first address.
    pub address: u64,
    /// The size in bytes.
    pub length: u32,
    /// What kind of code it is.
    pub kind: KsymbolKind,
    /// Whether the symbol went; otherwise it came.
    pub unregistered: bool,
    /// The name.
    pub name: &'a [u8],
}

impl<'a> Ksymbol<'a> {
    /// A symbol that came.
    pub fn new(address: u64, length: u32, kind: KsymbolKind, name: &'a [u8]) -> Self {
        Self { address, length, kind, unregistered: false, name }
    }
}

codes! {
    /// What happened to a BPF program.
    BpfAction(u16) {
        /// The kernel does not say.
        Unknown = 0,
        /// It was loaded.
        Load = 1,
        /// It was unloaded.
        Unload = 2,
    }
}

/// A BPF program that came or went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bpf {
    /// What happened.
    pub action: BpfAction,
    /// Flags, of which none is defined yet.
    pub flags: u16,
    /// The program's id.
    pub id: u32,
    /// A hash of the program's instructions.
    pub tag: [u8; 8],
}

impl Bpf {
    /// What happened to a program, with no flags.
    pub fn new(action: BpfAction, id: u32, tag: [u8; 8]) -> Self {
        Self { action, flags: 0, id, tag }
    }
}

/// A new cgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cgroup<'a> {
    /// The id that [`Sample::cgroup`] gives.
    pub id: u64,
    /// The path from the root of the hierarchy.
    pub path: &'a [u8],
}

/// A change to the kernel's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextPoke<'a> {
    /// Where.
    pub address: u64,
    /// The bytes before; none if code was added.
    pub old: &'a [u8],
    /// The bytes after; none if code was removed.
    pub new: &'a [u8],
}

/// The user frames of all the samples whose [`Callchain::deferred_cookie`] is `cookie`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeferredCallchain<'a> {
    /// What the samples refer to it by.
    pub cookie: u64,
    /// The frames.
    pub callchain: Callchain<'a>,
}

impl<'a> DeferredCallchain<'a> {
    /// The frames that a cookie stands for.
    pub fn new(cookie: u64, callchain: Callchain<'a>) -> Self {
        Self { cookie, callchain }
    }
}
