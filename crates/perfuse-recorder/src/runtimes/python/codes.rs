//! Which code object is at an address, although objects are freed and their addresses used again.
//!
//! An object is certain to be alive only at the instant of a sample that has it, so that is when it is read. One that
//! has been found unchanged for long is *settled*: the probe reads it only now and then, and assumes in between that it
//! is still there. Such a sample is named once the object has been found in place after it, too.

use super::code::{self, Code};
use super::layout::Layout;
use super::pages::Pages;
use crate::runtimes::Memory;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// An object settles once it has been read this often over this long. Each earlier object at its address makes the time
/// four times as long.
const SETTLING_READS: u32 = 8;
const SETTLING_TIME: Duration = Duration::from_millis(50);
/// For how long after a reading a settled object is assumed.
const ASSUMING_TIME: Duration = Duration::from_millis(25);
const MAX_SIZE: usize = 16 << 20;
const MAX_COPIES: usize = 1 << 16;

/// No two objects of a process get the same.
pub(super) type CodeId = u64;

/// What the probe needs of an object.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting {
    pub(super) id: CodeId,
    pub(super) address: u64,
    /// The bytes of its instructions, from 3.11 on.
    pub(super) length: u64,
    pub(super) is_hidden: bool,
    /// The sample at whose instant it was last read. In any other it is assumed.
    pub(super) read_at: Instant,
    /// It need not be read again before this.
    expiry: Instant,
}

/// The lock is never held while the process is read.
#[derive(Debug, Default)]
pub(super) struct Codes(Mutex<Cache>);

#[derive(Debug, Default)]
struct Cache {
    /// The last object that was found at each.
    by_address: FxHashMap<u64, Sighting>,
    by_id: FxHashMap<CodeId, History>,
    /// Where an object's instructions are, for the threads that have their own copy.
    copies: FxHashMap<(CodeId, u32), u64>,
    /// The address of the type of code objects.
    class: Option<u64>,
    last_id: CodeId,
    size: usize,
}

#[derive(Clone, Debug)]
struct History {
    code: Arc<Code>,
    first_read: Instant,
    last_read: Instant,
    reads: u32,
    predecessors: u32,
}

impl History {
    fn is_settled(&self, layout: &Layout) -> bool {
        // Code without a file comes and goes, and only a serial number shows that it has not gone and come again.
        (layout.numbers_code() || !self.code.has_no_file())
            && self.reads >= SETTLING_READS
            && self.last_read - self.first_read >= SETTLING_TIME * 4u32.pow(self.predecessors.min(10))
    }
}

impl Codes {
    fn lock(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The code of a frame, at the instant of a sample. `now` is the same for all frames of that sample.
    pub(super) fn sight(&self, pages: &mut Pages<'_>, layout: &Layout, address: u64, now: Instant) -> Option<Sighting> {
        let last = self.lock().by_address.get(&address).copied();
        if let Some(last) = last.filter(|last| last.read_at == now || (last.read_at..last.expiry).contains(&now)) {
            return Some(last);
        }
        let known = last.and_then(|last| Some((last.id, self.lock().by_id.get(&last.id)?.clone())));
        let id = match known {
            Some((id, history)) if history.code.is_in_place(pages, layout) => id,
            _ => {
                let code = self.read(pages, layout, address)?;
                let predecessors = known.map_or(0, |(_, history)| history.predecessors.saturating_add(1));
                self.lock().add(code, predecessors, now)
            }
        };
        self.lock().note_reading(layout, id, now)
    }

    /// A time, no earlier than `since`, at which an object was still in place.
    pub(super) fn in_place_at(&self, memory: &Memory, layout: &Layout, id: CodeId, since: Instant) -> Option<Instant> {
        let History { code, last_read, .. } = self.lock().by_id.get(&id)?.clone();
        if last_read >= since {
            return Some(last_read);
        }
        let now = Instant::now();
        let is_in_place = Pages::with(memory, |pages| code.is_in_place(pages, layout));
        // If the probe has seen another there, what is there now only looks the same.
        let mut cache = self.lock();
        let last = cache.by_address.get_mut(&code.address).filter(|last| last.id == id)?;
        if is_in_place {
            return Some(now);
        }
        last.expiry = last.read_at;
        cache.by_id.get_mut(&id)?.reads = 0;
        None
    }

    fn read(&self, pages: &mut Pages<'_>, layout: &Layout, address: u64) -> Option<Code> {
        let class = pages.word(address, layout.object.class)?;
        if self.lock().class != Some(class) {
            code::is_code_class(pages, layout, class).then_some(())?;
            self.lock().class = Some(class);
        }
        Code::read(pages, layout, address)
    }

    /// Where the copy of the instructions with this index begins. `instruction` is in it.
    pub(super) fn copy(
        &self,
        pages: &mut Pages<'_>,
        layout: &Layout,
        sighting: &Sighting,
        index: u32,
        instruction: u64,
    ) -> Option<u64> {
        let known = self.lock().copies.get(&(sighting.id, index)).copied();
        if let Some(start) = known.filter(|&start| instruction.wrapping_sub(start) < sighting.length) {
            return Some(start);
        }
        // The array begins with its length.
        let array = pages.word(sighting.address, layout.code.copies?)?;
        let start = pages.word(array, 8 + 8 * u64::from(index))?;
        let copies = &mut self.lock().copies;
        if copies.len() >= MAX_COPIES {
            copies.clear();
        }
        copies.insert((sighting.id, index), start);
        Some(start)
    }

    pub(super) fn get(&self, id: CodeId) -> Option<Arc<Code>> {
        self.lock().by_id.get(&id).map(|history| history.code.clone())
    }
}

impl Cache {
    fn add(&mut self, code: Code, predecessors: u32, now: Instant) -> CodeId {
        if self.size > MAX_SIZE {
            *self = Self { last_id: self.last_id, ..Self::default() };
        }
        self.size += code.size();
        self.last_id += 1;
        let history = History { code: code.into(), first_read: now, last_read: now, reads: 0, predecessors };
        self.by_id.insert(self.last_id, history);
        self.last_id
    }

    fn note_reading(&mut self, layout: &Layout, id: CodeId, now: Instant) -> Option<Sighting> {
        let history = self.by_id.get_mut(&id)?;
        history.last_read = history.last_read.max(now);
        history.reads = history.reads.saturating_add(1);
        let expiry = if history.is_settled(layout) { now + ASSUMING_TIME } else { now };
        let Code { address, length, .. } = *history.code;
        let sighting = Sighting { id, address, length, is_hidden: history.code.is_hidden(), read_at: now, expiry };
        self.by_address.insert(address, sighting);
        Some(sighting)
    }
}
