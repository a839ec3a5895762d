//! Working a frame out from the instructions: those that will take it down, or those that have built it.

use super::flow::{Paths, Visit};
use super::instruction::{Effect, Flow};
use super::state::State;
use super::{Code, Value};
use crate::cfi::cpu::{COLUMNS, Cpu};
use perfuse_sys::Arch;
use std::ops::Range;

/// How far around an instruction the code is searched for the start of a function that has no symbol.
const NEIGHBOURHOOD: u64 = 16 << 10;
/// No more of a function is searched for the cases of a `switch`.
const LONGEST_FUNCTION: u64 = 256 << 10;

/// The caller's registers, in terms of those of a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub(crate) sp: Value,
    pub(crate) pc: Value,
    pub(crate) fp: Option<Value>,
    pub(crate) base: Option<Value>,
    /// Whether the frame pointer is known to point at this frame's own record.
    pub(crate) has_record: bool,
}

/// Where a frame is executing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    /// The linked address of an interrupted instruction, or of the last byte of a call.
    pub(crate) address: u64,
    pub(crate) is_interrupted: bool,
}

/// Follows the code to a return, which needs no knowledge of where its function is.
///
/// A call may never return, and then is followed by unrelated code. So a path without calls comes first, and one with calls
/// may not run into another function, as far as `function_start` knows them.
pub(crate) fn to_return(code: &mut Code<'_>, site: Site, function_start: impl Fn(u64) -> Option<u64>) -> Option<Frame> {
    let cpu = code.cpu;
    let stays_in_function = |last: u64| function_start(last) == function_start(last.wrapping_add(1));
    let mut start = State::new();
    if !site.is_interrupted {
        stays_in_function(site.address).then(|| start.pass_call(cpu))?;
    }
    [false, true].into_iter().find_map(|passes_calls| {
        let mut found = None;
        let mut paths = Paths::new(cpu, site.address.wrapping_add((!site.is_interrupted).into()), &start);
        paths.follow(code, |instruction, state| match instruction.flow {
            Flow::Return | Flow::TailCall => {
                found = at_return(cpu, state);
                if found.is_some() { Visit::Stop } else { Visit::EndPath }
            }
            flow if flow.is_call() && !(passes_calls && stays_in_function(instruction.next.wrapping_sub(1))) => {
                Visit::EndPath
            }
            _ => Visit::GoOn,
        });
        found
    })
}

fn at_return(cpu: &Cpu, state: &State) -> Option<Frame> {
    let sp = state.register(cpu.sp)?;
    // A return with nothing taken off the stack since a call is the mark of having run on into another function.
    if state.sp_at_call == Some(sp) {
        return None;
    }
    let pc = if cpu.is_x86() { state.word(sp) } else { state.register(cpu.ra) };
    let (fp, base) = (state.register(cpu.fp), state.register(cpu.base));
    Some(Frame { sp: sp.plus(cpu.pushed_by_call())?, pc: pc?, fp, base, has_record: false })
}

/// Follows every path from the start of a function, which also serves for one that never returns.
pub(crate) fn from_entry(code: &mut Code<'_>, site: Site, function: Range<u64>) -> Option<Frame> {
    let mut search = EntrySearch { site, function, at_site: None, at_switch: None };
    let mut paths = Paths::new(code.cpu, search.function.start, &State::new());
    search.follow(code, &mut paths)?;
    if let (None, Some(at_switch)) = (&search.at_site, search.at_switch.clone()) {
        // Code that nothing else leads to is a case of the function's `switch`.
        let before = search.function.start.max(site.address.saturating_sub(LONGEST_FUNCTION))..site.address;
        let ends = code.sweep(before).filter(|instruction| !instruction.flow.falls_through());
        let mut cases: Vec<_> = ends.map(|instruction| instruction.next).collect();
        while let (None, Some(case)) = (&search.at_site, cases.pop()) {
            paths.reach(case, &at_switch);
            search.follow(code, &mut paths)?;
        }
    }
    since_entry(code.cpu, &search.at_site?)
}

/// The same for a call in a function without a symbol, which starts at the nearest address that code around it calls or
/// takes. That the stack then is aligned at the call, as the ABI has it, shows that no other function began in between.
pub(crate) fn from_unnamed_entry(code: &mut Code<'_>, site: Site) -> Option<Frame> {
    let cpu = code.cpu;
    if site.is_interrupted || cpu.arch != Arch::X86_64 {
        return None;
    }
    let section = code.elf.sections.iter().find(|section| section.is_code && section.contains(site.address))?;
    let around =
        section.address.max(site.address.saturating_sub(NEIGHBOURHOOD))..site.address.saturating_add(NEIGHBOURHOOD);
    let targets =
        code.sweep(around.clone()).filter_map(|instruction| match (instruction.flow, &instruction.effects[..]) {
            (Flow::Call(target), _) | (_, &[.., Effect::TakeAddress(target)]) => Some(target),
            _ => None,
        });
    let start = targets.filter(|target| (around.start..site.address).contains(target)).max()?;
    let frame = from_entry(code, site, start..around.end)?;
    frame.sp.offset_from(cpu.sp).is_some_and(|size| size % 16 == 0).then_some(frame)
}

struct EntrySearch {
    site: Site,
    function: Range<u64>,
    at_site: Option<State>,
    /// At the indirect jumps that are made with a frame, and so are no tail calls.
    at_switch: Option<State>,
}

impl EntrySearch {
    fn follow(&mut self, code: &mut Code<'_>, paths: &mut Paths) -> Option<()> {
        let cpu = code.cpu;
        let merge = |known: &mut Option<State>, state: &State| known.get_or_insert_with(|| state.clone()).merge(state);
        let is_whole = paths.follow(code, |instruction, state| {
            if !self.function.contains(&instruction.address) {
                return Visit::EndPath;
            }
            if self.site.is_interrupted && instruction.address == self.site.address {
                merge(&mut self.at_site, state);
            } else if instruction.flow.is_call() && instruction.next.wrapping_sub(1) == self.site.address {
                let mut during_call = state.clone();
                during_call.pass_call(cpu);
                merge(&mut self.at_site, &during_call);
            }
            if instruction.flow == Flow::IndirectJump && state.register(cpu.sp) != Some(Value::of(cpu.sp)) {
                merge(&mut self.at_switch, state);
            }
            Visit::GoOn
        });
        is_whole.then_some(())
    }
}

/// Turns a state in terms of the registers at the entry into those registers in terms of the present ones.
fn since_entry(cpu: &Cpu, state: &State) -> Option<Frame> {
    let on_stack = |value: Option<Value>| value?.offset_from(cpu.sp);
    let mut holders = [cpu.sp, cpu.fp].into_iter().chain(0..COLUMNS as u8);
    let entry_sp =
        holders.find_map(|holder| Value::of(holder).plus(on_stack(state.register(holder))?.checked_neg()?))?;
    let slot = |register| on_stack(state.slot_of(Value::of(register)));
    let at_entry = |register| match state.register(register) {
        Some(value) if value == Value::of(register) => Some(value),
        _ => entry_sp.plus(slot(register)?)?.loaded(),
    };
    let pc_slot = if cpu.is_x86() { Some(0) } else { slot(cpu.ra) };
    let record = on_stack(state.register(cpu.fp)).filter(|&record| slot(cpu.fp) == Some(record));
    Some(Frame {
        sp: entry_sp.plus(cpu.pushed_by_call())?,
        pc: if cpu.is_x86() { entry_sp.loaded()? } else { at_entry(cpu.ra)? },
        fp: at_entry(cpu.fp),
        base: at_entry(cpu.base),
        has_record: record.is_some_and(|record| record.checked_add(cpu.word.into()) == pc_slot),
    })
}
