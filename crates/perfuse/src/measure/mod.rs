//! What a piece of code costs.
//!
//! | to measure | use |
//! |---|---|
//! | a closure, once | [`measure`], or [`measure_repeatedly`] for more events than the PMU holds |
//! | many sections, or all threads | [`Meter`] |
//! | named parts of a program, as a tree | [`Scopes`] |
//! | a future | [`MeasureExt`] |
//! | allocations, beside any other event | [`CountingAllocator`] |
//! | a part of a program, from outside | [`region`] |
//!
//! Each gives a [`Cost`] from which the cost of measuring has been taken off, and whose numbers carry their doubts.

mod allocator;
mod births;
mod budget;
mod calibrate;
mod cost;
mod events;
mod gauge;
mod json;
mod label;
mod list;
mod meter;
mod off_cpu;
mod pauses;
mod per_thread;
mod quota;
mod region;
mod scopes;
mod sources;
mod sum;
mod tally;
mod task;
mod times;

pub use allocator::CountingAllocator;
pub use cost::{Amount, Cost};
pub use events::Events;
pub use label::{Label, LabelGuard, LabelLog};
pub use list::EventList;
pub use meter::{Meter, measure, measure_repeatedly};
pub use region::{Region, RegionListener, region};
#[cfg(feature = "tracing")]
pub use scopes::ScopeLayer;
pub use scopes::{Call, Distribution, InCurrentScope, Report, Scope, ScopeCost, Scopes, in_current_scope};
pub use task::{InScope, Labelled, MeasureExt, Measured};
pub use times::Times;

/// The examples of the manual run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../../docs/measuring.md")]
    struct Measuring;
    #[doc = include_str!("../../../../docs/sampling.md")]
    struct Sampling;
    #[doc = include_str!("../../../../docs/trust.md")]
    struct Trust;
}
