//! Following every path through some code.

use super::Code;
use super::instruction::{Flow, Instruction};
use super::state::State;
use crate::cfi::cpu::Cpu;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The paths are given up after this many instructions.
const MAX_STEPS: u32 = 40_000;

/// What to do after an instruction has been looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visit {
    GoOn,
    EndPath,
    Stop,
}

pub(super) struct Paths {
    cpu: &'static Cpu,
    /// What holds where paths fork and meet.
    states: FxHashMap<u64, State>,
    /// These are taken in rounds by rising address, in few of which all states settle.
    pending: BTreeSet<u64>,
    /// Where the round has got to.
    position: u64,
    steps: u32,
}

impl Paths {
    pub(super) fn new(cpu: &'static Cpu, address: u64, state: &State) -> Self {
        let mut paths =
            Self { cpu, states: FxHashMap::default(), pending: BTreeSet::new(), position: address, steps: 0 };
        paths.reach(address, state);
        paths
    }

    pub(super) fn reach(&mut self, address: u64, state: &State) {
        let mut merged = self.states.get(&address).unwrap_or(state).clone();
        merged.merge(state);
        // New code comes first, and a loop that moves the stack pointer must settle before its exit is followed.
        let sp = self.cpu.sp;
        if self.states.get(&address).is_none_or(|known| known.register(sp) != merged.register(sp)) {
            self.position = self.position.min(address);
        }
        if self.states.get(&address) != Some(&merged) {
            self.states.insert(address, merged);
            self.pending.insert(address);
        }
    }

    fn next_pending(&mut self) -> Option<u64> {
        self.position = *self.pending.range(self.position..).next().or(self.pending.first())?;
        self.pending.take(&self.position)
    }

    /// Shows `visit` each instruction with the state before it. Returns whether every path was followed to its end.
    pub(super) fn follow(&mut self, code: &mut Code<'_>, mut visit: impl FnMut(&Instruction, &State) -> Visit) -> bool {
        while let Some(mut address) = self.next_pending() {
            let mut state = self.states[&address].clone();
            loop {
                let mut instruction = code.at(address);
                if matches!(instruction.flow, Flow::Jump(target) if code.elf.plt_at(target).is_some()) {
                    instruction.flow = Flow::TailCall;
                }
                self.steps += 1;
                match visit(&instruction, &state) {
                    Visit::GoOn if self.steps < MAX_STEPS => {}
                    Visit::EndPath => break,
                    _ => return false,
                }
                instruction.effects.iter().for_each(|&effect| state.apply(code.cpu, effect));
                match instruction.flow {
                    Flow::Next | Flow::SystemCall => {}
                    Flow::Call(_) | Flow::IndirectCall => state.pass_call(code.cpu),
                    Flow::Jump(target) => break self.reach(target, &state),
                    Flow::Branch(target) => {
                        self.reach(target, &state);
                        break self.reach(instruction.next, &state);
                    }
                    _ => break,
                }
                address = instruction.next;
                if self.states.contains_key(&address) {
                    break self.reach(address, &state);
                }
            }
        }
        true
    }
}
