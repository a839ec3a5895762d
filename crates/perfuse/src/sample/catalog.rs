//! The events of a sampler as the kernel took them, and which of them a record belongs to.

use perfuse_records::{Layout, RawRecord};
use perfuse_sys::perf_event_attr;

/// One event as the kernel took it. An event of the [`Builder`](super::Builder) is several of these where it spans
/// PMUs, as a generic event does on a hybrid CPU.
#[derive(Clone, Debug)]
pub struct SampledEvent {
    pub(super) name: String,
    pub(super) pmu: Option<String>,
    pub(super) source: usize,
    pub(super) attr: perf_event_attr,
    pub(super) layout: Layout,
    pub(super) ids: Vec<u64>,
}

impl SampledEvent {
    /// The name that the event was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The PMU, if the event names one or was split by them.
    pub fn pmu(&self) -> Option<&str> {
        self.pmu.as_deref()
    }

    /// The event's place among those given to the builder, from 0.
    pub fn source(&self) -> usize {
        self.source
    }

    /// The attributes after all fallbacks. They hold no pointer, so they may go into a file.
    pub fn attr(&self) -> &perf_event_attr {
        &self.attr
    }

    /// The layout of the event's records.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The kernel's ids for it: one for each CPU and thread that it was opened on.
    pub fn ids(&self) -> &[u64] {
        &self.ids
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Catalog {
    /// Never empty once a sampler is open.
    pub(super) events: Vec<SampledEvent>,
    /// Sorted by id, as the kernel counts them up.
    by_id: Vec<(u64, usize)>,
}

impl Catalog {
    pub(super) fn add_id(&mut self, event: usize, id: u64) {
        self.events[event].ids.push(id);
        self.by_id.insert(self.by_id.partition_point(|&(other, _)| other < id), (id, event));
    }

    pub(super) fn only_layout(&self) -> Option<&Layout> {
        if let [only] = &self.events[..] { Some(&only.layout) } else { None }
    }

    pub(super) fn event_of(&self, id: u64) -> Option<usize> {
        self.by_id.binary_search_by_key(&id, |&(id, _)| id).ok().map(|index| self.by_id[index].1)
    }

    /// The record that `bytes` begin with, and its event. Several events all have the identifier, so any of their
    /// layouts finds it.
    #[inline]
    pub(super) fn identify<'a>(&'a self, bytes: &'a [u8]) -> Option<(usize, RawRecord<'a>)> {
        let raw = RawRecord::new(bytes, &self.events[0].layout).ok()?;
        let event = raw.event_id().and_then(|id| self.event_of(id)).unwrap_or(0);
        Some((event, raw.with_layout(&self.events[event].layout)))
    }
}
