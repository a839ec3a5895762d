//! What gives a sample's numbers their meaning.

use super::{Derived, EventInfo, Frame, InterpretedFrame, InterpretedFrames, InterpretedId};
use crate::scripts::Script;
use perfuse_records::{CpuMode, Record};
use perfuse_stacks::{Location, Space, Tracker};

/// A process that no record can describe.
const NO_PROCESS: u32 = u32::MAX - 1;

/// What a source knows at the time of a delivery.
#[derive(Debug)]
pub struct Context {
    pub(crate) tracker: Tracker,
    pub(crate) events: Vec<EventInfo>,
    /// The generation of a kernel that no record has described yet, if its addresses mean nothing until one does.
    pub(crate) unknown_kernel: Option<u64>,
    pub(crate) languages: InterpretedFrames,
}

impl Context {
    /// The context of a source with these events.
    pub fn new(tracker: Tracker, events: Vec<EventInfo>) -> Self {
        Self { tracker, events, unknown_kernel: None, languages: InterpretedFrames::default() }
    }

    /// The processes, with their names and mappings.
    #[inline]
    pub fn processes(&self) -> &Tracker {
        &self.tracker
    }

    /// The events, as [`Value::event`](super::Value::event) numbers them.
    #[inline]
    pub fn events(&self) -> &[EventInfo] {
        &self.events
    }

    /// The place of one of the recorder's own events.
    pub(crate) fn event_of(&self, derived: Derived) -> Option<usize> {
        self.events.iter().position(|event| event.derived == Some(derived))
    }

    /// Follows a mapping, a name, a fork or an exit.
    pub fn observe(&mut self, record: &Record<'_>) {
        self.tracker.observe(record);
    }

    /// The mappings that addresses of this mode refer to in a process. A guest's and a hypervisor's are never known.
    #[inline]
    pub fn space(&self, pid: Option<u32>, mode: CpuMode) -> Option<&Space> {
        match mode {
            CpuMode::User => Some(self.tracker.space(pid.unwrap_or(NO_PROCESS))),
            CpuMode::Kernel => {
                Some(self.tracker.kernel()).filter(|kernel| Some(kernel.generation()) != self.unknown_kernel)
            }
            _ => None,
        }
    }

    /// The module and offset of a frame of machine code in a process.
    #[inline]
    pub fn locate(&self, pid: Option<u32>, frame: Frame) -> Option<Location> {
        Some(self.space(pid, frame.mode()?)?.locate(frame.lookup_address()?))
    }

    /// Whether nothing is known to be mapped in a process, as in a kernel thread.
    pub(crate) fn has_no_mappings(&self, pid: Option<u32>) -> bool {
        self.tracker.space(pid.unwrap_or(NO_PROCESS)).generation() == self.tracker.space(NO_PROCESS).generation()
    }

    /// The frame for a line that a runtime runs. Equal lines get equal frames. `None` past a million distinct ones.
    pub fn intern(&mut self, frame: InterpretedFrame) -> Option<Frame> {
        self.languages.intern(frame)
    }

    /// What an interpreted frame stands for.
    ///
    /// # Panics
    /// If the number is of another context.
    pub fn interpreted(&self, id: InterpretedId) -> &InterpretedFrame {
        self.languages.get(id)
    }

    /// The source file of an interpreted frame.
    #[doc(hidden)]
    pub fn script(&self, id: InterpretedId) -> Option<&Script> {
        self.languages.script(id)
    }
}
