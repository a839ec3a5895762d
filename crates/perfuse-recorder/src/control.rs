//! Switching a recorder on and off from any thread.

use crate::queue::Queue;
use perfuse::sample;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The events that are switched. Those that follow processes always run.
#[derive(Debug)]
pub(crate) struct Switches {
    pub(crate) on: bool,
    pub(crate) always: Vec<sample::Control>,
    /// One event opened twice, with large and with small dumps. The size of an open event cannot change, and an event
    /// that is opened later is not inherited by the children that exist.
    pub(crate) sizes: Option<[sample::Control; 2]>,
    pub(crate) small: bool,
}

impl Switches {
    fn apply(&self) -> perfuse::Result<()> {
        let set = |control: &sample::Control, on| if on { control.enable() } else { control.disable() };
        if let Some(sizes) = &self.sizes {
            set(&sizes[usize::from(!self.small)], false)?;
            set(&sizes[usize::from(self.small)], self.on)?;
        }
        self.always.iter().try_for_each(|control| set(control, self.on))
    }
}

/// A handle on a [`Recorder`](crate::Recorder) for other threads. Once that has finished, it does nothing.
#[derive(Clone, Debug)]
pub struct Control {
    pub(crate) switches: Arc<Mutex<Switches>>,
    pub(crate) queue: Arc<Queue>,
}

impl Control {
    fn lock(&self) -> MutexGuard<'_, Switches> {
        self.switches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Switches)) -> perfuse::Result<()> {
        let mut switches = self.lock();
        change(&mut switches);
        switches.apply()
    }

    /// Starts sampling, before it returns.
    ///
    /// # Errors
    /// If the kernel refuses.
    pub fn enable(&self) -> perfuse::Result<()> {
        self.change(|switches| switches.on = true)
    }

    /// Stops sampling, before it returns.
    ///
    /// # Errors
    /// If the kernel refuses.
    pub fn disable(&self) -> perfuse::Result<()> {
        self.change(|switches| switches.on = false)
    }

    /// Makes the current or the next [`pump`](crate::Recorder::pump) return without waiting.
    pub fn wake(&self) {
        self.queue.wake();
    }

    pub(crate) fn use_small_dumps(&self, small: bool) -> perfuse::Result<()> {
        self.change(|switches| switches.small = small)
    }

    /// Stops sampling for good, and lets go of the events.
    pub(crate) fn release(&self) {
        _ = self.disable();
        *self.lock() = Switches { on: false, always: Vec::new(), sizes: None, small: false };
    }
}
