//! The switches of a thread, as far as looks at it tell. Between two looks its time on the CPU is exact, and is taken to
//! be all in one piece.

/// A shorter time off the CPU, in nanoseconds, is mostly the way back from a stop.
const MIN_WAIT: u64 = 200_000;

/// Moments at which a thread's switches are placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Switches {
    /// It left the CPU, for a wait that is over.
    pub(super) left: Option<u64>,
    /// That wait was for a CPU, as the thread has not slept.
    pub(super) was_preempted: bool,
    pub(super) returned: Option<u64>,
    /// It left the CPU, and is still blocked.
    pub(super) blocked: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Timeline {
    /// The last look, and the thread's CPU time by then.
    time: u64,
    cpu_time: u64,
    is_blocked: bool,
}

impl Timeline {
    pub(super) fn new(time: u64, cpu_time: u64) -> Self {
        Self { time, cpu_time, is_blocked: true }
    }

    /// Takes a look at a moment when the thread has no CPU, so that its clock is up to date.
    pub(super) fn advance(&mut self, time: u64, cpu_time: u64, is_blocked: bool) -> Switches {
        let last = std::mem::replace(self, Self { time, cpu_time, is_blocked });
        let elapsed = time.saturating_sub(last.time);
        let ran = cpu_time.saturating_sub(last.cpu_time).min(elapsed);
        let returned = Some(time - ran);
        match (last.is_blocked, is_blocked) {
            (true, _) => Switches { returned, blocked: is_blocked.then_some(time), ..Switches::default() },
            (false, true) => Switches { blocked: Some(last.time + ran), ..Switches::default() },
            (false, false) if elapsed - ran >= MIN_WAIT => {
                Switches { left: Some(last.time), returned, ..Switches::default() }
            }
            (false, false) => Switches::default(),
        }
    }

    /// Passes over the time for which the thread was stopped.
    pub(super) fn resume(&mut self, time: u64) {
        self.time = time;
    }
}
