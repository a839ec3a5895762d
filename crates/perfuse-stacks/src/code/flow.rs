//! Following every path through some code.

use super::Code;
use super::instruction::{Flow, Instruction};
use super::state::State;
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

#[derive(Default)]
pub(super) struct Paths {
    /// What holds where paths fork and meet.
    states: FxHashMap<u64, State>,
    /// The lowest address comes first, so that a loop has settled before its exit is followed.
    pending: BTreeSet<u64>,
    steps: u32,
}

impl Paths {
    pub(super) fn from(address: u64, state: &State) -> Self {
        let mut paths = Self::default();
        paths.reach(address, state);
        paths
    }

    pub(super) fn reach(&mut self, address: u64, state: &State) {
        let mut merged = state.clone();
        if let Some(known) = self.states.get(&address) {
            merged.clone_from(known);
            merged.merge(state);
            if merged == *known {
                return;
            }
        }
        self.states.insert(address, merged);
        self.pending.insert(address);
    }

    /// Shows `visit` each instruction with the state before it. Returns whether every path was followed to its end.
    pub(super) fn follow(&mut self, code: &mut Code<'_>, mut visit: impl FnMut(&Instruction, &State) -> Visit) -> bool {
        while let Some(mut address) = self.pending.pop_first() {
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
