//! Counts that always run. A section is the difference of two readings, so sections nest and overlap freely.

use super::births::Births;
use super::quota::Quota;
use super::sources::{Sources, Subject};
use super::tally::Tally;
use crate::{Error, Result, count::Doubt, doubt, event::Event};
use std::cell::{OnceCell, RefCell};

#[derive(Debug)]
pub(super) struct Gauge {
    pub(super) sources: Sources,
    subject: Subject,
    births: OnceCell<Births>,
    /// Why births could not be watched at first.
    pub(super) blindness: Option<Error>,
    /// The number of words in a reading.
    length: usize,
    slots: RefCell<Slots>,
}

#[derive(Debug, Default)]
struct Slots {
    /// The first reading of each open section.
    words: Vec<u64>,
    free: Vec<usize>,
    /// Room for a second reading.
    now: Vec<u64>,
    ended: u64,
}

/// An open section.
#[derive(Debug)]
pub(super) struct Start {
    slot: usize,
    births: Option<usize>,
    ended: u64,
    /// See [`Sources::cpu_time`].
    pub(super) cpu_time: u64,
}

impl Gauge {
    /// Opens those of the events that can be opened, and fails if there are none.
    pub(super) fn open(events: &[Event], subject: Subject) -> Result<Self> {
        let gauge = Self::within(events, subject, Quota::Unlimited);
        gauge.sources.failure.clone().map_or(Ok(gauge), Err)
    }

    /// Opens what can be opened within the quota, which may be nothing.
    pub(super) fn within(events: &[Event], subject: Subject, quota: Quota) -> Self {
        let sources = Sources::open(events, subject, quota);
        let length = sources.words();
        let slots = RefCell::new(Slots { now: vec![0; length], ..Slots::default() });
        let mut gauge = Self { sources, subject, births: OnceCell::new(), blindness: None, length, slots };
        if subject != Subject::Process {
            gauge.blindness = gauge.watch_births(quota).err();
        }
        gauge
    }

    /// Sections that are open already go on without.
    pub(super) fn watch_births(&self, quota: Quota) -> Result<()> {
        Births::open(quota).map(|births| _ = self.births.set(births))
    }

    /// The cause and cure of what is unavailable or left out.
    pub(super) fn doubts(&self) -> Vec<doubt::Doubt> {
        let blind = |error: &Error| doubt::Doubt::from(Doubt::NewThreadsUnwatched).detail(error.reason());
        self.sources.doubts.iter().cloned().chain(self.blindness.iter().map(blind)).collect()
    }

    /// Begins a section. It allocates only when more are open than ever before.
    // Never inlined, so that the code around the readings is the one that was calibrated.
    #[inline(never)]
    pub(super) fn begin(&self) -> Result<Start> {
        let slots = &mut *self.slots.borrow_mut();
        let slot = slots.free.pop().unwrap_or_else(|| slots.grow(self.length));
        let births = self.births.get().map(Births::head);
        let words = &mut slots.words[slot..slot + self.length];
        self.sources.read(words).inspect_err(|_| slots.free.push(slot))?;
        Ok(Start { slot, births, ended: slots.ended, cpu_time: self.sources.cpu_time(words) })
    }

    /// Ends a section, adds it to `tally`, and returns the thread's CPU time. Up to `covered` new threads are no doubt, as
    /// their work is counted in another way.
    #[inline(never)]
    pub(super) fn end(&self, start: Start, tally: &mut Tally, covered: u64) -> Result<u64> {
        let slots = &mut *self.slots.borrow_mut();
        let outcome = self.sources.read(&mut slots.now);
        slots.free.push(start.slot);
        outcome?;
        let cpu_time = self.sources.cpu_time(&slots.now);
        slots.now.iter_mut().zip(&slots.words[start.slot..]).for_each(|(now, then)| *now = now.saturating_sub(*then));
        for (event, sum) in tally.counts.iter_mut().enumerate() {
            *sum += self.sources.count_of(event, &slots.now);
        }
        match self.births.get().zip(start.births) {
            Some((births, head)) if births.since(head) > covered => tally.doubt(Doubt::NewThreadsLeftOut),
            None if self.subject != Subject::Process => self.doubt_blindness(tally),
            _ => {}
        }
        tally.sections += 1;
        tally.nested += slots.ended - start.ended;
        slots.ended += 1;
        Ok(cpu_time)
    }

    /// Watching takes a perf event, and allocations must stay exact where there are none. They have only the note.
    #[cold]
    fn doubt_blindness(&self, tally: &mut Tally) {
        for (_, count) in tally.counts.iter_mut().enumerate().filter(|(event, _)| !self.sources.is_of_allocator(*event))
        {
            *count = count.with_doubt(Doubt::NewThreadsUnwatched);
        }
    }

    /// Forgets a section.
    pub(super) fn abandon(&self, start: Start) {
        self.slots.borrow_mut().free.push(start.slot);
    }

    /// Does a chore of perfuse's own, and takes its cost out of the sections that are open.
    pub(super) fn leave_out(&self, chore: impl FnOnce()) {
        let Ok(start) = self.begin() else { return chore() };
        chore();
        let Slots { words, free, now, .. } = &mut *self.slots.borrow_mut();
        free.push(start.slot);
        if self.sources.read(now).is_ok() {
            now.iter_mut().zip(&words[start.slot..]).for_each(|(now, then)| *now = now.saturating_sub(*then));
            for reading in words.chunks_exact_mut(self.length) {
                reading.iter_mut().zip(&*now).for_each(|(word, cost)| *word = word.saturating_add(*cost));
            }
        }
    }
}

impl Slots {
    #[cold]
    fn grow(&mut self, length: usize) -> usize {
        // Not zeroes, which might come as fresh pages and fault inside the section.
        self.words.resize(self.words.len() + length, 1);
        self.free.reserve(self.words.len() / length);
        self.words.len() - length
    }
}
