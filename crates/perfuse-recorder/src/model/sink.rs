//! Where samples go.

use super::{Context, Sample};
use perfuse_records::doubt::Doubt;
use perfuse_records::{Record, SampleId};
use perfuse_stacks::ModuleId;
use std::io;

/// Takes what a [`Recorder`](crate::Recorder) or a [`Replay`](crate::Replay) delivers, in time order. An error ends the
/// delivery, and is returned to the source's caller.
#[allow(unused_variables)]
pub trait Sink {
    /// Takes a sample.
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()>;

    /// Whether the stack of a sample of this process is worth unwinding. If not, the sample comes
    /// [without one](super::Skip::Unwanted).
    fn wants(&mut self, pid: u32, context: &Context) -> bool {
        true
    }

    /// Whether a stack with interpreted frames should keep the runtime's own, such as the interpreter's loop.
    fn keeps_runtime_frames(&self) -> bool {
        false
    }

    /// Takes a mapping, a name, a fork, an exit or a change in throttling, which `context` has seen already. What ran
    /// before the recording began is described by such records too.
    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        Ok(())
    }

    /// Learns of samples that will never come.
    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        Ok(())
    }

    /// Learns of a doubt as it arises. The source has them all at its end, so only a sink that shows them early needs this.
    fn doubt(&mut self, doubt: &Doubt) {}

    /// Learns that nothing maps these modules any more, and that their files are about to be closed. This is the last
    /// chance to name their locations, as the files may have been deleted.
    fn release(&mut self, modules: &[ModuleId], context: &Context) {}

    /// Learns that everything up to this time has been delivered. A recorder calls it at least once a read period.
    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        Ok(())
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
