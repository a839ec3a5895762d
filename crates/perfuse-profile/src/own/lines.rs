//! The hottest lines of the user's code.

use super::CodeKind;
use crate::code::FrameEntry;
use crate::intern::NONE;
use crate::model::Profile;
use crate::text::percent;
use crate::weight::{Scale, Weight, WeightError};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A line of the user's code, or a function whose lines are unknown.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OwnLine {
    /// Its part of the profile from 0 to 100, with the libraries, runtimes and kernel code that it calls.
    pub percent: f64,
    /// The function. If several have code on the line, the costliest.
    pub symbol: String,
    /// The path of the source file, if there is debug info.
    pub file: Option<String>,
    /// The line in it. A compiler leaves some code without one.
    pub line: Option<u32>,
    /// Its text, unless the source is missing or is not the one that was built.
    pub text: Option<String>,
}

/// A frame of the user's, in a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Site {
    frame: FrameEntry,
    module: u32,
}

impl Profile {
    /// The `most` costliest lines of the [user's own code](crate::OwnCode), costliest first. Each sample counts for the
    /// innermost such line in its stack. It needs [`Options::lines`](crate::Options::lines).
    pub fn own_lines(&self, weight: Weight, most: usize) -> Result<Vec<OwnLine>, WeightError> {
        let scale = Scale::new(self, weight)?;
        let innermost = self.innermost_own_sites();
        let mut whole = 0u64;
        let mut costs = FxHashMap::<Site, u64>::default();
        for entry in &self.entries {
            let cost = scale.of(entry);
            whole = whole.saturating_add(cost);
            if let Some(site) = innermost[entry.stack as usize].filter(|_| cost > 0) {
                let sum = costs.entry(site).or_default();
                *sum = sum.saturating_add(cost);
            }
        }
        let lines = merge_by_line(costs).into_iter().take(most);
        Ok(lines.map(|(site, cost)| self.own_line(site, percent(cost, whole))).collect())
    }

    /// One for each stack.
    fn innermost_own_sites(&self) -> Vec<Option<Site>> {
        let kinds = self.kinds();
        let mut sites = Vec::with_capacity(self.nodes.len());
        for node in self.nodes.iter() {
            let module = self.code.locations[node.location as usize].module;
            let mut frames = self.code.frames_at(node.location).iter();
            let own = frames.find(|frame| kinds[frame.function as usize] == CodeKind::Own);
            let of_callers = sites.get(node.parent as usize).copied().flatten();
            sites.push(own.map(|&frame| Site { frame, module }).or(of_callers));
        }
        sites
    }

    fn own_line(&self, Site { frame, module }: Site, percent: f64) -> OwnLine {
        let line = Some(frame.line).filter(|&line| line != 0);
        let source = self.code.source(module, frame.file);
        let text = || Some(source?.read()?.lines().nth(line? as usize - 1)?.to_owned());
        OwnLine {
            percent,
            symbol: self.titles[frame.function as usize].anywhere.to_string(),
            file: self.code.strings.get(frame.file).map(String::from),
            line,
            text: text(),
        }
    }
}

/// Adds up the closures and instances that share a line under the costliest of them, and orders the lines by cost.
fn merge_by_line(costs: FxHashMap<Site, u64>) -> Vec<(Site, u64)> {
    let by_cost = |&(site, cost): &(Site, u64)| (Reverse(cost), site);
    let mut sites: Vec<_> = costs.into_iter().collect();
    sites.sort_unstable_by_key(by_cost);
    let mut lines = FxHashMap::default();
    for (site, cost) in sites {
        let has_line = site.frame.file != NONE && site.frame.line != 0;
        let key = if has_line { FrameEntry { function: NONE, ..site.frame } } else { site.frame };
        let (_, sum) = lines.entry(key).or_insert((site, 0u64));
        *sum = sum.saturating_add(cost);
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.sort_unstable_by_key(by_cost);
    lines
}
