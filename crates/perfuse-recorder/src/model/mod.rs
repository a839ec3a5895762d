//! What every source delivers and every sink takes. Nothing here does I/O.

mod context;
mod detail;
mod event;
mod languages;
mod sample;
mod sink;
mod stack;

pub use context::Context;
pub use detail::{Allocation, Call, Detail, Wait, WaitKind};
pub(crate) use event::Derived;
pub use event::{EventInfo, Unit};
pub(crate) use languages::InterpretedFrames;
pub use languages::{InterpretedFrame, InterpretedId};
pub use perfuse_stacks::{ModuleId, Status};
pub use sample::{Label, Sample, Task, Value};
pub use sink::{Loss, LossCause, Sink};
pub use stack::{Frame, Marker, Skip, Stack};
