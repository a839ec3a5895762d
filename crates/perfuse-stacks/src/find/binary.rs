//! Finding the binary that was mapped.

use super::identity::{Identity, Lack};
use super::search::Search;
use crate::elf::{Elf, Source, own_vdso};
use crate::files::{Opened, Stamp, nanoseconds, now, under};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

const MAX_VDSO: u64 = 1 << 20;

/// Where a process had a file mapped.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sighting {
    pub(crate) pid: u32,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
}

impl Sighting {
    /// Up to `limit` bytes of what the process, if it lives, has there.
    pub(crate) fn read(&self, limit: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; self.end.checked_sub(self.start)?.min(limit) as usize];
        File::open(format!("/proc/{}/mem", self.pid)).ok()?.read_exact_at(&mut bytes, self.start).ok()?;
        Some(bytes)
    }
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
            if lead == Lead::Path && lack == Lack::Missing && is_there(&path) {
                lack = Lack::Unreadable;
            }
            let source = self.open_candidate(lead, &path, wanted).map(|opened| Source::file(opened, &path));
            let Some(elf) = source.and_then(|source| Elf::parse_around(source, wanted.seen.offset)) else { continue };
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

    fn open_candidate(&self, lead: Lead, path: &Path, wanted: &Wanted<'_>) -> Option<Opened> {
        match lead {
            Lead::Process | Lead::BuildIdCache => Opened::new(path),
            // The kernel's path has no link in it, so one that is there by now leads to a file of someone's choosing.
            Lead::Path | Lead::ProcessRoot if self.is_live() && *wanted.identity != Identity::Unknown => {
                let opened = Opened::new(path)?;
                let is_direct = opened.real_path()?.ends_with(wanted.path.strip_prefix("/").ok()?);
                is_direct.then_some(opened)
            }
            _ => self.open_allowed(path, &self.access()),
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
    /// A live process of the other word size is asked for its own.
    pub(crate) fn vdso(&self, identity: &Identity, seen: Sighting, is_this_kernel: bool) -> Result<Elf, Lack> {
        let own = own_vdso().and_then(|bytes| Elf::parse(Source::Memory(bytes)));
        let found = match identity.build_id() {
            Some(id) => {
                let cached = self.cached(id, "vdso").into_iter().filter_map(|path| Elf::open(&path));
                own.into_iter().chain(cached).find(|elf| identity.check(elf).is_ok())
            }
            None => own.filter(|_| is_this_kernel),
        };
        let from_process = || {
            let bytes = self.is_live().then(|| seen.read(MAX_VDSO)).flatten()?;
            Elf::parse(Source::Memory(bytes))
        };
        found.filter(|elf| elf.is_64 == (seen.start > u32::MAX.into())).or_else(from_process).ok_or(Lack::Missing)
    }
}

/// True also if a folder on the way may not be searched.
fn is_there(path: &Path) -> bool {
    path.metadata().map_or_else(|error| error.kind() == ErrorKind::PermissionDenied, |_| true)
}
