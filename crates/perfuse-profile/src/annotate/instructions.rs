//! A function's instructions, with the samples that fall in each.

use super::position::{Position, Subject};
use super::{Instruction, Sampled};
use crate::code::Code;
use crate::text::printable;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::Listed;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn list(code: &Code, subject: Subject, sampled: &[Sampled], doubts: &mut Vec<Doubt>) -> Vec<Instruction> {
    let mut by_host = BTreeMap::<u32, Vec<&Sampled>>::new();
    for sampled in sampled {
        by_host.entry(code.function_at(sampled.location)).or_default().push(sampled);
    }
    let mut instructions = Vec::new();
    for mut unlisted in by_host.into_values() {
        // In a profile that is charged to the user's code, an inlined function passes for its own host, wherever it is.
        while !unlisted.is_empty() {
            let Some(listing) = disassemble(code, &unlisted, doubts) else { break };
            let end = listing.last().map_or(0, |last| last.offsets.end);
            let offsets = listing.first().map_or(0, |first| first.offsets.start)..end;
            let is_listed =
                |sampled: &mut &Sampled| offsets.contains(&code.locations[sampled.location as usize].offset);
            let listed: Vec<_> = unlisted.extract_if(.., is_listed).collect();
            if listed.is_empty() {
                break;
            }
            let is_inlined = code.functions[subject.function as usize].start != Some(offsets.start);
            instructions.extend(with_costs(code, Subject { is_inlined, ..subject }, listing, &listed));
        }
        if !subject.is_inlined {
            instructions.extend(sampled_addresses(code, subject, &unlisted));
        }
    }
    instructions.sort_by_key(|instruction| instruction.address);
    let targets: FxHashSet<_> = instructions.iter().filter_map(|instruction| instruction.target).collect();
    for instruction in &mut instructions {
        instruction.is_target = targets.contains(&instruction.address);
    }
    instructions
}

/// The function whose machine code holds the first of these locations, from any copy of its binary that is at hand.
fn disassemble(code: &Code, sampled: &[&Sampled], doubts: &mut Vec<Doubt>) -> Option<Vec<Listed>> {
    let location = |sampled: &&Sampled| &code.locations[sampled.location as usize];
    let modules: BTreeSet<_> = sampled.iter().map(|sampled| location(sampled).module).collect();
    let binary = &code.module_at(sampled[0].location).binary;
    let in_kernel = || format!("{}: the kernel's code is not read", printable(&binary.name));
    let mut doubt = binary.kernel.then(|| Doubt::new(Kind::NO_MACHINE_CODE).detail(in_kernel()));
    let mut instructions = None;
    for disassembler in modules.iter().filter_map(|module| code.disassemblers.get(module)) {
        match disassembler.function_at(location(&sampled[0]).offset) {
            Ok(listing) => {
                instructions = Some(listing.instructions);
                doubt = listing.doubt;
                break;
            }
            Err(reason) => doubt = Some(*reason),
        }
    }
    doubts.extend(doubt.filter(|doubt| !doubts.contains(doubt)));
    instructions
}

fn with_costs(code: &Code, subject: Subject, listing: Vec<Listed>, sampled: &[&Sampled]) -> Vec<Instruction> {
    let mut by_offset = BTreeMap::<u64, Vec<&Sampled>>::new();
    for &sampled in sampled {
        by_offset.entry(code.locations[sampled.location as usize].offset).or_default().push(sampled);
    }
    let annotate = |Listed { offsets, address, text, target, callee, frames, .. }| {
        // A caller's location is the last byte of its call.
        let inside: Vec<_> = by_offset.range(offsets).flat_map(|(_, sampled)| sampled).collect();
        let position = match (subject.position_in(code, &frames), inside.first()) {
            (Some(listed), Some(sampled)) if listed.line == sampled.position.line => listed,
            (_, Some(sampled)) => sampled.position.clone(),
            (listed, None) => listed?,
        };
        let mut instruction = Instruction { text: Some(text), target, callee, ..Instruction::at(address, position) };
        inside.into_iter().for_each(|sampled| instruction.add(sampled));
        Some(instruction)
    };
    listing.into_iter().filter_map(annotate).collect()
}

/// What is known without the code. JIT code gets nothing, as a function's compiled versions are not told apart.
fn sampled_addresses(code: &Code, subject: Subject, sampled: &[&Sampled]) -> Vec<Instruction> {
    let Some(start) = code.functions[subject.function as usize].start else { return Vec::new() };
    let mut by_address = BTreeMap::new();
    for sampled in sampled.iter().filter(|sampled| sampled.cost.samples > 0) {
        let address = code.locations[sampled.location as usize].offset.wrapping_sub(start);
        by_address.entry(address).or_insert_with(|| Instruction::at(address, sampled.position.clone())).add(sampled);
    }
    by_address.into_values().collect()
}

impl Instruction {
    fn at(address: u64, Position { file, line, inlined }: Position) -> Self {
        Self { address, file: file.filter(|_| line.is_some()), line, inlined, ..Self::default() }
    }

    fn add(&mut self, sampled: &Sampled) {
        self.cost += sampled.cost;
        self.locations.push(sampled.location);
    }
}
