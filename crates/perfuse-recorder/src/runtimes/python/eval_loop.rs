//! Which machine frames are calls of the interpreter's loop, `_PyEval_EvalFrameDefault`.

use crate::runtimes::{Image, Thread};
use iced_x86::{Decoder, DecoderOptions};
use perfuse_stacks::{Export, MachineFrame, ModuleId};
use rustc_hash::FxHashMap;
use std::ops::Range;

const MAX_SIZE: u64 = 1 << 20;
const MAX_CACHED: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct EvalLoop {
    pid: u32,
    pub(super) module: ModuleId,
    linked: u64,
    range: Range<u64>,
    /// An address in each part that the compiler has split off as seldom run. A stripped file has no symbols for those.
    cold_parts: Option<Vec<u64>>,
    is_cold: FxHashMap<u64, bool>,
}

impl EvalLoop {
    pub(super) fn new(pid: u32, image: &Image<'_>, symbol: &Export) -> Self {
        let start = image.address_of(symbol);
        Self {
            pid,
            module: image.module.id(),
            linked: symbol.address,
            range: start..start.saturating_add(symbol.size.min(MAX_SIZE)),
            cold_parts: None,
            is_cold: FxHashMap::default(),
        }
    }

    /// The places of its calls among a thread's frames.
    pub(super) fn calls(&mut self, thread: &Thread<'_>) -> Vec<usize> {
        (0..thread.frames.len()).filter(|&index| self.runs_in(thread, &thread.frames[index])).collect()
    }

    fn runs_in(&mut self, thread: &Thread<'_>, frame: &MachineFrame) -> bool {
        let address = frame.instruction();
        if self.range.contains(&address) {
            return true;
        }
        if let Some(&is_cold) = self.is_cold.get(&address) {
            return is_cold;
        }
        if self.is_cold.len() >= MAX_CACHED {
            self.is_cold.clear();
        }
        if self.cold_parts.is_none() {
            self.cold_parts = Some(self.find_cold_parts(thread));
        }
        let is_cold = thread.module_of(frame) == self.module
            && self.cold_parts.iter().flatten().any(|&part| thread.processes.same_function(self.pid, part, address));
        self.is_cold.insert(address, is_cold);
        is_cold
    }

    /// They are where its conditional jumps lead out of it.
    fn find_cold_parts(&self, thread: &Thread<'_>) -> Vec<u64> {
        if !cfg!(target_arch = "x86_64") {
            return Vec::new();
        }
        let module = thread.processes.module(self.module);
        let bytes = module.read_at_address(self.linked, self.range.end - self.range.start).unwrap_or_default();
        let instructions = Decoder::with_ip(64, &bytes, self.range.start, DecoderOptions::NONE).into_iter();
        let targets =
            instructions.filter(|instruction| instruction.is_jcc_near()).map(|jump| jump.near_branch_target());
        let mut parts: Vec<u64> = targets.filter(|target| !self.range.contains(target)).collect();
        parts.sort_unstable();
        parts.dedup_by(|next, part| next == part || thread.processes.same_function(self.pid, *part, *next));
        parts
    }
}
