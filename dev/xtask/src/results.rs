//! What became of each test, in one run and over the host and all guests.

use crate::process::root;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

/// The verdicts of one run, gathered from what the test binaries print.
#[derive(Default)]
pub(crate) struct Results {
    passed: Vec<String>,
    failed: Vec<String>,
    retried: Vec<String>,
    /// Names, by what they need.
    skipped: BTreeMap<String, Vec<String>>,
    last_line: Option<Instant>,
}

impl Results {
    /// Notes a line of output, and shows it unless it is a quick pass or a binary's own summary.
    pub(crate) fn line(&mut self, package: &str, line: &str) {
        // Tests run one after the other, so the time since the last line is that of this line's test.
        let seconds = self.last_line.replace(Instant::now()).map_or(0.0, |last| last.elapsed().as_secs_f64());
        if let Some((name, verdict)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            let name = format!("{package} {}", name.trim_end());
            if let Some(reason) = verdict.strip_prefix("ignored") {
                let reason = reason.trim_matches([' ', ',', '(', ')']);
                let reason = if reason.is_empty() { "marked as ignored" } else { reason };
                self.skipped.entry(reason.into()).or_default().push(name);
            } else if verdict == "ok" {
                if seconds >= 1.0 {
                    println!("{seconds:5.1} s: {name}");
                }
                self.passed.push(name);
            } else {
                println!("{name}: {verdict}");
                self.failed.push(name);
            }
            return;
        } else if line.starts_with("failed try ") {
            self.retried.push(format!("{package}: {line}"));
        } else if line.is_empty()
            || ["running ", "test result: ", "all doctests ran "].iter().any(|start| line.starts_with(start))
        {
            return;
        }
        println!("{line}");
    }

    pub(crate) fn failures(&self) -> usize {
        self.failed.len()
    }

    pub(crate) fn fail(&mut self, what: String) {
        self.failed.push(what);
    }

    /// Prints the totals, and keeps the names for [`check_skips`] if this was a whole run at `place`.
    pub(crate) fn finish(self, place: Option<&str>) -> Result<()> {
        println!();
        self.skipped.iter().for_each(|(need, names)| println!("{:4} skipped: {need}", names.len()));
        self.retried.iter().for_each(|line| println!("{line}"));
        self.failed.iter().for_each(|name| println!("FAILED: {name}"));
        let skipped: Vec<&String> = self.skipped.values().flatten().collect();
        println!("{} passed, {} failed, {} skipped", self.passed.len(), self.failed.len(), skipped.len());
        if let Some(place) = place {
            fs::create_dir_all(folder())?;
            fs::write(folder().join(place), serde_json::to_string(&(&self.passed, &skipped))?)?;
        }
        ensure!(self.failed.is_empty(), "tests failed");
        ensure!(self.passed.len() + skipped.len() > 0, "no test matches");
        Ok(())
    }
}

fn folder() -> PathBuf {
    root().join("target/results")
}

/// Fails for a test that passed nowhere, unless the manual lists it with the hardware that it needs.
pub(crate) fn check_skips() -> Result<()> {
    ensure!(folder().join("host").exists(), "run `cargo xtask test` and the guests first");
    let (mut passed, mut skipped, mut places) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for entry in fs::read_dir(folder())? {
        let entry = entry?;
        let (ran, left): (Vec<String>, Vec<String>) = serde_json::from_slice(&fs::read(entry.path())?)?;
        passed.extend(ran);
        skipped.extend(left);
        places.push(entry.file_name().to_string_lossy().into_owned());
    }
    let manual = fs::read_to_string(root().join("docs/testing.md"))?;
    let (excused, unexcused): (Vec<_>, Vec<_>) =
        skipped.difference(&passed).partition(|name| manual.contains(&format!("| `{name}` |")));
    places.sort();
    println!("over {}:", places.join(", "));
    excused.iter().for_each(|name| println!("needs real hardware: {name}"));
    unexcused.iter().for_each(|name| println!("FAILED: skipped everywhere: {name}"));
    println!("{} passed, {} failed, {} skipped", passed.len(), unexcused.len(), excused.len());
    ensure!(unexcused.is_empty(), "give those tests a place to run, or list them in docs/testing.md");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_is_no_pass_and_an_unknown_verdict_is_a_failure() {
        let mut results = Results::default();
        for line in ["test a   ... ok", "test b ... ignored (needs a PMU)", "test c ... FAILED", "test d ... ?"] {
            results.line("p", line);
        }
        assert_eq!(results.passed, ["p a"]);
        assert_eq!(results.skipped["needs a PMU"], ["p b"]);
        assert_eq!(results.failed, ["p c", "p d"]);
    }
}
