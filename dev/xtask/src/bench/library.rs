//! The libraries beside their peers.

use super::{Bench, medians};
use crate::process::{self, cargo, command, root};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use testkit::{Goal, figure};

/// Runs a program of `dev/peers`, which prints its own figures.
pub(super) fn peer(name: &str, args: &[PathBuf]) -> Result<()> {
    let mut run = cargo(&format!("run --quiet --release --manifest-path dev/peers/Cargo.toml --bin {name}"));
    let features = match name {
        "inprocess" | "snapshot" => Some("--features=inprocess"),
        "unwind" => Some("--features=stacks"),
        _ => None,
    };
    process::run(run.args(features).arg("--").args(args))
}

/// Builds an empty crate that depends on `perfuse`, for counting alone and with its default features, and one that depends on perf-event-open.
pub(super) fn cold_build(_: &Bench) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let user = |name: &str, dependency: String| -> Result<_> {
        let folder = tempfile::tempdir_in(&outside)?.keep();
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("src/lib.rs"), "")?;
        let manifest =
            format!("[package]\nname = \"user\"\nedition = \"2024\"\n[dependencies]\n{name} = {dependency}\n");
        fs::write(folder.join("Cargo.toml"), manifest)?;
        let tree = process::read(cargo("tree --quiet --prefix none --edges normal,build").current_dir(&folder))?;
        let crates = tree.lines().skip(1).filter_map(|line| line.split(' ').next()).collect::<BTreeSet<_>>().len();
        let mut build = command("sh -c");
        build.arg("rm -rf target && cargo build --quiet --release").current_dir(folder);
        Ok((crates, build))
    };
    let path = root().join("crates/perfuse");
    let (our_crates, ours) = user("perfuse", format!("{{ path = {path:?} }}"))?;
    let (_, lean) = user("perfuse", format!("{{ path = {path:?}, default-features = false }}"))?;
    let (their_crates, theirs) = user("perf-event-open", "\"0.7\"".into())?;
    figure(
        "crates, itself included",
        our_crates as f64,
        Goal::AtMost(10.0),
        &format!("perf-event-open: {their_crates}"),
    );
    let [ours, lean, theirs] = medians(3, [ours, lean, theirs])?;
    let rows = [
        ("cold release build for counting alone ÷ perf-event-open's", lean, Goal::AtMost(1.0)),
        ("the same with the default features: sampling, event syntax, `measure`, uprobes", ours, Goal::None),
    ];
    for (what, ours, goal) in rows {
        let detail = format!("{:.1} s ({:.1} s of CPU); {:.1} s ({:.1})", ours.wall, ours.cpu, theirs.wall, theirs.cpu);
        figure(what, ours.wall / theirs.wall, goal, &detail);
    }
    Ok(())
}
