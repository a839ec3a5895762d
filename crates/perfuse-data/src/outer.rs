//! The records as they lie in a file, with the types that only tools write.

use std::io;

use perfuse_records::{Layout, RawRecord};

use crate::codec::Input;
use crate::storage::Part;

pub(crate) const ATTR: u32 = 64;
pub(crate) const EVENT_TYPE: u32 = 65;
pub(crate) const TRACING_DATA: u32 = 66;
pub(crate) const BUILD_ID: u32 = 67;
pub(crate) const FINISHED_ROUND: u32 = 68;
pub(crate) const AUXTRACE: u32 = 71;
pub(crate) const EVENT_UPDATE: u32 = 78;
pub(crate) const FEATURE: u32 = 80;
pub(crate) const COMPRESSED: u32 = 81;
pub(crate) const COMPRESSED2: u32 = 83;
/// The last type that perf defines, `PERF_RECORD_BPF_METADATA`.
pub(crate) const LAST_OF_PERF: u32 = 84;
pub(crate) const SIMPLEPERF: std::ops::RangeInclusive<u32> = 32769..=32778;
pub(crate) const SIMPLEPERF_EVENT_ID: u32 = 32774;
pub(crate) const SIMPLEPERF_TRACING_DATA: u32 = 32777;

/// No record is longer.
pub(crate) const MAX_RECORD: usize = 1 << 16;

/// The size of the data that follows a record without being counted in its size.
pub(crate) fn payload_size(record: &RawRecord<'_>) -> u64 {
    let mut body = Input::new(record.body(), record.layout().byte_order());
    match record.kind().0 {
        TRACING_DATA => body.u32().map_or(0, u64::from),
        AUXTRACE => body.u64().unwrap_or(0),
        _ => 0,
    }
}

/// Reads the records of a part one by one, without unpacking any.
pub(crate) struct Outer<'a> {
    part: &'a Part,
    layout: Layout,
    buffer: Vec<u8>,
    /// The offset in the file of the buffer's first byte.
    base: u64,
    /// The offset in the file of the next record.
    pub(crate) position: u64,
}

impl<'a> Outer<'a> {
    pub(crate) fn new(part: &'a Part, position: u64, layout: Layout) -> Self {
        Self { part, layout, buffer: Vec::new(), base: position, position }
    }

    /// The next record and the offset of its payload; `None` where no whole record follows.
    pub(crate) fn next(&mut self) -> io::Result<Option<(RawRecord<'_>, u64)>> {
        if self.position >= self.part.end {
            return Ok(None);
        }
        let wanted = self.part.end.min(self.position + MAX_RECORD as u64);
        if self.base + (self.buffer.len() as u64) < wanted {
            self.base = self.position;
            self.buffer.resize((self.part.end - self.base).min(4 * MAX_RECORD as u64) as usize, 0);
            self.part.storage.read(self.base, &mut self.buffer)?;
        }
        let record = RawRecord::new(&self.buffer[(self.position - self.base) as usize..], &self.layout);
        let Some(record) = record.ok().filter(|record| record.kind().0 != 0) else { return Ok(None) };
        let payload = self.position + record.bytes().len() as u64;
        self.position = payload.saturating_add(payload_size(&record));
        Ok(Some((record, payload)))
    }
}
