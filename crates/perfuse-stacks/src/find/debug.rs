//! Separate debug files.

use super::{Search, as_path, identity, same_build_id, under};
use crate::elf::Elf;
use gimli::Endianity;
use std::path::{Path, PathBuf};

const DEBUG_ROOT: &str = "/usr/lib/debug";

impl Search {
    /// The debug file with this build id, on this machine. `process_root` is the root folder of a live process.
    fn local_debug_file(&self, id: &[u8], process_root: Option<&Path>) -> Option<Elf> {
        let filed = identity::spellings(id).map(|id| PathBuf::from(format!("{DEBUG_ROOT}/.build-id/{id}.debug")));
        let filed = filed.flat_map(|path| self.rooted(&path).chain(process_root.map(|root| under(root, &path))));
        let mut files = filed.chain(self.cached(id, "debug")).filter_map(|path| Elf::open(&path));
        files.find(|elf| has_id(elf, id))
    }

    /// The debug file of the binary at `path`, which itself may be lost.
    pub(crate) fn debug_file(&self, path: &Path, binary: Option<&Elf>, id: Option<&[u8]>, pid: u32) -> Option<Elf> {
        let root = self.is_live.then(|| PathBuf::from(format!("/proc/{pid}/root")));
        (id.and_then(|id| self.local_debug_file(id, root.as_deref())))
            .or_else(|| self.linked_debug_file(path, binary?))
            .or_else(|| self.download(id?, "debuginfo"))
    }

    /// Follows `.gnu_debuglink`: a file name and the checksum of that file.
    fn linked_debug_file(&self, path: &Path, binary: &Elf) -> Option<Elf> {
        let (name, rest) = binary.link(".gnu_debuglink")?;
        let (name, checksum) = (as_path(&name).file_name()?, binary.endian.read_u32(rest.last_chunk::<4>()?));
        let home = path.parent()?;
        let folders = [home.to_owned(), home.join(".debug"), under(DEBUG_ROOT.as_ref(), home)];
        let found_in = binary.source.path().and_then(Path::parent).filter(|&folder| folder != home);
        let beside = found_in.into_iter().flat_map(|folder| [folder.to_owned(), folder.join(".debug")]);
        let mut files =
            beside.chain(folders.iter().flat_map(|f| self.rooted(f))).filter_map(|f| Elf::open(&f.join(name)));
        files.find(|elf| match &binary.build_id {
            _ if elf.source.inode() == binary.source.inode() => false,
            Some(id) if elf.build_id.is_some() => has_id(elf, id),
            _ => crc32(elf) == Some(checksum),
        })
    }

    /// Follows `.gnu_debugaltlink`, to the DWARF that `dwz` has moved out of several files.
    pub(crate) fn shared_debug_file(&self, debug: &Elf) -> Option<Elf> {
        let (name, id) = debug.link(".gnu_debugaltlink")?;
        let own = debug.source.path().and_then(|path| path.canonicalize().ok());
        let path = own.as_deref().and_then(Path::parent).unwrap_or("/".as_ref()).join(as_path(&name));
        (self.rooted(&path).filter_map(|path| Elf::open(&path)).find(|elf| has_id(elf, &id)))
            .or_else(|| self.local_debug_file(&id, None))
            .or_else(|| self.download(&id, "debuginfo"))
    }

    /// A `vmlinux` with this build id.
    pub(crate) fn kernel_image(&self, id: &[u8]) -> Option<Elf> {
        let release = self.kernel_release.as_deref().unwrap_or_default();
        let places = [
            format!("{DEBUG_ROOT}/boot/vmlinux-{release}"),
            format!("{DEBUG_ROOT}/lib/modules/{release}/vmlinux"),
            format!("/lib/modules/{release}/build/vmlinux"),
            format!("/boot/vmlinux-{release}"),
            "/vmlinux".into(),
        ];
        let places = places.iter().flat_map(|place| self.rooted(place.as_ref())).chain(self.cached(id, "elf"));
        places
            .filter_map(|path| Elf::open(&path))
            .find(|elf| has_id(elf, id))
            .or_else(|| self.local_debug_file(id, None))
    }
}

/// Whether a debug file belongs to a package, and so can be had again for as long as that package can.
pub(crate) fn is_packaged(debug: &Elf) -> bool {
    debug.source.path().is_some_and(|path| path.starts_with(DEBUG_ROOT))
}

pub(super) fn has_id(elf: &Elf, id: &[u8]) -> bool {
    elf.build_id.as_ref().is_some_and(|own| same_build_id(own, id))
}

fn crc32(elf: &Elf) -> Option<u32> {
    const STEP: usize = 1 << 20;
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..elf.source.len()).step_by(STEP) {
        hasher.update(&elf.source.read_up_to(offset, STEP as u64)?);
    }
    Some(hasher.finalize())
}
