//! The Firefox Profiler's processed format.
//!
//! It is written track by track, straight from the profile. A library that builds the whole document first takes over
//! a hundred bytes for each frame of each distinct stack.

mod schema;
mod tracks;

use crate::event::Event;
use crate::intern::NONE;
use crate::model::{Moment, Profile};
use crate::paths::Paths;
use crate::tree::{Items, Kind, Shape};
use perfuse_recorder::model::Unit;
use schema::{
    Column, Counter, CounterSamples, Document, FrameTable, FuncTable, KERNEL, Meta, SampleTable, StackTable, Thread,
    USER, WeightType,
};
use serde::ser::{Serialize, SerializeSeq, Serializer};
use std::io::{self, BufWriter, Write};
use tracks::{Track, tracks};

const MILLISECOND: u64 = 1_000_000;

impl Profile {
    /// Writes JSON for the [Firefox Profiler](https://profiler.firefox.com), already symbolized, with a track for each
    /// thread and event. Where an event's period varies, each sample weighs its period. Without
    /// [`Options::timeline`](crate::Options::timeline), all samples are at time zero.
    pub fn write_firefox(&self, mut out: impl Write) -> io::Result<()> {
        write(self, &mut out)
    }
}

fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let clock = profile.events().find(|event| event.unit == Unit::CpuTime);
    let interval = clock.map_or(MILLISECOND, |clock| clock.tick.unwrap_or(clock.period / clock.samples));
    let origin = profile.timeline.iter().map(|moment| moment.time).min().unwrap_or(0);
    let mut tracks = tracks(profile);
    let first_pid = tracks.first().map(|track| track.pid.clone());
    tracks.sort_by(|a, b| (&a.pid, !a.is_main, &a.name, &a.tid).cmp(&(&b.pid, !b.is_main, &b.name, &b.tid)));
    let heap = first_pid.as_ref().and_then(|pid| heap(profile, origin, pid, &tracks));
    let document = Document {
        meta: Meta::new(interval.max(1) as f64 / 1e9 * 1e3),
        libs: [],
        threads: Threads { profile, tracks: &tracks, origin, units: units_of_weight(profile) },
        pages: [],
        profiler_overhead: [],
        counters: heap.into_iter().collect(),
    };
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &document)?;
    out.flush()
}

/// The milliseconds from each of some sorted times to the next, starting from `origin`.
fn deltas(times: impl Iterator<Item = u64> + Clone, origin: u64) -> impl Iterator<Item = f64> + Clone {
    times.scan(origin, |before, time| {
        let nanos = time.saturating_sub(*before);
        *before += nanos;
        Some(nanos as f64 / MILLISECOND as f64)
    })
}

/// The heap's size, as the memory track of a process.
fn heap<'a>(profile: &Profile, origin: u64, pid: &'a str, tracks: &[Track]) -> Option<Counter<'a>> {
    let sizes = profile.heap_sizes();
    let changes = sizes.iter().scan(0.0, |before, size| {
        let bytes = size.bytes as f64;
        Some(bytes - std::mem::replace(before, bytes))
    });
    (!sizes.is_empty()).then(|| Counter {
        category: "Memory",
        name: "malloc",
        description: "The estimated heap of all processes",
        main_thread_index: tracks.partition_point(|track| *track.pid < *pid),
        pid,
        samples: CounterSamples {
            length: sizes.len(),
            count: changes.collect(),
            number: vec![0; sizes.len()],
            time_deltas: deltas(sizes.iter().map(|size| size.time_ns), origin).collect(),
        },
    })
}

/// An entry as one sample at time zero, for a profile without a timeline.
fn untimed(profile: &Profile, entry: u32) -> Moment {
    Moment { time: 0, period: profile.entries[entry as usize].period, entry }
}

/// For each event, how much period weighs 1; `None` where a sample does. A weight has to fit in 31 bits.
fn units_of_weight(profile: &Profile) -> Vec<Option<u64>> {
    let entries = (0..profile.entries.len() as u32).take_while(|_| profile.timeline.is_empty());
    let mut largest = vec![0; profile.events.len()];
    for moment in profile.timeline.iter().copied().chain(entries.map(|entry| untimed(profile, entry))) {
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

/// The document's threads. The tables of each are made when it is written.
struct Threads<'a> {
    profile: &'a Profile,
    tracks: &'a [Track<'a>],
    /// The time of the first sample.
    origin: u64,
    units: Vec<Option<u64>>,
}

impl Serialize for Threads<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let profile = self.profile;
        let shape = Shape { threads: false, ..Shape::shared(profile) };
        let mut items = Items::new(profile, shape);
        items.merge_namesakes();
        let mut paths = Paths::new(profile, shape);
        // The row of each entry in its track's stack table, and that of each item in the frame table at hand.
        let mut stack_of = vec![NONE; profile.entries.len()];
        let mut frame_of = Vec::new();
        let mut threads = serializer.serialize_seq(Some(self.tracks.len()))?;
        for track in self.tracks {
            let mut tree = Paths::root(&mut items);
            paths.forget();
            // The tree's root has no row.
            for &entry in &track.entries {
                stack_of[entry as usize] = paths.add(&mut tree, &mut items, &profile.entries[entry as usize]) - 1;
            }
            let stacks = tree.edges().skip(1);

            frame_of.resize(items.all.len(), NONE);
            let mut frames = Vec::new();
            for stack in stacks.clone() {
                if frame_of[stack.label as usize] == NONE {
                    frame_of[stack.label as usize] = frames.len() as u32;
                    frames.push(stack.label);
                }
            }
            let category = |&item: &u32| if items[item].kind == Kind::Kernel { KERNEL } else { USER };
            threads.serialize_element(&Thread {
                frame_table: FrameTable::new(frames.iter().map(category).collect()),
                func_table: FuncTable::new(frames.len()),
                markers: Default::default(),
                name: if track.is_main { track.process_name } else { &track.name },
                is_main_thread: track.is_main,
                native_symbols: Default::default(),
                paused_ranges: [],
                pid: &track.pid,
                process_name: track.process_name,
                process_shutdown_time: (),
                process_startup_time: 0.0,
                process_type: "default",
                register_time: 0.0,
                resource_table: Default::default(),
                samples: self.sample_table(track, &self.samples(track), &stack_of),
                stack_table: StackTable {
                    length: stacks.len(),
                    prefix: Column(stacks.clone().map(|stack| stack.parent.checked_sub(1))),
                    frame: Column(stacks.clone().map(|stack| frame_of[stack.label as usize])),
                },
                string_array: frames.iter().map(|&item| &*items[item].unique_name).collect(),
                tid: &track.tid,
                unregister_time: (),
                show_markers_in_timeline: false,
            })?;
            frames.into_iter().for_each(|item| frame_of[item as usize] = NONE);
        }
        threads.end()
    }
}

/// A sample with its weight.
struct Weighed {
    time: u64,
    period: u64,
    entry: u32,
    weight: i32,
}

impl Threads<'_> {
    /// A track's samples in time order.
    fn samples(&self, track: &Track) -> Vec<Weighed> {
        let profile = self.profile;
        let is_timed = !profile.timeline.is_empty();
        // The period that has not yet made a whole unit of weight.
        let mut carried = 0u64;
        let weigh = |Moment { time, period, entry }| {
            let weight = match self.units[track.event] {
                Some(unit) => {
                    let due = carried.saturating_add(period);
                    carried = due % unit;
                    due / unit
                }
                None if is_timed => 1,
                None => profile.entries[entry as usize].samples,
            };
            Weighed { time, period, entry, weight: weight.try_into().unwrap_or(i32::MAX) }
        };
        let mut samples: Vec<_> = if is_timed {
            track.moments.iter().map(|&moment| profile.timeline[moment as usize]).map(weigh).collect()
        } else {
            track.entries.iter().map(|&entry| untimed(profile, entry)).map(weigh).collect()
        };
        if !samples.is_sorted_by_key(|sample| sample.time) {
            samples.sort_by_key(|sample| sample.time);
        }
        samples
    }

    fn sample_table(&self, track: &Track, samples: &[Weighed], stack_of: &[u32]) -> impl Serialize {
        let event = &self.profile.events[track.event];
        let cpu_micros = |sample: &Weighed| if event.unit == Unit::CpuTime { sample.period / 1000 } else { 0 };
        SampleTable {
            length: samples.len(),
            weight_type: match event.unit {
                _ if event.counts_samples => WeightType::Samples,
                Unit::OffCpuTime | Unit::CallTime => WeightType::TracingMs,
                Unit::Bytes => WeightType::Bytes,
                _ => WeightType::Samples,
            },
            stack: Column(samples.iter().map(|sample| stack_of[sample.entry as usize])),
            time_deltas: Column(deltas(samples.iter().map(|sample| sample.time), self.origin)),
            weight: Column(samples.iter().map(|sample| sample.weight)),
            thread_cpu_delta: Column(samples.iter().map(cpu_micros)),
        }
    }
}
