//! Unpacks Debian's packages of any suite and architecture, without touching this machine's own.

use crate::process::{self, command};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// The suite with the newest kernel and headers.
pub(crate) const NEWEST: &str = "trixie-backports";

/// The package lists of one suite and architecture.
pub(crate) struct Archive {
    state: TempDir,
    architecture: String,
}

impl Archive {
    pub(crate) fn open(suite: &str, architecture: &str) -> Result<Self> {
        let archive = Self { state: TempDir::new()?, architecture: architecture.into() };
        let state = archive.state.path();
        fs::create_dir_all(state.join("lists/partial"))?;
        fs::create_dir_all(state.join("archives/partial"))?;
        let mirror = mirror()?;
        let source =
            |suite| format!("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirror} {suite} main\n");
        let sources: String = [suite].into_iter().chain(suite.strip_suffix("-backports")).map(source).collect();
        fs::write(state.join("sources.list"), sources)?;
        process::run(&mut archive.apt("apt-get -qq --error-on=any update"))?;
        Ok(archive)
    }

    pub(crate) fn of_this_machine() -> Result<Self> {
        Self::open(&own_suite()?, process::read(&mut command("dpkg --print-architecture"))?.trim())
    }

    fn apt(&self, line: &str) -> Command {
        let (state, architecture) = (self.state.path().display(), &self.architecture);
        let mut apt = command(line);
        for option in [
            format!("Dir::State={state}"),
            format!("Dir::Cache={state}"),
            format!("Dir::Etc::SourceList={state}/sources.list"),
            format!("APT::Architecture={architecture}"),
            format!("APT::Architectures={architecture}"),
        ] {
            apt.arg("-o").arg(option);
        }
        let fixed = "Dir::State::status=/dev/null Dir::Etc::SourceParts=- APT::Sandbox::User=root \
                     Acquire::Languages=none Acquire::Retries=3 Debug::NoLocking=1";
        apt.args(fixed.split_whitespace().flat_map(|option| ["-o", option]));
        apt.current_dir(self.state.path().join("archives"));
        apt
    }

    /// The first dependency of `package` that is called `prefix` and a version.
    pub(crate) fn dependency(&self, package: &str, prefix: &str) -> Result<Option<String>> {
        let listing = process::read(self.apt("apt-cache depends").arg(package))?;
        let versioned = |name: &&str| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_numeric));
        Ok(listing.lines().filter_map(|line| line.trim().strip_prefix("Depends: ")).find(versioned).map(String::from))
    }

    /// Unpacks packages into `folder`, without kernel modules.
    pub(crate) fn unpack(&self, packages: &[&str], folder: &Path) -> Result<()> {
        self.fetch(self.apt("apt-get -qq download").args(packages), folder)
    }

    /// Unpacks a package and all that it depends on.
    pub(crate) fn unpack_with_dependencies(&self, package: &str, folder: &Path) -> Result<()> {
        self.fetch(self.apt("apt-get -qq install --yes --download-only --no-install-recommends").arg(package), folder)
    }

    fn fetch(&self, download: &mut Command, folder: &Path) -> Result<()> {
        process::read(download)?;
        for entry in fs::read_dir(self.state.path().join("archives"))? {
            let file = entry?.path();
            if file.extension().is_some_and(|extension| extension == "deb") {
                let script = r#"dpkg-deb --fsys-tarfile "$0" | tar -x -C "$1" --exclude='*.ko*' --exclude='*.dtb'"#;
                process::run(command("bash -o pipefail -c").arg(script).arg(&file).arg(folder))?;
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }
}

fn own_suite() -> Result<String> {
    let release = fs::read_to_string("/etc/os-release")?;
    Ok(release.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME=")).unwrap_or_default().into())
}

/// Where this machine gets Debian from.
fn mirror() -> Result<String> {
    let suite = own_suite()?;
    let sources =
        process::read(command("apt-get indextargets --no-release-info --format").arg("$(RELEASE) $(REPO_URI)"))?;
    let found = sources.lines().filter_map(|line| line.split_once(' ')).find(|(name, _)| *name == suite);
    found.map(|(_, address)| address.into()).context("apt knows no Debian mirror: the lab needs a Debian machine")
}

/// The kernel's headers for every architecture.
pub(crate) fn newest_headers() -> Result<PathBuf> {
    process::cached("headers", |folder| {
        Archive::open(NEWEST, "amd64")?.unpack(&[&format!("linux-libc-dev/{NEWEST}")], folder)
    })
}
