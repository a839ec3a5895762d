//! V8, as Node.js embeds it, on x86-64.
//!
//! JavaScript's frames are on the machine stack, so the sample's dump has them all, and nothing is read at the instant of
//! the sample. What they point to is read later, with checks that the collector has not replaced it meanwhile.

mod builtins;
mod bytecode;
mod cache;
mod code;
mod function;
mod heap;
mod layout;
mod leads;
mod naming;
mod optimized;
mod positions;
mod seen;
mod text;
mod unwind;

use super::{Candidate, Coverage, LanguageFrames, Recognition, Runtime, Thread};
use builtins::{Builtins, BytecodeSizes, Origin};
use cache::Cache;
use code::Kind;
use heap::Heap;
use layout::Layout;
use naming::{Naming, ROOT_REGISTER};
use perfuse_stacks::{Caller, GeneratedCode, Mapping, Module, Registers, StackMemory};
use std::time::Instant;
use unwind::Unwind;

#[derive(Debug)]
pub(super) struct V8 {
    heap: Heap,
    builtins: Builtins,
    cache: Cache,
    /// Known once a sample has had the root register.
    sizes: Option<BytecodeSizes>,
    /// When the present sample was taken.
    taken: Instant,
}

impl V8 {
    /// Sparkplug's code begins by calling a builtin that builds its frame, so that is the one call that is made without.
    fn is_before_baseline_frame(&mut self, pc: u64) -> bool {
        let seen = self.cache.code(&self.heap, pc, self.taken);
        seen.is_some_and(|seen| matches!(&seen.value.kind, Kind::Baseline(baseline) if pc < baseline.framed_from))
    }
}

impl Runtime for V8 {
    fn recognise(candidate: &Candidate<'_>) -> Recognition {
        let image = &candidate.image;
        let Some(version @ [major, minor]) = layout::version(image) else { return Recognition::Other };
        let name = format!("V8 {major}.{minor}");
        let is_x86_64 = cfg!(target_arch = "x86_64") && image.module.is_64_bit();
        let layout = Layout::of(image, version).filter(|_| is_x86_64);
        let Some((layout, builtins)) = layout.zip(Builtins::find(image)) else { return Recognition::Unsupported(name) };
        candidate.found(name, |memory| Self {
            heap: Heap::new(memory, layout),
            builtins,
            cache: Cache::default(),
            sizes: None,
            taken: Instant::now(),
        })
    }

    fn begin(&mut self, taken: Instant) {
        self.taken = taken;
    }

    fn generated_code(&mut self) -> Option<&mut dyn GeneratedCode> {
        Some(self)
    }

    fn frames(&mut self, thread: &Thread<'_>, out: &mut LanguageFrames<'_>) -> Coverage {
        let mut coverage = Coverage::Whole;
        for (index, frame) in thread.frames.iter().enumerate() {
            let instruction = frame.instruction();
            let Some(origin) = self.builtins.origin(instruction, thread.space.mapping(instruction).as_ref()) else {
                continue;
            };
            if self.sizes.is_none() && origin == Origin::Generated {
                let root = thread.registers.get(ROOT_REGISTER);
                self.sizes = root.and_then(|root| self.builtins.bytecode_sizes(&self.heap.memory, root));
            }
            let Self { heap, cache, sizes, taken, .. } = self;
            match (Naming { heap, cache, sizes: sizes.as_ref(), taken: *taken, thread, index, out }).name(origin) {
                Coverage::Whole => {}
                worse if coverage != Coverage::Partial => coverage = worse,
                _ => {}
            }
        }
        coverage
    }

    /// Generated code is left to be seen where it has no frame of JavaScript, as WebAssembly has not.
    fn owns(&self, module: &Module) -> bool {
        module.id() == self.builtins.module()
    }
}

impl GeneratedCode for V8 {
    fn caller(&mut self, registers: &Registers, mapping: Option<&Mapping>, stack: StackMemory<'_>) -> Caller {
        let Some(origin) = self.builtins.origin(registers.instruction(), mapping) else { return Caller::Usual };
        let has_no_frame =
            registers.is_interrupted && origin == Origin::Generated && self.is_before_baseline_frame(registers.pc);
        let unwind = Unwind { memory: &self.heap.memory, registers, stack };
        match (registers.is_interrupted, has_no_frame) {
            (false, _) => unwind.by_frame_pointer(),
            (true, true) => unwind.by_top_of_stack(),
            (true, false) => unwind.by_running_ahead(origin),
        }
    }
}
