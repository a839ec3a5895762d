//! Takes a file's decoded records through the stages, and keeps the accounts.

use super::decode::Item;
use super::{ReplayOptions, Window};
use crate::file::NAMES;
use crate::model::{Context, EventInfo, Loss, LossCause, Sample, Sink, Skip, Stack, Value};
use crate::stages::stored_frames::LANGUAGES;
use crate::stages::{Extent, Origin, Stages, stored_detail};
use perfuse_data::{Periods, Recording};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Lost, RawRecord, Record};
use perfuse_stacks::{Dump, Search, Tracker};
use perfuse_sys::{Arch, PERF_SAMPLE_STACK_USER};
use std::io;

pub(super) struct Delivery {
    stages: Stages,
    extent: Extent,
    window: Option<Window>,
    periods: Periods,
    /// Those of the sample at hand.
    values: Vec<Value>,
    stack: Stack,
    /// The doubts in the header, and about it.
    given: Vec<Doubt>,
    /// Our recorder has finished the file, so the header tells of losses and throttling, and with their causes.
    is_accounted_for: bool,
    samples: u64,
    samples_outside_window: u64,
    lost: u64,
    throttles: u64,
}

impl Delivery {
    pub(super) fn new(recording: &Recording, options: &ReplayOptions) -> Self {
        let header = recording.header();
        let mut given = header.doubts.clone();
        let mut tracker = Tracker::new(search(recording, options, &mut given));
        for known in &header.build_ids {
            tracker.expect_build_id(&known.path, &known.id);
        }
        let events = header.events.iter().map(|event| EventInfo::new(&event.name, event.attr)).collect();
        let mut context = Context::new(tracker, events);
        context.unknown_kernel = Some(context.tracker.kernel().generation());
        // A recording that was cut short has lost the part of its header that names the machine.
        let arch = if header.arch.is_some() { header.architecture() } else { Arch::HOST };
        let mut stages = Stages::new(context, arch, Origin::File);
        let languages = header.attachment(LANGUAGES);
        if let Some(Err(error)) = languages.map(|attachment| stages.read_stored_frames(attachment)) {
            given.push(Doubt::new(Kind::NAMES_UNUSED).detail(error));
        }
        let has_derived = stages.context.events.iter().any(|event| event.derived.is_some());
        Self {
            stages,
            // Which of a language's functions was running, or which function waited or allocated, shows only in the stack.
            extent: if options.leaves_only && languages.is_none() && !has_derived {
                Extent::Leaf
            } else {
                Extent::Whole
            },
            window: options.window.clone(),
            periods: Periods::new(header),
            values: Vec::new(),
            stack: Stack::default(),
            given,
            is_accounted_for: header.attachment(NAMES).is_some(),
            samples: 0,
            samples_outside_window: 0,
            lost: 0,
            throttles: 0,
        }
    }

    pub(super) fn context(&self) -> &Context {
        &self.stages.context
    }

    pub(super) fn into_context(self) -> Context {
        self.stages.context
    }

    pub(super) fn samples(&self) -> u64 {
        self.samples
    }

    /// Whether samples have dumps, and nearly all of those are wanted.
    pub(super) fn walks_dumps(&self) -> bool {
        let has_dumps = |event: &EventInfo| event.attr().sample_type & PERF_SAMPLE_STACK_USER != 0;
        self.extent == Extent::Whole && self.window.is_none() && self.context().events().iter().any(has_dumps)
    }

    /// Has the dumps of the records that come next walked on several threads.
    pub(super) fn walk_ahead(&mut self, records: &[RawRecord]) {
        let samples = records.iter().filter_map(|record| record.as_sample()?.ok());
        self.stages.walk_ahead(samples.map(|sample| Dump { sample, beyond: &[] }).collect());
    }

    #[inline]
    pub(super) fn deliver(&mut self, item: Item, sink: &mut impl Sink) -> io::Result<()> {
        match item {
            Item::Sample { event, sample } => self.sample(event, sample, sink),
            Item::Other { record, raw } => self.other(record, raw, sink),
        }
    }

    #[inline]
    fn sample(&mut self, event: usize, record: &perfuse_records::Sample, sink: &mut impl Sink) -> io::Result<()> {
        self.find_values(event, record);
        if let Some(window) = &mut self.window
            && !record.time().is_some_and(|time| window.admits(time))
        {
            self.samples_outside_window += 1;
            return Ok(());
        }
        self.samples += 1;
        if record.pid().is_none_or(|pid| sink.wants(pid, &self.stages.context)) {
            self.stages.unwind(event, record, None, self.extent, &mut self.stack);
        } else {
            self.stages.unwind(event, record, None, Extent::Kernel, &mut self.stack);
            self.stack.skipped = Some(Skip::Unwanted);
        }
        let mut sample = Sample::of(record, &self.values, &self.stack);
        if let Some(derived) = self.stages.context.events[event].derived
            && let Some(word) = record.address()
        {
            sample.detail = stored_detail::decode(derived, word);
        }
        self.stages.deliver(&sample, sink)
    }

    /// A sample that reads its group counts for every member, by how much each has grown since the last one. So this must
    /// see all samples, also those that are then left out.
    #[inline]
    fn find_values(&mut self, event: usize, record: &perfuse_records::Sample) {
        self.values.clear();
        if record.counts().is_none() {
            let amount = record.period().unwrap_or_else(|| self.stages.context.events[event].default_period());
            self.values.push(Value { event, amount });
            return;
        }
        self.values.extend(self.periods.shares(event, record).iter().map(|&(event, amount)| Value { event, amount }));
        if self.values.is_empty() {
            self.values.push(Value { event, amount: 0 });
        }
    }

    fn other(&mut self, record: &Record, raw: RawRecord, sink: &mut impl Sink) -> io::Result<()> {
        let origin = raw.sample_id();
        if let Record::Lost(Lost { count, .. }) | Record::LostSamples(count) = *record {
            self.lost = self.lost.saturating_add(count);
            let (cpu, time) = (origin.cpu.unwrap_or(0), origin.time.unwrap_or(0));
            return sink.lost(&Loss { cpu, time, count, cause: LossCause::Kernel });
        }
        self.throttles += u64::from(matches!(record, Record::Throttle(_)));
        self.stages.record(record, origin, sink)
    }

    pub(super) fn doubts(&self) -> Vec<Doubt> {
        let mut doubts = self.given.clone();
        if self.samples == 0 && self.window.is_some() {
            doubts.push(Doubt::new(Kind::NO_SAMPLES).detail("in that range of time"));
        } else if self.samples == 0 && !doubts.iter().any(|doubt| doubt.kind == Kind::NO_SAMPLES) {
            doubts.push(Doubt::new(Kind::NO_SAMPLES));
        }
        if self.lost > 0 && !self.is_accounted_for {
            let due = self.lost.saturating_add(self.samples + self.samples_outside_window);
            doubts.push(Doubt::new(Kind::LOST).part(self.lost, due));
        }
        if self.throttles > 0 && !self.is_accounted_for {
            doubts.push(Doubt::new(Kind::THROTTLED).amount(self.throttles));
        }
        doubts.extend(self.stages.doubts());
        doubts
    }
}

/// Where the recording's binaries and names are to be found.
fn search(recording: &Recording, options: &ReplayOptions, doubts: &mut Vec<Doubt>) -> Search {
    let header = recording.header();
    let without_names = || {
        let mut search = Search::recorded();
        if let Some(promise) = options.map_files {
            search = search.map_files(promise);
        }
        if let Some(file) = recording.metadata() {
            search = search.recording(file);
        }
        if let Some(release) = &header.os_release {
            search = search.kernel_release(release);
        }
        if let Some(folder) = &options.symfs {
            search = search.symfs(folder);
        }
        if options.debuginfod { search.debuginfod_from_env() } else { search }
    };
    let Some(names) = header.attachment(NAMES) else { return without_names() };
    without_names().names(names).unwrap_or_else(|error| {
        doubts.push(Doubt::new(Kind::NAMES_UNUSED).detail(error));
        without_names()
    })
}
