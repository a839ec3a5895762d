//! Where files are looked for, and on whose word.

#[cfg(feature = "debuginfod")]
use super::debuginfod::Servers;
use super::identity;
use crate::carried::{Carried, NamesError};
use crate::elf::{Elf, MapPolicy, Source, StableFiles};
use crate::files::{Access, Opened, Stamp, under};
use perfuse_records::doubt::Doubt;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, fs};

/// No more refused files are remembered.
const MAX_FORBIDDEN: usize = 256;

/// Where a [`Tracker`](crate::Tracker) looks for binaries, debug files and names.
#[derive(Clone, Debug)]
pub struct Search {
    records: Records,
    pub(crate) map_policy: MapPolicy,
    pub(crate) carried: Option<Arc<Carried>>,
    pub(crate) kernel_release: Option<String>,
    /// The owner of the recording.
    pub(crate) owner: Option<u32>,
    /// When the recording was last written to.
    pub(crate) recorded_by: Option<i64>,
    pub(super) symfs: Option<PathBuf>,
    /// The files that were not read because their namer could not have read them.
    forbidden: Arc<Mutex<BTreeSet<PathBuf>>>,
    #[cfg(feature = "debuginfod")]
    servers: Option<Arc<Servers>>,
}

/// Where the records come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Records {
    Live,
    Recorded,
    /// It does not matter, as no file is looked for.
    Unresolved,
}

impl Search {
    /// For records that arrive as they happen. Files are opened as soon as they are mapped, if need be through the
    /// process, and are held open: so they may be in a container, or be deleted or replaced later.
    pub fn live() -> Self {
        Self { records: Records::Live, ..Self::recorded() }
    }

    /// For records from a file, which may come from another time or machine. See [`recording`](Self::recording).
    pub fn recorded() -> Self {
        Self {
            records: Records::Recorded,
            map_policy: MapPolicy::Never,
            carried: None,
            kernel_release: None,
            owner: None,
            recorded_by: None,
            symfs: None,
            forbidden: Arc::default(),
            #[cfg(feature = "debuginfod")]
            servers: None,
        }
    }

    /// For a tracker that only follows processes, and opens no binary.
    #[doc(hidden)]
    pub fn nowhere() -> Self {
        Self { records: Records::Unresolved, ..Self::recorded() }
    }

    /// States which file the records are from. What it names is then read only if its owner could read it, and a binary
    /// without a build id is not used if it has changed since.
    #[must_use]
    pub fn recording(mut self, file: &fs::Metadata) -> Self {
        self.owner = Some(file.uid());
        self.recorded_by = file.is_file().then(|| Stamp::of(file).modified);
        self
    }

    /// Looks first under this folder, a copy of the recording machine's root. What is in it is taken on trust.
    #[must_use]
    pub fn symfs(mut self, root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        self.symfs = Some(root.canonicalize().unwrap_or(root));
        self
    }

    /// Asks the servers in `DEBUGINFOD_URLS` for what is not on this machine. Does nothing if that variable is empty
    /// or the feature `debuginfod` is off.
    #[must_use]
    pub fn debuginfod_from_env(self) -> Self {
        Self {
            #[cfg(feature = "debuginfod")]
            servers: Servers::from_env().map(Arc::new),
            ..self
        }
    }

    /// Maps large binaries and debug files instead of reading them, if they are immutable: under fs-verity, or on
    /// SquashFS or EROFS. For any other, see [`map_files`](Self::map_files).
    #[must_use]
    pub fn map_debug_info(mut self, allowed: bool) -> Self {
        self.map_policy = if allowed { MapPolicy::Immutable } else { MapPolicy::Never };
        self
    }

    /// Maps all large binaries and debug files instead of reading them, which saves time and private memory.
    #[must_use]
    pub fn map_files(mut self, promise: StableFiles) -> Self {
        self.map_policy = MapPolicy::Any(promise);
        self
    }

    /// Uses the names that a recording carries, as made by [`Names`](crate::Names).
    ///
    /// # Errors
    /// If they are damaged or of a later version.
    #[doc(hidden)]
    pub fn names(mut self, bytes: &[u8]) -> Result<Self, NamesError> {
        self.carried = Some(Arc::new(Carried::decode(bytes)?));
        Ok(self)
    }

    /// The release of the recording's kernel, as `uname -r` prints it. It decides whether this machine's kernel
    /// symbols and vDSO apply to a recording that has no build id for them.
    #[must_use]
    #[doc(hidden)]
    pub fn kernel_release(mut self, release: &str) -> Self {
        self.kernel_release = Some(release.into());
        self
    }

    pub(crate) fn is_live(&self) -> bool {
        self.records == Records::Live
    }

    pub(crate) fn opens_files(&self) -> bool {
        self.records != Records::Unresolved
    }

    /// For the files that the records name.
    pub(crate) fn access(&self) -> Access {
        self.owner.into_iter().fold(Access::default(), Access::and)
    }

    /// Opens an ELF file whose path is the word of others.
    pub(crate) fn open_named(&self, path: &Path, access: &Access) -> Option<Elf> {
        Elf::parse(Source::file(self.open_allowed(path, access)?, path))
    }

    pub(super) fn open_allowed(&self, path: &Path, access: &Access) -> Option<Opened> {
        let opened = Opened::new(path)?;
        if access.allows(&opened) || self.is_in_symfs(&opened) {
            return Some(opened);
        }
        let mut forbidden = self.forbidden();
        if forbidden.len() < MAX_FORBIDDEN {
            forbidden.insert(path.into());
        }
        None
    }

    pub(crate) fn is_in_symfs(&self, opened: &Opened) -> bool {
        self.symfs.as_ref().is_some_and(|root| opened.real_path().is_some_and(|path| path.starts_with(root)))
    }

    pub(crate) fn forbidden(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.forbidden.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the user has named a source that may know more than the recorder did.
    pub(crate) fn has_extra_sources(&self) -> bool {
        #[cfg(feature = "debuginfod")]
        if self.servers.is_some() {
            return true;
        }
        self.symfs.is_some()
    }

    pub(crate) fn server_doubts(&self) -> Vec<Doubt> {
        #[cfg(feature = "debuginfod")]
        if let Some(servers) = &self.servers {
            return servers.doubts();
        }
        Vec::new()
    }

    #[cfg_attr(not(feature = "debuginfod"), expect(unused_variables))]
    pub(super) fn download(&self, build_id: &[u8], what: &str) -> Option<Elf> {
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
}
