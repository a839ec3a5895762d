//! A group that always runs. A section is the difference of two of its readings, so sections nest and overlap freely.

use crate::{
    Result, Target,
    count::{Count, Doubt, Group, LocalGroup, Member},
    doubt,
    event::Event,
    open::{Descriptor, Request, Task, ring_error},
    sample::memory::Mapping,
    system,
};
use perfuse_sys::perf_event_mmap_page;
use std::{cell::RefCell, mem::offset_of, os::fd::AsFd};

/// The sum of some sections, with the cost of measuring still in it.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub(super) counts: Vec<Count>,
    pub(super) sections: u64,
    /// The sections of the same gauge that ended inside these.
    pub(super) nested: u64,
}

impl Tally {
    pub(super) fn new(events: usize) -> Self {
        Self { counts: vec![Count::default(); events], sections: 0, nested: 0 }
    }

    pub(super) fn clear(&mut self) {
        self.counts.fill(Count::default());
        self.sections = 0;
        self.nested = 0;
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(sum, &count)| *sum += count);
        self.sections += other.sections;
        self.nested += other.nested;
    }

    pub(super) fn doubt(&mut self, doubt: Doubt) {
        self.counts.iter_mut().for_each(|count| *count = count.with_doubt(doubt));
    }
}

#[derive(Debug)]
enum Source {
    Thread(LocalGroup),
    Process(Group),
}

#[derive(Debug)]
pub(super) struct Gauge {
    source: Source,
    births: Option<Births>,
    /// The number of words in a reading of the group.
    length: usize,
    slots: RefCell<Slots>,
    /// The cause and cure of what is unavailable or left out.
    pub(super) doubts: Vec<doubt::Doubt>,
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
    births: usize,
    ended: u64,
}

impl Gauge {
    /// Opens those of the events that can be opened, for this thread or the whole process.
    pub(super) fn open(events: &[Event], whole_process: bool) -> Result<Self> {
        let mut builder = Group::builder().skip_unavailable(true).enabled(true);
        let members: Vec<Member> = events.iter().map(|event| builder.add(event.clone())).collect();
        let source = match whole_process {
            true => Source::Process(builder.target(Target::ThisProcess).open()?),
            false => Source::Thread(builder.open_local()?),
        };
        let group = match &source {
            Source::Thread(local) => local.group(),
            Source::Process(group) => group,
        };
        let mut doubts: Vec<_> = members.iter().flat_map(|&member| group.doubts(member)).collect();
        // One cause leaves kernel mode out of all events, and each count says whether it is among them.
        let kernel_mode = doubts.extract_if(.., |doubt| doubt.kind == doubt::Kind::KERNEL_MODE_LEFT_OUT).last();
        doubts.extend(kernel_mode.map(|doubt| doubt::Doubt::new(doubt.kind).detail(doubt.detail)));
        let (length, births) = match &source {
            Source::Thread(group) => {
                let blind = |error| doubts.push(doubt::Doubt::from(Doubt::NewThreadsUnwatched).detail(error));
                (group.raw_len(), Births::open().map_err(blind).ok())
            }
            Source::Process(group) => (group.raw_len(), None),
        };
        let slots = RefCell::new(Slots { now: vec![0; length], ..Slots::default() });
        Ok(Self { source, births, length, slots, doubts })
    }

    pub(super) fn reads_in_user_space(&self) -> bool {
        matches!(&self.source, Source::Thread(group) if group.reads_in_user_space())
    }

    #[inline]
    fn read(&self, words: &mut [u64]) -> Result<()> {
        match &self.source {
            Source::Thread(group) => group.read_raw(words),
            Source::Process(group) => group.read_raw(words),
        }
    }

    /// Begins a section. It allocates only when more are open than ever before.
    // Never inlined, so that the code around the readings is the one that was calibrated.
    #[inline(never)]
    pub(super) fn begin(&self) -> Result<Start> {
        let slots = &mut *self.slots.borrow_mut();
        let slot = slots.free.pop().unwrap_or_else(|| slots.grow(self.length));
        let start = Start { slot, births: self.births(), ended: slots.ended };
        self.read(&mut slots.words[slot..slot + self.length]).inspect_err(|_| slots.free.push(slot)).map(|()| start)
    }

    /// Ends a section and adds it to `tally`.
    #[inline(never)]
    pub(super) fn end(&self, start: Start, tally: &mut Tally) -> Result<()> {
        let slots = &mut *self.slots.borrow_mut();
        let outcome = self.read(&mut slots.now);
        slots.free.push(start.slot);
        outcome?;
        slots.now.iter_mut().zip(&slots.words[start.slot..]).for_each(|(now, then)| *now = now.saturating_sub(*then));
        for (index, sum) in tally.counts.iter_mut().enumerate() {
            *sum += match &self.source {
                Source::Thread(group) => group.count_of(index, &slots.now),
                Source::Process(group) => group.count_of(index, &slots.now),
            };
        }
        if self.births() != start.births {
            tally.doubt(Doubt::NewThreadsLeftOut);
        } else if self.births.is_none() && matches!(self.source, Source::Thread(_)) {
            tally.doubt(Doubt::NewThreadsUnwatched);
        }
        tally.sections += 1;
        tally.nested += slots.ended - start.ended;
        slots.ended += 1;
        Ok(())
    }

    /// Forgets a section.
    pub(super) fn abandon(&self, start: Start) {
        self.slots.borrow_mut().free.push(start.slot);
    }

    #[inline]
    fn births(&self) -> usize {
        let present = self.births.as_ref().filter(|births| births.ring.is_present());
        present.map_or(0, |births| births.ring.load_low(offset_of!(perf_event_mmap_page, data_head)))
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

/// Tells without a system call whether this thread has started another, or a process: each writes a record to a ring
/// that overwrites itself, and only the ring's head is looked at.
#[derive(Debug)]
struct Births {
    ring: Mapping,
    _event: Descriptor,
}

impl Births {
    fn open() -> Result<Self> {
        let mut request = Request::dummy(Task::Thread(0), None);
        request.attr.set_task(true);
        request.attr.set_disabled(false);
        let (event, page) = (request.open()?, system::page_size());
        let ring = Mapping::new(event.as_fd(), 0, 2 * page, false);
        Ok(Self { ring: ring.map_err(|error| ring_error(&request.attr, None, page, error))?, _event: event })
    }
}
