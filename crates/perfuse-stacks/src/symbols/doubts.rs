//! Reasons why names are missing or in doubt.

use crate::files::as_path;
use crate::find::Lack;
use crate::jit::Runtime;
use crate::track::{ModuleId, Tracker};
use perfuse_records::Printable;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStringExt;

const LISTED: usize = 5;

/// What is wrong with the names of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    Lack(Lack),
    UntrustedJitMap,
    NoJitMap(Option<Runtime>),
    JitMapTooLong,
    JitAddressReused,
}

impl Trouble {
    fn doubt(self) -> Doubt {
        Doubt::new(match self {
            Self::Lack(Lack::Missing) => Kind::MISSING_BINARY,
            Self::Lack(Lack::Unreadable) => Kind::UNREADABLE_BINARY,
            Self::Lack(Lack::OtherBuildId) => Kind::REBUILT_BINARY,
            Self::Lack(Lack::Unverified) => Kind::UNVERIFIED_BINARY,
            Self::Lack(Lack::Overwritten) => Kind::OVERWRITTEN_BINARY,
            Self::UntrustedJitMap => Kind::UNTRUSTED_JIT_MAP,
            Self::NoJitMap(runtime) => return Doubt::new(Kind::NO_JIT_MAP).cure(Cure::other(Runtime::hint(runtime))),
            Self::JitMapTooLong => {
                let cure =
                    "only the first 4 million functions of its map are read, so restart it, which begins a new one";
                return Doubt::new(Kind::NO_JIT_MAP).cure(Cure::other(cure));
            }
            Self::JitAddressReused => Kind::JIT_ADDRESS_REUSED,
        })
    }
}

/// One doubt for each kind of trouble, which lists the files or processes that it concerns.
pub(super) fn gather(tracker: &Tracker, troubles: impl Iterator<Item = (ModuleId, Trouble)>) -> Vec<Doubt> {
    let forbidden = tracker.search().forbidden().clone();
    let mut subjects = BTreeMap::<Trouble, BTreeSet<Vec<u8>>>::new();
    for (id, trouble) in troubles {
        let module = tracker.module(id);
        let untrusted = module.jit.as_ref().and_then(|jit| jit.untrusted_file());
        let (trouble, subject) = match (trouble, untrusted) {
            (Trouble::Lack(Lack::Missing | Lack::Unreadable), _) if forbidden.contains(as_path(module.path())) => {
                continue;
            }
            (Trouble::Lack(_), _) => (trouble, module.path().to_vec()),
            (Trouble::NoJitMap(_), _) if tracker.runtime_paths.contains(module.path()) => continue,
            (Trouble::NoJitMap(_), Some(path)) => (Trouble::UntrustedJitMap, path.into_os_string().into_vec()),
            _ => (trouble, module.seen.pid.to_string().into_bytes()),
        };
        subjects.entry(trouble).or_default().insert(subject);
    }
    let mut doubts: Vec<_> =
        subjects.iter().map(|(trouble, subjects)| trouble.doubt().detail(list(subjects))).collect();
    if !forbidden.is_empty() {
        let paths = forbidden.into_iter().map(|path| path.into_os_string().into_vec()).collect();
        doubts.push(Doubt::new(Kind::FORBIDDEN_FILE).detail(list(&paths)));
    }
    doubts
}

fn list(subjects: &BTreeSet<Vec<u8>>) -> String {
    let listed: Vec<_> = subjects.iter().take(LISTED).map(|subject| Printable(&subject[..]).to_string()).collect();
    match subjects.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
