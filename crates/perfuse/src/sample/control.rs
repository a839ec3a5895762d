//! Steers the events of a sampler, from any thread.

use super::{
    attach::Opened,
    calls::{self, Waker},
};
use crate::{
    Error, ErrorKind, Result,
    event::{Breakpoint, Event},
};
use perfuse_sys::*;
use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) state: Mutex<State>,
    pub(super) waker: Waker,
}

#[derive(Debug)]
pub(super) struct State {
    /// In the order of opening, so a group's leader comes before its members. Empty once the sampler is dropped.
    pub(super) opened: Vec<Opened>,
    /// For each ring, the index of the descriptor that it was mapped from.
    pub(super) owners: Vec<usize>,
    /// The attributes of each part.
    pub(super) attrs: Vec<perf_event_attr>,
    pub(super) settings: Vec<Settings>,
    pub(super) paused: bool,
}

/// What was done to a source, and must be done again on a CPU that comes online.
#[derive(Debug)]
pub(super) struct Settings {
    /// A temporary probe lives as long as its event.
    pub(super) event: Event,
    pub(super) enabled: bool,
    pub(super) period: Option<u64>,
    pub(super) breakpoint: Option<perf_event_attr>,
    pub(super) programs: Vec<OwnedFd>,
}

impl Settings {
    /// Moves a breakpoint to where `new` is. The kernel wants all other attributes as it has them now.
    pub(super) fn move_breakpoint(
        &self,
        opened: &Opened,
        mut attr: perf_event_attr,
        new: &perf_event_attr,
    ) -> Result<()> {
        attr.bp_type = new.bp_type;
        attr.config1 = new.config1;
        attr.config2 = new.config2;
        attr.set_inherit(opened.inherits);
        if attr.sample_period != 0 {
            attr.sample_period = self.period.unwrap_or(attr.sample_period);
        }
        // The `exec` clears this flag, so only a try tells whether it is still to come.
        attr.set_enable_on_exec(true);
        attr.set_disabled(true);
        if opened.awaits_exec && opened.leads && opened.descriptor.modify(&attr).is_ok() {
            return Ok(());
        }
        attr.set_enable_on_exec(false);
        attr.set_disabled(!self.enabled);
        opened.descriptor.modify(&attr)
    }
}

/// A handle that steers the events of a [`Sampler`](super::Sampler), also while another thread waits on it.
///
/// It does not keep the events open: after the sampler is dropped, it acts on nothing.
#[derive(Clone, Debug)]
pub struct Control {
    pub(super) shared: Arc<Shared>,
    pub(super) only: Option<usize>,
}

/// What one of a sampler's [events](super::Sampler::events) has counted, over all its threads and CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    event: usize,
    count: Option<u64>,
    running: u64,
    lost: Option<u64>,
}

impl Tally {
    /// The event's index in [`Sampler::events`](super::Sampler::events).
    pub fn event(&self) -> usize {
        self.event
    }

    /// The events that were counted while it ran, not scaled. `None` if it is pinned and has lost its place on the PMU.
    pub fn count(&self) -> Option<u64> {
        self.count
    }

    /// For how long it was counting.
    pub fn time_running(&self) -> Duration {
        Duration::from_nanos(self.running)
    }

    /// Its records, of any type, that found the ring full or paused. `None` before Linux 6.0.
    pub fn lost(&self) -> Option<u64> {
        self.lost
    }

    /// Adds what was read from the descriptor with this id.
    fn add(&mut self, format: u64, id: u64, words: &[u64]) {
        let values = match *words {
            [_, _, running, ref members @ ..] if format & PERF_FORMAT_GROUP != 0 => {
                let mut members = members.chunks_exact(if format & PERF_FORMAT_LOST != 0 { 3 } else { 2 });
                members.find(|member| member[1] == id).map(|member| (member[0], running, member.get(2)))
            }
            [count, _, running, _, ref lost @ ..] => Some((count, running, lost.first())),
            _ => None,
        };
        let Some((count, running, lost)) = values else {
            self.count = None;
            self.lost = None;
            return;
        };
        self.count = self.count.map(|sum| sum.wrapping_add(count));
        self.running = self.running.wrapping_add(running);
        self.lost = self.lost.zip(lost).map(|(sum, lost)| sum + lost);
    }
}

impl Control {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.shared.state)
    }

    /// A handle for one event, by its place among those given to the builder.
    ///
    /// # Panics
    /// If there were not that many.
    #[must_use]
    pub fn only(&self, source: usize) -> Self {
        let sources = self.state().settings.len();
        assert!(source < sources, "there is no event {source} in a sampler of {sources}");
        Self { shared: self.shared.clone(), only: Some(source) }
    }

    fn covers(&self, source: usize) -> bool {
        self.only.is_none_or(|only| only == source)
    }

    /// Acts on each descriptor, members before their leaders, and notes what was done.
    fn apply(&self, act: &dyn Fn(&Opened, &perf_event_attr) -> Result<()>, note: &dyn Fn(&mut Settings)) -> Result<()> {
        let mut state = self.state();
        let mut chosen = state.opened.iter().rev().filter(|opened| self.covers(opened.source));
        chosen.try_for_each(|opened| act(opened, &state.attrs[opened.part]))?;
        let settings = state.settings.iter_mut().enumerate();
        settings.filter(|&(source, _)| self.covers(source)).for_each(|(_, settings)| note(settings));
        Ok(())
    }

    /// Starts the events.
    pub fn enable(&self) -> Result<()> {
        self.apply(&|opened, _| opened.descriptor.enable(false), &|settings| settings.enabled = true)
    }

    /// Stops the events. Their records stay in the rings.
    pub fn disable(&self) -> Result<()> {
        // A group stops at one instant with its leader.
        let stop = |opened: &Opened, _: &_| match opened.leads || self.only.is_some() {
            true => opened.descriptor.disable(false),
            false => Ok(()),
        };
        self.apply(&stop, &|settings| settings.enabled = false)
    }

    /// Changes the period, or the frequency of an event that was opened with one. Threads that have inherited the event
    /// already keep the old one.
    pub fn set_period(&self, period: u64) -> Result<()> {
        let set = |opened: &Opened, attr: &perf_event_attr| match attr.sample_period {
            0 if self.only.is_none() => Ok(()),
            _ => opened.descriptor.set_period(period),
        };
        self.apply(&set, &|settings| settings.period = Some(period))
    }

    /// Gives the breakpoints among the events another address, length or kind. Before Linux 5.13, threads that have
    /// inherited one keep the old.
    ///
    /// # Errors
    /// If none of the events is a breakpoint, or the kernel refuses the new one.
    pub fn set_breakpoint(&self, breakpoint: Breakpoint) -> Result<()> {
        let new = Event::from(breakpoint).encodings()[0].attr();
        let state = &mut *self.state();
        let is_chosen =
            |opened: &&Opened| self.covers(opened.source) && state.attrs[opened.part].type_ == PERF_TYPE_BREAKPOINT;
        let mut chosen = state.opened.iter().rev().filter(is_chosen).peekable();
        if chosen.peek().is_none() && !state.opened.is_empty() {
            let message = "cannot change the event: only a breakpoint can change while it is open; open a new one";
            return Err(Error::new(ErrorKind::UnsupportedOption, message));
        }
        chosen.try_for_each(|opened| {
            let settings = &mut state.settings[opened.source];
            settings.move_breakpoint(opened, state.attrs[opened.part], &new)?;
            settings.breakpoint = Some(new);
            Ok(())
        })
    }

    /// Starts the events, and has each stop itself after this many more samples on each of its CPUs or threads.
    ///
    /// # Errors
    /// For events that are [inherited](super::Builder::inherit), and for no samples at all.
    pub fn refresh(&self, samples: u32) -> Result<()> {
        if samples == 0 {
            return Err(Error::new(ErrorKind::InvalidOption, "cannot limit an event to 0 samples; disable it instead"));
        }
        let refresh = |opened: &Opened, attr: &perf_event_attr| match attr.sample_period {
            0 if self.only.is_none() => Ok(()),
            _ => opened.descriptor.refresh(samples),
        };
        self.apply(&refresh, &|_| ())
    }

    /// Stops all writing to the rings, for all events. They go on counting, and their records are counted as lost.
    pub fn pause(&self) -> Result<()> {
        self.state().pause(true)
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> Result<()> {
        self.state().pause(false)
    }

    /// Ends the sampler's present or next [`wait`](super::Sampler::wait).
    pub fn wake(&self) {
        self.shared.waker.wake();
    }

    /// Has each sample on one CPU send a signal to a thread of this process, inherited events included.
    #[doc(hidden)]
    pub fn signal_thread(&self, cpu: u32, signal: i32, tid: u32) -> io::Result<()> {
        self.on_cpu(cpu, |descriptor| calls::signal_on_overflow(descriptor, signal, Some(tid)))
    }

    /// Undoes [`signal_thread`](Self::signal_thread).
    #[doc(hidden)]
    pub fn stop_signals(&self, cpu: u32) -> io::Result<()> {
        self.on_cpu(cpu, calls::stop_signals)
    }

    fn on_cpu(&self, cpu: u32, act: impl Fn(BorrowedFd<'_>) -> io::Result<()>) -> io::Result<()> {
        let state = self.state();
        let mut chosen =
            state.opened.iter().filter(|opened| self.covers(opened.source) && opened.home.cpu() == Some(cpu));
        chosen.try_for_each(|opened| act(opened.descriptor.as_fd()))
    }

    /// What each event has counted and lost so far.
    pub fn tallies(&self) -> Result<Vec<Tally>> {
        let state = self.state();
        let mut tallies: Vec<Option<Tally>> = vec![None; state.attrs.len()];
        let mut words = vec![0; 5 + 3 * state.attrs.len()];
        for opened in state.opened.iter().filter(|opened| self.covers(opened.source)) {
            let length = opened.descriptor.read(&mut words)?;
            let empty = Tally { event: opened.part, count: Some(0), running: 0, lost: Some(0) };
            let format = state.attrs[opened.part].read_format;
            tallies[opened.part].get_or_insert(empty).add(format, opened.id, &words[..length]);
        }
        Ok(tallies.into_iter().flatten().collect())
    }

    /// Attaches a loaded BPF program, which runs at each event and lets its sample be written by returning other than
    /// 0. A program on a tracepoint runs, and decides, for every user of that tracepoint on the machine.
    ///
    /// # Errors
    /// If the program's type does not fit the event, or the event has one already.
    pub fn attach_bpf(&self, program: impl AsFd) -> Result<()> {
        self.attach(program.as_fd())
    }

    fn attach(&self, program: BorrowedFd<'_>) -> Result<()> {
        let state = &mut *self.state();
        for (source, settings) in state.settings.iter_mut().enumerate().filter(|&(source, _)| self.covers(source)) {
            let shared =
                settings.event.encodings().iter().all(|encoding| encoding.attr().type_ == PERF_TYPE_TRACEPOINT);
            let chosen = state.opened.iter().filter(|opened| opened.source == source);
            chosen
                .take(if shared { 1 } else { usize::MAX })
                .try_for_each(|opened| opened.descriptor.set_bpf(program))?;
            if !shared {
                let kept =
                    program.try_clone_to_owned().map_err(|error| Error::os("cannot keep the BPF program", error));
                settings.programs.push(kept?);
            }
        }
        Ok(())
    }

    /// The ids of the BPF programs on the events' tracepoints. A probe is one once it is
    /// [`inheritable`](Event::inheritable).
    ///
    /// # Errors
    /// For other kinds of events, and without `CAP_PERFMON`.
    pub fn bpf_programs(&self) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for opened in self.state().opened.iter().filter(|opened| self.covers(opened.source)) {
            ids.extend(opened.descriptor.query_bpf()?);
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// Copies of the events' descriptors, each with its CPU: what a `BPF_MAP_TYPE_PERF_EVENT_ARRAY` is filled with for
    /// `bpf-output`. They must not be mapped, and they keep their events open.
    pub fn descriptors(&self) -> Result<Vec<(Option<u32>, OwnedFd)>> {
        let state = self.state();
        let chosen = state.opened.iter().filter(|opened| self.covers(opened.source));
        let copies = chosen.map(|opened| Ok((opened.home.cpu(), opened.descriptor.as_fd().try_clone_to_owned()?)));
        copies.collect::<Result<_, _>>().map_err(|error| Error::os("cannot copy the events' descriptors", error))
    }
}

impl State {
    pub(super) fn pause(&mut self, pause: bool) -> Result<()> {
        self.paused = pause;
        self.owners.iter().try_for_each(|&owner| self.opened[owner].descriptor.pause_output(pause))
    }
}
