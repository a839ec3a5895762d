//! Finds the event that a record belongs to.

use perfuse_records::{Layout, RawRecord, RecordType};

use crate::Header;

pub(crate) struct Events {
    /// One for each event, and at least one.
    pub(crate) layouts: Vec<Layout>,
    /// Each id with its event, sorted.
    ids: Vec<(u64, u32)>,
}

impl Events {
    pub(crate) fn new(header: &Header) -> Self {
        let mut layouts: Vec<_> = header.events.iter().map(|event| header.layout(event)).collect();
        if layouts.is_empty() {
            layouts.push(Layout::default().with_byte_order(header.byte_order));
        }
        let events = header.events.iter().zip(0..);
        let mut ids: Vec<_> = events.flat_map(|(event, index)| event.ids.iter().map(move |&id| (id, index))).collect();
        ids.sort_unstable();
        ids.dedup_by_key(|pair| pair.0);
        Self { layouts, ids }
    }

    #[inline]
    pub(crate) fn by_id(&self, id: u64) -> Option<u32> {
        self.ids.binary_search_by_key(&id, |pair| pair.0).ok().map(|at| self.ids[at].1)
    }

    /// The event of a record that was read by the first layout; `None` for a sample of no known event.
    #[inline]
    pub(crate) fn of(&self, record: &RawRecord<'_>) -> Option<u32> {
        if self.layouts.len() == 1 {
            return Some(0);
        }
        // Records that a tool made up have an id of 0, and the first event's layout.
        let Some(id) = record.event_id() else { return Some(0) };
        self.by_id(id).or((id == 0 || record.kind() != RecordType::SAMPLE).then_some(0))
    }
}
