//! What a piece of code costs.
//!
//! | to measure | use |
//! |---|---|
//! | a closure, once | [`measure`], or [`measure_repeatedly`] for more events than the PMU holds |
//! | many sections, or all threads | [`Meter`] |
//! | named parts of a program, as a tree | [`Scopes`] |
//! | a future | [`MeasureExt`] |
//! | a part of a program, from outside | [`region`] |
//!
//! Each gives a [`Cost`] from which the cost of measuring has been taken off, and whose numbers carry their doubts.

mod calibrate;
mod cost;
mod events;
mod gauge;
mod json;
mod label;
mod list;
mod meter;
mod per_thread;
mod region;
mod scopes;
mod task;

pub use cost::{Amount, Cost};
pub use events::Events;
pub use label::{Label, LabelGuard, LabelLog};
pub use list::EventList;
pub use meter::{Meter, measure, measure_repeatedly};
pub use region::{Region, RegionListener, region};
#[cfg(feature = "tracing")]
pub use scopes::ScopeLayer;
pub use scopes::{Report, Scope, ScopeCost, Scopes};
pub use task::{InScope, Labelled, MeasureExt, Measured};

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
