//! Runs the tests under Debian's kernels in QEMU.

mod guests;
mod image;

use crate::process::{self, Artifact, Kind, cargo, command};
use crate::results::Results;
use crate::test::{self, Selection};
use crate::{cross, setup};
use anyhow::{Context, Result};
use guests::{GUESTS, Guest};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Crates whose every test runs in every guest. Of the others, those tests run that call for one.
const CORE: &[&str] = &["perfuse-sys", "perfuse-records", "perfuse"];
const TIME_LIMIT_SECONDS: u32 = 1200;

pub(crate) fn names() -> String {
    GUESTS.iter().map(|guest| guest.name).collect::<Vec<_>>().join(" ")
}

pub(crate) fn run(name: &str, selection: &Selection) -> Result<()> {
    let guest =
        GUESTS.iter().find(|guest| guest.name == name).with_context(|| format!("the guests are {}", names()))?;
    setup::apt(&["binutils", "cpio", guest.qemu_package])?;
    let artifacts = build(guest)?;
    let work = process::fresh_folder(&format!("lab/{name}"))?;
    let mut script = String::new();
    let mut programs = Vec::new();
    for artifact in &artifacts {
        let (package, core) = (&artifact.package, CORE.contains(&&*artifact.package));
        let flag = match artifact.kind {
            Kind::Program if artifact.name == "perfuse" => None,
            Kind::IntegrationTests if selection.has(package) => Some(if core { "" } else { "--lab" }),
            Kind::UnitTests if selection.has(package) && core && guest.unit_tests => Some("--test-threads=2"),
            _ => continue,
        };
        programs.push(artifact.path.as_path());
        if let Some(flag) = flag {
            writeln!(script, "suite {package} '{}' {flag} {}", artifact.path.display(), selection.words.join(" "))?;
        }
    }
    let initramfs = image::initramfs(guest, &programs, &script, &work)?;
    let mut results = Results::default();
    let exported = boot(guest, &initramfs, &work, &mut results)?;
    if selection.is_all()
        && let Err(error) = open_recordings(&exported, &work, &mut results)
    {
        results.fail(format!("the guest's recordings: {error:#}"));
    }
    results.finish(selection.is_all().then_some(name))
}

fn build(guest: &Guest) -> Result<Vec<Artifact>> {
    let Some(cross) = &guest.cross else { return test::build() };
    setup::apt(&[&format!("gcc-{}", cross.prefix), &format!("libc6-dev-{}-cross", guest.debian)])?;
    let build = |what: &str| {
        let mut cargo = cargo(&format!("test --no-run {what} --features perfuse/tokio,perfuse/tracing"));
        cargo.args(["--target-dir", &format!("target/guests/{}", guest.name)]);
        cargo.args(["--config", "profile.dev.package.zstd-sys.opt-level=0"]);
        cross::link_for(&mut cargo, cross.target, cross.prefix)?;
        process::build(&mut cargo)
    };
    let core: String = CORE.iter().map(|package| format!("-p {package} ")).collect();
    let mut artifacts = build(&format!("{core} -p perfuse-recorder -p perfuse-cli --no-default-features --test it"))?;
    if guest.unit_tests {
        artifacts.extend(build(&format!("{core} --lib"))?);
    }
    Ok(artifacts)
}

/// Follows the console, where `init` marks its own lines with `@@`. Returns the files that tests exported, in hexadecimal.
fn boot(guest: &Guest, initramfs: &Path, work: &Path, results: &mut Results) -> Result<String> {
    let mut qemu = command(&format!(
        "timeout --kill-after=5 {TIME_LIMIT_SECONDS} qemu-system-{} -m 1536 \
         -nodefaults -nic none -display none -monitor none -serial stdio -no-reboot",
        guest.qemu
    ));
    qemu.arg("-kernel").arg(image::kernel(guest)?).arg("-initrd").arg(initramfs);
    qemu.arg("-append").arg(format!("{} quiet panic=-1 cryptomgr.notests", guest.append));
    let (mut console, mut exported, mut package) = (String::new(), String::new(), None);
    let (mut ended, mut failures_before) = (false, 0);
    let status = process::follow(&mut qemu, |line| {
        console.extend([line, "\n"]);
        match line.strip_prefix("@@").and_then(|mark| mark.split_once(' ')) {
            Some(("kernel", release)) => println!("== {}: Linux {release}", guest.name),
            Some(("suite", name)) => {
                println!("== {name}");
                (package, failures_before) = (Some(name.to_owned()), results.failures());
            }
            Some(("status", status)) => {
                let package = package.take().unwrap_or_default();
                if status != "0" && results.failures() == failures_before {
                    results.fail(format!("{package}: exit status {status}"));
                }
            }
            Some(("export", data)) => exported.extend([data, "\n"]),
            Some(("end", _)) => ended = true,
            _ => package.iter().for_each(|package| results.line(package, line)),
        }
    })?;
    fs::write(work.join("console"), &console)?;
    if !ended {
        let lines: Vec<&str> = console.lines().collect();
        println!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        results.fail(format!("the guest died, or hung for {TIME_LIMIT_SECONDS} s ({status})"));
    }
    Ok(exported)
}

/// Has this machine's build read what was recorded in the guest.
fn open_recordings(exported: &str, work: &Path, results: &mut Results) -> Result<()> {
    println!("== the guest's recordings, on this machine");
    let bytes = exported.split_whitespace().map(|byte| u8::from_str_radix(byte, 16));
    fs::write(work.join("export.tgz"), bytes.collect::<Result<Vec<u8>, _>>()?)?;
    process::run(command("tar --warning=no-timestamp -xzf export.tgz").current_dir(work))?;
    let is_cli_test =
        |artifact: &Artifact| artifact.package == "perfuse-cli" && artifact.kind == Kind::IntegrationTests;
    let tests = test::build()?.into_iter().find(is_cli_test).context("the command has no tests")?;
    let mut tests = Command::new(tests.path);
    test::follow(tests.arg("lab::exported").env("PERFUSE_GUEST_EXPORT", work.join("export")), "perfuse-cli", results)
}
