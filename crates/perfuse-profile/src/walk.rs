//! A recording sample by sample, with names.

use crate::code::Location;
use crate::filter::Filter;
use crate::intern::NONE;
use crate::model::{Context, Reach};
use crate::options::Options;
use crate::resolve::Resolver;
use crate::source::{self, Item, Source};
use perfuse_data::{Error, Header, Recording, Records};
use perfuse_records::{OwnedRecord, Sample};
use perfuse_stacks::Status;
use std::fmt;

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
    source: Source<Records<'a>>,
    resolver: Resolver,
    filter: Option<Filter>,
    /// The record at hand, and how many of the resolver's shares of it have been dealt with.
    record: Option<OwnedRecord>,
    dealt: usize,
    context: Context,
    addresses: Vec<u64>,
    locations: Vec<u32>,
    samples: u64,
    truncated: u64,
}

impl<'a> Walk<'a> {
    /// Starts at the first sample. Of the options, those about symbols, filters and times apply.
    pub fn new(recording: &'a Recording, options: &Options) -> Result<Self, Error> {
        let (reach, repeat) = (Reach::None, false);
        Ok(Self {
            header: recording.header(),
            source: Source::new(recording.records()?),
            resolver: source::resolver(recording.header(), options),
            filter: Some(options.filter.clone()).filter(|filter| *filter != Filter::new()),
            record: None,
            dealt: 0,
            context: Context { event: 0, pid: NONE, tid: NONE, cpu: NONE, comm: NONE, labels: NONE, reach, repeat },
            addresses: Vec::new(),
            locations: Vec::new(),
            samples: 0,
            truncated: 0,
        })
    }

    /// The next sample. A record that reads a whole group comes once for each member that has counted.
    pub fn next_sample(&mut self) -> Result<Option<ResolvedSample<'_>>, Error> {
        let period = loop {
            let share = self.resolver.events.shares.get(self.dealt).filter(|_| self.record.is_some());
            let Some(&(event, period)) = share else {
                if !self.advance()? {
                    return Ok(None);
                }
                continue;
            };
            self.dealt += 1;
            self.context.event = event as u32;
            let (code, events) = (&self.resolver.places.code, &self.resolver.events.all);
            if self.filter.as_ref().is_none_or(|filter| {
                filter.keeps_context(code, events, &self.context)
                    && filter.keeps_leaf(code, self.locations[0])
                    && filter.keeps_stack(code, &self.locations)
            }) {
                break period;
            }
        };
        let record = self.record.as_ref().and_then(|record| record.raw().as_sample()?.ok());
        let Self { resolver, context, addresses, locations, .. } = &*self;
        Ok(record.map(|record| ResolvedSample { resolver, context, addresses, locations, record, period }))
    }

    /// Takes one record.
    fn advance(&mut self) -> Result<bool, Error> {
        let Self { resolver, context, addresses, locations, .. } = self;
        (self.record, self.dealt) = (None, 0);
        self.source.next(|event, item| {
            let sample = match item {
                Item::Sample(sample) => sample,
                Item::Other(record) => return resolver.observe(record),
            };
            resolver.events.share_out(event, sample);
            if !resolver.admits(event, sample) {
                return;
            }
            let [pid, tid, cpu] = [sample.pid(), sample.tid(), sample.cpu()].map(|id| id.unwrap_or(NONE));
            let reach = resolver.trace(event, sample);
            *context = Context { pid, tid, cpu, comm: resolver.comm(tid), reach, ..*context };
            addresses.clear();
            addresses.extend(resolver.trace.addresses());
            locations.clear();
            resolver.locate(pid, locations);
            if !resolver.places.all_named() {
                resolver.places.name_new(&resolver.tracker);
            }
            self.record = Some(sample.record().to_owned());
            self.samples += 1;
            self.truncated += u64::from(reach == Reach::Truncated);
        })
    }

    /// The header of the recording.
    pub fn header(&self) -> &'a Header {
        self.header
    }

    /// Which part of the recording has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.source.progress()
    }

    /// The number of records that were lost while recording, as far as the walk has come.
    pub fn lost(&self) -> u64 {
        self.resolver.lost
    }

    /// Every reason to doubt the samples. Ask at the end.
    pub fn notes(&self) -> Vec<String> {
        self.resolver.notes(self.samples, self.truncated).into_iter().chain(self.source.notes()).collect()
    }
}

/// A sample of a [`Walk`].
#[derive(Clone, Copy)]
pub struct ResolvedSample<'a> {
    resolver: &'a Resolver,
    context: &'a Context,
    addresses: &'a [u64],
    locations: &'a [u32],
    record: Sample<'a>,
    period: u64,
}

impl<'a> ResolvedSample<'a> {
    /// The position of its event in the header.
    pub fn event(&self) -> usize {
        self.context.event as usize
    }

    /// The name of its event.
    pub fn event_name(&self) -> &'a str {
        self.resolver.events.all[self.event()].name()
    }

    /// The record, with the time, the thread, the CPU and all else that was sampled.
    pub fn record(&self) -> &Sample<'a> {
        &self.record
    }

    /// How many events, or nanoseconds, it stands for.
    pub fn period(&self) -> u64 {
        self.period
    }

    /// The name of the thread at that time.
    pub fn comm(&self) -> &'a str {
        &self.resolver.places.code.strings[self.context.comm]
    }

    /// The name of the process at that time, if it is known.
    pub fn process_comm(&self) -> Option<&'a str> {
        self.resolver.tracker.comm(self.context.pid).map(|name| &**name)
    }

    /// How far the stack reaches.
    pub fn status(&self) -> Status {
        match self.context.reach {
            Reach::Complete => Status::Complete,
            Reach::Joined => Status::Joined,
            Reach::Truncated => Status::Truncated,
            Reach::None => Status::None,
        }
    }

    /// The addresses as they were in memory, leaf first, with their meaning. There is at least the sampled one.
    pub fn stack(&self) -> impl DoubleEndedIterator<Item = (u64, Location<'a>)> + ExactSizeIterator + Clone + use<'a> {
        let code = &self.resolver.places.code;
        self.addresses.iter().zip(self.locations).map(move |(&address, &id)| (address, Location { code, id }))
    }

    /// The address of one of the stack's locations in its ELF file, if the file can be read.
    pub fn file_address(&self, location: Location<'_>) -> Option<u64> {
        self.resolver.places.file_address(&self.resolver.tracker, location.id())
    }
}

impl fmt::Debug for Walk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Walk").field("samples", &self.samples).finish_non_exhaustive()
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
