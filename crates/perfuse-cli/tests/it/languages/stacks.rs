//! What the tests of compiled languages ask of a recording.

use crate::common::{folded, report};
use std::collections::HashMap;

/// The folded stacks of `perf.data`, each from its command to its leaf.
#[derive(Debug)]
pub(super) struct Stacks(pub(super) Vec<(Vec<String>, u64)>);

impl Stacks {
    pub(super) fn read() -> Self {
        Self(folded(""))
    }

    pub(super) fn count(&self, holds: impl Fn(&[String]) -> bool) -> u64 {
        self.0.iter().filter(|(frames, _)| holds(frames)).map(|(_, weight)| weight).sum()
    }

    pub(super) fn with(&self, function: &str) -> u64 {
        self.count(|frames| has(frames, function))
    }

    /// Asserts that the last function has samples, that nearly all are whole, and that each whole one has these callers.
    #[track_caller]
    pub(super) fn assert_path(&self, path: &[&str]) {
        let last = *path.last().unwrap();
        let is_whole = |frames: &[String]| is_whole(frames) && !has(frames, "(unknown)");
        let whole = self.count(|frames| is_whole(frames) && has(frames, last));
        let is_right = |frames: &[String]| {
            let mut frames = frames.iter();
            path.iter().all(|function| frames.any(|frame| frame == function))
        };
        let wrong: Vec<_> =
            self.0.iter().filter(|(frames, _)| is_whole(frames) && has(frames, last) && !is_right(frames)).collect();
        assert!(wrong.is_empty(), "{path:?} is not in {wrong:#?}");
        let all = self.with(last);
        assert!(whole >= 10 && 100 * whole >= 90 * all, "{whole} of {all} stacks in {last} are whole");
    }
}

pub(super) fn has(frames: &[String], function: &str) -> bool {
    frames.iter().any(|frame| frame == function)
}

pub(super) fn is_whole(frames: &[String]) -> bool {
    frames[1] != "[truncated]"
}

/// Whether the recording has a doubt of this kind.
pub(super) fn is_doubted(code: &str) -> bool {
    report("")["doubts"].as_array().unwrap().iter().any(|doubt| doubt["code"] == code)
}

/// The number of the first line of a source that has some text.
pub(super) fn line_of(source: &str, text: &str) -> usize {
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}

/// Each function's percentage of the samples.
fn shares(leaves: impl Iterator<Item = (String, u64)>) -> HashMap<String, f64> {
    let mut samples = HashMap::<String, f64>::new();
    leaves.for_each(|(function, count)| *samples.entry(function).or_default() += count as f64);
    let all: f64 = samples.values().sum();
    samples.into_iter().map(|(function, count)| (function, 100.0 * count / all)).collect()
}

/// Asserts that two profilers agree on the top functions. Each gives the functions that its samples end in, with counts.
#[track_caller]
pub(super) fn assert_same_top(ours: impl Iterator<Item = (String, u64)>, theirs: impl Iterator<Item = (String, u64)>) {
    let ours = shares(ours);
    let theirs = shares(theirs);
    let top = |shares: &HashMap<String, f64>, count| {
        let mut functions: Vec<String> = shares.keys().cloned().collect();
        functions.sort_by(|a, b| shares[b].total_cmp(&shares[a]));
        functions.truncate(count);
        functions
    };
    let (our_top, their_top) = (top(&ours, 30), top(&theirs, 10));
    assert!(their_top.iter().filter(|function| our_top.contains(function)).count() >= 6, "{our_top:#?} {their_top:#?}");
    for function in our_top.iter().chain(&their_top) {
        let [ours, theirs] = [&ours, &theirs].map(|shares| shares.get(function).copied().unwrap_or(0.0));
        testkit::assert_near(function, ours, theirs, 3.0);
    }
}
