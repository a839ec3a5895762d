//! Source text, if it is the source that was built.

use crate::carried::Digest;
use crate::files::{Access, Opened, Stamp, as_path, nanoseconds};
use crate::track::{Module, Tracker};
use perfuse_records::doubt::Kind;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const LARGEST: u64 = 16 << 20;

/// A source file of a module, from [`Symbolizer::source`](crate::Symbolizer::source), or of a language's runtime. It may
/// outlive the tracker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct SourceFile {
    path: PathBuf,
    evidence: Evidence,
    access: Access,
}

/// What shows that a file is the one that was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Evidence {
    Digest(Digest),
    /// The times of the binary that ran.
    NoNewerThan(Times),
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Times {
    modified: i64,
    /// Unlike the other, it also shows that an older file has been moved or copied into this one's place.
    changed: i64,
}

impl Times {
    fn of(file: &Metadata) -> Self {
        Self { modified: Stamp::of(file).modified, changed: nanoseconds(file.ctime(), file.ctime_nsec()) }
    }

    /// Those of the very file that ran. A copy's say nothing of when it was built.
    fn of_binary(module: &Module) -> Option<Self> {
        let source = &module.binary()?.source;
        let file = source.metadata()?;
        let is_original = module.search.is_live() || source.path() == Some(as_path(module.path()));
        if !is_original || module.stamp().is_some_and(|stamp| stamp != Stamp::of(file)) {
            return None;
        }
        let times = Self::of(file);
        Some(Self { changed: times.changed.min(module.search.recorded_by.unwrap_or(i64::MAX)), ..times })
    }
}

impl SourceFile {
    pub(super) fn new(module: &Module, path: &str, digest_in_dwarf: Option<Digest>) -> Self {
        let carried = module.carried();
        let owners = carried.iter().flat_map(|carried| carried.owners.iter().copied());
        if let Some(&digest) = carried.and_then(|carried| carried.sources.get(path)) {
            let access = owners.fold(module.search.access(), Access::and);
            return Self { path: path.into(), evidence: Evidence::Digest(digest), access };
        }
        let times = || Times::of_binary(module).map_or(Evidence::None, Evidence::NoNewerThan);
        let evidence = digest_in_dwarf.map_or_else(times, Evidence::Digest);
        Self { path: path.into(), evidence, access: owners.fold(module.debug_access(), Access::and) }
    }

    /// One that a runtime of this user's read at some moment after `time`, in nanoseconds since 1970.
    pub fn unchanged_since(path: PathBuf, time: i64, user: u32) -> Self {
        let evidence = Evidence::NoNewerThan(Times { modified: time, changed: time });
        Self { path, evidence, access: Access::default().and(user) }
    }

    /// One that was compiled into a file which a runtime of this user's has run.
    pub fn built_into(path: PathBuf, product: &Metadata, user: u32) -> Self {
        Self { path, evidence: Evidence::NoNewerThan(Times::of(product)), access: Access::default().and(user) }
    }

    /// One whose [digest](Self::digest) the tracker's recording carries.
    pub fn recorded(tracker: &Tracker, path: PathBuf, digest: Digest, user: u32) -> Self {
        Self { path, evidence: Evidence::Digest(digest), access: tracker.search().access().and(user) }
    }

    /// Where it is looked for.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its text, if it is known to be what was built, and the owners of the binary and of the recording could read it.
    pub fn read(&self) -> Option<String> {
        self.text().ok()
    }

    /// As [`read`](Self::read).
    ///
    /// # Errors
    /// The kind of doubt that says why there is none.
    pub fn text(&self) -> Result<String, Kind> {
        self.bytes().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// That of the source that was built, for a recording to carry.
    pub fn digest(&self) -> Option<Digest> {
        match self.evidence {
            Evidence::Digest(digest) => Some(digest),
            Evidence::NoNewerThan(_) => self.bytes().ok().map(|bytes| md5::compute(bytes).0),
            Evidence::None => None,
        }
    }

    fn bytes(&self) -> Result<Vec<u8>, Kind> {
        let opened = self.path.is_absolute().then(|| Opened::new(&self.path)).flatten();
        // Whether a file exists is not told to those who may not read it.
        let opened = opened.filter(|opened| self.access.allows(opened)).ok_or(Kind::MISSING_SOURCE)?;
        let read = || opened.read_all(LARGEST).ok_or(Kind::MISSING_SOURCE);
        match self.evidence {
            Evidence::Digest(digest) => {
                Some(read()?).filter(|bytes| md5::compute(bytes).0 == digest).ok_or(Kind::CHANGED_SOURCE)
            }
            Evidence::NoNewerThan(binary) => {
                let bytes = read()?;
                // The times are taken after the text, so that an edit in between shows.
                let source = Times::of(&opened.file.metadata().map_err(|_| Kind::MISSING_SOURCE)?);
                let is_older = source.modified <= binary.modified && source.changed <= binary.changed;
                is_older.then_some(bytes).ok_or(Kind::CHANGED_SOURCE)
            }
            Evidence::None => Err(Kind::UNVERIFIED_SOURCE),
        }
    }
}
