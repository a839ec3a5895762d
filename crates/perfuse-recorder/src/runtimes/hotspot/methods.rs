//! Which method a `Method*` was at the time of a sample. The JVM unloads classes and uses their memory again.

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
    /// The count of unloads while a sample ran it.
    unloads: u32,
    last_seen: Instant,
}

impl Methods {
    pub(super) fn new(memory: &Memory, layout: &Layout, unloads: Counter) -> Self {
        Self { memory: memory.clone(), layout: *layout, unloads, known: FxHashMap::default(), weight: 0 }
    }

    pub(super) fn get(&mut self, address: u64, taken: Instant) -> Option<Arc<Method>> {
        let unloads = self.unloads.after(&self.memory, taken)?;
        if let Some(known) = self.known.get_mut(&address).filter(|known| known.unloads == unloads) {
            if known.last_seen >= taken {
                return Some(Arc::clone(&known.method));
            }
            // Redefining a class frees methods too.
            let now = Instant::now();
            if Header::read(&self.memory, &self.layout.method, address)? == known.method.header {
                known.last_seen = now;
                return Some(Arc::clone(&known.method));
            }
        }
        self.load(address, taken)
    }

    #[cold]
    fn load(&mut self, address: u64, taken: Instant) -> Option<Arc<Method>> {
        let last_seen = Instant::now();
        let method = Arc::new(Method::read(&self.memory, &self.layout, address)?);
        let unloads = self.unloads.poll(&self.memory)?;
        if !self.unloads.is_still_since(taken) {
            // Classes may have gone since the sample, so the method must also have been seen before it.
            return self.known.get(&address).is_some_and(|known| known.method == method).then_some(method);
        }
        if self.weight > MAX_WEIGHT {
            self.known.clear();
            self.weight = 0;
        }
        self.weight += method.weight();
        let replaced = self.known.insert(address, Known { method: Arc::clone(&method), unloads, last_seen });
        self.weight -= replaced.map_or(0, |known| known.method.weight());
        Some(method)
    }
}
