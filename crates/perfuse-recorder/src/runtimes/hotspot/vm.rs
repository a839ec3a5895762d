//! A JVM that has started, and the Java frames of its samples.

use super::blob::{Blob, Compiled, Identity, Kind, Record};
use super::bytes::at;
use super::code_cache::CodeCache;
use super::counter::Counter;
use super::interpreter::Activation;
use super::layout::{Layout, Statics};
use super::methods::Methods;
use super::unwind::Unwind;
use crate::model::{Frame, InterpretedFrame};
use crate::runtimes::machine::Machine;
use crate::runtimes::{Coverage, LanguageFrames, Memory, Thread, UNKNOWN};
use perfuse_stacks::MachineFrame;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::Instant;

const MAX_FLAGS: u64 = 4096;
const MAX_CACHED_FRAMES: usize = 100_000;

#[derive(Debug)]
pub(super) struct Vm {
    memory: Memory,
    layout: Layout,
    code: CodeCache,
    methods: Methods,
    call_stub_return: u64,
    /// Whether the compilers describe every instruction, and not only calls and safepoints.
    describes_all_code: bool,
    /// The frames of a scope of a compiled method, innermost first.
    scopes: FxHashMap<(Identity, u32), Box<[Frame]>>,
    cached_frames: usize,
    runtime: Arc<str>,
}

/// One machine frame of a sample.
struct Place<'a> {
    thread: &'a Thread<'a>,
    index: usize,
    frame: &'a MachineFrame,
    taken: Instant,
}

impl Vm {
    /// `None` until the JVM is ready to run Java.
    pub(super) fn new(memory: &Memory, layout: &Layout) -> Option<Self> {
        let statics = &layout.statics;
        let call_stub_return = memory.u64(statics.call_stub_return_address).filter(|&address| address != 0)?;
        // The heap makes its counters before the first thread is listed.
        memory.u32(statics.thread_count_address).filter(|&threads| threads != 0)?;
        Some(Self {
            memory: memory.clone(),
            layout: *layout,
            code: CodeCache::new(memory, layout, Counter::old_collections(memory, statics)?)?,
            methods: Methods::new(memory, layout, Counter::unloaded_classes(memory, statics)?),
            call_stub_return,
            describes_all_code: flag(memory, statics, "DebugNonSafepoints") == Some(true),
            scopes: FxHashMap::default(),
            cached_frames: 0,
            runtime: "java".into(),
        })
    }

    pub(super) fn unwind(&mut self, taken: Instant) -> Unwind<'_> {
        Unwind { memory: &self.memory, code: &mut self.code, call_stub_return: self.call_stub_return, taken }
    }

    pub(super) fn frames(&mut self, thread: &Thread<'_>, taken: Instant, out: &mut LanguageFrames<'_>) -> Coverage {
        let mut coverage = Coverage::Whole;
        for (index, frame) in thread.frames.iter().enumerate() {
            if !self.code.contains(frame.pc) || frame.pc == self.call_stub_return {
                continue;
            }
            let named = self.name(&Place { thread, index, frame, taken }, out);
            if named.is_none() {
                self.unknown(index, out);
            }
            match named.unwrap_or(Coverage::Partial) {
                Coverage::Whole => {}
                worse if coverage != Coverage::Partial => coverage = worse,
                _ => {}
            }
        }
        coverage
    }

    fn unknown(&self, index: usize, out: &mut LanguageFrames<'_>) {
        let runtime = self.runtime.clone();
        let unknown = InterpretedFrame { runtime, function: UNKNOWN.into(), file: None, first_line: None, line: None };
        if let Some(frame) = out.intern(unknown) {
            out.push(index, frame);
        }
    }

    fn name(&mut self, place: &Place<'_>, out: &mut LanguageFrames<'_>) -> Option<Coverage> {
        let blob = self.code.blob(place.frame.instruction(), place.taken)?;
        match &blob.kind {
            Kind::Interpreter => self.interpreted(&blob, place, out)?,
            Kind::Compiled(compiled) => return self.compiled(&blob, compiled, place, out),
            Kind::Wrapper { method } => self.without_line(*method, place, out)?,
            Kind::Adapter | Kind::Stub => {}
        }
        Some(Coverage::Whole)
    }

    fn interpreted(&mut self, blob: &Blob, place: &Place<'_>, out: &mut LanguageFrames<'_>) -> Option<()> {
        let thread = place.thread;
        let callee = thread.frames[..place.index].last();
        let machine = match callee {
            None => Machine::new(thread.registers, thread.stack),
            Some(_) => Machine::in_frame(place.frame, thread.stack),
        };
        let is_interrupted = place.frame.is_interrupted;
        let Activation::Running(frame) = Activation::of(&self.memory, blob, machine, is_interrupted)? else {
            return Some(());
        };
        let method = self.methods.get(frame.method()?, place.taken)?;
        let code = &method.header.code;
        let mut pointers = frame.bytecode_pointers().peekable();
        // A native method has no bytecodes.
        let bytecode_index = if code.is_empty() || pointers.peek().is_none() {
            None
        } else {
            Some(u32::try_from(pointers.find(|pointer| code.contains(pointer))? - code.start).ok()?)
        };
        let named = out.intern(method.frame(&self.runtime, bytecode_index))?;
        out.push(place.index, named);
        // While an exception leaves a method the frame pointer is some caller's, and not always the nearest one's.
        let is_calling_vm = !is_interrupted && callee.is_some_and(|callee| !self.code.contains(callee.pc));
        (!(is_calling_vm && frame.is_calling_java())).then_some(())
    }

    fn compiled(
        &mut self,
        blob: &Blob,
        compiled: &Compiled,
        place: &Place<'_>,
        out: &mut LanguageFrames<'_>,
    ) -> Option<Coverage> {
        let MachineFrame { mut pc, is_interrupted, sp, .. } = *place.frame;
        // A stub of the method, whose own frame comes next.
        if is_interrupted && !compiled.code.contains(&pc) {
            return Some(Coverage::Whole);
        }
        if !is_interrupted && compiled.deopt_handlers.contains(&pc) {
            pc = place.thread.stack.word(sp?.wrapping_add(compiled.original_pc)).ok()?;
        }
        // A record describes the instructions that lead up to it.
        let record = compiled.record_from(pc.wrapping_add(is_interrupted.into())).filter(|_| pc >= compiled.body);
        let is_exact = self.describes_all_code || !is_interrupted && compiled.record_at(pc).is_some();
        match record {
            Some(record) => {
                self.scope(blob, compiled, record, place.taken, out)?
                    .iter()
                    .for_each(|&frame| out.push(place.index, frame));
            }
            None => self.without_line(compiled.method, place, out)?,
        }
        Some(if is_exact || pc < compiled.body { Coverage::Whole } else { Coverage::Approximate })
    }

    fn scope(
        &mut self,
        blob: &Blob,
        compiled: &Compiled,
        record: Record,
        taken: Instant,
        out: &mut LanguageFrames<'_>,
    ) -> Option<&[Frame]> {
        let key = (blob.identity, record.scope);
        if !self.scopes.contains_key(&key) {
            let scopes = compiled.scopes(&self.memory, self.layout.packing, record)?;
            let frames = scopes.iter().map(|scope| {
                let method = self.methods.get(scope.method, taken)?;
                out.intern(method.frame(&self.runtime, Some(scope.bytecode_index)))
            });
            let frames: Box<[Frame]> = frames.collect::<Option<_>>()?;
            if !blob.is_in_place(&self.memory, &self.layout) {
                return None;
            }
            if self.cached_frames > MAX_CACHED_FRAMES {
                self.scopes.clear();
                self.cached_frames = 0;
            }
            self.cached_frames += frames.len();
            self.scopes.insert(key, frames);
        }
        self.scopes.get(&key).map(Box::as_ref)
    }

    fn without_line(&mut self, method: u64, place: &Place<'_>, out: &mut LanguageFrames<'_>) -> Option<()> {
        let frame = out.intern(self.methods.get(method, place.taken)?.frame(&self.runtime, None))?;
        out.push(place.index, frame);
        Some(())
    }
}

/// The value of a `-XX` flag that is on or off.
fn flag(memory: &Memory, statics: &Statics, name: &str) -> Option<bool> {
    let flags = memory.u64(statics.flags_address)?;
    let count = memory.u64(statics.flag_count_address)?.min(MAX_FLAGS) as usize;
    let name_of = |flag| memory.c_string(memory.u64(at(flag, statics.flag_name))?, name.len() + 1);
    let mut all = (0..count).map(|index| at(flags, index * statics.flag_size));
    let flag = all.find(|&flag| name_of(flag).is_some_and(|found| found == name.as_bytes()))?;
    memory.array(memory.u64(at(flag, statics.flag_value))?).map(|[value]| value != 0)
}
