//! A guest's kernel and its files.

use super::guests::Guest;
use crate::debian::Archive;
use crate::process::{self, command};
use anyhow::{Context, Result};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The folder with the guest's `kernel` and `busybox`.
fn base(guest: &Guest) -> Result<PathBuf> {
    process::cached(&format!("lab/{}-{}", guest.suite, guest.debian), |folder| {
        let archive = Archive::open(guest.suite, guest.debian)?;
        let image = archive.dependency(&format!("linux-image-{}/{}", guest.flavour, guest.suite), "linux-image-")?;
        let image = image.context("the suite has no kernel")?;
        // Newer suites package the kernel apart from its modules.
        let package = archive.dependency(&image, "linux-binary-")?.unwrap_or(image);
        let unpacked = tempfile::tempdir()?;
        archive.unpack(&[&package, "busybox-static"], unpacked.path())?;
        for (pattern, name) in [("*/vmlinu[xz]*", "kernel"), ("*/bin/busybox", "busybox")] {
            let found = process::read(command("find").arg(unpacked.path()).args(["-type", "f", "-path", pattern]))?;
            fs::copy(found.lines().next().with_context(|| format!("the packages have no {name}"))?, folder.join(name))?;
        }
        Ok(())
    })
}

pub(super) fn kernel(guest: &Guest) -> Result<PathBuf> {
    Ok(base(guest)?.join("kernel"))
}

/// Packs `programs`, each at the path that it has here, with `init` and the list of `suites` that it runs.
pub(super) fn initramfs(guest: &Guest, programs: &[&Path], suites: &str, work: &Path) -> Result<PathBuf> {
    let root = work.join("root");
    for (folder, mode) in [("", 0o755), ("bin", 0o755), ("dev", 0o755), ("proc", 0o755), ("sys", 0o755)]
        .into_iter()
        .chain([("tmp", 0o1777), ("export", 0o1777)])
    {
        fs::create_dir_all(root.join(folder))?;
        fs::set_permissions(root.join(folder), fs::Permissions::from_mode(mode))?;
    }
    fs::write(root.join("suites"), suites)?;
    fs::write(root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;
    put(&base(guest)?.join("busybox"), &root, Path::new("/bin/busybox"))?;
    let triple = guest.cross.as_ref().map_or("x86_64-linux-gnu", |cross| cross.prefix);
    for program in programs {
        put(program, &root, program)?;
        put_libraries(program, Path::new("/"), triple, &root)?;
    }
    if guest.perf {
        let system = process::cached(&format!("lab/perf-{}", guest.debian), |folder| {
            Archive::open("bookworm", guest.debian)?.unpack_with_dependencies("linux-perf", folder)
        })?;
        put(&system.join("usr/bin/perf"), &root, Path::new("/usr/bin/perf"))?;
        put_libraries(&system.join("usr/bin/perf"), &system, triple, &root)?;
    }
    if guest.cross.is_none() {
        let cache = testkit::cache_dir();
        process::run(command("dev/perfetto-tools/install").arg(&cache))?;
        fs::create_dir(root.join("cache"))?;
        let mut copy = command("cp -a --parents bin/traced bin/perfetto perfetto/service");
        process::run(copy.arg(root.join("cache")).current_dir(cache))?;
    }
    let pack = "find . | cpio --quiet --create --format=newc --owner=0:0 >../initramfs";
    process::run(command("bash -o pipefail -c").arg(pack).current_dir(&root))?;
    fs::remove_dir_all(root)?;
    Ok(work.join("initramfs"))
}

/// Copies `file` to `path` in the guest, and says whether that was new.
fn put(file: &Path, root: &Path, path: &Path) -> Result<bool> {
    let destination = root.join(path.strip_prefix("/")?);
    if destination.exists() {
        return Ok(false);
    }
    fs::create_dir_all(destination.parent().context("a path with no folder")?)?;
    fs::copy(file, destination).with_context(|| format!("cannot copy {}", file.display()))?;
    Ok(true)
}

/// Copies the loader and the libraries that `file` needs out of `system`.
fn put_libraries(file: &Path, system: &Path, triple: &str, root: &Path) -> Result<()> {
    let headers = process::read(command("readelf --wide --dynamic --program-headers").arg(file).env("LC_ALL", "C"))?;
    for line in headers.lines() {
        let after = |label: &str| Some(line.split_once(label)?.1.trim_end_matches(']'));
        let Some(needed) = after("Shared library: [").or_else(|| after("program interpreter: ")) else { continue };
        let path = Path::new("/lib").join(triple).join(needed);
        let name = path.file_name().context("a library with no name")?;
        let mut places = ["lib", "usr/lib"].into_iter().map(|folder| system.join(folder).join(triple).join(name));
        let library = places.find(|place| place.exists()).with_context(|| format!("cannot find {needed}"))?;
        if put(&library, root, &path)? {
            put_libraries(&library, system, triple, root)?;
        }
    }
    Ok(())
}
