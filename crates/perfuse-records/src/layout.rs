//! Where the fields of an event's records are.

use std::fmt;

use perfuse_sys::{ByteOrder, *};

/// The size of the header that starts every record.
pub(crate) const HEADER: usize = 8;

/// The fields at the start of a sample that take one word each, in the order that the kernel writes them.
const LEADING: [u64; 9] = [
    PERF_SAMPLE_IDENTIFIER,
    PERF_SAMPLE_IP,
    PERF_SAMPLE_TID,
    PERF_SAMPLE_TIME,
    PERF_SAMPLE_ADDR,
    PERF_SAMPLE_ID,
    PERF_SAMPLE_STREAM_ID,
    PERF_SAMPLE_CPU,
    PERF_SAMPLE_PERIOD,
];

/// The fields at the end of every other record, last first.
const TRAILING: [u64; 6] =
    [PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_CPU, PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_ID, PERF_SAMPLE_TIME, PERF_SAMPLE_TID];

/// Where the fields that identify a record are, in bytes: from the start of a sample, or back from the end of any other
/// record. Zero stands for a field that is absent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Places {
    pub(crate) thread: u8,
    pub(crate) time: u8,
    pub(crate) id: u8,
    pub(crate) stream_id: u8,
    pub(crate) cpu: u8,
}

impl Places {
    fn new(sample_type: u64, order: &[u64]) -> Self {
        let place = |field| place(sample_type, order, field);
        let id = if sample_type & PERF_SAMPLE_IDENTIFIER != 0 { PERF_SAMPLE_IDENTIFIER } else { PERF_SAMPLE_ID };
        Self {
            thread: place(PERF_SAMPLE_TID),
            time: place(PERF_SAMPLE_TIME),
            id: place(id),
            stream_id: place(PERF_SAMPLE_STREAM_ID),
            cpu: place(PERF_SAMPLE_CPU),
        }
    }
}

fn place(sample_type: u64, order: &[u64], field: u64) -> u8 {
    let mut place = 0;
    for &next in order {
        if sample_type & next != 0 {
            place += 8;
            if next == field {
                return place;
            }
        }
    }
    0
}

fn mask(fields: &[u64]) -> u64 {
    fields.iter().sum()
}

/// Which fields the records of an event have, and in which byte order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub(crate) sample_type: u64,
    pub(crate) read_format: u64,
    pub(crate) user_registers: u64,
    pub(crate) interrupt_registers: u64,
    pub(crate) branch_index: bool,
    pub(crate) branch_counters: bool,
    pub(crate) order: ByteOrder,
    pub(crate) in_sample: Places,
    pub(crate) in_trailer: Places,
    pub(crate) ip: u8,
    pub(crate) address: u8,
    pub(crate) period: u8,
    /// Where the leading fields of a sample end.
    pub(crate) leading_end: u8,
    pub(crate) trailer_size: u8,
    /// Whether nothing but a call chain can follow the leading fields.
    pub(crate) plain: bool,
}

impl Layout {
    /// The layout of the records that this machine's kernel writes for an event with these attributes.
    pub fn new(attr: &perf_event_attr) -> Self {
        let sample_type = attr.sample_type;
        let trailer_type = if attr.sample_id_all() { sample_type & mask(&TRAILING) } else { 0 };
        Self {
            sample_type,
            read_format: attr.read_format,
            user_registers: attr.sample_regs_user,
            interrupt_registers: attr.sample_regs_intr,
            branch_index: attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX != 0,
            branch_counters: attr.branch_sample_type & PERF_SAMPLE_BRANCH_COUNTERS != 0,
            order: ByteOrder::NATIVE,
            in_sample: Places::new(sample_type, &LEADING),
            in_trailer: Places::new(trailer_type, &TRAILING),
            ip: place(sample_type, &LEADING, PERF_SAMPLE_IP),
            address: place(sample_type, &LEADING, PERF_SAMPLE_ADDR),
            period: place(sample_type, &LEADING, PERF_SAMPLE_PERIOD),
            leading_end: HEADER as u8 + 8 * (sample_type & mask(&LEADING)).count_ones() as u8,
            trailer_size: 8 * trailer_type.count_ones() as u8,
            plain: sample_type & !(mask(&LEADING) | PERF_SAMPLE_CALLCHAIN) == 0,
        }
    }

    /// The same layout as a machine of the given byte order writes it.
    #[must_use]
    pub fn with_byte_order(self, order: ByteOrder) -> Self {
        Self { order, ..self }
    }

    /// The byte order of the records.
    #[inline]
    pub fn byte_order(&self) -> ByteOrder {
        self.order
    }

    /// The `PERF_SAMPLE_*` bits of the fields that samples have.
    #[inline]
    pub fn sample_type(&self) -> u64 {
        self.sample_type
    }

    #[inline]
    pub(crate) fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }
}

impl Default for Layout {
    /// The layout with no optional field.
    fn default() -> Self {
        Self::new(&perf_event_attr::default())
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layout")
            .field("sample_type", &format_args!("{:#x}", self.sample_type))
            .field("read_format", &format_args!("{:#x}", self.read_format))
            .field("byte_order", &self.order)
            .finish_non_exhaustive()
    }
}
