//! The public surface of each published crate, as a listing in `api/`, so that its growth shows in a diff.

use crate::process::{self, cargo, root};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Shared with the lints, whose checked dependencies rustdoc can use.
const TARGET: &str = "target/lint";

struct Listing {
    package: String,
    text: String,
}

impl Listing {
    fn path(&self) -> PathBuf {
        PathBuf::from(format!("api/{}.txt", self.package))
    }

    /// Modules, types, fields, variants, constants and functions. The heads of `impl` blocks are no items.
    fn items(&self) -> usize {
        self.text.lines().filter(|line| !line.starts_with("impl")).count()
    }
}

pub(crate) fn write() -> Result<()> {
    let listings = list()?;
    for file in files()? {
        fs::remove_file(file)?;
    }
    listings.iter().try_for_each(|listing| Ok(fs::write(listing.path(), &listing.text)?))
}

pub(crate) fn check() -> Result<()> {
    let listings = list()?;
    let mut stale = files()?;
    stale.retain(|file| listings.iter().all(|listing| listing.path() != *file));
    for listing in &listings {
        let kept = fs::read_to_string(listing.path()).unwrap_or_default();
        if kept != listing.text {
            print_lines_missing_from(&listing.text, &kept, '-');
            print_lines_missing_from(&kept, &listing.text, '+');
            stale.push(listing.path());
        }
    }
    ensure!(stale.is_empty(), "stale: {stale:?}; if the change is meant, run `cargo xtask api` and commit its result");
    Ok(())
}

fn print_lines_missing_from(text: &str, other: &str, sign: char) {
    other.lines().filter(|line| text.lines().all(|own| own != *line)).for_each(|line| println!("{sign} {line}"));
}

fn files() -> Result<Vec<PathBuf>> {
    fs::create_dir_all("api")?;
    fs::read_dir("api")?.map(|entry| Ok(entry?.path())).collect()
}

/// Lists every library in `crates/`, with all its features, and prints the numbers of items.
fn list() -> Result<Vec<Listing>> {
    let built = process::build(&mut cargo("build --locked --manifest-path dev/api/Cargo.toml --target-dir target"))?;
    let lister = &built.first().context("dev/api built no program")?.path;
    let mut doc = cargo(&format!("doc --quiet --no-deps --lib --all-features --target-dir {TARGET}"));
    doc.env("RUSTDOC", root().join("dev/api/rustdoc"));
    process::run(doc.env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json --cap-lints=allow"))?;

    let mut listings = Vec::new();
    for entry in fs::read_dir("crates")? {
        let entry = entry?;
        if entry.path().join("src/lib.rs").exists() {
            let package = entry.file_name().to_string_lossy().into_owned();
            let json = Path::new(TARGET).join(format!("doc/{}.json", package.replace('-', "_")));
            listings.push(Listing { package, text: process::read(Command::new(lister).arg(json))? });
        }
    }
    listings.sort_by(|a, b| a.package.cmp(&b.package));
    listings.iter().for_each(|listing| println!("{:5} {}", listing.items(), listing.package));
    println!("{:5} items in all", listings.iter().map(Listing::items).sum::<usize>());
    Ok(listings)
}
