//! From frames to numbered locations.

use super::{Place, Places};
use perfuse_recorder::model::{Context, Frame, Marker};
use perfuse_stacks::{ModuleId, Space};

const CACHE_BITS: u32 = 16;

/// What becomes of callers that are outside every mapping. Code without frame pointers leaves arbitrary data in a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strays {
    /// They all become [`Place::Stray`], so that they cannot fill memory.
    Merged,
    Apart,
}

/// An address that was seen lately.
#[derive(Clone, Copy, Debug, Default)]
struct Cached {
    address: u64,
    /// That of its mappings, plus one. Zero marks an empty slot.
    generation: u32,
    location: u32,
}

pub(crate) struct Locator {
    cache: Box<[Cached; 1 << CACHE_BITS]>,
    strays: Strays,
}

impl Locator {
    pub(crate) fn new(strays: Strays) -> Self {
        let cache = vec![Cached::default(); 1 << CACHE_BITS].try_into().expect("the length is that of the array");
        Self { cache, strays }
    }

    /// Forgets the locations of all addresses.
    pub(crate) fn clear(&mut self) {
        self.cache.fill(Cached::default());
    }

    /// Appends a location for each frame.
    #[inline]
    pub(crate) fn locate(
        &mut self,
        places: &mut Places,
        context: &Context,
        pid: Option<u32>,
        frames: &[Frame],
        locations: &mut Vec<u32>,
    ) {
        for run in frames.chunk_by(|inner, outer| inner.mode() == outer.mode()) {
            let space = run[0].mode().and_then(|mode| context.space(pid, mode));
            locations.extend(run.iter().map(|&frame| self.locate_in(places, context, space, frame)));
        }
    }

    #[inline]
    pub(crate) fn locate_one(&mut self, places: &mut Places, context: &Context, pid: Option<u32>, frame: Frame) -> u32 {
        let space = frame.mode().and_then(|mode| context.space(pid, mode));
        self.locate_in(places, context, space, frame)
    }

    #[inline(always)]
    fn locate_in(&mut self, places: &mut Places, context: &Context, space: Option<&Space>, frame: Frame) -> u32 {
        let Some((space, address)) = space.zip(frame.lookup_address()) else {
            return outside_spaces(places, context, frame);
        };
        let generation = space.generation() + 1;
        let cached = self.cache[slot_of(generation, address)];
        let is_cached = cached.address == address && u64::from(cached.generation) == generation;
        if is_cached { cached.location } else { self.look_up(places, context, space, frame) }
    }

    #[inline(never)]
    fn look_up(&mut self, places: &mut Places, context: &Context, space: &Space, frame: Frame) -> u32 {
        let address = frame.lookup_address().unwrap_or(0);
        let mapped = space.locate(address);
        if mapped.module() == ModuleId::UNKNOWN {
            // This answer depends on the kind of frame, so it is not cached.
            let is_stray = self.strays == Strays::Merged && matches!(frame, Frame::Return { .. });
            return places.number(context.processes(), if is_stray { Place::Stray } else { Place::Mapped(mapped) });
        }
        let location = places.number(context.processes(), Place::Mapped(mapped));
        let generation = space.generation() + 1;
        self.cache[slot_of(generation, address)] =
            Cached { address, generation: generation.try_into().unwrap_or(0), location };
        location
    }
}

#[inline]
fn slot_of(generation: u64, address: u64) -> usize {
    ((address ^ generation << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize
}

/// The location of a frame that no mappings describe.
#[inline(never)]
fn outside_spaces(places: &mut Places, context: &Context, frame: Frame) -> u32 {
    let place = match frame {
        Frame::Instruction { address, .. } | Frame::Return { address, .. } => Place::Foreign(address),
        Frame::Interpreted(id) => places.interpreted(context, id),
        Frame::Marker(Marker::ShortLived) => Place::ShortLived,
        _ => Place::Nowhere,
    };
    places.number(context.processes(), place)
}
