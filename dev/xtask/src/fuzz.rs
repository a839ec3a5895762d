//! A brief run of each fuzz target, guided by coverage, on stable Rust. Without a sanitizer it finds panics, hangs and
//! runaway allocations.

use crate::process::{self, cargo, command};
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::Path;
use std::process::Command;

/// What cargo-fuzz passes for coverage, less the sanitizer, which alone needs a nightly compiler.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// The bounds count inputs and not seconds, so that a slow machine tries as much as a fast one.
const BOUNDS: &str = "-seed=1 -max_len=8192 -timeout=60 -rss_limit_mb=2048 -reload=0";

const EVENT_SEEDS: &[&str] = &[
    "{cycles:ppu,LLC-load-misses,r1c2}:W",
    "cpu_core/loads,ldlat=0x1e,name='a b'/k",
    "topdown-retiring,slots",
    "sched:t*/period=3/",
    "mem:0x1000/8:w",
];

pub(crate) fn run() -> Result<()> {
    let host = process::read(&mut command("rustc --print host-tuple"))?;
    // With a named target, build scripts are compiled without the flags.
    let mut build =
        cargo(&format!("build --locked --manifest-path fuzz/Cargo.toml --target-dir target/fuzz --target {host}"));
    for target in process::build(build.env("RUSTFLAGS", COVERAGE))? {
        let folder = process::fresh_folder(&format!("fuzz/runs/{}", target.name))?;
        let corpus = folder.join("corpus");
        fs::create_dir(&corpus)?;
        let runs = prepare(&target.name, &corpus)?;
        let mut fuzzer = Command::new(&target.path);
        fuzzer.args(BOUNDS.split(' ')).arg(format!("-runs={runs}")).arg(corpus);
        let done = testkit::finish(fuzzer.current_dir(&folder).env("TMPDIR", &folder));
        if !done.status.success() {
            bail!("{}\n{} failed on an input that is kept in {}", done.stderr, target.name, folder.display());
        }
        let totals = done.stderr.lines().rfind(|line| line.contains("DONE")).context("the fuzzer gave no totals")?;
        println!("{}: {totals}", target.name);
    }
    Ok(())
}

/// Writes a target's first inputs, and returns how many it is to try.
fn prepare(target: &str, corpus: &Path) -> Result<u32> {
    match target {
        "events" => {
            for (number, seed) in EVENT_SEEDS.iter().enumerate() {
                fs::write(corpus.join(number.to_string()), seed)?;
            }
            Ok(5_000)
        }
        "reader" => {
            for entry in fs::read_dir("crates/perfuse-data/tests/it")? {
                let entry = entry?;
                if entry.path().extension().is_some_and(|extension| extension == "data") {
                    fs::copy(entry.path(), corpus.join(entry.file_name()))?;
                }
            }
            Ok(10_000)
        }
        "records" => Ok(100_000),
        _ => bail!("give the fuzz target {target} its seeds in {}", file!()),
    }
}
