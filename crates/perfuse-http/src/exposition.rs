//! Prometheus's text format.

use perfuse_records::doubt::Doubt;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

pub(crate) const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A label's name and value.
pub(crate) type Label<'a> = (&'static str, &'a str);

/// Metrics, which may be added in any order.
#[derive(Debug, Default)]
pub(crate) struct Exposition {
    /// The lines of each family, by its name.
    families: BTreeMap<String, String>,
}

/// A family of series.
#[derive(Debug)]
pub(crate) struct Family<'a> {
    name: &'a str,
    lines: &'a mut String,
}

impl Exposition {
    pub(crate) fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "counter", help)
    }

    pub(crate) fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "gauge", help)
    }

    #[cfg(feature = "inprocess")]
    pub(crate) fn histogram<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "histogram", help)
    }

    fn family<'a>(&'a mut self, name: &'a str, kind: &str, help: &str) -> Family<'a> {
        let head = || format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        Family { name, lines: self.families.entry(name.into()).or_insert_with(head) }
    }

    pub(crate) fn samples(&mut self, taken: u64, lost: u64) {
        self.counter("perfuse_samples_total", "Samples that were taken.").add(&[], taken);
        self.counter("perfuse_lost_samples_total", "Samples that found no room.").add(&[], lost);
    }

    pub(crate) fn doubts(&mut self, doubts: &[Doubt]) {
        let mut family = self.gauge("perfuse_doubt", "A reason to doubt the figures, by its code in the manual.");
        let codes: BTreeSet<_> = doubts.iter().map(|doubt| doubt.kind.code()).collect();
        codes.into_iter().for_each(|code| family.add(&[("code", code)], 1));
    }

    pub(crate) fn into_text(self) -> String {
        self.families.into_values().collect()
    }
}

impl Family<'_> {
    pub(crate) fn add(&mut self, labels: &[Label], value: impl fmt::Display) {
        self.add_part("", labels, value);
    }

    /// Adds a series whose name has a suffix, as those of a histogram do. An empty label is the same as none.
    pub(crate) fn add_part(&mut self, suffix: &str, labels: &[Label], value: impl fmt::Display) {
        let given = labels.iter().filter(|(_, text)| !text.is_empty());
        let pairs: Vec<_> = given.map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let braces = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        _ = writeln!(self.lines, "{}{suffix}{braces} {value}", self.name);
    }
}

/// Prometheus's parser takes a NUL for the end of its input, and has no escape for one.
fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\0', "\u{2400}")
}

pub(crate) fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}
