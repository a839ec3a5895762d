//! The source files of Python, Java and JavaScript, and what shows that one is the file that ran.

mod java;
mod launch;

pub(crate) use launch::Launch;

use perfuse_stacks::SourceFile;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The file that some interpreted frames name. Its clones also learn of the processes that run it later.
#[derive(Clone, Debug)]
pub struct Script(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    runtime: Arc<str>,
    name: Arc<str>,
    origin: Mutex<Origin>,
}

#[derive(Clone, Debug)]
enum Origin {
    Unseen,
    /// The oldest of the processes that have run it.
    Live(Arc<Launch>),
    Recorded(OwnedSource),
    /// The name may have meant several files, or one that we cannot see.
    Unknown,
}

/// A source file, and the user whose process named it.
#[derive(Clone, Debug)]
pub(crate) struct OwnedSource {
    pub(crate) file: SourceFile,
    pub(crate) user: u32,
}

impl Script {
    pub(crate) fn new(runtime: Arc<str>, name: Arc<str>) -> Self {
        Self(Arc::new(Shared { runtime, name, origin: Mutex::new(Origin::Unseen) }))
    }

    /// The file, if one can be vouched for. It is looked for at each call.
    pub fn source(&self) -> Option<SourceFile> {
        self.owned_source().map(|source| source.file)
    }

    pub(crate) fn owned_source(&self) -> Option<OwnedSource> {
        let origin = self.origin().clone();
        match origin {
            Origin::Live(launch) => {
                Some(OwnedSource { file: launch.source(&self.0.runtime, &self.0.name)?, user: launch.user })
            }
            Origin::Recorded(source) => Some(source),
            Origin::Unseen | Origin::Unknown => None,
        }
    }

    /// Takes note of a sample in it.
    pub(crate) fn ran_in(&self, launch: Option<&Arc<Launch>>) {
        let mut origin = self.origin();
        *origin = match (&*origin, launch) {
            (Origin::Live(known), Some(launch)) if Arc::ptr_eq(known, launch) => return,
            (Origin::Unseen, Some(launch)) => Origin::Live(launch.clone()),
            (Origin::Live(known), Some(launch)) if known.means_same_file(launch, &self.0.name) => {
                Origin::Live(if launch.started < known.started { launch } else { known }.clone())
            }
            _ => Origin::Unknown,
        };
    }

    pub(crate) fn set_recorded(&self, source: OwnedSource) {
        *self.origin() = Origin::Recorded(source);
    }

    fn origin(&self) -> MutexGuard<'_, Origin> {
        self.0.origin.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
