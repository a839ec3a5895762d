//! Reasons why names are missing or in doubt.

use crate::find::Lack;
use crate::jit::Runtime;
use perfuse_records::Printable;
use std::collections::{BTreeMap, BTreeSet};

const LISTED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    Lack(Lack),
    Overwritten,
    NoJitMap(Option<Runtime>),
    JitAddressReused,
}

/// One note for each kind of doubt, which lists the files or processes that it concerns.
pub(super) fn word(doubts: impl Iterator<Item = (Doubt, Vec<u8>)>) -> Vec<String> {
    let mut subjects = BTreeMap::<Doubt, BTreeSet<Vec<u8>>>::new();
    doubts.for_each(|(doubt, subject)| _ = subjects.entry(doubt).or_default().insert(subject));
    let note = |(doubt, subjects): (Doubt, BTreeSet<Vec<u8>>)| {
        let listed: Vec<_> = subjects.iter().take(LISTED).map(|subject| Printable(&subject[..]).to_string()).collect();
        let mut list = listed.join(", ");
        if subjects.len() > LISTED {
            list += &format!(" and {} more", subjects.len() - LISTED);
        }
        const CURE: &str = "point --symfs at a folder with the files that were recorded";
        match doubt {
            Doubt::Lack(Lack::Missing) => format!("no names for {list}: not found on this machine; {CURE}"),
            Doubt::Lack(Lack::OtherBuildId) => {
                format!("no names for {list}: changed since the recording (the build id differs), and not used; {CURE}")
            }
            Doubt::Lack(Lack::OtherInode) => format!(
                "no names for {list}: changed or copied since the recording (the inode differs, and there is no build \
                 id to compare), and not used; {CURE}, or at / if they are the same"
            ),
            Doubt::Overwritten => {
                format!(
                    "names are missing for {list}: overwritten while in use; record again, and replace files by renaming"
                )
            }
            Doubt::NoJitMap(runtime) => {
                format!("no names for the JIT code of process {list}: {}", Runtime::hint(runtime))
            }
            Doubt::JitAddressReused => format!(
                "some JIT names of process {list} may be wrong: several functions have had one address, and a perf map \
                 does not say when, so the last is shown; a jitdump (node --perf-prof) does say"
            ),
        }
    };
    subjects.into_iter().map(note).collect()
}
