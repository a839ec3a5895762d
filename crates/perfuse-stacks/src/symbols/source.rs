//! Source text, if it is the source that was built.

use crate::carried::Digest;
use crate::files::{Access, Opened, Stamp, as_path, nanoseconds};
use crate::track::Module;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const LARGEST: u64 = 16 << 20;

/// A source file of a module, from [`Symbolizer::source`](crate::Symbolizer::source). It may outlive the tracker.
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

    /// Its text, if it is known to be what was built, and the owners of the binary and of the recording could read it.
    pub fn read(&self) -> Option<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// That of the source that was built, for a recording to carry.
    pub(super) fn digest(&self) -> Option<Digest> {
        match self.evidence {
            Evidence::Digest(digest) => Some(digest),
            _ => self.bytes().map(|bytes| md5::compute(bytes).0),
        }
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        if self.evidence == Evidence::None || !self.path.is_absolute() {
            return None;
        }
        let opened = Opened::new(&self.path).filter(|opened| self.access.allows(opened))?;
        let bytes = opened.read_all(LARGEST)?;
        let was_built = match self.evidence {
            Evidence::Digest(digest) => md5::compute(&bytes).0 == digest,
            // The times are taken after the text, so that an edit in between shows.
            Evidence::NoNewerThan(binary) => {
                let source = Times::of(&opened.file.metadata().ok()?);
                source.modified <= binary.modified && source.changed <= binary.changed
            }
            Evidence::None => false,
        };
        was_built.then_some(bytes)
    }
}
