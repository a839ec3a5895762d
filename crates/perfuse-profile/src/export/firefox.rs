//! The Firefox Profiler's processed format.

use crate::intern::{Interner, NONE, pair};
use crate::model::{Context, Event, Moment, Profile, Reach, StackMap, TRUNCATED, Unit};
use fxprof_processed_profile::{
    self as fx, CategoryColor, CpuDelta, FrameFlags, FrameInfo, ReferenceTimestamp, SamplingInterval, StackHandle,
    ThreadHandle, Timestamp, WeightType,
};
use rustc_hash::FxHashMap;
use std::io::{self, BufWriter, Write};

impl Profile {
    /// Writes JSON for the [Firefox Profiler](https://profiler.firefox.com), already symbolized, with a track for each
    /// thread and event. Without [`Options::timeline`](crate::Options::timeline), all samples are at time zero.
    pub fn write_firefox(&self, mut out: impl Write) -> io::Result<()> {
        write(self, &mut out)
    }
}

fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let interval = profile.events().find_map(|event| cpu_time(event, event.period / event.samples));
    let interval = SamplingInterval::from_nanos(interval.unwrap_or(1_000_000).max(1));
    let mut document = fx::Profile::new("perfuse", ReferenceTimestamp::from_millis_since_unix_epoch(0.0), interval);
    document.set_symbolicated(true);
    let (track_of, threads) = add_tracks(profile, &mut document);
    let stacks = add_stacks(profile, &track_of, &threads, &mut document);

    let origin = profile.timeline.iter().map(|moment| moment.time).min().unwrap_or(0);
    // Waits weigh whole milliseconds, so each track carries the rest over to its next one.
    let mut carried = vec![0u64; threads.len()];
    let mut add = |Moment { time, period, entry }, samples: u64| {
        let context = profile.entries[entry as usize].context as usize;
        let (event, track) = (&profile.events[profile.contexts[context].event as usize], track_of[context] as usize);
        let mut weight = samples;
        if event.is_off_cpu() {
            let waited = carried[track].saturating_add(period);
            (weight, carried[track]) = (waited / 1_000_000, waited % 1_000_000);
        }
        let time = Timestamp::from_nanos_since_reference(time - origin);
        let used = CpuDelta::from_nanos(cpu_time(event, period).unwrap_or(0));
        document.add_sample(threads[track], time, stacks[entry as usize], used, weight.try_into().unwrap_or(i32::MAX));
    };
    profile.timeline.iter().for_each(|&moment| add(moment, 1));
    if profile.timeline.is_empty() {
        for (entry, sums) in (0..).zip(&profile.entries) {
            add(Moment { time: 0, period: sums.period, entry }, sums.samples);
        }
    }
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &document)?;
    out.flush()
}

/// The nanoseconds on a CPU that one sample stands for.
fn cpu_time(event: &Event, period: u64) -> Option<u64> {
    match event.unit {
        Unit::CpuTime => Some(period),
        Unit::OffCpuTime | Unit::Count => None,
    }
}

/// Returns the track of each context, and the tracks.
fn add_tracks(profile: &Profile, document: &mut fx::Profile) -> (Vec<u32>, Vec<ThreadHandle>) {
    let (mut tracks, mut processes, mut threads) = (Interner::default(), FxHashMap::default(), Vec::new());
    let mut track_of = vec![NONE; profile.contexts.len()];
    let first = profile.events().next().map(Event::name);
    let start = Timestamp::from_nanos_since_reference(0);
    for entry in &profile.entries {
        if track_of[entry.context as usize] != NONE {
            continue;
        }
        let &Context { event, pid, tid, comm, .. } = profile.context(entry);
        let (event, comm) = (&profile.events[event as usize], &profile.code.strings[comm]);
        let is_first = Some(event.name()) == first;
        let process = *processes.entry(pid).or_insert_with(|| document.add_process(comm, pid, start));
        let track = tracks.intern((pid, tid, event.name()));
        if track as usize == threads.len() {
            threads.push(document.add_thread(process, tid, start, pid == tid && is_first));
        }
        // Entries are in the order of their first samples, so the last name of a thread wins.
        let thread = threads[track as usize];
        document.set_thread_name(thread, &if is_first { comm.into() } else { format!("{comm} ({})", event.name) });
        if pid == tid {
            document.set_process_name(process, comm);
        }
        if event.is_off_cpu() {
            document.set_thread_samples_weight_type(thread, WeightType::TracingMs);
        }
        track_of[entry.context as usize] = track;
    }
    (track_of, threads)
}

/// Returns the stack of each entry.
fn add_stacks(
    profile: &Profile,
    track_of: &[u32],
    threads: &[ThreadHandle],
    document: &mut fx::Profile,
) -> Vec<Option<StackHandle>> {
    let code = &profile.code;
    let categories = [("User", CategoryColor::Yellow), ("Kernel", CategoryColor::Orange)]
        .map(|(name, colour)| document.add_category(name, colour).into());
    let frame = |document: &mut fx::Profile, thread, name: &str, kernel: bool| {
        let frame = fx::Frame::Label(document.intern_string(name));
        let category_pair = categories[usize::from(kernel)];
        document.intern_frame(thread, FrameInfo { frame, category_pair, flags: FrameFlags::empty() })
    };

    let mut roots = Interner::default();
    let root_of: Vec<u32> = (profile.contexts.iter().zip(track_of))
        .map(|(context, &track)| roots.intern((track, code.label(context.labels), context.reach == Reach::Truncated)))
        .collect();
    let mut order: Vec<usize> = (0..profile.entries.len()).collect();
    let root_at = |&entry: &usize| root_of[profile.entries[entry].context as usize];
    order.sort_by_key(root_at);

    let (mut stacks, mut converted) = (vec![None; order.len()], StackMap::new(profile, None));
    for group in order.chunk_by(|a, b| root_at(a) == root_at(b)) {
        let root = root_at(&group[0]);
        let (track, label, truncated) = roots[root];
        let (thread, label) = (threads[track as usize], code.strings.get(label).map(|label| format!("[{label}]")));
        let top = [label.as_deref(), truncated.then_some(TRUNCATED)].iter().flatten().fold(None, |parent, name| {
            let frame = frame(document, thread, name, false);
            Some(document.intern_stack(thread, parent, frame))
        });
        let mut frames = FxHashMap::default();
        for &entry in group {
            stacks[entry] = converted.convert(profile.entries[entry].stack, root, top, |parent, location| {
                let kernel = code.module_at(location).kernel;
                code.frames_at(location).iter().rfold(parent, |parent, at| {
                    let known = frames.entry(pair(kernel.into(), at.name));
                    let frame = *known.or_insert_with(|| frame(document, thread, &code.strings[at.name], kernel));
                    Some(document.intern_stack(thread, parent, frame))
                })
            });
        }
    }
    stacks
}
