//! Separate debug files.

use super::identity::{self, has_id};
use super::search::Search;
use crate::elf::Elf;
use crate::files::{Access, as_path, under};
use gimli::Endianity;
use std::path::{Path, PathBuf};

const DEBUG_ROOT: &str = "/usr/lib/debug";

impl Search {
    /// The debug file with this build id, on this machine or in the root folder of a live process.
    fn local_debug_file(&self, id: &[u8], access: &Access) -> Option<Elf> {
        let filed = || identity::spellings(id).map(|id| PathBuf::from(format!("{DEBUG_ROOT}/.build-id/{id}.debug")));
        let ours = filed().flat_map(|path| self.rooted(&path)).chain(self.cached(id, "debug"));
        let theirs = filed().filter_map(|path| self.open_named(&under(access.process_root()?, &path), access));
        ours.filter_map(|path| Elf::open(&path)).chain(theirs).find(|elf| has_id(elf, id))
    }

    /// The debug file of the binary at `path`, which itself may be lost.
    pub(crate) fn debug_file(
        &self,
        path: &Path,
        binary: Option<&Elf>,
        id: Option<&[u8]>,
        access: &Access,
    ) -> Option<Elf> {
        (id.and_then(|id| self.local_debug_file(id, access)))
            .or_else(|| self.linked_debug_file(path, binary?, access))
            .or_else(|| self.download(id?, "debuginfo"))
    }

    /// Follows `.gnu_debuglink`: a file name and the checksum of that file.
    fn linked_debug_file(&self, path: &Path, binary: &Elf, access: &Access) -> Option<Elf> {
        let (name, rest) = binary.link(".gnu_debuglink")?;
        let (name, checksum) = (as_path(&name).file_name()?, binary.endian.read_u32(rest.last_chunk::<4>()?));
        let home = path.parent()?;
        let folders = [home.to_owned(), home.join(".debug"), under(DEBUG_ROOT.as_ref(), home)];
        let found_in = binary.source.path().and_then(Path::parent).filter(|&folder| folder != home);
        let beside = found_in.into_iter().flat_map(|folder| [folder.to_owned(), folder.join(".debug")]);
        let mut files = beside
            .chain(folders.iter().flat_map(|f| self.rooted(f)))
            .filter_map(|f| self.open_named(&f.join(name), access));
        files.find(|elf| match &binary.build_id {
            _ if elf.source.inode() == binary.source.inode() => false,
            Some(id) if elf.build_id.is_some() => has_id(elf, id),
            _ => crc32(elf) == Some(checksum),
        })
    }

    /// Follows `.gnu_debugaltlink`, to the DWARF that `dwz` has moved out of several files.
    pub(crate) fn shared_debug_file(&self, debug: &Elf, access: &Access) -> Option<Elf> {
        let (name, id) = debug.link(".gnu_debugaltlink")?;
        let own = debug.source.path().and_then(|path| path.canonicalize().ok());
        let path = own.as_deref().and_then(Path::parent).unwrap_or("/".as_ref()).join(as_path(&name));
        (self.rooted(&path).filter_map(|path| self.open_named(&path, access)).find(|elf| has_id(elf, &id)))
            .or_else(|| self.local_debug_file(&id, access))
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
        // The release is the recording's word, and may be a path.
        let places = places.iter().flat_map(|place| self.rooted(place.as_ref()));
        places
            .filter_map(|path| self.open_named(&path, &self.access()))
            .chain(self.cached(id, "elf").iter().filter_map(|path| Elf::open(path)))
            .find(|elf| has_id(elf, id))
            .or_else(|| self.local_debug_file(id, &self.access()))
    }
}

/// Whether a debug file belongs to a package, and so can be had again for as long as that package can.
pub(crate) fn is_packaged(debug: &Elf) -> bool {
    debug.source.path().is_some_and(|path| path.starts_with(DEBUG_ROOT))
}

fn crc32(elf: &Elf) -> Option<u32> {
    const STEP: usize = 1 << 20;
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..elf.source.len()).step_by(STEP) {
        hasher.update(&elf.source.read_up_to(offset, STEP as u64)?);
    }
    Some(hasher.finalize())
}
