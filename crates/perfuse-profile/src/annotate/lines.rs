//! A function's source lines, with the samples of each.

use super::position::Subject;
use super::{Cost, Instruction, Line, Sampled, model};
use crate::code::Code;
use crate::text::printable;
use perfuse_records::doubt::{Doubt, Kind};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A longer run of lines without code is taken to be no part of the function.
const LONGEST_GAP: u32 = 100;

/// All that tells which lines a function has.
pub(super) struct Outline<'a> {
    pub(super) code: &'a Code,
    pub(super) subject: Subject,
    pub(super) sampled: &'a [Sampled],
    pub(super) instructions: &'a [Instruction],
}

/// The sampled locations of one file, by line.
type ByLine<'a> = BTreeMap<u32, Vec<&'a Sampled>>;

impl Outline<'_> {
    pub(super) fn lines(&self, reads_source: bool, doubts: &mut Vec<Doubt>) -> Vec<Line> {
        let mut files = BTreeMap::<&Arc<str>, ByLine>::new();
        for sampled in self.sampled {
            if let Some((file, line)) = sampled.position.file.as_ref().zip(sampled.position.line) {
                files.entry(file).or_default().entry(line).or_default().push(sampled);
            }
        }
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by_key(|(file, _)| !self.is_declared_in(file));

        let mut lines = Vec::new();
        for (file, by_line) in files {
            let source =
                reads_source.then(|| self.read(file, &by_line).map_err(|doubt| doubts.push(*doubt)).ok()).flatten();
            let texts: Vec<_> = source.iter().flat_map(|source| source.lines()).collect();
            for number in self.numbers(file, &by_line, &texts) {
                let sampled = by_line.get(&number).map_or(&[][..], Vec::as_slice);
                lines.push(Line {
                    file: file.clone(),
                    line: number,
                    text: texts.get(number as usize - 1).map(|&text| text.into()),
                    cost: model::sum(sampled.iter().map(|sampled| sampled.cost)),
                    inlined: inlined_at(sampled),
                });
            }
        }
        lines
    }

    fn is_declared_in(&self, file: &Arc<str>) -> bool {
        self.code.functions[self.subject.function as usize].file.as_ref() == Some(file)
    }

    /// The text of a file. The modules that have one function are copies of one build, so any may vouch for it.
    fn read(&self, file: &str, by_line: &ByLine) -> Result<String, Box<Doubt>> {
        let code = self.code;
        let source_at = |sampled: &&Sampled| {
            let mut files = code.frames_at(sampled.location).iter().map(|frame| frame.file);
            let file = files.find(|&number| code.strings.get(number) == Some(file))?;
            Some((code.locations[sampled.location as usize].module, file))
        };
        let sources: BTreeSet<_> = by_line.values().flatten().filter_map(source_at).collect();
        let mut text = Err(Kind::UNVERIFIED_SOURCE);
        for (module, file) in sources {
            text = code.source(module, file).map_or(Err(Kind::UNVERIFIED_SOURCE), |source| source.text());
            if text.is_ok() {
                break;
            }
        }
        text.map_err(|kind| Doubt::new(kind).detail(printable(file)).into())
    }

    /// The lines that have code, and as far as there is text, those between them.
    fn numbers(&self, file: &Arc<str>, by_line: &ByLine, texts: &[&str]) -> BTreeSet<u32> {
        let in_file = self.instructions.iter().filter(|instruction| instruction.file.as_ref() == Some(file));
        let mut numbers: BTreeSet<_> = in_file.filter_map(|it| it.line).chain(by_line.keys().copied()).collect();
        if texts.is_empty() {
            return numbers;
        }
        let declared = self.code.functions[self.subject.function as usize].line.filter(|_| self.is_declared_in(file));
        numbers.extend(declared.filter(|&line| line > 0));
        let known: Vec<_> = numbers.iter().copied().collect();
        for pair in known.windows(2).filter(|pair| pair[1] - pair[0] <= LONGEST_GAP) {
            numbers.extend(pair[0]..pair[1]);
        }
        // Without machine code, only the indentation says where the function ends.
        if self.instructions.is_empty()
            && let [first, .., last] = known[..]
            && let Some(head) = texts.get(first as usize - 1)
        {
            let following = (last..u32::MAX).zip(texts.iter().skip(last as usize)).take(LONGEST_GAP as usize);
            let written = following.filter(|(_, text)| !text.trim().is_empty());
            let end = written.take_while(|(_, text)| indentation(text) > indentation(head)).last();
            numbers.extend(end.into_iter().flat_map(|(before_end, _)| last..=before_end + 1));
        }
        numbers
    }
}

fn indentation(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

fn inlined_at(sampled: &[&Sampled]) -> Vec<Arc<str>> {
    let mut costs = BTreeMap::<&Arc<str>, Cost>::new();
    for sampled in sampled {
        if let Some(call) = sampled.position.inlined.first() {
            *costs.entry(&call.symbol).or_default() += sampled.cost;
        }
    }
    let mut costs: Vec<_> = costs.into_iter().collect();
    costs.sort_by_key(|(_, cost)| Reverse(cost.total_weight));
    costs.into_iter().map(|(symbol, _)| symbol.clone()).collect()
}
