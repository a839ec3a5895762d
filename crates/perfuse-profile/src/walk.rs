//! A recording sample by sample, with names.

use crate::code::{Code, Location};
use crate::event::Event;
use crate::filter::Filter;
use crate::intern::NONE;
use crate::model;
use crate::options::Options;
use crate::resolve::{self, Affected, Resolver, Strays};
use perfuse_data::{Error, Header, Recording};
use perfuse_recorder::Replay;
use perfuse_recorder::model::{Call, Context, Detail, Frame, Loss, Marker, Sample, Sink, Stack, Value};
use perfuse_records::doubt::{self, Doubt, Kind};
use perfuse_records::{OwnedRecord, Record, SampleId};
use perfuse_stacks::{ModuleId, Status, Symbolizer};
use std::{fmt, io};

/// Goes through the samples of a recording in time order, with their stacks unwound and named.
///
/// ```no_run
/// use perfuse_profile::{Options, Walk};
///
/// let recording = perfuse_data::Recording::open("perf.data")?;
/// let mut walk = Walk::new(&recording, &Options::new())?;
/// while let Some(sample) = walk.next_sample()? {
///     let names: Vec<_> = sample.stack().flat_map(|(_, at)| at.frames()).map(|frame| frame.name()).collect();
///     println!("{} {names:?}", sample.comm());
/// }
/// # Ok::<(), perfuse_profile::Error>(())
/// ```
pub struct Walk<'a> {
    header: &'a Header,
    replay: Replay<'a>,
    latest: Latest,
    events: Vec<Event>,
    filter: Option<Filter>,
    options: Options,
    /// How many of the latest sample's values have been dealt with.
    dealt: usize,
}

/// The sink that keeps one sample.
struct Latest {
    resolver: Resolver,
    record: Option<OwnedRecord>,
    context: Option<model::Context>,
    values: Vec<Value>,
    stack: Stack,
    detail: Detail,
    locations: Vec<u32>,
    /// The target and the source of each branch, if they are wanted.
    branch_ends: Option<Vec<u32>>,
    /// For each event.
    tallies: Vec<Tally>,
    lost: u64,
    keeps_runtime_frames: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    samples: u64,
    truncated: u64,
    estimates: u64,
    without_command_line: u64,
}

impl Latest {
    #[inline]
    fn count(&mut self, sample: &Sample<'_>) {
        if matches!(sample.detail, Detail::Wakeup { .. } | Detail::Free { .. } | Detail::Call(Call::Unfinished)) {
            return;
        }
        for value in sample.values {
            let tally = &mut self.tallies[value.event];
            tally.samples += 1;
            tally.truncated += u64::from(sample.stack.status == Status::Truncated);
            tally.estimates += u64::from(sample.stack.leaf() == Frame::Marker(Marker::ShortLived));
            tally.without_command_line += u64::from(self.context.is_some_and(|context| context.command_line == NONE));
        }
    }

    fn passes(&self, filter: &Filter, events: &[Event], context: &model::Context) -> bool {
        let code = &self.resolver.places.code;
        filter.keeps_context(code, events, context)
            && filter.keeps_leaf(code, self.locations[0])
            && filter.keeps_stack(code, &self.locations)
    }
}

impl Sink for Latest {
    #[inline]
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        self.record = sample.record.map(|record| record.record().to_owned());
        self.context = Some(self.resolver.context_of(sample, context.processes()));
        self.values.extend_from_slice(sample.values);
        self.stack.frames.clone_from(&sample.stack.frames);
        self.stack.status = sample.stack.status;
        self.detail = sample.detail;
        self.locations.clear();
        self.resolver.locate(context, sample.pid(), &sample.stack.frames, &mut self.locations);
        if let Some(ends) = &mut self.branch_ends {
            ends.clear();
            for branch in sample.record.and_then(|record| record.branches()).into_iter().flat_map(|all| all.iter()) {
                self.resolver.locate_branch(context, sample.pid(), &branch, ends);
            }
        }
        if !self.resolver.places.all_named() {
            self.resolver.places.name_new(context.processes());
        }
        self.count(sample);
        Ok(())
    }

    fn keeps_runtime_frames(&self) -> bool {
        self.keeps_runtime_frames
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.resolver.places.release(context.processes(), modules);
    }

    fn record(&mut self, record: &Record<'_>, _: SampleId, _: &Context) -> io::Result<()> {
        self.resolver.observe(record);
        Ok(())
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.lost = self.lost.saturating_add(loss.count);
        Ok(())
    }
}

/// The sink that passes on what a walk keeps. It names samples only for the sake of a filter.
struct Filtered<'a, S> {
    latest: &'a mut Latest,
    events: &'a [Event],
    filter: Option<&'a Filter>,
    sink: &'a mut S,
}

impl<S: Sink> Sink for Filtered<'_, S> {
    #[inline]
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        let Some(filter) = self.filter else {
            self.latest.count(sample);
            return self.sink.sample(sample, context);
        };
        self.latest.sample(sample, context)?;
        let mut values = std::mem::take(&mut self.latest.values);
        let of_value = |value: &Value| Some(model::Context { event: value.event as u32, ..self.latest.context? });
        values.retain(|value| of_value(value).is_some_and(|context| self.latest.passes(filter, self.events, &context)));
        if values.is_empty() {
            return Ok(());
        }
        let mut kept = *sample;
        kept.values = &values;
        self.sink.sample(&kept, context)
    }

    fn keeps_runtime_frames(&self) -> bool {
        self.latest.keeps_runtime_frames
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.latest.record(record, origin, context)?;
        self.sink.record(record, origin, context)
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.latest.lost(loss)?;
        self.sink.lost(loss)
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.latest.release(modules, context);
        self.sink.release(modules, context);
    }
}

impl<'a> Walk<'a> {
    /// Starts at the first sample. Of the options, those about symbols, filters and times apply.
    pub fn new(recording: &'a Recording, options: &Options) -> Result<Self, Error> {
        let replay = Replay::new(recording, &options.replay(recording.header()))?;
        let events = resolve::events_of(replay.context());
        let mut resolver = Resolver::new(options, Strays::Apart);
        resolver.use_command_lines(recording.header(), options);
        let latest = Latest {
            resolver,
            branch_ends: options.branch_ends.then(Vec::new),
            record: None,
            context: None,
            values: Vec::new(),
            stack: Stack::default(),
            detail: Detail::None,
            locations: Vec::new(),
            tallies: vec![Tally::default(); events.len()],
            lost: 0,
            keeps_runtime_frames: options.runtime_frames,
        };
        let filter = Some(options.filter.clone()).filter(|filter| *filter != Filter::new());
        Ok(Self { header: recording.header(), replay, latest, events, filter, options: options.clone(), dealt: 0 })
    }

    /// The next sample. A record that reads a whole group comes once for each member that has counted.
    pub fn next_sample(&mut self) -> Result<Option<ResolvedSample<'_>>, Error> {
        let (value, context) = loop {
            let Some((&value, context)) = self.latest.values.get(self.dealt).zip(self.latest.context) else {
                self.latest.values.clear();
                self.dealt = 0;
                if !self.replay.step(&mut self.latest)? {
                    return Ok(None);
                }
                continue;
            };
            self.dealt += 1;
            let context = model::Context { event: value.event as u32, ..context };
            if self.filter.as_ref().is_none_or(|filter| self.latest.passes(filter, &self.events, &context)) {
                break (value, context);
            }
        };
        let record = self.latest.record.as_ref().and_then(|record| record.raw().as_sample()?.ok());
        let latest = &self.latest;
        let source = self.replay.context();
        Ok(record.map(|record| ResolvedSample { latest, source, context, record, value }))
    }

    /// Delivers at most one record to a sink, in place of [`next_sample`](Self::next_sample). Returns false at the end.
    #[doc(hidden)]
    pub fn step(&mut self, sink: &mut impl Sink) -> Result<bool, Error> {
        let filter = self.filter.as_ref();
        self.replay.step(&mut Filtered { latest: &mut self.latest, events: &self.events, filter, sink })
    }

    /// The processes and events as of the last record.
    #[doc(hidden)]
    pub fn context(&self) -> &Context {
        self.replay.context()
    }

    /// A symbolizer with as much detail as the options ask for.
    #[doc(hidden)]
    pub fn symbolizer(&self) -> Symbolizer {
        Symbolizer::new().inlines(self.options.inlines).lines(self.options.needs_lines())
    }

    /// All the code that the walk has met.
    pub(crate) fn code(&self) -> &Code {
        &self.latest.resolver.places.code
    }

    /// The header of the recording.
    pub fn header(&self) -> &'a Header {
        self.header
    }

    /// Which part of the recording has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.replay.progress()
    }

    /// The number of records that were lost while recording, as far as the walk has come.
    pub fn lost(&self) -> u64 {
        self.latest.lost
    }

    /// Every reason to doubt the samples. Ask at the end.
    pub fn doubts(&self) -> Vec<Doubt> {
        let mut doubts = self.replay.doubts();
        let affected = |amount_of: fn(&Tally) -> u64| {
            let tallies = self.events.iter().zip(&self.latest.tallies);
            tallies.map(move |(event, tally)| Affected {
                event: event.name(),
                amount: amount_of(tally),
                samples: tally.samples,
            })
        };
        resolve::derive_doubts(&mut doubts, Kind::TRUNCATED, affected(|tally| tally.truncated));
        resolve::derive_doubts(&mut doubts, Kind::SHORT_LIVED, affected(|tally| tally.estimates));
        if !self.options.filter.command_lines.is_empty() {
            resolve::derive_doubts(&mut doubts, Kind::NO_COMMAND_LINE, affected(|tally| tally.without_command_line));
        }
        self.latest.resolver.add_doubts(self.replay.context().processes(), &mut doubts);
        doubts
    }

    /// The [`doubts`](Self::doubts), as sentences.
    pub fn notes(&self) -> Vec<String> {
        doubt::notes(&self.doubts())
    }
}

/// A sample of a [`Walk`].
#[derive(Clone, Copy)]
pub struct ResolvedSample<'a> {
    latest: &'a Latest,
    source: &'a Context,
    context: model::Context,
    record: perfuse_records::Sample<'a>,
    value: Value,
}

impl<'a> ResolvedSample<'a> {
    /// The position of its event in the header.
    pub fn event(&self) -> usize {
        self.value.event
    }

    /// The name of its event.
    pub fn event_name(&self) -> &'a str {
        self.source.events()[self.event()].name()
    }

    /// The record, with the time, the thread, the CPU and all else that was sampled.
    pub fn record(&self) -> &perfuse_records::Sample<'a> {
        &self.record
    }

    /// How many events, or nanoseconds, it stands for.
    pub fn period(&self) -> u64 {
        self.value.amount
    }

    /// What else is known of a wait, a timed call or an allocation.
    pub fn detail(&self) -> Detail {
        self.latest.detail
    }

    /// The name of the thread at that time.
    pub fn comm(&self) -> &'a str {
        &self.latest.resolver.places.code.strings[self.context.comm]
    }

    /// The name of the process at that time, if it is known.
    #[doc(hidden)]
    pub fn process_comm(&self) -> Option<&'a str> {
        self.source.processes().comm(self.context.pid).map(|name| &**name)
    }

    /// How far the stack reaches.
    pub fn status(&self) -> Status {
        self.latest.stack.status
    }

    /// The addresses as they were in memory, leaf first, with their meaning. There is at least the sampled one. A frame
    /// that is no machine code has the address 0.
    pub fn stack(&self) -> impl DoubleEndedIterator<Item = (u64, Location<'a>)> + ExactSizeIterator + Clone + use<'a> {
        let code = &self.latest.resolver.places.code;
        let frames = self.latest.stack.frames.iter().zip(&self.latest.locations);
        frames.map(move |(frame, &id)| (frame.address().unwrap_or(0), Location { code, id }))
    }

    /// The source and the target of each of the record's branches, with [`Options::branch_ends`].
    #[doc(hidden)]
    pub fn branch_ends(&self) -> impl Iterator<Item = [Location<'a>; 2]> + use<'a> {
        let code = &self.latest.resolver.places.code;
        let (pairs, _) = self.latest.branch_ends.as_deref().unwrap_or_default().as_chunks();
        pairs.iter().map(move |&[target, source]| [source, target].map(|id| Location { code, id }))
    }
}

impl fmt::Debug for Walk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Walk").field("replay", &self.replay).finish_non_exhaustive()
    }
}

impl fmt::Debug for ResolvedSample<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResolvedSample")
            .field("comm", &self.comm())
            .field("record", &self.record)
            .finish_non_exhaustive()
    }
}
