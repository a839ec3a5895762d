//! This build beside the last release, on the commands that both have.

use super::{Bench, Usage, measure, medians};
use crate::process::{self, cargo, command, root};
use anyhow::{Context, Result};
use std::process::Command;
use std::{env, fs};
use testkit::{Goal, figure};

/// `PERFUSE_RELEASE` names another commit.
const LAST_RELEASE: &str = "5ad064e";
/// A ratio up to this is within the noise.
const NOISE: f64 = 1.1;

impl Bench {
    /// The last release's command, which is built once from the repository's history.
    pub(super) fn released(&self, args: &str) -> Result<Command> {
        let commit = env::var("PERFUSE_RELEASE").unwrap_or_else(|_| LAST_RELEASE.into());
        let program = root().join(format!("target/bench/perfuse-{commit}"));
        if !program.exists() {
            let source = process::fresh_folder("bench/release")?;
            let archive = source.join("source.tar");
            process::run(command("git archive --output").arg(&archive).arg(&commit).current_dir(root()))?;
            process::run(command("tar -xf source.tar").current_dir(&source))?;
            let built = process::build(cargo("build --locked --release --bin perfuse").current_dir(&source))?;
            fs::rename(&built.first().context("the release has no program")?.path, &program)?;
            fs::remove_dir_all(source)?;
        }
        Ok(self.command(program, args))
    }

    /// The same arguments for this build and for the release.
    fn both(&self, args: &str, program: &[String]) -> Result<[Command; 2]> {
        let mut commands = [self.perfuse(args), self.released(args)?];
        commands.iter_mut().for_each(|command| _ = command.args(program));
        Ok(commands)
    }
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    for (name, program) in bench.real_programs()? {
        recording(bench, name, &program, 999, NOISE)?;
        if name == "rustc" {
            recording(bench, name, &program, 10_000, 1.0 / 3.0)?;
            recording(bench, name, &program, 20_000, 1.0 / 3.0)?;
        }
    }
    for args in ["stat true", "record true"] {
        wall_time(bench, args, 51)?;
    }
    std::os::unix::fs::symlink(bench.million_samples()?, bench.folder.join("million.data"))?;
    for args in ["report", "report -g --no-inline", "report --format firefox -o out.json", "script --no-inline"] {
        wall_time(bench, &format!("{args} -i million.data"), 5)?;
    }
    Ok(())
}

fn recording(bench: &Bench, name: &str, program: &[String], rate: u32, goal: f64) -> Result<()> {
    let [ours, release] = bench.both(&format!("record -F {rate} --"), program)?.map(|mut it| measure(&mut it));
    let (ours, release) = (ours?, release?);
    let describe = |usage: &Usage| {
        let micros = micros_a_sample(usage)?;
        anyhow::Ok(format!("{micros:.1} µs, {:.2} s in all, {:.0} MB", usage.own_cpu, usage.private))
    };
    let detail = format!("{}; {}", describe(&ours)?, describe(&release)?);
    let ratio = micros_a_sample(&ours)? / micros_a_sample(&release)?;
    figure(&format!("{name} at {rate} Hz: the recorder's CPU time for a sample"), ratio, Goal::AtMost(goal), &detail);
    Ok(())
}

fn micros_a_sample(recorder: &Usage) -> Result<f64> {
    let count = recorder.stderr.split_once("wrote ").and_then(|(_, rest)| rest.split(' ').next());
    Ok(recorder.own_cpu * 1e6 / count.context("the recorder does not say what it wrote")?.parse::<f64>()?)
}

fn wall_time(bench: &Bench, args: &str, rounds: usize) -> Result<()> {
    let [ours, release] = medians(rounds, bench.both(args, &[])?)?.map(|usage| usage.wall * 1e3);
    let detail = format!("{ours:.1} ms; {release:.1} ms");
    figure(&format!("`{args}`: wall time"), ours / release, Goal::AtMost(NOISE), &detail);
    Ok(())
}
