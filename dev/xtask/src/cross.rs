//! Rust for other targets. Their standard libraries are compiled here, once, from conda-forge's copy of the source.

use crate::process::{self, cargo, command};
use crate::setup;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// One target for each Linux ABI that Rust has, apart from the host's.
const LINUX: &[&str] = &[
    "aarch64-unknown-linux-gnu",
    "armv7-unknown-linux-gnueabihf",
    "i686-unknown-linux-gnu",
    "loongarch64-unknown-linux-gnu",
    "mips-unknown-linux-gnu",
    "mips64el-unknown-linux-gnuabi64",
    "powerpc-unknown-linux-gnu",
    "powerpc64-unknown-linux-gnu",
    "powerpc64le-unknown-linux-gnu",
    "riscv64gc-unknown-linux-gnu",
    "s390x-unknown-linux-gnu",
    "sparc64-unknown-linux-gnu",
    "x86_64-unknown-linux-gnux32",
];

/// How much of the standard library is wanted.
#[derive(Clone, Copy, Debug)]
enum Library {
    CoreToCheck,
    StdToCheck,
    StdToLink,
}

/// Type-checks the bindings for every architecture, and the crates that promise it for another operating system.
pub(crate) fn check_all() -> Result<()> {
    let linux = LINUX.iter().map(|target| (*target, Library::CoreToCheck, "-p perfuse-sys"));
    let portable = "-p perfuse-records -p perfuse-data --no-default-features";
    for (target, library, packages) in linux.chain([("x86_64-pc-windows-gnu", Library::StdToCheck, portable)]) {
        let mut check = cargo(&format!("check --quiet {packages} --target-dir target/cross"));
        aim(&mut check, target, library, &[])?;
        process::run(&mut check)?;
        println!("{target}: compiles");
    }
    Ok(())
}

/// Makes a cargo command build static programs for `target`, with Debian's `PREFIX-gcc`.
pub(crate) fn link_for(cargo: &mut Command, target: &str, prefix: &str) -> Result<()> {
    cargo.env(format!("CC_{target}"), format!("{prefix}-gcc")).env(format!("AR_{target}"), format!("{prefix}-ar"));
    aim(cargo, target, Library::StdToLink, &["-Ctarget-feature=+crt-static", &format!("-Clinker={prefix}-gcc")])
}

fn aim(cargo: &mut Command, target: &str, library: Library, flags: &[&str]) -> Result<()> {
    let mut flags: Vec<String> = flags.iter().map(|flag| flag.to_string()).collect();
    let installed = process::read(command("rustc --print target-libdir --target").arg(target))?;
    if !Path::new(installed.trim()).exists() {
        flags.push(format!("--sysroot={}", sysroot(target, library)?.display()));
    }
    cargo.args(["--target", target]).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(())
}

fn sysroot(target: &str, library: Library) -> Result<PathBuf> {
    let version = process::read(&mut command("rustc --version"))?;
    let version = version.split(' ').nth(1).context("rustc names no version")?;
    process::cached(&format!("sysroots/{version}-{target}-{library:?}"), |sysroot| {
        let source = source(version)?;
        let (job, extension) = match library {
            Library::CoreToCheck => ("check -p alloc", "rmeta"),
            Library::StdToCheck => ("check -p sysroot --features panic-unwind", "rmeta"),
            Library::StdToLink => ("build -p sysroot --features panic-unwind,backtrace", "rlib"),
        };
        let work = tempfile::tempdir()?;
        let mut build = cargo(&format!("{job} --quiet --release --target {target}"));
        build.current_dir(source).arg("--target-dir").arg(work.path()).env("RUSTC_BOOTSTRAP", "1");
        build.env("CARGO_ENCODED_RUSTFLAGS", "-Zforce-unstable-if-unmarked\x1f--cap-lints=allow\x1f-Copt-level=1");
        process::run(&mut build)?;
        let destination = sysroot.join("lib/rustlib").join(target).join("lib");
        fs::create_dir_all(&destination)?;
        for entry in fs::read_dir(work.path().join(target).join("release/deps"))? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|found| found == extension) {
                fs::copy(entry.path(), destination.join(entry.file_name()))?;
            }
        }
        Ok(())
    })
}

/// The source of the standard library, set to build no shared library, which would take the target's linker.
fn source(version: &str) -> Result<PathBuf> {
    process::cached(&format!("sysroots/{version}-source"), |copy| {
        let original = setup::conda(&format!("rust-src={version}"))?.join("lib/rustlib/src/rust/library/.");
        process::run(command("cp -r").arg(original).arg(copy))?;
        let manifest = copy.join("std/Cargo.toml");
        Ok(fs::write(&manifest, fs::read_to_string(&manifest)?.replace("\"dylib\", ", ""))?)
    })
}
