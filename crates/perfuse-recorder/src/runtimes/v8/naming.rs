//! What one machine frame of V8's code runs.

use super::builtins::{BytecodeSizes, Origin};
use super::bytecode::{self, Bytecode};
use super::cache::Cache;
use super::code::{Baseline, Code, Kind};
use super::heap::{Heap, is_pointer};
use super::leads::Leads;
use super::optimized::Line;
use super::positions::ENTRY;
use crate::model::InterpretedFrame;
use crate::runtimes::{Coverage, LanguageFrames, Thread, UNKNOWN};
use perfuse_stacks::MachineFrame;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

// The slots below the frame pointer. The first has the context in a function's frame, and the type in any other.
const CONTEXT_OR_TYPE: u64 = 8;
const CLOSURE: u64 = 16;
const BYTECODE: u64 = 32;
const BYTECODE_OFFSET: u64 = 40;
const FEEDBACK: [u64; 2] = [40, 48];

// Registers, by their DWARF numbers.
const CLOSURE_REGISTER: u8 = 5;
const OFFSET_REGISTER: u8 = 9;
const BYTECODE_REGISTER: u8 = 12;
pub(super) const ROOT_REGISTER: u8 = 13;

/// Functions, classes and the constructors of arrays and promises have types in a row.
const FUNCTION_TYPES: u16 = 16;

static LANGUAGE: LazyLock<Arc<str>> = LazyLock::new(|| "javascript".into());
const REGEXP: &str = "(regular expression)";

pub(super) struct Naming<'a, 'out> {
    pub(super) heap: &'a Heap,
    pub(super) cache: &'a mut Cache,
    pub(super) sizes: Option<&'a BytecodeSizes>,
    pub(super) taken: Instant,
    pub(super) thread: &'a Thread<'a>,
    pub(super) index: usize,
    pub(super) out: &'a mut LanguageFrames<'out>,
}

impl Naming<'_, '_> {
    pub(super) fn name(&mut self, origin: Origin) -> Coverage {
        self.try_name(origin).unwrap_or_else(|| {
            self.push_label(UNKNOWN);
            Coverage::Partial
        })
    }

    /// `None` if the frame runs a function that cannot be vouched for.
    fn try_name(&mut self, origin: Origin) -> Option<Coverage> {
        let first_slot = self.slot(CONTEXT_OR_TYPE);
        let frame_type = first_slot.filter(|&slot| !is_pointer(slot)).map(|slot| slot >> 1);
        if frame_type.is_some() && frame_type != self.heap.layout.regexp_frame_type {
            return Some(Coverage::Whole);
        }
        if origin == Origin::Interpreter && !self.frame().is_interrupted {
            return self.interpreted();
        }
        if origin == Origin::Generated
            && let Some(code) = self.code()
        {
            let code = code?;
            let pc = (self.frame().pc - code.range.start) as u32;
            match &code.kind {
                Kind::Baseline(baseline) => return self.baseline(baseline, pc),
                Kind::Optimized(optimized) => {
                    let mut lines = Vec::new();
                    let coverage = optimized.lines(pc, self.frame().is_interrupted, &mut lines);
                    return lines.into_iter().try_for_each(|line| self.push(line)).map(|()| coverage);
                }
                Kind::RegExp => return self.push_label(REGEXP).map(|()| Coverage::Whole),
                Kind::Other => {}
            }
        }
        match self.slot(CLOSURE) {
            Some(closure) if frame_type.is_none() => self.by_closure(closure, origin),
            // Without a frame, it is part of a call or a return.
            _ if self.frame().sp.is_some() => Some(Coverage::Whole),
            _ => Some(Coverage::Partial),
        }
    }

    fn frame(&self) -> &MachineFrame {
        &self.thread.frames[self.index]
    }

    /// A word of the frame, if the code has a frame of its own and has pushed that far.
    fn slot(&self, below: u64) -> Option<u64> {
        let frame = self.frame();
        let fp = frame.fp?;
        let is_own = match self.thread.frames.get(self.index + 1).and_then(|caller| caller.sp) {
            Some(sp) => sp == fp.wrapping_add(16),
            None => !frame.is_interrupted,
        };
        let address = fp.checked_sub(below).filter(|&address| is_own && Some(address) >= frame.sp)?;
        self.thread.stack.word(address).ok()
    }

    fn leads(&self) -> Leads {
        // Until a prologue has pushed it, the closure is in a register.
        let passed = self.thread.registers.get(CLOSURE_REGISTER).filter(|_| self.index == 0);
        Leads { closure: self.slot(CLOSURE).or(passed), feedback: FEEDBACK.map(|slot| self.slot(slot)) }
    }

    /// The frame's code, if there is any at its address, and within that `None` if it may have come after the sample.
    fn code(&mut self) -> Option<Option<Arc<Code>>> {
        let leads = Leads { feedback: [None; 2], ..self.leads() };
        let bytecode = self.slot(BYTECODE);
        let seen = self.cache.code(self.heap, self.frame().instruction(), self.taken)?;
        if seen.since > self.taken {
            let agrees_with_frame = match &seen.value.kind {
                Kind::Baseline(baseline) => bytecode == Some(baseline.bytecode),
                Kind::Optimized(code) => {
                    code.function.script.can_have_run(self.taken) && leads.lead_to(self.heap, code.shared)
                }
                Kind::RegExp | Kind::Other => true,
            };
            if !agrees_with_frame {
                return Some(None);
            }
            seen.since = self.taken;
        }
        Some(Some(seen.value.clone()))
    }

    fn bytecode(&mut self, pointer: u64) -> Option<Arc<Bytecode>> {
        self.cache.bytecode(self.heap, pointer, self.leads(), self.taken)
    }

    fn interpreted(&mut self) -> Option<Coverage> {
        let pointer = self.slot(BYTECODE)?;
        let bytecode = self.bytecode(pointer)?;
        // A handler writes its offset to the frame only before it calls anything.
        let registers = self.thread.registers;
        let is_in_handler = self.index == 1 && registers.get(BYTECODE_REGISTER) == Some(pointer);
        let running = registers.get(OFFSET_REGISTER).filter(|_| is_in_handler);
        let running = running.and_then(|register| bytecode.offset_in_register(register));
        let offset = running.or_else(|| bytecode.offset_in_frame(self.slot(BYTECODE_OFFSET)?));
        self.push(Line { function: &bytecode.function, line: offset.and_then(|offset| bytecode.line(offset)) })?;
        Some(if is_in_handler && running.is_none() { Coverage::Approximate } else { Coverage::Whole })
    }

    fn baseline(&mut self, baseline: &Baseline, pc: u32) -> Option<Coverage> {
        // The frame follows its bytecode when that moves, and what was read of the code does not.
        let bytecode = self.bytecode(self.slot(BYTECODE).unwrap_or(baseline.bytecode))?;
        let offset = match baseline.bytecode_index(pc - u32::from(!self.frame().is_interrupted)) {
            Some(index) => self.sizes.and_then(|sizes| sizes.offset(&bytecode.bytes, index)),
            None => Some(ENTRY),
        };
        self.push(Line { function: &bytecode.function, line: offset.and_then(|offset| bytecode.line(offset)) })?;
        Some(Coverage::Whole)
    }

    /// For a function's frame whose code does not say what it is: that of a builtin such as `Array.prototype.map`, or
    /// one that a builtin is building, leaving or deoptimizing.
    fn by_closure(&mut self, closure: u64, origin: Origin) -> Option<Coverage> {
        let heap = self.heap;
        // Such a frame may have the leavings of an earlier one in its other slots.
        let leads = Leads { closure: Some(closure), feedback: [None; 2] };
        if self.slot(BYTECODE).is_some_and(|pointer| bytecode::owner(heap, pointer, leads).is_some()) {
            return self.interpreted();
        }
        let types = &heap.layout.types;
        let is_function = |instance_type: u16| instance_type.wrapping_sub(types.first_function) <= FUNCTION_TYPES;
        let function = heap.any(closure).filter(|function| is_function(function.instance_type));
        let shared =
            function.and_then(|function| heap.object(function.word(heap.layout.function_shared)?, types.shared));
        let is_compiled = shared.and_then(|shared| bytecode::of_function(heap, &shared)).is_some();
        let is_being_entered = self.slot(BYTECODE).is_none() && self.frame().is_interrupted;
        let is_javascript = is_compiled && !is_being_entered || shared.is_none() && origin == Origin::Generated;
        (!is_javascript).then_some(Coverage::Whole)
    }

    fn push(&mut self, Line { function, line }: Line<'_>) -> Option<()> {
        self.push_frame(InterpretedFrame {
            runtime: LANGUAGE.clone(),
            function: function.name.clone(),
            file: function.script.file.clone(),
            first_line: function.first_line,
            line,
        })
    }

    fn push_label(&mut self, label: &str) -> Option<()> {
        let runtime = LANGUAGE.clone();
        self.push_frame(InterpretedFrame { runtime, function: label.into(), file: None, first_line: None, line: None })
    }

    fn push_frame(&mut self, frame: InterpretedFrame) -> Option<()> {
        let frame = self.out.intern(frame)?;
        self.out.push(self.index, frame);
        Some(())
    }
}
