//! From addresses to locations.

use super::{Place, Places};
use perfuse_stacks::{self as stacks, Space, Tracker};

const CACHE_BITS: u32 = 16;

pub(crate) struct Locator {
    /// The address, the generation plus one and the location, for the addresses seen lately.
    cache: Box<[(u64, u32, u32); 1 << CACHE_BITS]>,
    /// Whether callers outside every mapping all become [`Place::Stray`].
    pub(crate) merges_strays: bool,
}

impl Locator {
    pub(crate) fn new() -> Self {
        let cache = vec![(0, 0, 0); 1 << CACHE_BITS].try_into().expect("the length is that of the array");
        Self { cache, merges_strays: false }
    }

    pub(crate) fn clear(&mut self) {
        self.cache.fill((0, 0, 0));
    }

    /// Appends the locations of one run of a trace.
    #[inline]
    pub(crate) fn locate(
        &mut self,
        places: &mut Places,
        tracker: &Tracker,
        space: &Space,
        addresses: &[u64],
        locations: &mut Vec<u32>,
    ) {
        let generation = space.generation() + 1;
        locations.extend(addresses.iter().enumerate().map(|(depth, address)| {
            let address = address.wrapping_sub(u64::from(depth > 0));
            let slot = ((address ^ generation << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize;
            match self.cache[slot] {
                (at, known, location) if at == address && u64::from(known) == generation => location,
                _ => {
                    let (location, lasting) = self.look_up(places, tracker, space, address, depth > 0);
                    if lasting {
                        self.cache[slot] = (address, generation.try_into().unwrap_or(0), location);
                    }
                    location
                }
            }
        }));
    }

    /// Also returns whether the address is in a module, so that the answer does not depend on `is_caller`.
    #[inline(never)]
    fn look_up(
        &self,
        places: &mut Places,
        tracker: &Tracker,
        space: &Space,
        address: u64,
        is_caller: bool,
    ) -> (u32, bool) {
        let location = space.locate(address);
        let mapped = location.module() != stacks::ModuleId::UNKNOWN;
        let is_stray = self.merges_strays && is_caller && !mapped;
        (places.number(tracker, if is_stray { Place::Stray } else { Place::Mapped(location) }), mapped)
    }
}
