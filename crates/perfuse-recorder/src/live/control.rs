//! Switching a recorder on and off from any thread.

use super::budget::Sparse;
use super::queue::Queue;
use super::sizes::DumpSize;
use perfuse::sample::{self, Clock};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The events that are switched. Those that follow processes always run.
///
/// The first event may be open several times. An open event's dump size cannot change, nor can the period of its
/// inherited copies, and an event that is opened later is not inherited by the children that exist.
#[derive(Debug, Default)]
pub(super) struct Switches {
    /// Members come before their leaders.
    pub(super) others: Vec<sample::Control>,
    pub(super) large_dumps: Option<sample::Control>,
    pub(super) small_dumps: Option<sample::Control>,
    pub(super) young: Option<sample::Control>,
    pub(super) waits: Densities,
    pub(super) calls: Densities,
}

/// Events that take the place of others while the [budget](super::budget) of stacks is spent.
#[derive(Debug, Default)]
pub(super) struct Densities {
    pub(super) dense: Vec<sample::Control>,
    pub(super) sparse: Vec<sample::Control>,
}

impl Densities {
    /// The two overlap, since a second sample of one moment does no harm and a missing one does.
    fn apply(&self, is_enabled: bool, is_sparse: bool) -> perfuse::Result<()> {
        let is_sparse = is_sparse && !self.sparse.is_empty();
        let (wanted, unwanted) = if is_sparse { (&self.sparse, &self.dense) } else { (&self.dense, &self.sparse) };
        wanted.iter().try_for_each(|control| if is_enabled { control.enable() } else { control.disable() })?;
        unwanted.iter().try_for_each(sample::Control::disable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Setting {
    enabled: bool,
    dump_size: DumpSize,
    samples_young: bool,
    sparse: Sparse,
}

/// A moment at which sampling was switched on or off.
#[derive(Clone, Copy, Debug)]
pub(super) struct Toggle {
    pub(super) time: u64,
    pub(super) enabled: bool,
}

#[derive(Debug)]
struct State {
    switches: Switches,
    setting: Setting,
    /// The setting has been applied only once.
    is_fresh: bool,
    clock: Clock,
    /// Those that the pipeline has yet to learn of, if it wants to.
    toggles: Option<Vec<Toggle>>,
}

impl State {
    fn apply(&self) -> perfuse::Result<()> {
        let Self { switches, setting, .. } = self;
        switches.waits.apply(setting.enabled, setting.sparse.waits)?;
        switches.calls.apply(setting.enabled, setting.sparse.calls)?;
        let variants = [
            (&switches.large_dumps, setting.dump_size == DumpSize::Large),
            (&switches.small_dumps, setting.dump_size == DumpSize::Small),
            (&switches.young, setting.samples_young),
        ];
        let mut wanted: Vec<_> = switches.others.iter().collect();
        for (control, is_wanted) in variants {
            match control {
                Some(control) if is_wanted => wanted.push(control),
                Some(control) => control.disable()?,
                None => {}
            }
        }
        wanted.into_iter().try_for_each(|control| if setting.enabled { control.enable() } else { control.disable() })
    }

    fn change(&mut self, setting: Setting) -> perfuse::Result<()> {
        let before = self.clock.now();
        let was_enabled = self.setting.enabled;
        self.setting = setting;
        self.is_fresh = true;
        self.apply()?;
        if let Some(toggles) = self.toggles.as_mut().filter(|_| setting.enabled != was_enabled) {
            // Every event runs for all of the time between the two.
            let time = if setting.enabled { self.clock.now() } else { before };
            toggles.push(Toggle { time, enabled: setting.enabled });
        }
        Ok(())
    }
}

/// A handle on a [`Recorder`](crate::Recorder) for other threads. Once that has finished, it does nothing.
#[derive(Clone, Debug)]
pub struct Control {
    state: Arc<Mutex<State>>,
    queue: Arc<Queue>,
}

impl Control {
    pub(super) fn new(switches: Switches, queue: Arc<Queue>, config: &super::Config) -> Self {
        let setting = Setting {
            enabled: config.enabled,
            dump_size: DumpSize::Large,
            samples_young: false,
            sparse: Sparse::default(),
        };
        let toggles = (config.off_cpu || config.probes.is_some()).then(Vec::new);
        let state = State { switches, setting, is_fresh: false, clock: config.clock, toggles };
        Self { state: Arc::new(Mutex::new(state)), queue }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_enabled(&self, enabled: bool) -> perfuse::Result<()> {
        let mut state = self.lock();
        let setting = Setting { enabled, ..state.setting };
        state.change(setting)
    }

    /// Starts sampling, before it returns.
    ///
    /// # Errors
    /// If the kernel refuses.
    pub fn enable(&self) -> perfuse::Result<()> {
        self.set_enabled(true)
    }

    /// Stops sampling, before it returns.
    ///
    /// # Errors
    /// If the kernel refuses.
    pub fn disable(&self) -> perfuse::Result<()> {
        self.set_enabled(false)
    }

    /// Makes the current or the next [`pump`](crate::Recorder::pump) return without waiting.
    pub fn wake(&self) {
        self.queue.wake();
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.lock().setting.enabled
    }

    pub(super) fn set_dump_size(&self, dump_size: DumpSize) -> perfuse::Result<()> {
        let mut state = self.lock();
        let setting = Setting { dump_size, ..state.setting };
        if setting == state.setting { Ok(()) } else { state.change(setting) }
    }

    pub(super) fn sample_young_tasks(&self, samples_young: bool) -> perfuse::Result<()> {
        let mut state = self.lock();
        let setting = Setting { samples_young, ..state.setting };
        state.change(setting)
    }

    pub(super) fn set_sparse(&self, sparse: Sparse) -> perfuse::Result<()> {
        let mut state = self.lock();
        let setting = Setting { sparse, ..state.setting };
        state.change(setting)
    }

    /// Applies the last change a second time, as a thread that was born during it may have inherited the old state.
    pub(super) fn repeat_change(&self) -> perfuse::Result<()> {
        let mut state = self.lock();
        if std::mem::take(&mut state.is_fresh) { state.apply() } else { Ok(()) }
    }

    pub(super) fn take_toggles(&self) -> Vec<Toggle> {
        self.lock().toggles.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Stops sampling for good, and lets go of the events.
    pub(super) fn release(&self) {
        // The events are about to be closed, which stops them in any case.
        _ = self.disable();
        self.lock().switches = Switches::default();
    }
}
