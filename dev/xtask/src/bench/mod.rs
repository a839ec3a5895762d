//! The benchmarks. Each prints rows of a Markdown table through [`testkit::figure`].

mod annotate;
#[allow(clippy::module_inception, reason = "named after the subcommand, like its neighbours")]
mod bench;
mod explain;
mod forbidden;
mod inputs;
mod languages;
mod large;
mod last_release;
mod library;
mod measure;
mod overhead;
mod producer;
mod programs;
mod record;
mod report;
mod script;
mod serve;
mod stat;
mod threads;
mod top;
mod verdicts;
mod viewer;
mod wide;

use crate::process::{self, cargo, root};
use anyhow::{Context, Result, ensure};
use measure::{Usage, measure, medians};
use std::path::PathBuf;
use std::process::Command;

type Benchmark = fn(&Bench) -> Result<()>;

const ALL: &[(&str, Benchmark)] = &[
    ("stat", stat::run),
    ("record", record::run),
    ("threads", threads::run),
    ("programs", programs::run),
    ("large", large::memory),
    ("unwind", large::unwinding),
    ("release", last_release::run),
    ("overhead", overhead::run),
    ("forbidden", forbidden::run),
    ("waits", explain::waits),
    ("latency", explain::latency),
    ("heap", explain::heap),
    ("python", languages::python::run),
    ("java", languages::java::run),
    ("javascript", languages::javascript::run),
    ("report", report::run),
    ("wide", wide::run),
    ("annotate", annotate::run),
    ("script", script::run),
    ("viewer", viewer::run),
    ("top", top::run),
    ("serve", serve::run),
    ("layer", serve::layer),
    ("producer", producer::run),
    ("bench", bench::run),
    ("verdicts", verdicts::run),
    ("read", |_| library::peer("read", &[])),
    ("drain", |_| library::peer("drain", &[])),
    ("section", |_| library::peer("section", &[])),
    ("inprocess", |_| library::peer("inprocess", &[])),
    ("snapshot", |_| library::peer("snapshot", &[])),
    ("allocator", |_| library::peer("allocator", &[])),
    ("walk", |bench| library::peer("walk", &[bench.million_samples()?])),
    ("build", library::cold_build),
];

pub(crate) fn names() -> String {
    ALL.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
}

pub(crate) fn run(wanted: &[&str]) -> Result<()> {
    for name in wanted {
        ensure!(ALL.iter().any(|(known, _)| known == name), "the benchmarks are {}", names());
    }
    let perfuse = match std::env::var_os("PERFUSE_BINARY") {
        Some(path) => path.into(),
        None => {
            process::run(&mut cargo("build --quiet --release --bin perfuse"))?;
            root().join("target/release/perfuse")
        }
    };
    let mut failed = Vec::new();
    for (name, benchmark) in ALL.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
        println!("\n### {name}\n\n| figure | value | target | from |\n|---|---|---|---|");
        let bench = Bench { perfuse: perfuse.clone(), folder: process::fresh_folder("bench/work")? };
        if let Err(error) = benchmark(&bench) {
            eprintln!("xtask: {name}: {error:#}");
            failed.push(*name);
        }
    }
    ensure!(failed.is_empty(), "could not measure: {}", failed.join(" "));
    Ok(())
}

/// What a benchmark works with. Its commands run in `folder`, which starts out empty.
struct Bench {
    /// The release build.
    perfuse: PathBuf,
    folder: PathBuf,
}

impl Bench {
    /// Our command, with arguments that are split at spaces.
    fn perfuse(&self, args: &str) -> Command {
        self.command(self.perfuse.clone(), args)
    }

    /// A peer, such as `perf record -g`, `perf-6.3 report` or `samply import`, split at spaces.
    fn tool(&self, line: &str) -> Result<Command> {
        let (name, args) = line.split_once(' ').unwrap_or((line, ""));
        let program = testkit::which(name).with_context(|| format!("{name} is missing: run `cargo xtask setup`"))?;
        Ok(self.command(program, args))
    }

    fn command(&self, program: PathBuf, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split_whitespace()).current_dir(&self.folder).env("DEBUGINFOD_URLS", "");
        command
    }
}
