//! Where a recorder's output goes.

use crate::{EventInfo, Sample};
use perfuse_records::{RawRecord, Record};
use perfuse_stacks::Tracker;
use std::io;

/// Takes what a [`Recorder`](crate::Recorder) delivers, in time order. An error ends the delivery, and is returned to
/// the recorder's caller.
#[allow(unused_variables)]
pub trait Sink {
    /// Takes a sample.
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()>;

    /// Whether the stack of a sample of this process is worth unwinding. If not, the sample comes
    /// [without one](crate::Skip::Unwanted).
    fn wants(&mut self, pid: u32, context: &Context) -> bool {
        true
    }

    /// Takes a mapping, a name, a fork, an exit or a change in throttling, which `context` has seen already. What ran
    /// before the recording began is described by such records too. `raw` has the layout of the first event.
    fn record(&mut self, raw: RawRecord<'_>, record: &Record<'_>, context: &Context) -> io::Result<()> {
        Ok(())
    }

    /// Learns of samples that will never come.
    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        Ok(())
    }

    /// Takes a note that arose after the start.
    fn note(&mut self, note: &str) {}

    /// Learns that everything up to this time has been delivered. It is called at least once a read period.
    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        Ok(())
    }
}

/// What the recorder knows at the time of a delivery.
#[derive(Debug)]
pub struct Context {
    pub(crate) tracker: Tracker,
    pub(crate) events: Vec<EventInfo>,
}

impl Context {
    /// The processes, with their names and mappings.
    pub fn processes(&self) -> &Tracker {
        &self.tracker
    }

    /// The events, as [`Sample::event`] numbers them.
    pub fn events(&self) -> &[EventInfo] {
        &self.events
    }
}

/// Samples that were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// The CPU, or 0 for a loss that shows only in the totals at the end.
    pub cpu: u32,
    /// When the loss was noticed.
    pub time: u64,
    /// How many samples.
    pub count: u64,
    /// Where they were lost.
    pub cause: LossCause,
}

/// Where samples were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LossCause {
    /// In the kernel, for lack of room in a ring.
    Kernel,
    /// In the recorder, whose [queue](crate::Config::queue_limit) was full.
    Queue,
}
