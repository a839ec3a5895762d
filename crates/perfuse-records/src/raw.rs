//! A record before it is decoded: its header, and the fields that say where and when it was made.

use std::fmt;

use crate::bytes::Numbers;
use crate::layout::{HEADER, Places};
use crate::{Error, Layout, Record, Sample};

/// The type in a record's header. Numbers from 64 up belong to tools, and occur only in files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(clippy::exhaustive_structs, reason = "any number is a valid type")]
pub struct RecordType(pub u32);

macro_rules! record_types {
    ($($name:ident = $number:literal,)*) => {
        impl RecordType {
            $(#[doc = concat!("`PERF_RECORD_", stringify!($name), "`.")]
            pub const $name: Self = Self($number);)*

            /// The kernel's name for the type, without `PERF_RECORD_`.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

record_types! {
    MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8, SAMPLE = 9, MMAP2 = 10,
    AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14, SWITCH_CPU_WIDE = 15, NAMESPACES = 16, KSYMBOL = 17,
    BPF_EVENT = 18, CGROUP = 19, TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21, CALLCHAIN_DEFERRED = 22,
}

impl RecordType {
    /// Whether the type is in the kernel's range. Only such records end in a [`SampleId`].
    #[inline]
    pub fn is_kernel(self) -> bool {
        self.0 < 64
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "type {}", self.0),
        }
    }
}

impl fmt::Debug for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The privilege level that an address belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CpuMode {
    /// The record does not say.
    #[default]
    Unknown = 0,
    /// The kernel.
    Kernel = 1,
    /// A user program.
    User = 2,
    /// The hypervisor.
    Hypervisor = 3,
    /// The kernel of a virtual machine.
    GuestKernel = 4,
    /// A user program in a virtual machine.
    GuestUser = 5,
}

impl CpuMode {
    /// The mode in the `misc` field of a record's header. A cast to `u16` goes the other way.
    #[inline]
    #[doc(hidden)]
    pub fn from_misc(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            2 => Self::User,
            3 => Self::Hypervisor,
            4 => Self::GuestKernel,
            5 => Self::GuestUser,
            _ => Self::Unknown,
        }
    }
}

/// Where and when a record was made. A field is `None` if the event does not ask for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(
    clippy::exhaustive_structs,
    reason = "the kernel's struct sample_id, which is read from its end and cannot grow"
)]
pub struct SampleId {
    /// The process that was running.
    pub pid: Option<u32>,
    /// The thread that was running.
    pub tid: Option<u32>,
    /// Nanoseconds on the event's clock.
    pub time: Option<u64>,
    /// The id of the event, or of the one that it was inherited from.
    pub id: Option<u64>,
    /// The id of the event itself, also if it was inherited.
    pub stream_id: Option<u64>,
    /// The CPU.
    pub cpu: Option<u32>,
}

/// The bytes of one whole record, and their layout. Only the header has been checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RawRecord<'a> {
    /// At least a header long.
    bytes: &'a [u8],
    layout: &'a Layout,
}

impl<'a> RawRecord<'a> {
    /// The record at the start of `bytes`, which may go on past it.
    ///
    /// # Errors
    /// If the bytes end before the record does, or its size is less than that of a header.
    #[inline]
    pub fn new(bytes: &'a [u8], layout: &'a Layout) -> Result<Self, Error> {
        let header: &[u8; HEADER] = bytes.first_chunk().ok_or(Error::Incomplete)?;
        let size = layout.order.u16([header[6], header[7]]);
        if usize::from(size) < HEADER {
            return Err(Error::BadSize(size));
        }
        Ok(Self { bytes: bytes.get(..usize::from(size)).ok_or(Error::Incomplete)?, layout })
    }

    /// The same bytes under another layout: that of the event which [`event_id`](Self::event_id) names.
    #[inline]
    #[must_use]
    #[doc(hidden)]
    pub fn with_layout(self, layout: &'a Layout) -> Self {
        Self { layout, ..self }
    }

    /// The record's type.
    #[inline]
    pub fn kind(&self) -> RecordType {
        RecordType(self.layout.order.u32_at(self.bytes, 0).unwrap_or(0))
    }

    /// The header's `misc` field: the CPU mode, and flags whose meaning depends on the type.
    #[inline]
    pub fn misc(&self) -> u16 {
        self.layout.order.u16([self.bytes[4], self.bytes[5]])
    }

    /// The privilege level that the record is about.
    #[inline]
    pub fn cpu_mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc())
    }

    /// The whole record, with its header.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What follows the header.
    #[inline]
    #[doc(hidden)]
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER..]
    }

    /// The layout that the record is read by.
    #[inline]
    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// The offset of one of the identifying fields.
    #[inline]
    fn place(&self, field: fn(&Places) -> u8) -> Option<usize> {
        let kind = self.kind();
        if kind == RecordType::SAMPLE {
            let at = field(&self.layout.in_sample);
            return (at != 0).then_some(usize::from(at));
        }
        let back = field(&self.layout.in_trailer);
        let whole = self.bytes.len() >= HEADER + usize::from(self.layout.trailer_size);
        (back != 0 && whole && kind.is_kernel()).then(|| self.bytes.len() - usize::from(back))
    }

    /// When the record was made, without decoding the rest.
    #[inline]
    pub fn time(&self) -> Option<u64> {
        self.layout.order.u64_at(self.bytes, self.place(|places| places.time)?)
    }

    /// The id of the event that made the record, without decoding the rest.
    #[inline]
    #[doc(hidden)]
    pub fn event_id(&self) -> Option<u64> {
        self.layout.order.u64_at(self.bytes, self.place(|places| places.id)?)
    }

    /// Where and when the record was made. Records other than samples say so only under `sample_id_all`.
    pub fn sample_id(&self) -> SampleId {
        let order = self.layout.order;
        let thread = self.place(|places| places.thread);
        SampleId {
            pid: thread.and_then(|at| order.u32_at(self.bytes, at)),
            tid: thread.and_then(|at| order.u32_at(self.bytes, at + 4)),
            time: self.time(),
            id: self.event_id(),
            stream_id: self.place(|places| places.stream_id).and_then(|at| order.u64_at(self.bytes, at)),
            cpu: self.place(|places| places.cpu).and_then(|at| order.u32_at(self.bytes, at)),
        }
    }

    /// Decodes the record if it is a sample: the fastest way for a loop that wants nothing else.
    #[inline]
    pub fn as_sample(&self) -> Option<Result<Sample<'a>, Error>> {
        (self.kind() == RecordType::SAMPLE).then(|| Sample::new(*self).ok_or(Error::Malformed(RecordType::SAMPLE)))
    }

    /// Decodes the record. A type that this version does not know gives [`Record::Unknown`].
    ///
    /// # Errors
    /// [`Error::Malformed`] if the record is too short for its fields.
    #[inline]
    pub fn parse(&self) -> Result<Record<'a>, Error> {
        let kind = self.kind();
        if kind == RecordType::SAMPLE {
            // Built in place: by way of `as_sample`, the result is copied in pieces that stall the CPU's store buffer.
            return match Sample::new(*self) {
                Some(sample) => Ok(Record::Sample(sample)),
                None => Err(Error::Malformed(kind)),
            };
        }
        crate::parse::other(*self).ok_or(Error::Malformed(kind))
    }

    /// Copies the record, to keep it or to send it to another thread.
    pub fn to_owned(self) -> OwnedRecord {
        OwnedRecord { bytes: self.bytes.into(), layout: *self.layout }
    }
}

impl fmt::Debug for RawRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawRecord({}, misc {:#x}, {} bytes)", self.kind(), self.misc(), self.bytes.len())
    }
}

/// A record that borrows nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct OwnedRecord {
    bytes: Box<[u8]>,
    layout: Layout,
}

impl OwnedRecord {
    /// The borrowed form, which has the accessors.
    #[inline]
    pub fn raw(&self) -> RawRecord<'_> {
        RawRecord { bytes: &self.bytes, layout: &self.layout }
    }

    /// Decodes the record.
    ///
    /// # Errors
    /// As [`RawRecord::parse`].
    pub fn parse(&self) -> Result<Record<'_>, Error> {
        self.raw().parse()
    }
}

impl fmt::Debug for OwnedRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}
