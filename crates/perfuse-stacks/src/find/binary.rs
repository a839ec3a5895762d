//! Finding the binary that was mapped.

use super::identity::{Identity, Lack};
use super::search::Search;
use crate::elf::{Elf, Source, own_vdso};
use crate::files::{Opened, Stamp, nanoseconds, now, under};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Where a process had a file mapped.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sighting {
    pub(crate) pid: u32,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
}

/// All that is known of a binary that was mapped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted<'a> {
    pub(crate) path: &'a Path,
    pub(crate) identity: &'a Identity,
    pub(crate) seen: Sighting,
    /// What the file was like when it was first opened, here or by the recorder.
    pub(crate) stamp: Option<Stamp>,
    /// When a live process first mapped it.
    pub(crate) mapped_at: Option<i64>,
}

/// Why a file is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lead {
    /// The user has named its folder.
    Symfs,
    /// It is at the path in the record.
    Path,
    /// It is at that path in the root folder of the live process.
    ProcessRoot,
    /// The kernel says that the live process has mapped it.
    Process,
    BuildIdCache,
}

impl Search {
    pub(crate) fn binary(&self, wanted: &Wanted<'_>) -> Result<Elf, Lack> {
        let mut lack = Lack::Missing;
        for (lead, path) in self.candidates(wanted) {
            let Some(elf) = self.open_candidate(lead, &path, wanted) else { continue };
            match wanted.identity.check(&elf).and_then(|()| self.check_unchanged(&elf, wanted)) {
                Ok(()) if elf.has_code() => return Ok(elf),
                Err(Lack::Unverified) if lead == Lead::Symfs && elf.has_code() => return Ok(elf),
                Err(Lack::Overwritten) => return Err(Lack::Overwritten),
                Err(reason) if matches!(lead, Lead::Symfs | Lead::Path) => lack = reason,
                _ => {}
            }
        }
        wanted.identity.build_id().and_then(|id| self.download(id, "executable")).ok_or(lack)
    }

    fn candidates(&self, &Wanted { path, identity, seen, .. }: &Wanted<'_>) -> Vec<(Lead, PathBuf)> {
        let mut all = Vec::new();
        if let Some(root) = &self.symfs {
            all.push((Lead::Symfs, under(root, path)));
            all.extend(path.file_name().map(|name| (Lead::Symfs, root.join(name))));
        }
        let process = PathBuf::from(format!("/proc/{}", seen.pid));
        let in_process_root = (Lead::ProcessRoot, under(&process.join("root"), path));
        let at_path = (Lead::Path, path.into());
        match identity {
            _ if !self.is_live() => all.push(at_path),
            // Nothing would tell that ours is another file.
            Identity::Unknown => all.extend([in_process_root, at_path]),
            _ => all.extend([
                at_path,
                in_process_root,
                (Lead::Process, process.join(format!("map_files/{:x}-{:x}", seen.start, seen.end))),
                (Lead::Process, process.join("exe")),
            ]),
        }
        if let Identity::BuildId(id) = identity {
            all.extend(self.cached(id, "elf").into_iter().map(|path| (Lead::BuildIdCache, path)));
        }
        all
    }

    fn open_candidate(&self, lead: Lead, path: &Path, wanted: &Wanted<'_>) -> Option<Elf> {
        match lead {
            Lead::Process | Lead::BuildIdCache => Elf::open(path),
            // The kernel's path has no link in it, so one that is there by now leads to a file of someone's choosing.
            Lead::Path | Lead::ProcessRoot if self.is_live() && *wanted.identity != Identity::Unknown => {
                let opened = Opened::new(path)?;
                let is_direct = opened.real_path()?.ends_with(wanted.path.strip_prefix("/").ok()?);
                is_direct.then(|| Elf::parse(Source::file(opened, path)))?
            }
            _ => self.open_named(path, &self.access()),
        }
    }

    /// A file keeps its inode when it is overwritten in place, so without a build id its times must show that it was not.
    fn check_unchanged(&self, elf: &Elf, wanted: &Wanted<'_>) -> Result<(), Lack> {
        let Some(file) = elf.source.metadata().filter(|_| wanted.identity.build_id().is_none()) else { return Ok(()) };
        let stamp = Stamp::of(file);
        let changed = nanoseconds(file.ctime(), file.ctime_nsec());
        let has_changed = match (wanted.stamp, wanted.mapped_at) {
            (Some(first), _) => stamp != first,
            // Deleting a file sets its time of change too. A time in the future is from another machine's clock.
            (None, Some(mapped)) => changed > mapped && stamp.modified > mapped && stamp.modified <= now(),
            (None, None) => self.recorded_by.is_some_and(|recorded| changed > recorded),
        };
        match has_changed {
            false => Ok(()),
            true if self.is_live() => Err(Lack::Overwritten),
            true => Err(Lack::Unverified),
        }
    }

    /// The vDSO is no file. Ours is the recording's if it has the same build id, or the same kernel and word size.
    pub(crate) fn vdso(&self, identity: &Identity, seen: Sighting, is_this_kernel: bool) -> Result<Elf, Lack> {
        let own = own_vdso().and_then(|bytes| Elf::parse(Source::Memory(bytes)));
        let found = match identity.build_id() {
            Some(id) => {
                let cached = self.cached(id, "vdso").into_iter().filter_map(|path| Elf::open(&path));
                own.into_iter().chain(cached).find(|elf| identity.check(elf).is_ok())
            }
            None => own.filter(|_| is_this_kernel),
        };
        found.filter(|elf| elf.is_64 == (seen.start > u32::MAX.into())).ok_or(Lack::Missing)
    }
}
