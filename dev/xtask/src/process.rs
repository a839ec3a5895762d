//! Running other programs, and the folders that they work in.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs};

/// The checkout.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down")
}

/// A command from a line that is split at spaces.
pub(crate) fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("a program"));
    command.args(words);
    command
}

/// `cargo` with arguments that are split at spaces.
pub(crate) fn cargo(args: &str) -> Command {
    let mut cargo = command(&format!("cargo {args}"));
    // `cargo run` describes this crate in variables that some build scripts watch, which would make them run again.
    let describes_us = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_us)) {
        cargo.env_remove(name);
    }
    cargo
}

/// A command line without its environment.
fn shown(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Runs a command that must succeed.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{}: {status}", shown(command));
    Ok(())
}

/// Runs a command that must succeed, and returns its output.
pub(crate) fn read(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{}: {}", shown(command), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Hands over each line of a command's output as it comes.
pub(crate) fn follow(command: &mut Command, mut each: impl FnMut(&str)) -> Result<ExitStatus> {
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
    for line in BufReader::new(child.stdout.take().expect("a pipe")).split(b'\n') {
        each(String::from_utf8_lossy(&line?).trim_end());
    }
    Ok(child.wait()?)
}

/// A file that cargo built.
pub(crate) struct Artifact {
    pub(crate) package: String,
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    UnitTests,
    IntegrationTests,
    Example,
    Program,
}

/// Runs a cargo command that builds, and returns the executables in a fixed order.
pub(crate) fn build(cargo: &mut Command) -> Result<Vec<Artifact>> {
    let messages = read(cargo.args(["--quiet", "--message-format=json-render-diagnostics"]))?;
    let artifact = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let kind = match message["target"]["kind"][0].as_str()? {
            "test" => Kind::IntegrationTests,
            _ if message["profile"]["test"] == true => Kind::UnitTests,
            "example" => Kind::Example,
            _ => Kind::Program,
        };
        let package = Path::new(message["manifest_path"].as_str()?).parent()?.file_name()?.to_str()?.into();
        let (name, path) = (message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into());
        Some(Artifact { package, name, kind, path })
    };
    let mut artifacts: Vec<Artifact> = messages.lines().filter_map(artifact).collect();
    artifacts.sort_by_key(|artifact| (artifact.package.clone(), artifact.kind as u8, artifact.name.clone()));
    Ok(artifacts)
}

/// An empty folder under `target`.
pub(crate) fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = root().join("target").join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// A folder of the cache, which `fill` makes once, even if several of us ask at the same time.
pub(crate) fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = testkit::cache_dir().join(name);
    let _lock = lock(&name.replace('/', "-"))?;
    let done = folder.with_file_name(format!("{}.done", name.rsplit('/').next().unwrap_or(name)));
    if !(done.exists() && folder.exists()) {
        eprintln!("xtask: getting {name}");
        _ = fs::remove_file(&done);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        fill(&folder).with_context(|| format!("cannot get {name}"))?;
        fs::write(done, "")?;
    }
    Ok(folder)
}

/// Keeps other runs of this program out until the file is dropped.
pub(crate) fn lock(name: &str) -> Result<fs::File> {
    let folder = testkit::cache_dir().join("locks");
    fs::create_dir_all(&folder)?;
    let file = fs::File::create(folder.join(name))?;
    file.lock()?;
    Ok(file)
}
