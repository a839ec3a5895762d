//! Following a thread's frames at the instant of its sample.

use super::codes::{Codes, Sighting};
use super::item::{Item, ProbedFrame};
use super::layout::{Entry, Layout};
use super::pages::Pages;
use super::threads::{ThreadState, Threads};
use crate::runtimes::{Memory, Probe};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// Four times Python's default limit on recursion.
const MAX_FRAMES: usize = 4096;
const USUAL_WORDS: usize = 64;
/// A frame whose `owner` is this or more is on the C stack.
const FIRST_SHIM_OWNER: u8 = 3;
/// From 3.14 on, the low bits of a reference say how it is counted.
const TAG_BITS: u64 = 7;

#[derive(Debug)]
pub(super) struct FrameProbe {
    pub(super) memory: Memory,
    pub(super) layout: Layout,
    pub(super) codes: Codes,
    /// The address of `_PyRuntime`.
    runtime: u64,
    threads: Mutex<Threads>,
}

impl Probe for FrameProbe {
    fn read(&self, tid: u32, _sp: u64, out: &mut Vec<u64>) -> bool {
        let now = Instant::now();
        out.reserve(USUAL_WORDS);
        Pages::with(&self.memory, |pages| Walk { probe: self, pages, now }.thread(tid, out)).is_some()
    }
}

impl FrameProbe {
    pub(super) fn new(pid: u32, memory: Memory, layout: Layout, runtime: u64) -> Self {
        Self { memory, layout, codes: Codes::default(), runtime, threads: Mutex::new(Threads::new(pid)) }
    }
}

struct Walk<'a, 'pages> {
    probe: &'a FrameProbe,
    pages: &'a mut Pages<'pages>,
    now: Instant,
}

/// Where a thread state's frames begin.
#[derive(Clone, Copy)]
struct Innermost {
    frame: u64,
    /// In the versions that have them.
    activation: u64,
}

impl Walk<'_, '_> {
    fn thread(&mut self, tid: u32, out: &mut Vec<u64>) -> Option<()> {
        let running = self.running_states(tid)?;
        if let [only] = running[..] {
            return self.frames(only, out);
        }
        // One interpreter has called another. The inner one's anchors are lower on the stack.
        let mut parts = Vec::new();
        for innermost in running {
            let mut words = Vec::new();
            self.frames(innermost, &mut words)?;
            let first_call = Item::anchors_in(&words).next();
            if let Some(anchor) = first_call {
                parts.push((anchor?, words));
            }
        }
        parts.sort_unstable();
        out.extend(parts.into_iter().flat_map(|(_, words)| words));
        Some(())
    }

    fn running_states(&mut self, tid: u32) -> Option<Vec<Innermost>> {
        let FrameProbe { memory, layout, runtime, threads, .. } = self.probe;
        let first_interpreter = memory.u64(runtime.wrapping_add(layout.lists.first_interpreter))?;
        let lock = || threads.lock().unwrap_or_else(PoisonError::into_inner);
        if lock().is_current(first_interpreter, self.now) {
            let states = lock().states_of(tid)?;
            let running = self.running_among(&states);
            if !running.is_empty() {
                return Some(running);
            }
        }
        lock().scan(self.pages, &layout.lists, first_interpreter);
        let states = lock().states_of(tid)?;
        Some(self.running_among(&states))
    }

    fn running_among(&mut self, states: &[ThreadState]) -> Vec<Innermost> {
        states.iter().filter_map(|state| self.innermost(state)).collect()
    }

    fn innermost(&mut self, state: &ThreadState) -> Option<Innermost> {
        let layout = &self.probe.layout;
        self.pages.word(state.address, layout.lists.pthread).filter(|&pthread| pthread == state.pthread)?;
        let pointer = self.pages.word(state.address, layout.lists.innermost)?;
        let frame = match layout.frame.activation {
            Some(fields) => self.pages.word(pointer, fields.innermost)?,
            None => pointer,
        };
        (!self.is_end(frame)?).then_some(Innermost { frame, activation: pointer })
    }

    /// From 3.15 on, a thread state's frames end in one that runs nothing and belongs to no call.
    fn is_end(&mut self, frame: u64) -> Option<bool> {
        let layout = &self.probe.layout;
        let may_be_base = frame != 0 && layout.minor >= 15 && self.pages.word(frame, layout.frame.previous)? == 0;
        Some(frame == 0 || may_be_base && self.is_shim(frame)?)
    }

    fn is_shim(&mut self, frame: u64) -> Option<bool> {
        match self.probe.layout.frame.entry {
            Entry::Shim { owner } => Some(self.pages.byte(frame, owner)? >= FIRST_SHIM_OWNER),
            _ => Some(false),
        }
    }

    fn frames(&mut self, innermost: Innermost, out: &mut Vec<u64>) -> Option<()> {
        let fields = self.probe.layout.frame;
        let Innermost { mut frame, mut activation } = innermost;
        // A cycle leads back to this frame, which moves on at each power of two.
        let mut milestone = frame;
        for count in 1..=MAX_FRAMES {
            let previous = self.pages.word(frame, fields.previous)?;
            let is_shim = self.is_shim(frame)?;
            if !is_shim {
                self.frame(frame, out)?;
            }
            let is_entry = match fields.entry {
                Entry::EachFrame => true,
                Entry::Flag(flag) => self.pages.byte(frame, flag)? != 0,
                Entry::Shim { .. } => is_shim,
            };
            if is_entry {
                let anchor = match fields.activation {
                    Some(_) => Some(self.leave(&mut activation, previous)?),
                    None => is_shim.then_some(frame),
                };
                out.extend(Item::Call { anchor }.words());
            }
            if self.is_end(previous)? {
                return is_entry.then_some(());
            }
            if previous == milestone {
                return None;
            }
            if count.is_power_of_two() {
                milestone = previous;
            }
            frame = previous;
        }
        None
    }

    /// Steps to the outer activation, and returns the one that it has left. The loop publishes an activation before it
    /// has linked its frames, so the two ways to the caller's frame must agree.
    fn leave(&mut self, activation: &mut u64, caller: u64) -> Option<u64> {
        let fields = self.probe.layout.frame.activation?;
        let outer = self.pages.word(*activation, fields.previous)?;
        (self.pages.word(outer, fields.innermost)? == caller).then(|| std::mem::replace(activation, outer))
    }

    fn frame(&mut self, frame: u64, out: &mut Vec<u64>) -> Option<()> {
        let FrameProbe { layout, codes, .. } = self.probe;
        let address = self.pages.word(frame, layout.frame.code)? & !TAG_BITS;
        let sighting = codes.sight(self.pages, layout, address, self.now)?;
        if !sighting.is_hidden {
            let offset = self.offset(frame, &sighting).unwrap_or(i64::MAX);
            let is_assumed = sighting.read_at != self.now;
            out.extend(Item::Frame(ProbedFrame { code: sighting.id, is_assumed, offset }).words());
        }
        Some(())
    }

    fn offset(&mut self, frame: u64, sighting: &Sighting) -> Option<i64> {
        let FrameProbe { layout, codes, .. } = self.probe;
        let Some(instructions) = layout.code.instructions else {
            let unit = if layout.minor == 9 { 1 } else { 2 };
            return Some(unit * i64::from(self.pages.int(frame, layout.frame.instruction)?));
        };
        let instruction = self.pages.word(frame, layout.frame.instruction)?;
        let copy = layout.frame.copy.map_or(Some(0), |copy| self.pages.int(frame, copy))?;
        let start = match copy {
            0 => sighting.address.wrapping_add(instructions),
            _ => codes.copy(self.pages, layout, sighting, copy.try_into().ok()?, instruction)?,
        };
        // A frame that has not begun may point to the unit before its first.
        Some(instruction.wrapping_sub(start).cast_signed()).filter(|&offset| offset >= -2)
    }
}
