//! Notices CPUs that come online. The events of a CPU die when it goes offline, and stay dead when it comes back.

use crate::{
    Result,
    open::{Descriptor, Request, Task},
};
use perfuse_sys::PERF_FORMAT_TOTAL_TIME_ENABLED;
use std::{collections::BTreeMap, thread, time::Duration};

/// Longer than the coarsest tick of the kernel's clock.
const TICK: Duration = Duration::from_millis(25);

/// For each CPU an event that is always enabled, and whose time therefore stops only when it dies.
#[derive(Debug, Default)]
pub(super) struct Sentinels(BTreeMap<u32, Descriptor>);

impl Sentinels {
    /// Watches a CPU from now on. It must come before the CPU's events are opened, so that they cannot die unseen.
    pub(super) fn post(&mut self, cpu: u32) -> Result<()> {
        let mut request = Request::dummy(Task::Any, Some(cpu));
        request.attr.set_disabled(false);
        request.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
        self.0.insert(cpu, request.open()?);
        Ok(())
    }

    pub(super) fn withdraw(&mut self, cpu: u32) {
        self.0.remove(&cpu);
    }

    /// Whether the CPU has been online since it was last posted.
    pub(super) fn is_alive(&self, cpu: u32) -> Result<bool> {
        let Some(sentinel) = self.0.get(&cpu) else { return Ok(false) };
        let time = || {
            let mut words = [0; 2];
            sentinel.read(&mut words).map(|_| words[1])
        };
        let first = time()?;
        if time()? != first {
            return Ok(true);
        }
        thread::sleep(TICK);
        Ok(time()? != first)
    }
}
