//! The code and bytecode that have been read, so that a steady program costs few reads.

use super::bytecode::Bytecode;
use super::code::Code;
use super::function::Scripts;
use super::heap::Heap;
use super::leads::Leads;
use super::seen::Seen;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// In bytes. Beyond it, everything is read anew.
const MAX_WEIGHT: usize = 24 << 20;
/// The search for a header is long where there is none, as in WebAssembly. It is not repeated for this long.
const SEARCH_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Cache {
    scripts: Scripts,
    bytecodes: FxHashMap<u64, Seen<Bytecode>>,
    /// By its first instruction.
    codes: BTreeMap<u64, Seen<Code>>,
    /// When each block of instructions was last searched in vain.
    misses: FxHashMap<u64, Instant>,
    /// Of all that has been read, whether or not it has been replaced.
    weight: usize,
}

impl Cache {
    /// The bytecode that a frame pointed to when its sample was taken.
    pub(super) fn bytecode(
        &mut self,
        heap: &Heap,
        pointer: u64,
        leads: Leads,
        taken: Instant,
    ) -> Option<Arc<Bytecode>> {
        if let Some(seen) = self.bytecodes.get_mut(&pointer)
            && seen.outlasts(taken, &heap.memory)
        {
            let bytecode = &seen.value;
            let script = &bytecode.function.script;
            let is_certain = seen.since <= taken && !script.is_transient;
            if is_certain || script.can_have_run(taken) && leads.lead_to(heap, bytecode.shared) {
                return Some(bytecode.clone());
            }
        }
        self.trim();
        let mut seen = Bytecode::read(heap, &mut self.scripts, pointer, leads)?;
        let bytecode = seen.value.clone();
        let script = &bytecode.function.script;
        // The sample has both addresses, so they were a pair then too.
        seen.since = taken;
        self.weight += bytecode.weight();
        let earlier = self.bytecodes.insert(pointer, seen);
        self.scripts.are_addresses_reused |= earlier.is_some_and(|Seen { value: earlier, .. }| {
            earlier.bytes.len() == bytecode.bytes.len() && earlier.function.script.id.bytes != script.id.bytes
        });
        script.can_have_run(taken).then_some(bytecode)
    }

    /// The code that had an instruction at some time after a sample.
    pub(super) fn code(&mut self, heap: &Heap, instruction: u64, taken: Instant) -> Option<&mut Seen<Code>> {
        let known = self.codes.range_mut(..=instruction).next_back().and_then(|(&start, seen)| {
            (seen.value.range.contains(&instruction) && seen.outlasts(taken, &heap.memory)).then_some(start)
        });
        let start = known.or_else(|| self.read_code(heap, instruction))?;
        self.codes.get_mut(&start)
    }

    fn read_code(&mut self, heap: &Heap, instruction: u64) -> Option<u64> {
        let block = instruction / 256;
        if self.misses.get(&block).is_some_and(|miss| miss.elapsed() < SEARCH_PAUSE) {
            return None;
        }
        self.trim();
        let Some(seen) = Code::read(heap, &mut self.scripts, instruction) else {
            if self.misses.insert(block, Instant::now()).is_none() {
                self.weight += 64;
            }
            return None;
        };
        let range = seen.value.range.clone();
        while let Some((&start, other)) = self.codes.range(..range.end).next_back()
            && other.value.range.end > range.start
        {
            self.codes.remove(&start);
        }
        self.weight += seen.value.weight();
        self.codes.insert(range.start, seen);
        Some(range.start)
    }

    fn trim(&mut self) {
        if self.weight + self.scripts.weight > MAX_WEIGHT {
            let are_addresses_reused = self.scripts.are_addresses_reused;
            *self = Self::default();
            self.scripts.are_addresses_reused = are_addresses_reused;
        }
    }
}
