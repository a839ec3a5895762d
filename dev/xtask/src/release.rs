//! Checks that the crates can be installed as users will get them.

use crate::process::{self, cargo, root};
use crate::setup;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Type-checks the published crates with the Rust that their manifests name.
pub(crate) fn check_oldest_rust() -> Result<()> {
    let manifest = fs::read_to_string("Cargo.toml")?;
    let version = manifest.lines().find_map(|line| line.strip_prefix("rust-version = ")).context("no rust-version")?;
    let tools = setup::conda(&format!("rust={}", version.trim_matches('"')))?.join("bin");
    let mut check = cargo("check --quiet --locked --all-features --target-dir target/msrv");
    check.env("RUSTC", tools.join("rustc")).env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc");
    process::run(&mut check)?;
    println!("the crates compile with Rust {version}");
    Ok(())
}

/// Installs the command from the last commit, by a git URL, and from the `.crate` files alone.
pub(crate) fn check_install() -> Result<()> {
    let outside = tempfile::tempdir()?;
    // Cargo takes what it has built of another commit for up to date.
    for entry in fs::read_dir("crates")? {
        process::run(cargo("clean --quiet --target-dir target/install --package").arg(entry?.file_name()))?;
    }
    let install = |name: &str, source: &dyn Fn(&mut Command)| -> Result<()> {
        let prefix = outside.path().join(name);
        let mut install = cargo("install --quiet --debug --config profile.dev.debug=false --root");
        install.arg(&prefix).arg("--target-dir").arg(root().join("target/install")).current_dir(outside.path());
        source(&mut install);
        process::run(&mut install)?;
        check_installed(&prefix.join("bin"))?;
        println!("installs from {name}");
        Ok(())
    };
    install("git", &|cargo| {
        cargo.args(["--locked", "perfuse-cli", "--git", &format!("file://{}", root().display())]);
    })?;

    let packaged = process::fresh_folder("packaged")?;
    process::run(cargo("package --quiet --no-verify --allow-dirty --target-dir").arg(&packaged))?;
    let version = env!("CARGO_PKG_VERSION");
    let unpacked = |name: &str| outside.path().join(format!("{name}-{version}"));
    // Until the crates are published, this stands in for the registry.
    let mut patches = String::from("[patch.crates-io]\n");
    for entry in fs::read_dir("crates")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let file = packaged.join(format!("package/{name}-{version}.crate"));
        process::run(process::command("tar -xzf").arg(file).current_dir(outside.path()))?;
        for needed in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(unpacked(&name).join(needed).exists(), "{name} is packaged without {needed}");
        }
        patches += &format!("{name} = {{ path = {:?} }}\n", unpacked(&name));
    }
    fs::write(outside.path().join("patches.toml"), patches)?;
    install("packages", &|cargo| {
        cargo.args(["--locked", "--config", "patches.toml", "--path"]).arg(unpacked("perfuse-cli"));
    })
}

fn check_installed(bin: &Path) -> Result<()> {
    let counts =
        process::read(Command::new(bin.join("perfuse")).args(["stat", "--format", "json", "-o", "-", "true"]))?;
    ensure!(counts.contains("page-faults"), "the installed command printed {counts}");
    process::read(Command::new(bin.join("cargo-perfuse")).args(["perfuse", "--help"])).map(drop)
}
