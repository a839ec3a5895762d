//! Walking many dumps at once, on several threads, before their turn.
//!
//! A walk depends on nothing that changes but its process's mappings. So it is made with the mappings as they are, and
//! used if they are still the same at the sample's turn. If not, the dump is walked again: no stack depends on the
//! number of threads.

use super::lend::lend;
use super::{Observed, Region, Unwinder, Walked};
use crate::{ModuleId, Tracker, Unwound};
use perfuse_records::Sample;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::{mem, thread};

/// Fewer dumps are not worth waking a thread for.
const DUMPS_FOR_A_THREAD: usize = 32;
/// How many a thread takes at a time.
const PORTION: usize = 8;

/// A sample that is to be walked. Its record must stay where it is until its turn.
#[derive(Debug)]
#[allow(clippy::exhaustive_structs, reason = "a pair that is built in place")]
pub struct Dump<'a> {
    /// It has registers and a dump.
    pub sample: Sample<'a>,
    /// See [`Observed::beyond`].
    pub beyond: &'a [Region],
}

#[derive(Debug, Default)]
struct Finding {
    /// That of the mappings by which it was made.
    generation: u64,
    unwound: Option<Unwound>,
    walked: Walked,
}

/// Threads that help an [`Unwinder`].
#[derive(Debug)]
pub struct Crew {
    most_threads: usize,
    /// They are started when there is first work for them.
    helpers: Option<Helpers>,
    findings: Vec<Finding>,
    /// The place of each finding, by the address of its sample's record.
    places: FxHashMap<usize, usize>,
}

/// The threads beside the caller's.
#[derive(Debug)]
struct Helpers {
    pool: Option<ThreadPool>,
    unwinders: Vec<Unwinder>,
}

impl Helpers {
    fn start(most_threads: usize, like: &Unwinder) -> Self {
        let count = thread::available_parallelism().map_or(1, usize::from).min(most_threads).saturating_sub(1);
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "perfuse-walk".into());
        // If no thread is to be had, each dump is walked at its turn.
        let pool = (count > 0).then(|| builder.build().ok()).flatten();
        Self { pool, unwinders: (0..count).map(|_| Unwinder::of(like.cpu)).collect() }
    }
}

impl Crew {
    /// It uses no more threads than this, the caller's included, nor more than there are CPUs.
    pub fn new(most_threads: usize) -> Self {
        Self { most_threads, helpers: None, findings: Vec::new(), places: FxHashMap::default() }
    }

    /// Walks these dumps, if they are enough for two threads, and forgets all earlier ones. `own` is the caller's.
    pub fn walk(&mut self, own: &mut Unwinder, tracker: &Tracker, dumps: &[Dump]) {
        self.forget();
        let threads = dumps.len() / DUMPS_FOR_A_THREAD;
        if threads < 2 {
            return;
        }
        let Helpers { pool: Some(pool), unwinders } =
            self.helpers.get_or_insert_with(|| Helpers::start(self.most_threads, own))
        else {
            return;
        };
        self.findings.resize_with(dumps.len().max(self.findings.len()), Finding::default);
        let portions = Mutex::new(dumps.chunks(PORTION).zip(self.findings.chunks_mut(PORTION)));
        let next_portion = || portions.lock().ok()?.next();
        let work = |unwinder: &mut Unwinder| {
            while let Some((dumps, findings)) = next_portion() {
                for (Dump { sample, beyond }, finding) in dumps.iter().zip(findings) {
                    let observed = Observed { beyond, generated: None };
                    finding.generation = generation_of(tracker, sample);
                    finding.unwound = Some(unwinder.unwind_observed(tracker, sample, observed, &mut finding.walked));
                }
            }
        };
        let helpers = unwinders.len().min(threads - 1);
        let idle = Mutex::new(unwinders.iter_mut());
        let next_idle = || idle.lock().ok()?.next();
        lend(pool, helpers, &|| next_idle().into_iter().for_each(work), || {
            self.places.extend(dumps.iter().enumerate().map(|(place, dump)| (address_of(&dump.sample), place)));
            work(own);
        });
    }

    /// Puts what was found in a sample's dump in `walked`, if that still holds.
    pub fn take(&mut self, tracker: &Tracker, sample: &Sample, walked: &mut Walked) -> Option<Unwound> {
        let finding = &mut self.findings[*self.places.get(&address_of(sample))?];
        let unwound = finding.unwound.take().filter(|_| finding.generation == generation_of(tracker, sample))?;
        mem::swap(walked, &mut finding.walked);
        Some(unwound)
    }

    /// Must be called before the memory of the dumps is used again.
    pub fn forget(&mut self) {
        self.places.clear();
    }

    /// See [`Unwinder::release`].
    pub fn release(&mut self, modules: &[ModuleId]) {
        self.unwinders().for_each(|unwinder| unwinder.release(modules));
    }

    /// Frees the cached rules.
    pub fn clear(&mut self) {
        self.unwinders().for_each(Unwinder::clear);
    }

    fn unwinders(&mut self) -> impl Iterator<Item = &mut Unwinder> {
        self.helpers.iter_mut().flat_map(|helpers| &mut helpers.unwinders)
    }
}

fn address_of(sample: &Sample) -> usize {
    sample.record().bytes().as_ptr().addr()
}

fn generation_of(tracker: &Tracker, sample: &Sample) -> u64 {
    tracker.space(sample.pid().unwrap_or(0)).generation()
}
