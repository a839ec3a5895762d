//! The tests on this machine.

use crate::process::{self, Artifact, Kind, cargo, command};
use crate::results::Results;
use anyhow::Result;
use std::process::Command;

/// Which tests to run.
pub(crate) struct Selection<'a> {
    package: Option<&'a str>,
    pub(crate) words: &'a [&'a str],
}

impl<'a> Selection<'a> {
    pub(crate) fn parse(args: &'a [&'a str]) -> Self {
        match args {
            ["-p", package, words @ ..] => Self { package: Some(package), words },
            words => Self { package: None, words },
        }
    }

    pub(crate) fn has(&self, package: &str) -> bool {
        self.package.is_none_or(|wanted| wanted == package)
    }

    pub(crate) fn is_all(&self) -> bool {
        self.package.is_none() && self.words.is_empty()
    }
}

/// Everything is built with one set of features, so that no crate is compiled twice.
const ALL: &str = "--workspace --all-features";

pub(crate) fn build() -> Result<Vec<Artifact>> {
    process::build(&mut cargo(&format!("test --no-run {ALL}")))
}

pub(crate) fn run(selection: &Selection) -> Result<()> {
    let mut results = Results::default();
    for artifact in build()?.iter().filter(|artifact| selection.has(&artifact.package)) {
        let package = &artifact.package;
        match artifact.kind {
            Kind::UnitTests | Kind::IntegrationTests => {
                println!("== {package}: {}", if artifact.kind == Kind::UnitTests { "unit tests" } else { "tests" });
                follow(Command::new(&artifact.path).args(selection.words), package, &mut results)?;
            }
            Kind::Example if selection.words.iter().all(|word| artifact.name.contains(word)) => {
                let folder = tempfile::tempdir()?;
                let done = testkit::finish(command("timeout 60").arg(&artifact.path).current_dir(folder.path()));
                if !done.status.success() {
                    println!("{}{}", done.stdout, done.stderr);
                }
                let verdict = if done.status.success() { "ok" } else { "FAILED" };
                results.line(package, &format!("test example {} ... {verdict}", artifact.name));
            }
            _ => {}
        }
    }
    if selection.is_all() {
        println!("== doc tests");
        follow(
            &mut cargo(&format!("test --quiet --doc --no-fail-fast {ALL} -- --format=pretty")),
            "doc",
            &mut results,
        )?;
    }
    results.finish(selection.is_all().then_some("host"))
}

/// Runs a test binary. One that fails without naming a test is a failure too.
pub(crate) fn follow(tests: &mut Command, package: &str, results: &mut Results) -> Result<()> {
    let before = results.failures();
    let status = process::follow(tests, |line| results.line(package, line))?;
    if !status.success() && results.failures() == before {
        results.fail(format!("{package}: {status}"));
    }
    Ok(())
}
