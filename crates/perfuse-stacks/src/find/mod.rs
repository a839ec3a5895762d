//! Finding the file that was really mapped, and its debug information.

mod debug;
#[cfg(feature = "debuginfod")]
mod debuginfod;
mod identity;

pub(crate) use debug::is_packaged;
pub(crate) use identity::{Identity, same_build_id};

use crate::elf::{Elf, Source, own_vdso};
use crate::symbols::{Carried, NamesError};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

/// Where a [`Tracker`](crate::Tracker) looks for binaries, debug files and names.
#[derive(Clone, Debug)]
pub struct Search {
    pub(crate) is_live: bool,
    pub(crate) may_map: bool,
    pub(crate) carried: Option<Arc<Carried>>,
    pub(crate) kernel_release: Option<String>,
    symfs: Option<PathBuf>,
    #[cfg(feature = "debuginfod")]
    servers: Option<Arc<debuginfod::Servers>>,
}

/// Why a module's file is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lack {
    Missing,
    OtherBuildId,
    OtherInode,
}

/// Where a process had a file mapped when we first heard of it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sighting {
    pub(crate) pid: u32,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
}

impl Search {
    /// For records that arrive as they happen. Files are opened as soon as they are mapped, if need be through the
    /// process, and are held open: so they may be in a container, or be deleted or replaced later.
    pub fn live() -> Self {
        Self { is_live: true, ..Self::recorded() }
    }

    /// For records from a file, which may come from another time or machine.
    pub fn recorded() -> Self {
        Self {
            is_live: false,
            may_map: false,
            carried: None,
            kernel_release: None,
            symfs: None,
            #[cfg(feature = "debuginfod")]
            servers: None,
        }
    }

    /// Looks first under this folder, a copy of the recording machine's root.
    #[must_use]
    pub fn symfs(mut self, root: impl Into<PathBuf>) -> Self {
        self.symfs = Some(root.into());
        self
    }

    /// Asks the servers in `DEBUGINFOD_URLS` for what is not on this machine. Does nothing if that variable is empty
    /// or the feature `debuginfod` is off.
    #[must_use]
    pub fn debuginfod_from_env(self) -> Self {
        Self {
            #[cfg(feature = "debuginfod")]
            servers: debuginfod::Servers::from_env().map(Arc::new),
            ..self
        }
    }

    /// Maps large binaries and debug files instead of reading them, which saves time and private memory.
    ///
    /// A mapped file that is cut short meanwhile kills the process with SIGBUS, so this is for short-lived commands
    /// and not for daemons. Without it no file is ever mapped.
    #[must_use]
    pub fn map_debug_info(mut self, allowed: bool) -> Self {
        self.may_map = allowed;
        self
    }

    /// Uses the names that a recording carries, as made by [`Symbolizer::export`](crate::Symbolizer::export).
    ///
    /// # Errors
    /// If they are damaged or of a later version.
    pub fn names(mut self, bytes: &[u8]) -> Result<Self, NamesError> {
        self.carried = Some(Arc::new(Carried::decode(bytes)?));
        Ok(self)
    }

    /// The release of the recording's kernel, as `uname -r` prints it. It decides whether this machine's kernel
    /// symbols and vDSO apply to a recording that has no build id for them.
    #[must_use]
    pub fn kernel_release(mut self, release: &str) -> Self {
        self.kernel_release = Some(release.into());
        self
    }

    /// Whether the user has named a source that may know more than the recorder did.
    pub(crate) fn has_extra_sources(&self) -> bool {
        #[cfg(feature = "debuginfod")]
        if self.servers.is_some() {
            return true;
        }
        self.symfs.is_some()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        #[cfg(feature = "debuginfod")]
        if let Some(servers) = &self.servers {
            return servers.notes();
        }
        Vec::new()
    }

    #[cfg_attr(not(feature = "debuginfod"), expect(unused_variables))]
    fn download(&self, build_id: &[u8], what: &str) -> Option<Elf> {
        #[cfg(feature = "debuginfod")]
        if let Some(servers) = &self.servers {
            return servers.fetch(build_id, what);
        }
        None
    }

    /// `path` under the symfs, then as it is.
    pub(crate) fn rooted(&self, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        self.symfs.as_ref().map(|root| under(root, path)).into_iter().chain([path.to_owned()])
    }

    /// Entries of perf's build-id cache. Old versions of perf made each a file, newer ones a folder.
    pub(crate) fn cached(&self, build_id: &[u8], name: &str) -> Vec<PathBuf> {
        let home = || Some(PathBuf::from(env::var_os("HOME")?).join(".debug"));
        let own = env::var_os("PERF_BUILDID_DIR").map(PathBuf::from).or_else(home);
        let caches = self.symfs.iter().map(|root| root.join(".debug")).chain(own);
        let entries =
            caches.flat_map(|cache| identity::spellings(build_id).map(move |id| cache.join(".build-id").join(id)));
        entries.flat_map(|entry| [entry.join(name), entry]).collect()
    }

    /// The binary that was mapped from `path`.
    pub(crate) fn binary(&self, path: &Path, identity: &Identity, seen: Sighting) -> Result<Elf, Lack> {
        let mut candidates = Vec::new();
        if let Some(root) = &self.symfs {
            candidates.push(under(root, path));
            candidates.extend(path.file_name().map(|name| root.join(name)));
        }
        let chosen_by_user = candidates.len();
        let process = PathBuf::from(format!("/proc/{}", seen.pid));
        if self.is_live && *identity == Identity::Unknown {
            candidates.push(under(&process.join("root"), path));
        }
        candidates.push(path.into());
        let by_name = candidates.len();
        if self.is_live && *identity != Identity::Unknown {
            candidates.push(under(&process.join("root"), path));
            candidates.push(process.join(format!("map_files/{:x}-{:x}", seen.start, seen.end)));
            candidates.push(process.join("exe"));
        }
        if let Identity::BuildId(id) = identity {
            candidates.extend(self.cached(id, "elf"));
        }

        let mut lack = Lack::Missing;
        for (index, elf) in candidates.iter().enumerate().filter_map(|(index, path)| Some((index, Elf::open(path)?))) {
            match identity.check(&elf) {
                Ok(()) | Err(Lack::OtherInode) if index < chosen_by_user && elf.has_code() => return Ok(elf),
                Ok(()) if elf.has_code() => return Ok(elf),
                Err(reason) if index < by_name => lack = reason,
                _ => {}
            }
        }
        identity.build_id().and_then(|id| self.download(id, "executable")).ok_or(lack)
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

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// The user's cache folder, unless it is another user's, as under `sudo`.
pub(crate) fn cache_home() -> Option<PathBuf> {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = stated.or_else(|| Some(PathBuf::from(env::var_os("HOME")?).join(".cache")))?;
    is_ours(&folder.ancestors().find_map(|path| fs::metadata(path).ok())?).then_some(folder)
}

pub(crate) fn is_ours(file: &fs::Metadata) -> bool {
    // Unlike the files in it, this folder stays the effective user's in a process that may not be traced.
    fs::metadata("/proc/self").is_ok_and(|process| process.uid() == file.uid())
}

/// Makes a file that only its owner can read, and that appears whole or not at all.
pub(crate) fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut fs::File) -> std::io::Result<()>,
) -> std::io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let draft = path.with_extension(format!("{}-{:?}", std::process::id(), std::thread::current().id()));
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    write(&mut file).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}
