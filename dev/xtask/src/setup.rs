//! Installs tools: Debian's packages into the system, conda-forge's into the cache.

use crate::process::{self, cargo, command};
use anyhow::{Result, ensure};
use std::fs;
use std::path::PathBuf;

const DEBIAN: &[&str] = &[
    "binutils",
    "chromium",
    "clang-19",
    "clang-tidy-19",
    "default-jdk-headless",
    "dwz",
    "g++",
    "hotspot",
    "hyperfine",
    "libc6-dbg",
    "libpfm4",
    "linux-perf",
    "nodejs",
    "python3",
    "shellcheck",
    "xz-utils",
    "zstd",
];

/// The package, its program, and the name that tests know it by.
const CONDA: &[(&str, &str, &str)] = &[
    ("go-nocgo=1.26", "go", "go"),
    ("linux-perf=6.3", "perf", "perf-6.3"),
    ("mypy", "mypy", "mypy"),
    ("ruff", "ruff", "ruff"),
    ("samply", "samply", "samply"),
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
        let link = cache.join("bin").join(name);
        let target = conda(package)?.join("bin").join(program);
        _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(target, link)?;
    }
    if testkit::which("inferno-collapse-perf").is_none() {
        let what = "inferno@0.12.8 --no-default-features --features cli,multithreaded --bin inferno-collapse-perf";
        process::run(
            cargo(&format!("install --quiet --debug --config profile.dev.debug=false {what} --root")).arg(&cache),
        )?;
    }
    process::run(command("dev/perfetto-tools/install").arg(cache))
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
