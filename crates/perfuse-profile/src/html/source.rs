//! What a page holds only on request: the text of source lines, and machine code.

use super::stacks::Stacks;
use crate::intern::{NONE, Strings};
use crate::model::{Entry, Profile};
use crate::text::printable;
use crate::weight::Scale;
use crate::{Annotation, Annotator, CodeKind, Instruction};
use serde::Serialize;
use std::collections::BTreeMap;

const MOST_LINES: usize = 2000;
const MOST_CHARACTERS: usize = 200;
const MOST_LISTINGS: usize = 50;
/// A function with a smaller percentage of the samples is not worth the time that it takes to list.
const LEAST_LISTED: f64 = 0.1;
/// A longer function keeps only the instructions that are within [`CONTEXT`] of a sampled one.
const MOST_INSTRUCTIONS: usize = 600;
const CONTEXT: usize = 8;
/// How much a line's time in the functions that it calls adds to its heat.
const HEAT_OF_CALLS: f64 = 0.1;

#[derive(Default, Serialize)]
pub(super) struct Source {
    /// The text of the hottest lines, by their numbers in the page.
    lines: BTreeMap<u32, String>,
    /// The hottest functions, by their numbers in the page.
    listings: BTreeMap<u32, Listing>,
}

#[derive(Serialize)]
struct Listing {
    lines: Vec<ListedLine>,
    instructions: Vec<ListedInstruction>,
    /// Of inlined functions.
    names: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ListedLine {
    file: String,
    number: u32,
    text: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedInstruction {
    /// Hexadecimal, as a number of JavaScript's is too small.
    address: String,
    text: Option<String>,
    /// In the listing's lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// In the listing's names, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inlined: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    /// In the page's locations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locations: Vec<u32>,
    /// Whether instructions before it are left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    after_gap: bool,
}

impl Source {
    pub(super) fn new(profile: &Profile, stacks: &Stacks) -> Self {
        Self { lines: hottest_lines(profile, stacks), listings: listings(profile, stacks) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.listings.is_empty()
    }
}

fn share(profile: &Profile, entry: &Entry) -> f64 {
    profile.events[profile.context(entry).event as usize].percent_of(entry.samples, entry.period)
}

/// The positions of the greatest values above zero.
fn hottest(heat: &[f64], most: usize) -> Vec<u32> {
    let mut positions: Vec<u32> = (0..heat.len() as u32).filter(|&position| heat[position as usize] > 0.0).collect();
    positions.sort_by(|&a, &b| f64::total_cmp(&heat[b as usize], &heat[a as usize]));
    positions.truncate(most);
    positions
}

fn quote(text: &str) -> String {
    let text: String = text.trim_end().replace('\t', "    ").chars().take(MOST_CHARACTERS).collect();
    printable(&text).into_owned()
}

/// Their text, where the source that was built can be had.
fn hottest_lines(profile: &Profile, stacks: &Stacks) -> BTreeMap<u32, String> {
    let mut hottest = hottest(&heat_of_lines(profile, stacks), MOST_LINES);
    let source_of = |&line: &u32| (stacks.lines[line].module, stacks.lines[line].file);
    hottest.sort_unstable_by_key(source_of);

    let mut texts = BTreeMap::new();
    for in_file in hottest.chunk_by(|a, b| source_of(a) == source_of(b)) {
        let (module, file) = source_of(&in_file[0]);
        let Some(source) = profile.code.source(module, file).and_then(|file| file.read()) else {
            continue;
        };
        let source: Vec<_> = source.lines().collect();
        for &line in in_file {
            if let Some(text) = source.get(stacks.lines[line].number as usize - 1) {
                texts.insert(line, quote(text));
            }
        }
    }
    texts
}

fn heat_of_lines(profile: &Profile, stacks: &Stacks) -> Vec<f64> {
    let nodes = &stacks.stacks.nodes;
    let mut totals = vec![0.0; nodes.len()];
    let mut of_location = vec![0.0; stacks.site_of.len()];
    for (entry, &leaf) in profile.entries.iter().zip(&stacks.stacks.leaves) {
        totals[leaf as usize] += share(profile, entry);
        of_location[nodes[leaf as usize].value as usize] += share(profile, entry);
    }
    for (index, node) in nodes.iter().enumerate().skip(1).rev() {
        totals[node.parent as usize] += totals[index];
        of_location[node.value as usize] += HEAT_OF_CALLS * totals[index];
    }
    let mut of_line = vec![0.0; stacks.lines.values.len()];
    for (heat, &innermost) in of_location.into_iter().zip(&stacks.site_of) {
        let mut site = innermost;
        while site != NONE {
            if let Some(line) = of_line.get_mut(stacks.sites[site].line as usize) {
                *line += heat;
            }
            site = stacks.sites[site].outer;
        }
    }
    of_line
}

/// By the page's numbers. A sample counts for the function that ran, and for the innermost one of the user's own.
fn heat_of_functions(profile: &Profile, stacks: &Stacks) -> Vec<f64> {
    let items = &stacks.items;
    let mut innermost_own = Vec::with_capacity(stacks.calls.nodes.len());
    for node in &stacks.calls.nodes {
        let is_own = items.code_kind(stacks.functions[node.value]) == Some(CodeKind::Own);
        let above = innermost_own.get(node.parent as usize).copied().flatten();
        innermost_own.push(if is_own { Some(node.value) } else { above });
    }
    let mut heat = vec![0.0; stacks.functions.values.len()];
    for (entry, &leaf) in profile.entries.iter().zip(&stacks.calls.leaves) {
        let running = stacks.functions.find(items.of_function(profile.code.function_at(profile.leaf(entry))));
        for function in running.into_iter().chain(innermost_own[leaf as usize]) {
            heat[function as usize] += share(profile, entry);
        }
    }
    heat
}

fn listings(profile: &Profile, stacks: &Stacks) -> BTreeMap<u32, Listing> {
    // The page weighs the locations itself, by any event.
    let annotator = Annotator::with_scale(profile, &Scale::of_all_samples(profile));
    let list = |function: u32| {
        let item = stacks.functions[function];
        // The addresses of the kernel's instructions, and those in their operands, give away its layout.
        if profile.code.functions[item as usize].binary.kernel && !profile.includes_addresses {
            return None;
        }
        let annotation = annotator.function(item);
        let has_text = annotation.lines.iter().any(|line| line.text.is_some())
            || annotation.instructions.iter().any(|instruction| instruction.text.is_some());
        has_text.then(|| (function, listing(&annotation, stacks)))
    };
    let heat = heat_of_functions(profile, stacks);
    let functions = hottest(&heat, MOST_LISTINGS).into_iter();
    functions.filter(|&function| heat[function as usize] >= LEAST_LISTED).filter_map(list).collect()
}

fn listing(annotation: &Annotation, stacks: &Stacks) -> Listing {
    let Annotation { lines, instructions, doubts, .. } = annotation;
    let line_of: BTreeMap<_, _> =
        lines.iter().enumerate().map(|(index, line)| ((Some(&line.file), Some(line.line)), index)).collect();
    let is_kept = |index: usize| {
        let near = &instructions[index.saturating_sub(CONTEXT)..instructions.len().min(index + CONTEXT + 1)];
        instructions.len() <= MOST_INSTRUCTIONS || near.iter().any(|instruction| !instruction.locations.is_empty())
    };
    let mut names = Strings::default();
    let list = |(index, instruction): (usize, &Instruction)| ListedInstruction {
        address: format!("{:x}", instruction.address),
        text: instruction.text.as_deref().map(quote),
        line: line_of.get(&(instruction.file.as_ref(), instruction.line)).copied(),
        inlined: instruction.inlined.iter().map(|call| names.intern(&call.symbol)).collect(),
        target: instruction.target.map(|address| format!("{address:x}")),
        locations: instruction.locations.iter().filter_map(|&location| stacks.locations.find(location)).collect(),
        after_gap: index > 0 && !is_kept(index - 1),
    };
    let lines = lines.iter().map(|line| ListedLine {
        file: printable(&line.file).into_owned(),
        number: line.line,
        text: line.text.as_deref().map(quote),
    });
    Listing {
        lines: lines.collect(),
        instructions: instructions.iter().enumerate().filter(|&(index, _)| is_kept(index)).map(list).collect(),
        names: names.values.iter().map(|name| quote(name)).collect(),
        notes: doubts.iter().map(|doubt| printable(&doubt.to_string()).into_owned()).collect(),
    }
}
