//! Doubts in the command's own words.

use crate::output;
use perfuse_records::doubt::{self, Cure, Doubt};
use std::io::{self, IsTerminal};

/// How many doubts a terminal is shown.
const SHOWN: usize = 5;

fn flag_for(cure: &Cure) -> Option<&'static str> {
    Some(match cure {
        Cure::LowerRate => "-F, -c",
        Cure::HigherRate => "-F",
        Cure::LargerRing => "-m",
        Cure::FramePointers => "--call-graph fp",
        Cure::LargerDump => "--call-graph dwarf,BYTES",
        Cure::PickEvent => "--event",
        Cure::NameOwnCode => "--own-code",
        Cure::NameChildren => "--tree",
        Cure::Symfs => "--symfs",
        Cure::MoreRuns => "--runs",
        Cure::WarmUp => "--warmup",
        _ => return None,
    })
}

/// Names our flags in the cures, and puts the doubts that matter most first.
pub(crate) fn word(doubts: &mut [Doubt]) {
    doubts.iter_mut().for_each(|doubt| doubt.name_flags(flag_for));
    Doubt::rank(doubts);
}

/// The lines of ranked doubts that text shows: on a terminal the few that matter most, and anywhere else all.
pub(crate) fn shown(mut notes: Vec<String>, is_terminal: bool) -> Vec<String> {
    if is_terminal && notes.len() > SHOWN + 1 {
        let hidden = notes.drain(SHOWN..).count();
        notes.push(format!("{hidden} lesser doubts are not shown; --format json has all"));
    }
    notes
}

/// Writes doubts to standard error.
pub(crate) fn print(mut doubts: Vec<Doubt>) {
    word(&mut doubts);
    shown(doubt::notes(&doubts), io::stderr().is_terminal()).iter().for_each(output::note);
}
