//! A `perf.data` file as a source of samples.

mod decode;
mod delivery;
mod options;
mod read_ahead;

pub use options::{ReplayOptions, Window};

use crate::model::{Context, Sink};
use decode::Decoder;
use delivery::Delivery;
use perfuse_data::{Error, Header, Recording, Records};
use perfuse_records::doubt::{Doubt, Kind};
use read_ahead::{Ahead, Feed};
use std::{fmt, thread};

/// How many records go by between two reports of progress.
const PROGRESS_STEP: u32 = 1 << 10;
/// From this many samples on, a file is long enough for a thread that reads ahead.
const MANY_SAMPLES: u64 = 10_000;
const MANY_DUMPS: u64 = 500;

/// Delivers a recording to a [`Sink`] as a [`Recorder`](crate::Recorder) would have: in time order, with the processes
/// followed and the stacks unwound.
pub struct Replay<'a> {
    header: &'a Header,
    decoder: Decoder<Records<'a>>,
    delivery: Delivery,
}

/// What is left of a [`Replay`] at its end.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The processes and their modules, by which the sink can name what it was given.
    pub context: Context,
    /// The recorder's doubts, and those about the file.
    pub doubts: Vec<Doubt>,
}

impl<'a> Replay<'a> {
    /// Starts before the first record.
    ///
    /// # Errors
    /// If the recording cannot be read.
    pub fn new(recording: &'a Recording, options: &ReplayOptions) -> Result<Self, Error> {
        let header = recording.header();
        Ok(Self { header, decoder: Decoder::new(recording.records()?), delivery: Delivery::new(recording, options) })
    }

    /// The processes and events as of the last record.
    pub fn context(&self) -> &Context {
        self.delivery.context()
    }

    /// Which part of the recording has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.decoder.records.progress()
    }

    /// The recorder's doubts, and those about the file so far.
    pub fn doubts(&self) -> Vec<Doubt> {
        doubts(&self.delivery, &self.decoder)
    }

    /// Delivers at most one record. Returns false at the end.
    ///
    /// # Errors
    /// If the recording cannot be read, or the sink fails.
    #[inline]
    pub fn step(&mut self, sink: &mut impl Sink) -> Result<bool, Error> {
        self.decoder.next(|item| self.delivery.deliver(item, sink))
    }

    /// Delivers all the rest, and now and then tells `progress` which part is done. A long file is read on a second
    /// thread, and its stack dumps are unwound on several.
    ///
    /// # Errors
    /// If the recording cannot be read, or the sink fails.
    pub fn run(self, sink: &mut impl Sink, mut progress: impl FnMut(f64)) -> Result<Replayed, Error> {
        let Self { header, mut decoder, mut delivery } = self;
        let has_dumps = delivery.walks_dumps();
        let many = if has_dumps { MANY_DUMPS } else { MANY_SAMPLES };
        let is_long = deliver_until(many, &mut decoder, &mut delivery, sink, &mut progress)?;
        let has_cpus = is_long && thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1);
        let doubts = thread::scope(|scope| match has_cpus.then(|| Ahead::spawn(scope, header, has_dumps)).flatten() {
            Some((ahead, thread)) => {
                let mut decoder = decoder.hand_over(ahead, &thread);
                deliver_until(u64::MAX, &mut decoder, &mut delivery, sink, &mut progress)?;
                Ok::<_, Error>(doubts(&delivery, &decoder))
            }
            None => {
                deliver_until(u64::MAX, &mut decoder, &mut delivery, sink, &mut progress)?;
                Ok(doubts(&delivery, &decoder))
            }
        })?;
        Ok(Replayed { context: delivery.into_context(), doubts })
    }
}

/// Goes on until there have been `enough` samples. Returns false if the file ended first.
fn deliver_until(
    enough: u64,
    decoder: &mut Decoder<impl Feed>,
    delivery: &mut Delivery,
    sink: &mut impl Sink,
    progress: &mut dyn FnMut(f64),
) -> Result<bool, Error> {
    let has_dumps = delivery.walks_dumps();
    while delivery.samples() < enough {
        for _ in 0..PROGRESS_STEP {
            if has_dumps && let Some(records) = decoder.records.new_block()? {
                delivery.walk_ahead(&records);
            }
            if !decoder.next(|item| delivery.deliver(item, sink))? {
                return Ok(false);
            }
        }
        progress(decoder.records.progress());
    }
    Ok(true)
}

fn doubts(delivery: &Delivery, decoder: &Decoder<impl Feed>) -> Vec<Doubt> {
    let mut doubts = delivery.doubts();
    doubts.extend(decoder.records.doubts());
    if decoder.damaged > 0 {
        doubts.push(Doubt::new(Kind::DAMAGED_RECORDS).amount(decoder.damaged));
    }
    doubts
}

impl fmt::Debug for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("samples", &self.delivery.samples()).finish_non_exhaustive()
    }
}
