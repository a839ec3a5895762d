//! Which code object is at an address, although objects are freed and their addresses used again.
//!
//! An object is certain to be alive only at the instant of a sample that has it, so that is when it is read. One that
//! has been found unchanged for long is *settled*: the probe assumes that it is still there, and it is checked after the
//! sample, at no cost to the program.

use super::code::{self, Code};
use super::layout::Layout;
use super::pages::Pages;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// An object settles once it has been read this often over this long. Each earlier object at its address makes the time
/// four times as long.
const SETTLING_READS: u32 = 8;
const SETTLING_TIME: Duration = Duration::from_millis(50);
const MAX_SIZE: usize = 16 << 20;
const MAX_COPIES: usize = 1 << 16;

/// No two objects of a process get the same.
pub(super) type CodeId = u64;

/// What the probe found at an address.
pub(super) struct Sighting {
    pub(super) id: CodeId,
    pub(super) code: Arc<Code>,
    /// It was not read, and must be checked.
    pub(super) is_assumed: bool,
}

/// The lock is never held while the process is read.
#[derive(Debug, Default)]
pub(super) struct Codes(Mutex<Cache>);

#[derive(Debug, Default)]
struct Cache {
    by_address: FxHashMap<u64, Occupant>,
    by_id: FxHashMap<CodeId, Arc<Code>>,
    /// Where an object's instructions are, for the threads that have their own copy.
    copies: FxHashMap<(CodeId, u32), u64>,
    /// The address of the type of code objects.
    class: Option<u64>,
    next_id: CodeId,
    size: usize,
}

#[derive(Clone, Debug)]
struct Occupant {
    id: CodeId,
    code: Arc<Code>,
    first_read: Instant,
    last_read: Instant,
    reads: u32,
    predecessors: u32,
}

impl Occupant {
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
        let known = self.lock().by_address.get(&address).cloned();
        let occupant = match known {
            Some(known) if known.last_read == now || known.is_settled(layout) => {
                return Some(Sighting { id: known.id, is_assumed: known.last_read != now, code: known.code });
            }
            Some(known) if known.code.is_in_place(pages, layout) => {
                Occupant { last_read: now, reads: known.reads.saturating_add(1), ..known }
            }
            _ => {
                let code = Arc::new(self.read(pages, layout, address)?);
                let predecessors = known.map_or(0, |known| known.predecessors.saturating_add(1));
                let id = self.lock().add(&code);
                Occupant { id, code, first_read: now, last_read: now, reads: 1, predecessors }
            }
        };
        let sighting = Sighting { id: occupant.id, code: occupant.code.clone(), is_assumed: false };
        let mut cache = self.lock();
        if cache.by_id.contains_key(&occupant.id) {
            cache.by_address.insert(address, occupant);
        }
        Some(sighting)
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
        if let Some(start) = known.filter(|&start| instruction.wrapping_sub(start) < sighting.code.length) {
            return Some(start);
        }
        // The array begins with its length.
        let array = pages.word(sighting.code.address, layout.code.copies?)?;
        let start = pages.word(array, 8 + 8 * u64::from(index))?;
        let copies = &mut self.lock().copies;
        if copies.len() >= MAX_COPIES {
            copies.clear();
        }
        copies.insert((sighting.id, index), start);
        Some(start)
    }

    pub(super) fn get(&self, id: CodeId) -> Option<Arc<Code>> {
        self.lock().by_id.get(&id).cloned()
    }

    /// Has the probe read an address again, whose object has gone.
    pub(super) fn unsettle(&self, address: u64) {
        if let Some(occupant) = self.lock().by_address.get_mut(&address) {
            occupant.reads = 0;
        }
    }
}

impl Cache {
    fn add(&mut self, code: &Arc<Code>) -> CodeId {
        if self.size > MAX_SIZE {
            *self = Self { next_id: self.next_id, ..Self::default() };
        }
        self.size += code.size();
        self.next_id += 1;
        self.by_id.insert(self.next_id, code.clone());
        self.next_id
    }
}
