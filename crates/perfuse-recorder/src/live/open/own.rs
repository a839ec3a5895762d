//! The kernel's events from which the recorder derives its own: waits and wakers, timed calls, and the heap.

use super::with_stack;
use crate::live::budget::SPARSE_SWITCHES;
use crate::live::calls::ProbeEvents;
use crate::live::control::Switches;
use crate::live::sizes::Dumps;
use crate::live::streams::{self, Role};
use crate::live::waits::Waking;
use crate::live::{Config, Heap, Stacks};
use crate::model::{Derived, EventInfo};
use crate::stages::register_mask;
use perfuse::sample::{self, Builder, Fields};
use perfuse::system::{self, Capability};
use perfuse::{Event, Result};
use perfuse_records::doubt::{Cure, Doubt, Kind};
use perfuse_sys::*;

/// The heap's samples with their dumps, at the pace that the library keeps to.
const HEAP_BYTES_PER_SECOND: u64 = 64 << 20;
/// The return address, on x86-64.
const ONE_WORD: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Own {
    Leaving,
    SparseLeaving,
    Waking,
    Entering,
    Returning,
    SparseReturning,
    Allocating,
    Freeing,
}

#[derive(Debug)]
pub(super) struct OwnEvents {
    samples_leaving: bool,
    pub(super) waking: Option<Waking>,
    probes: Option<ProbeEvents>,
    has_heap: bool,
    has_sparse: bool,
}

impl OwnEvents {
    pub(super) fn new(config: &Config, doubts: &mut Vec<Doubt>) -> Result<Self> {
        let samples_leaving = config.off_cpu && may_sample_kernel();
        if config.off_cpu && !samples_leaving {
            doubts.push(Doubt::new(Kind::WAITS_SEEN_FROM_OUTSIDE));
        }
        let waking = samples_leaving.then(Waking::find).transpose().unwrap_or_else(|error| {
            let (cause, cure) = error.reason().split_once("; ").unzip();
            let doubt = Doubt::new(Kind::NO_WAKERS).detail(cause.unwrap_or(error.reason()));
            doubts.push(cure.map(|cure| Cure::other(cure.to_owned())).into_iter().fold(doubt, Doubt::cure));
            None
        });
        doubts.extend(config.probes.as_ref().and_then(|probes| probes.doubt()));
        let probes = config.probes.as_ref().map(|probes| probes.events()).transpose()?;
        Ok(Self { samples_leaving, waking, probes, has_heap: config.heap.is_some(), has_sparse: !config.every_stack })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (Event, Own)> {
        let mut all = Vec::new();
        if self.has_heap {
            all.extend([(Heap::event(true), Own::Allocating), (Heap::event(false), Own::Freeing)]);
        }
        if let Some(ProbeEvents { entries, exits, .. }) = &self.probes {
            all.extend([(entries.clone(), Own::Entering), (exits.clone(), Own::Returning)]);
            all.extend(self.has_sparse.then(|| (exits.clone(), Own::SparseReturning)));
        }
        if self.samples_leaving {
            let attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
            let switches = Event::from_attr("context-switches", attr);
            all.push((switches.clone(), Own::Leaving));
            all.extend(self.has_sparse.then_some((switches, Own::SparseLeaving)));
        }
        all.extend(self.waking.as_ref().map(|waking| (waking.event.clone(), Own::Waking)));
        all.into_iter()
    }

    /// The events as sinks see them. They come after those that were asked for.
    pub(super) fn derived_events(&self, config: &Config, stacks: Stacks) -> Vec<EventInfo> {
        let wanted = [
            (Derived::Allocations, self.has_heap),
            (Derived::Frees, self.has_heap),
            (Derived::Calls, self.probes.is_some()),
            (Derived::Waits, config.off_cpu),
            (Derived::Wakers, self.waking.is_some()),
        ];
        let has_stacks = stacks != Stacks::None || config.kernel_frames;
        let wanted = wanted.into_iter().filter(|&(_, is_wanted)| is_wanted);
        wanted.map(|(derived, _)| streams::derived_event(derived, has_stacks, config.clock)).collect()
    }

    /// `burst` is what is assumed of an event whose rate cannot be foreseen.
    pub(super) fn bytes_per_second(&self, burst: u64) -> u64 {
        let bursts = u64::from(self.samples_leaving) + u64::from(self.probes.is_some());
        bursts * burst + u64::from(self.has_heap) * HEAP_BYTES_PER_SECOND
    }

    /// Does what is due once the events are open, with rings of this size.
    pub(super) fn prepare(&self, config: &Config, ring_bytes: u64, doubts: &mut Vec<Doubt>) {
        if let Some(heap) = &config.heap {
            heap.limit(ring_bytes, config.dump_bytes.unwrap_or(Dumps::fitting(ring_bytes).leaving));
        }
        doubts.extend(self.probes.as_ref().and_then(ProbeEvents::measure_cost));
    }
}

impl Own {
    pub(super) fn has_stack(self) -> bool {
        !matches!(self, Self::Entering | Self::SparseReturning | Self::Freeing)
    }

    /// `first` is the place of the first of the `derived` events.
    pub(super) fn role(self, first: usize, derived: &[EventInfo]) -> Role {
        let place = |wanted| first + derived.iter().position(|event| event.derived == Some(wanted)).unwrap_or(0);
        match self {
            Self::Leaving => Role::Leaving { event: place(Derived::Waits), switches: 1 },
            Self::SparseLeaving => Role::Leaving { event: place(Derived::Waits), switches: SPARSE_SWITCHES },
            Self::Waking => Role::Waking { event: place(Derived::Wakers) },
            Self::Entering => Role::Entering { event: place(Derived::Calls) },
            Self::Returning | Self::SparseReturning => {
                Role::Returning { event: place(Derived::Calls), has_stack: self.has_stack() }
            }
            Self::Allocating => Role::Heap { event: place(Derived::Allocations) },
            Self::Freeing => Role::Heap { event: place(Derived::Frees) },
        }
    }

    pub(super) fn configure(self, builder: Builder, config: &Config, stacks: Stacks, dumps: Dumps) -> Builder {
        let is_leaving = matches!(self, Self::Leaving | Self::SparseLeaving);
        let fields = if self == Self::Waking { Fields::CPU | Fields::RAW } else { Fields::CPU };
        let mut builder = builder.fields(fields).period(if self == Self::SparseLeaving { SPARSE_SWITCHES } else { 1 });
        if matches!(self, Self::SparseLeaving | Self::SparseReturning) {
            builder = builder.standby();
        }
        // Calls are paired by their registers, and those are the heap's messages.
        if let Some(mask) = register_mask().filter(|_| !is_leaving && self != Self::Waking) {
            builder = builder.user_registers(mask).user_stack(ONE_WORD);
        }
        if !self.has_stack() {
            return builder;
        }
        with_stack(builder, stacks, config.kernel_frames && is_leaving, config.dump_bytes.unwrap_or(dumps.leaving))
    }

    pub(super) fn add_switch(self, control: sample::Control, switches: &mut Switches) {
        let list = match self {
            Self::Leaving | Self::Waking => &mut switches.waits.dense,
            Self::SparseLeaving => &mut switches.waits.sparse,
            Self::Returning => &mut switches.calls.dense,
            Self::SparseReturning => &mut switches.calls.sparse,
            Self::Entering | Self::Allocating | Self::Freeing => &mut switches.others,
        };
        list.push(control);
    }
}

fn may_sample_kernel() -> bool {
    system::paranoid().is_some_and(|level| level < 2)
        || [Capability::Perfmon, Capability::SysAdmin].into_iter().any(system::has_capability)
}
