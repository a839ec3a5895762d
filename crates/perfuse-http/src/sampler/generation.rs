//! Sums for windows that may overlap. They are cut wherever a window opens or closes, and a window joins its slices.

use perfuse_profile::{Builder, Options, Profile, Slice};
use perfuse_recorder::model::{Context, Loss, ModuleId, Sample, Sink};
use perfuse_records::doubt::Doubt;
use perfuse_records::{Record, SampleId};
use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// A builder may keep a descriptor for each binary that it has named, also one that nothing runs any more.
const MOST_RELEASED: usize = 256;

pub(super) type WindowId = u64;

/// A builder remembers every name and address that it has seen. So it gets new windows only for a while, and is dropped
/// with its last one.
#[derive(Debug)]
pub(super) struct Generation {
    builder: Builder,
    windows: HashMap<WindowId, Vec<Arc<Slice>>>,
    /// Whether the builder has had a sample or a loss since the last cut.
    has_news: bool,
    born: Instant,
    released: usize,
}

impl Generation {
    pub(super) fn new(options: &Options) -> Self {
        let builder = Builder::new(options);
        Self { builder, windows: HashMap::new(), has_news: false, born: Instant::now(), released: 0 }
    }

    pub(super) fn is_young(&self) -> bool {
        self.born.elapsed() < LIFETIME && self.released < MOST_RELEASED
    }

    pub(super) fn has_windows(&self) -> bool {
        !self.windows.is_empty()
    }

    pub(super) fn has(&self, id: WindowId) -> bool {
        self.windows.contains_key(&id)
    }

    pub(super) fn open(&mut self, id: WindowId) {
        self.cut();
        self.windows.insert(id, Vec::new());
    }

    pub(super) fn close(&mut self, id: WindowId, context: &Context, doubts: Vec<Doubt>) -> Profile {
        self.cut();
        let slices = self.windows.remove(&id).unwrap_or_default();
        self.builder.join(slices.iter().map(|slice| &**slice), context, doubts)
    }

    pub(super) fn discard(&mut self, id: WindowId) {
        self.windows.remove(&id);
    }

    fn cut(&mut self) {
        if std::mem::take(&mut self.has_news) {
            let slice = Arc::new(self.builder.cut());
            self.windows.values_mut().for_each(|slices| slices.push(slice.clone()));
        }
    }
}

impl Sink for Generation {
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        if !self.has_windows() {
            return Ok(());
        }
        self.has_news = true;
        self.builder.sample(sample, context)
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.builder.record(record, origin, context)
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.has_news = true;
        self.builder.lost(loss)
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.released += modules.len();
        self.builder.release(modules, context);
    }
}
