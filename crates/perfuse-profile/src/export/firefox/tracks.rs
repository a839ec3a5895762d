//! Sorts samples into a track for each thread and event.

use crate::intern::{Interner, NONE};
use crate::model::{Context, Profile};
use rustc_hash::FxHashMap;

/// The samples of one thread and event.
pub(super) struct Track<'a> {
    pub(super) event: usize,
    pub(super) pid: String,
    /// No other track has it: a thread's later ones are `7.1`, `7.2` and so on.
    pub(super) tid: String,
    pub(super) name: String,
    pub(super) process_name: &'a str,
    /// Whether it stands for its process.
    pub(super) is_main: bool,
    /// Positions in the profile's entries.
    pub(super) entries: Vec<u32>,
    /// Positions in the profile's timeline.
    pub(super) moments: Vec<u32>,
}

/// The tracks in the order of their first samples.
pub(super) fn tracks(profile: &Profile) -> Vec<Track<'_>> {
    let first_event = profile.events.iter().position(|event| event.samples > 0);
    let mut numbers = Interner::default();
    let mut tracks = Vec::new();
    let mut track_of = vec![NONE; profile.contexts.len()];
    let mut process_names = FxHashMap::default();
    let mut tid_uses = FxHashMap::<u32, u32>::default();
    for (index, entry) in (0..).zip(&profile.entries) {
        let number = &mut track_of[entry.context as usize];
        if *number == NONE {
            let &Context { event, pid, tid, comm, .. } = profile.context(entry);
            let is_first = Some(event as usize) == first_event;
            *number = numbers.intern((pid, tid, event));
            if *number as usize == tracks.len() {
                let uses = tid_uses.entry(tid).or_default();
                tracks.push(Track {
                    event: event as usize,
                    pid: pid.to_string(),
                    tid: if *uses == 0 { tid.to_string() } else { format!("{tid}.{uses}") },
                    name: String::new(),
                    process_name: "",
                    is_main: pid == tid && is_first,
                    entries: Vec::new(),
                    moments: Vec::new(),
                });
                *uses += 1;
            }
            // Entries are in the order of their first samples, so the last name of a thread wins.
            let comm = &profile.code.strings[comm];
            let event = &profile.events[event as usize].name;
            tracks[*number as usize].name = if is_first { comm.into() } else { format!("{comm} ({event})") };
            if pid == tid || !process_names.contains_key(&pid) {
                process_names.insert(pid, comm);
            }
        }
        tracks[*number as usize].entries.push(index);
    }
    for (track, (pid, ..)) in tracks.iter_mut().zip(&numbers.values) {
        track.process_name = process_names[pid];
    }
    let of_entry: Vec<_> = profile.entries.iter().map(|entry| track_of[entry.context as usize]).collect();
    for (index, moment) in (0..).zip(&profile.timeline) {
        tracks[of_entry[moment.entry as usize] as usize].moments.push(index);
    }
    tracks
}
