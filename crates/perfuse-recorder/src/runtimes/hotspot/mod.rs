//! HotSpot, the JVM of OpenJDK, on x86-64.
//!
//! Java's frames are on the machine stack, so the sample's dump has them all, and nothing is read at the instant of the
//! sample. Only code and its descriptions are read later, with checks that the JVM has not replaced them meanwhile.

mod blob;
mod bytes;
mod code_cache;
mod counter;
mod interpreter;
mod layout;
mod method;
mod methods;
mod names;
mod tables;
mod unwind;
mod version;
mod vm;

use super::{Candidate, Coverage, LanguageFrames, Memory, Recognition, Runtime, Thread};
use layout::Layout;
use perfuse_stacks::{Caller, GeneratedCode, Mapping, Module, ModuleKind, Registers, StackMemory};
use std::time::{Duration, Instant};
use tables::{Exports, Tables};
use version::Version;
use vm::Vm;

/// Tables that cannot be read are tried again after this share of the time since the library was found.
const RETRY_DIVISOR: u32 = 4;
const LONGEST_RETRY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct HotSpot {
    memory: Memory,
    exports: Exports,
    release: u32,
    state: State,
    /// When the present sample was taken.
    taken: Instant,
}

#[derive(Debug)]
enum State {
    Loading { found: Instant, next_attempt: Instant },
    Starting(Box<Layout>),
    Running(Box<Vm>),
}

impl HotSpot {
    /// Catches up with a JVM that is starting.
    fn advance(&mut self) {
        if let State::Loading { found, next_attempt } = self.state
            && next_attempt <= Instant::now()
        {
            let tables = Tables::read(&self.memory, &self.exports);
            let wait = (found.elapsed() / RETRY_DIVISOR).min(LONGEST_RETRY);
            self.state = match tables.and_then(|tables| Layout::new(&tables, self.release)) {
                Some(layout) => State::Starting(Box::new(layout)),
                None => State::Loading { found, next_attempt: Instant::now() + wait },
            };
        }
        if let State::Starting(layout) = &self.state
            && let Some(vm) = Vm::new(&self.memory, layout)
        {
            self.state = State::Running(Box::new(vm));
        }
    }
}

impl Runtime for HotSpot {
    fn recognise(candidate: &Candidate<'_>) -> Recognition {
        let Some(structs) = candidate.image.export("gHotSpotVMStructs") else { return Recognition::Other };
        let Version { name, supported } = Version::of(&candidate.image, structs.address);
        let Some(release) = supported else { return Recognition::Unsupported(name) };
        candidate.found(name, |memory| {
            let now = Instant::now();
            let state = State::Loading { found: now, next_attempt: now };
            let mut hotspot = Self { memory, exports: Exports::of(&candidate.image), release, state, taken: now };
            hotspot.advance();
            hotspot
        })
    }

    fn begin(&mut self, taken: Instant) {
        self.taken = taken;
        self.advance();
    }

    fn generated_code(&mut self) -> Option<&mut dyn GeneratedCode> {
        Some(self)
    }

    fn frames(&mut self, thread: &Thread<'_>, out: &mut LanguageFrames<'_>) -> Coverage {
        let is_generated = |frame| thread.processes.module(thread.module_of(frame)).kind() == ModuleKind::Jit;
        match &mut self.state {
            State::Running(vm) => vm.frames(thread, self.taken, out),
            _ if thread.frames.iter().any(is_generated) => Coverage::Partial,
            _ => Coverage::Whole,
        }
    }

    fn owns(&self, module: &Module) -> bool {
        module.kind() == ModuleKind::Jit || ["libjvm.so", "libjli.so"].contains(&module.name())
    }
}

impl GeneratedCode for HotSpot {
    fn caller(&mut self, registers: &Registers, _: Option<&Mapping>, stack: StackMemory<'_>) -> Caller {
        match &mut self.state {
            State::Running(vm) => vm.unwind(self.taken).caller(registers, stack),
            _ => Caller::Usual,
        }
    }
}
