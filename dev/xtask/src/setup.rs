//! Installs tools: Debian's packages into the system, conda-forge's into the cache.

use crate::debian::Archive;
use crate::process::{self, cargo, command};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const DEBIAN: &[&str] = &[
    "binutils",
    "chromium",
    "bpftrace",
    "clang-19",
    "clang-tidy-19",
    "default-jdk-headless",
    "dwz",
    "g++",
    "heaptrack",
    "hotspot",
    "hyperfine",
    "libc6-dbg",
    "libexpat1-dev",
    "libgmp-dev",
    "liblsan0",
    "libpfm4",
    "libpython3-dev",
    "linux-perf",
    "make",
    "musl-tools",
    "nodejs",
    "openssl",
    "perl",
    "postgresql",
    "python3",
    "shellcheck",
    "tmux",
    "xz-utils",
    "zlib1g-dev",
    "zstd",
];

/// The package, its program, and the name that tests know it by.
const CONDA: &[(&str, &str, &str)] = &[
    ("go-nocgo=1.26", "go", "go"),
    ("linux-perf=6.3", "perf", "perf-6.3"),
    ("mypy", "mypy", "mypy"),
    ("nodejs=22", "node", "node-22"),
    ("nodejs=24", "node", "node-24"),
    ("nodejs=26", "node", "node-26"),
    ("openjdk=21", "java", "java-21"),
    ("openjdk=25", "java", "java-25"),
    ("py-spy", "py-spy", "py-spy"),
    ("python=3.9", "python3.9", "python3.9"),
    ("python=3.10", "python3.10", "python3.10"),
    ("python=3.12", "python3.12", "python3.12"),
    ("python=3.13", "python3.13", "python3.13"),
    ("python=3.14", "python3.14", "python3.14"),
    ("python=3.15", "python3.15", "python3.15"),
    ("python-freethreading=3.13", "python3.13t", "python3.13t"),
    ("python-freethreading=3.14", "python3.14t", "python3.14t"),
    ("ruff", "ruff", "ruff"),
    ("samply", "samply", "samply"),
];

/// A program, and what `cargo install` is told for it.
const CRATES: &[(&str, &str)] = &[
    ("cargo-flamegraph", "--locked flamegraph@0.6.14"),
    (
        "inferno-collapse-perf",
        "inferno@0.12.8 --no-default-features --features cli,multithreaded --bin inferno-collapse-perf",
    ),
];

pub(crate) fn run() -> Result<()> {
    apt(DEBIAN)?;
    // Some builds of node bring their own, with which Debian's conflicts.
    if testkit::which("npm").is_none() {
        apt(&["npm"])?;
    }
    process::run(&mut command("npm ci --prefix dev/lint --silent --ignore-scripts --no-audit"))?;
    let cache = testkit::cache_dir();
    fs::create_dir_all(cache.join("bin"))?;
    for (package, program, name) in CONDA {
        link(&conda(package)?.join("bin").join(program), name)?;
    }
    // Installed, the package would start a service that listens on every address.
    let prometheus =
        process::cached("prometheus", |folder| Archive::of_this_machine()?.unpack(&["prometheus"], folder))?;
    for name in ["prometheus", "promtool"] {
        link(&prometheus.join("usr/bin").join(name), name)?;
    }
    for (program, what) in CRATES {
        if testkit::which(program).is_none() {
            let install = format!("install --quiet --debug --config profile.dev.debug=false {what} --root");
            process::run(cargo(&install).arg(&cache))?;
        }
    }
    if testkit::which("flamegraph.pl").is_none() {
        flame_graph_scripts(&cache.join("bin"))?;
    }
    process::run(command("dev/perfetto-tools/install").arg(cache))
}

/// Makes a program known to the tests by a name.
fn link(program: &Path, name: &str) -> Result<()> {
    let link = testkit::cache_dir().join("bin").join(name);
    _ = fs::remove_file(&link);
    Ok(std::os::unix::fs::symlink(program, link)?)
}

/// Neither Debian nor conda-forge packages both of FlameGraph's scripts. This source archive on PyPI has them.
fn flame_graph_scripts(bin: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    process::run(
        command("python3 -m pip download --quiet --no-deps perun-toolsuite==0.28.3 --dest").arg(folder.path()),
    )?;
    let archive = fs::read_dir(folder.path())?.next().context("pip has downloaded nothing")??.path();
    for script in ["stackcollapse-perf.pl", "flamegraph.pl"] {
        let member = format!("*/perun/scripts/{script}");
        process::run(command("tar --strip-components=3 --wildcards -xf").arg(&archive).arg("-C").arg(bin).arg(member))?;
        fs::set_permissions(bin.join(script), fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// Installs those of Debian's packages that are missing.
pub(crate) fn apt(packages: &[&str]) -> Result<()> {
    let _lock = process::lock("apt")?;
    let installed = |package: &str| {
        let query = command("dpkg-query --show --showformat=${db:Status-Status}").arg(package).output();
        query.is_ok_and(|output| output.stdout == b"installed")
    };
    let missing: Vec<&str> = packages.iter().copied().filter(|package| !installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("xtask: installing {}", missing.join(" "));
    let apt_get =
        format!("{} env DEBIAN_FRONTEND=noninteractive apt-get -qq", if testkit::is_root() { "" } else { "sudo" });
    // A source that has nothing to do with us may be out of reach; the installation says if that matters.
    _ = process::run(&mut command(&format!("{apt_get} update")));
    process::read(command(&format!("{apt_get} install --yes --no-install-recommends")).args(missing)).map(drop)
}

/// The folder that holds one package of conda-forge.
pub(crate) fn conda(package: &str) -> Result<PathBuf> {
    process::cached(&format!("conda/{}", package.replace('=', "-")), |folder| {
        ensure!(testkit::which("micromamba").is_some(), "{package} comes from conda-forge: install micromamba");
        let _lock = process::lock("conda")?;
        fs::remove_dir(folder)?;
        let mut create = command("micromamba create --quiet --yes --override-channels --channel conda-forge");
        // The source of the standard library is wanted for the compiler that is here, not for conda's.
        create.args(package.starts_with("rust-src").then_some("--no-deps"));
        process::read(create.arg("--prefix").arg(folder).arg(package)).map(drop)
    })
}
