//! The packets of one event's samples. To Perfetto that is one sequence, and one `perf_session`.

mod intern;
mod sample;

pub(crate) use intern::{Code, FrameKey, Function, Interner, Mapping};
pub(crate) use sample::{Sample, Stack, ThreadName, Totals};

use crate::proto::trace::{self, Annotation, Packet, PerfSample, SampleDefaults};
use perfuse::sample::Clock;
use perfuse_records::doubt::{self, Cure, Doubt, Kind};
use prost::Message;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
const INSTANT: u32 = 3;
/// Tracks of one name would otherwise be shown as one.
const NOT_MERGED: u32 = 2;
const STOPPED_BY_GUARDRAIL: u32 = 1;
const BOOTTIME: u32 = 6;
/// Past this, interning starts afresh, so that a trace of any length needs bounded memory.
const MAX_INTERNED_BYTES: usize = 8 << 20;
const MAX_DOUBTS: usize = 100;

/// Perfetto's id of a clock.
pub(crate) fn clock_id(clock: Clock) -> Option<u32> {
    match clock {
        Clock::Realtime => Some(1),
        Clock::Monotonic => Some(3),
        Clock::MonotonicRaw => Some(5),
        Clock::Boottime => Some(BOOTTIME),
        _ => None,
    }
}

/// Where encoded packets go.
pub(crate) trait Output {
    /// Takes a packet, also when full.
    fn put(&mut self, packet: &[u8]);

    /// Shows that packets are missing here.
    fn mark_gap(&mut self) {}

    /// Whether samples should be dropped for now.
    fn is_full(&self) -> bool {
        false
    }
}

/// What a stream's samples are.
#[derive(Debug, Default)]
pub(crate) struct Description {
    /// The name of the track that has the notes and totals.
    pub(crate) title: String,
    /// The samples' clock, by [`clock_id`], if it is known.
    pub(crate) clock: Option<u32>,
    pub(crate) events: Option<SampleDefaults>,
}

/// Turns samples into packets.
#[derive(Debug)]
pub(crate) struct Stream<O> {
    pub(crate) output: O,
    pub(crate) description: Description,
    /// The time of packets that have none of their own, on the samples' clock. Without it they get the present.
    pub(crate) time: Option<u64>,
    pub(crate) totals: Totals,
    track: u64,
    /// Whether the trace has the description, and all that `interner` and `named` say it has.
    in_step: bool,
    begun: bool,
    interner: Interner,
    named: FxHashMap<u32, ThreadName<Arc<str>>>,
    /// Losses that are not in the trace yet: the kernel's by CPU, and whether there were any of our own.
    lost: BTreeMap<u32, u64>,
    gap: bool,
    /// The setting that a cure takes, for whoever reads this trace.
    pub(crate) setting_for: fn(&Cure) -> Option<&'static str>,
    doubts: Vec<Doubt>,
    /// Kept between samples, so that they need no allocation.
    encoded: Vec<u8>,
    follower_counts: Vec<u64>,
}

impl<O: Output> Stream<O> {
    /// `track` must differ from the ids of all other tracks in the trace.
    pub(crate) fn new(output: O, track: u64, description: Description) -> Self {
        Self {
            output,
            description,
            time: None,
            totals: Totals::default(),
            track,
            in_step: false,
            begun: false,
            interner: Interner::default(),
            named: FxHashMap::default(),
            lost: BTreeMap::new(),
            gap: false,
            setting_for: |_| None,
            doubts: Vec::new(),
            encoded: Vec::new(),
            follower_counts: Vec::new(),
        }
    }

    /// Makes the packets from here on readable without the earlier ones.
    pub(crate) fn clear(&mut self) {
        self.in_step = false;
    }

    /// Moves the time on, in a stream that does not go by the present.
    pub(crate) fn advance_to(&mut self, time: u64) {
        self.time = self.time.map(|last| last.max(time));
    }

    fn put(&mut self, packet: &Packet) {
        self.encoded.clear();
        packet.encode(&mut self.encoded).expect("a vector has room");
        self.output.put(&self.encoded);
    }

    /// An empty packet with the present time.
    fn stamped(&self) -> Packet {
        let (time, clock) = self.time.map_or_else(|| (Clock::Boottime.now(), Some(BOOTTIME)), |time| (time, None));
        Packet { timestamp: Some(time), timestamp_clock_id: clock, sequence_flags: NEEDS_STATE, ..Packet::default() }
    }

    /// Starts afresh if that is due, and writes the losses since the last packet. Comes before any other packet.
    pub(crate) fn catch_up(&mut self) {
        if !self.in_step || self.gap || self.interner.bytes() + 64 * self.named.len() > MAX_INTERNED_BYTES {
            if self.gap {
                self.output.mark_gap();
            }
            self.interner = Interner::default();
            self.named = FxHashMap::default();
            let Description { title, clock, events } = &self.description;
            let track =
                trace::TrackDescriptor { uuid: self.track, name: title.clone(), sibling_merge_behavior: NOT_MERGED };
            self.put(&Packet {
                sequence_flags: STATE_CLEARED,
                first_packet_on_sequence: !self.begun,
                defaults: Some(Box::new(trace::Defaults { perf_sample: events.clone(), timestamp_clock_id: *clock })),
                interned_data: Some(Interner::empty_strings()),
                ..self.stamped()
            });
            self.put(&Packet { track_descriptor: Some(Box::new(track)), ..self.stamped() });
            self.in_step = true;
            self.begun = true;
            self.gap = false;
        }
        while let Some((cpu, count)) = self.lost.pop_first() {
            let loss = PerfSample { cpu: Some(cpu), kernel_records_lost: Some(count), ..PerfSample::default() };
            self.put(&Packet { perf_sample: Some(loss), ..self.stamped() });
        }
    }

    /// Counts records for which the kernel's ring had no room.
    pub(crate) fn lose(&mut self, cpu: u32, count: u64) {
        if count > 0 {
            self.totals.lost_in_kernel = self.totals.lost_in_kernel.saturating_add(count);
            let pending = self.lost.entry(cpu).or_default();
            *pending = pending.saturating_add(count);
        }
    }

    /// Counts samples for which a buffer of ours had no room.
    pub(crate) fn drop_samples(&mut self, count: u64) {
        self.totals.dropped += count;
        self.gap |= count > 0;
    }

    pub(crate) fn instant(&mut self, category: &str, name: &str, annotations: Vec<Annotation>) {
        self.catch_up();
        let categories = vec![category.into()];
        let event =
            trace::TrackEvent { annotations, kind: INSTANT, track_uuid: self.track, categories, name: name.into() };
        self.put(&Packet { track_event: Some(Box::new(event)), ..self.stamped() });
    }

    /// Puts a doubt on the stream's track. A repeat is left out, as is an endless series.
    pub(crate) fn doubt(&mut self, mut doubt: Doubt) {
        if self.doubts.len() >= MAX_DOUBTS {
            doubt = Doubt::new(Kind::DOUBTS_LEFT_OUT);
        }
        doubt.name_flags(self.setting_for);
        if !self.doubts.contains(&doubt) {
            let code = Annotation { name: "code".into(), number: None, text: Some(doubt.kind.code().into()) };
            self.instant("perfuse.note", &doubt.to_string(), vec![code]);
            self.doubts.push(doubt);
        }
    }

    /// Those that the trace has, oldest first.
    pub(crate) fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Writes the totals so far. They repeat the notes, since a ring buffer may have overwritten those.
    pub(crate) fn write_totals(&mut self) {
        let number = |(name, value): (&str, u64)| Annotation { name: name.into(), number: Some(value), text: None };
        let mut annotations = Vec::from(self.totals.by_name().map(number));
        if !self.doubts.is_empty() {
            let notes = doubt::notes(&self.doubts).join("\n");
            annotations.push(Annotation { name: "notes".into(), number: None, text: Some(notes) });
        }
        self.instant("perfuse.totals", "totals", annotations);
    }

    pub(crate) fn write_guardrail_stop(&mut self) {
        self.catch_up();
        let producer_event = Some(trace::ProducerEvent { stop_reason: STOPPED_BY_GUARDRAIL });
        self.put(&Packet {
            perf_sample: Some(PerfSample { producer_event, ..PerfSample::default() }),
            ..self.stamped()
        });
    }
}
