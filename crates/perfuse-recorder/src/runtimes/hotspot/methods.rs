//! Which method a `Method*` was at the time of a sample.
//!
//! The JVM unloads classes and uses their memory again, even for a class that has been there before. So nothing is named
//! for a sample if any class has been unloaded since.

use super::counter::Counter;
use super::layout::Layout;
use super::method::{Header, Method};
use crate::runtimes::Memory;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::Instant;

const MAX_WEIGHT: usize = 12 << 20;

#[derive(Debug)]
pub(super) struct Methods {
    memory: Memory,
    layout: Layout,
    /// Rises before the memory of a class that has been running is freed.
    unloads: Counter,
    known: FxHashMap<u64, Known>,
    weight: usize,
}

#[derive(Debug)]
struct Known {
    method: Arc<Method>,
    last_seen: Instant,
}

impl Methods {
    pub(super) fn new(memory: &Memory, layout: &Layout, unloads: Counter) -> Self {
        Self { memory: memory.clone(), layout: *layout, unloads, known: FxHashMap::default(), weight: 0 }
    }

    pub(super) fn get(&mut self, address: u64, taken: Instant) -> Option<Arc<Method>> {
        self.unloads.poll_after(&self.memory, taken)?;
        if !self.unloads.is_still_since(taken) {
            return None;
        }
        if let Some(known) = self.known.get_mut(&address)
            && self.unloads.is_still_since(known.last_seen)
            && known.is_in_place_after(&self.memory, &self.layout, address, taken)
        {
            return Some(Arc::clone(&known.method));
        }
        self.load(address, taken)
    }

    #[cold]
    fn load(&mut self, address: u64, taken: Instant) -> Option<Arc<Method>> {
        let last_seen = Instant::now();
        let method = Arc::new(Method::read(&self.memory, &self.layout, address)?);
        self.unloads.poll(&self.memory)?;
        if !self.unloads.is_still_since(taken) {
            return None;
        }
        if self.weight > MAX_WEIGHT {
            self.known.clear();
            self.weight = 0;
        }
        self.weight += method.weight();
        let replaced = self.known.insert(address, Known { method: Arc::clone(&method), last_seen });
        self.weight -= replaced.map_or(0, |known| known.method.weight());
        Some(method)
    }
}

impl Known {
    /// Redefining a class frees methods too, and is not counted.
    fn is_in_place_after(&mut self, memory: &Memory, layout: &Layout, address: u64, time: Instant) -> bool {
        if self.last_seen >= time {
            return true;
        }
        let now = Instant::now();
        let is_in_place = Header::read(memory, &layout.method, address).as_ref() == Some(&self.method.header);
        if is_in_place {
            self.last_seen = now;
        }
        is_in_place
    }
}
