//! The Firefox Profiler's processed format.

use crate::event::Event;
use crate::intern::{Interner, NONE};
use crate::model::{Context, Moment, Profile};
use crate::tree::{Kind, PathMap, ROOT, Shape, Tree};
use fxprof_processed_profile::{
    self as fx, CategoryColor, CpuDelta, FrameFlags, FrameInfo, ProcessHandle, ReferenceTimestamp, SamplingInterval,
    StackHandle, ThreadHandle, Timestamp, WeightType,
};
use perfuse_recorder::model::Unit;
use rustc_hash::FxHashMap;
use std::io::{self, BufWriter, Write};

const MILLISECOND: u64 = 1_000_000;

impl Profile {
    /// Writes JSON for the [Firefox Profiler](https://profiler.firefox.com), already symbolized, with a track for each
    /// thread and event. Where an event's period varies, each sample weighs its period. Without
    /// [`Options::timeline`](crate::Options::timeline), all samples are at time zero.
    pub fn write_firefox(&self, mut out: impl Write) -> io::Result<()> {
        write(self, &mut out)
    }
}

/// The samples of one thread and event.
struct Track {
    process: ProcessHandle,
    thread: ThreadHandle,
    /// The period that has not yet made a whole unit of weight.
    carried: u64,
}

fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let clock = profile.events().find(|event| event.unit == Unit::CpuTime);
    let interval = clock.map_or(MILLISECOND, |clock| clock.tick.unwrap_or(clock.period / clock.samples));
    let interval = SamplingInterval::from_nanos(interval.max(1));
    let mut document = fx::Profile::new("perfuse", ReferenceTimestamp::from_millis_since_unix_epoch(0.0), interval);
    document.set_symbolicated(true);
    let (track_of, mut tracks) = add_tracks(profile, &mut document);
    let stacks = add_stacks(profile, &track_of, &tracks, &mut document);

    let is_timed = !profile.timeline.is_empty();
    let untimed = (0..).zip(&profile.entries).map(|(entry, sums)| Moment { time: 0, period: sums.period, entry });
    let moments = profile.timeline.iter().copied().chain(untimed.take_while(|_| !is_timed));
    let origin = moments.clone().map(|moment| moment.time).min().unwrap_or(0);
    let units = units_of_weight(profile, moments.clone());
    add_heap(profile, origin, tracks.first(), &mut document);
    for moment in moments {
        let entry = &profile.entries[moment.entry as usize];
        let event = profile.context(entry).event as usize;
        let track = &mut tracks[track_of[entry.context as usize] as usize];
        let weight = match units[event] {
            Some(unit) => {
                let period = track.carried.saturating_add(moment.period);
                track.carried = period % unit;
                period / unit
            }
            None if is_timed => 1,
            None => entry.samples,
        };
        let time = Timestamp::from_nanos_since_reference(moment.time - origin);
        let cpu_time =
            CpuDelta::from_nanos(if profile.events[event].unit == Unit::CpuTime { moment.period } else { 0 });
        let weight = weight.try_into().unwrap_or(i32::MAX);
        document.add_sample(track.thread, time, stacks[moment.entry as usize], cpu_time, weight);
    }
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &document)?;
    out.flush()
}

/// Adds the heap's size as the memory track of a process.
fn add_heap(profile: &Profile, origin: u64, track: Option<&Track>, document: &mut fx::Profile) {
    let Some(track) = track.filter(|_| !profile.heap_sizes().is_empty()) else { return };
    let counter = document.add_counter(track.process, "malloc", "Memory", "The estimated heap of all processes");
    let mut before = 0.0;
    for size in profile.heap_sizes() {
        let time = Timestamp::from_nanos_since_reference(size.time_ns.saturating_sub(origin));
        document.add_counter_sample(counter, time, size.bytes as f64 - before, 0);
        before = size.bytes as f64;
    }
}

/// For each event, how much period weighs 1; `None` where a sample does. A weight has to fit in 31 bits.
fn units_of_weight(profile: &Profile, moments: impl Iterator<Item = Moment>) -> Vec<Option<u64>> {
    let mut largest = vec![0; profile.events.len()];
    for moment in moments {
        let event = profile.context(&profile.entries[moment.entry as usize]).event as usize;
        largest[event] = moment.period.max(largest[event]);
    }
    let unit = |(event, largest): (&Event, u64)| match event.unit {
        _ if event.counts_samples => None,
        Unit::OffCpuTime | Unit::CallTime => Some(MILLISECOND),
        _ => (event.period_varies && largest > 0).then(|| event.tick.unwrap_or(1).max(largest / i32::MAX as u64 + 1)),
    };
    profile.events.iter().zip(largest).map(unit).collect()
}

/// Returns the track of each context, and the tracks.
fn add_tracks(profile: &Profile, document: &mut fx::Profile) -> (Vec<u32>, Vec<Track>) {
    let mut numbers = Interner::default();
    let mut processes = FxHashMap::default();
    let mut tracks = Vec::new();
    let mut track_of = vec![NONE; profile.contexts.len()];
    let first_event = profile.events.iter().position(|event| event.samples > 0);
    let start = Timestamp::from_nanos_since_reference(0);
    for entry in &profile.entries {
        if track_of[entry.context as usize] != NONE {
            continue;
        }
        let &Context { event, pid, tid, comm, .. } = profile.context(entry);
        let is_first = Some(event as usize) == first_event;
        let comm = &profile.code.strings[comm];
        let process = *processes.entry(pid).or_insert_with(|| document.add_process(comm, pid, start));
        let track = numbers.intern((pid, tid, event));
        if track as usize == tracks.len() {
            let thread = document.add_thread(process, tid, start, pid == tid && is_first);
            tracks.push(Track { process, thread, carried: 0 });
        }
        // Entries are in the order of their first samples, so the last name of a thread wins.
        let thread = tracks[track as usize].thread;
        let event = &profile.events[event as usize];
        document.set_thread_name(thread, &if is_first { comm.into() } else { format!("{comm} ({})", event.name) });
        if pid == tid {
            document.set_process_name(process, comm);
        }
        match event.unit {
            _ if event.counts_samples => {}
            Unit::OffCpuTime | Unit::CallTime => document.set_thread_samples_weight_type(thread, WeightType::TracingMs),
            Unit::Bytes => document.set_thread_samples_weight_type(thread, WeightType::Bytes),
            _ => {}
        }
        track_of[entry.context as usize] = track;
    }
    (track_of, tracks)
}

/// Copies to each track the part of the tree that it uses, and returns the stack of each entry.
fn add_stacks(
    profile: &Profile,
    track_of: &[u32],
    tracks: &[Track],
    document: &mut fx::Profile,
) -> Vec<Option<StackHandle>> {
    let tree = Tree::new(profile, Shape { threads: false, ..Shape::shared(profile) }, |entry| entry.samples);
    let user = document.add_category("User", CategoryColor::Yellow).into();
    let kernel = document.add_category("Kernel", CategoryColor::Orange).into();
    let track_at = |entry: usize| track_of[profile.entries[entry].context as usize];
    let mut order: Vec<usize> = (0..profile.entries.len()).collect();
    order.sort_by_key(|&entry| track_at(entry));

    let mut stacks = vec![None; order.len()];
    let mut frames = FxHashMap::default();
    let mut paths = PathMap::new(tree.calls.len(), None, |node| tree.call(node).parent);
    for entry in order {
        let track = track_at(entry);
        let thread = tracks[track as usize].thread;
        stacks[entry] = paths.convert(tree.leaves[entry], track, None, |parent, node| {
            if node == ROOT {
                return None;
            }
            let frame = *frames.entry((track, tree.call(node).item)).or_insert_with(|| {
                let frame = fx::Frame::Label(document.intern_string(&tree.item(node).unique_name));
                let category_pair = if tree.item(node).kind == Kind::Kernel { kernel } else { user };
                document.intern_frame(thread, FrameInfo { frame, category_pair, flags: FrameFlags::empty() })
            });
            Some(document.intern_stack(thread, parent, frame))
        });
    }
    stacks
}
