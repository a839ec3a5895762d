//! What has been worked out from the instructions at each location.

use super::rules::is_signal_return;
use crate::cfi::cpu::Cpu;
use crate::cfi::rule::{Rule, Simple};
use crate::code::Code;
use crate::code::calls::Callee;
use crate::code::frame::{self, Frame, Site};
use crate::{Location, Module, ModuleId, ModuleKind, Tracker};
use gimli::UnwindContext;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Each cache starts afresh when it has this many entries.
const MAX_KNOWN: usize = 25_000;

/// Which instructions a frame is worked out from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    ToReturn,
    FromEntry,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Question {
    location: Location,
    is_interrupted: bool,
    direction: Direction,
}

#[derive(Default)]
pub(super) struct Inferred {
    frames: FxHashMap<Question, Option<Frame>>,
    /// By the last byte of the call.
    callees: FxHashMap<Location, Callee>,
}

impl Inferred {
    pub(super) fn release(&mut self, modules: &FxHashSet<ModuleId>) {
        self.frames.retain(|question, _| !modules.contains(&question.location.module));
        self.callees.retain(|call, _| !modules.contains(&call.module));
    }

    pub(super) fn frame(
        &mut self,
        tracker: &Tracker,
        location: Location,
        is_interrupted: bool,
        direction: Direction,
    ) -> Option<Frame> {
        if self.frames.len() >= MAX_KNOWN {
            self.frames.clear();
        }
        let question = Question { location, is_interrupted, direction };
        *self.frames.entry(question).or_insert_with(|| answer(tracker.module(location.module), question))
    }

    /// Whether a frame at `callee` can return to just after `call`. Of generated code there is no telling.
    pub(super) fn can_return(&mut self, tracker: &Tracker, callee: Location, call: Location) -> bool {
        let module = tracker.module(call.module);
        if module.kind() == ModuleKind::Jit {
            return true;
        }
        if self.callees.len() >= MAX_KNOWN {
            self.callees.clear();
        }
        let called = self.callees.entry(call).or_insert_with(|| called(module, call.offset).unwrap_or(Callee::Nowhere));
        called.admits(module.file_address(callee.offset).filter(|_| callee.module == call.module))
    }
}

fn answer(module: &Module, Question { location, is_interrupted, direction }: Question) -> Option<Frame> {
    let mut code = Code::of(module.binary()?)?;
    let site = Site { address: module.file_address(location.offset)?, is_interrupted };
    let frame = match direction {
        Direction::ToReturn => frame::to_return(&mut code, site, |address| {
            module.tables().entry(module, address).map(|entry| entry.start).or_else(|| module.function_start(address))
        }),
        Direction::FromEntry => match function(module, site.address) {
            Some(function) if is_entered_by_calls(module, function.start) => {
                frame::from_entry(&mut code, site, function)
            }
            Some(_) => None,
            None => frame::from_unnamed_entry(&mut code, site),
        },
    };
    frame.filter(|_| module.is_intact())
}

fn called(module: &Module, offset: u64) -> Option<Callee> {
    let elf = module.binary()?;
    let after = module.file_address(offset)?.wrapping_add(1);
    if is_signal_return(elf, after) {
        return Some(Callee::Anywhere);
    }
    Some(Callee::before(&mut Code::of(elf)?, after, |start| function(module, start)))
}

/// The code of the unwind entry, or else of the sized symbol, that covers an address.
fn function(module: &Module, address: u64) -> Option<Range<u64>> {
    module.tables().entry(module, address).or_else(|| {
        let symbol = module.function(module.function_start(address)?)?;
        Some(symbol.start..symbol.start.saturating_add(symbol.size))
    })
}

/// False for a part that the compiler has moved away as cold, which is jumped to with a frame already made.
fn is_entered_by_calls(module: &Module, start: u64) -> bool {
    let cpu = module.binary().and_then(Cpu::of_binary);
    match module.tables().rule(module, start, cpu, &mut UnwindContext::new()) {
        Some(Some(Rule::Bare)) => true,
        Some(Some(Rule::Simple(rule))) => cpu.is_some_and(|cpu| rule == Simple::frameless(cpu, 0)),
        Some(_) => false,
        None => module.function(start).is_some_and(|symbol| memchr::memmem::find(&symbol.name, b".cold").is_none()),
    }
}
