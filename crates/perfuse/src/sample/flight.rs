//! Rings that overwrite their oldest records.

use super::{Batch, Control, SampledEvent, Sampler, calls, order::Round};
use crate::Result;
use crate::ring;
use perfuse_records::doubt::Doubt;

/// A sampler that keeps only the newest records, and costs its reader nothing until something has gone wrong.
///
/// ```
/// use perfuse::{Sampler, event::Software};
///
/// let mut recorder = Sampler::builder(Software::CpuClock).callchain().open_flight_recorder()?;
/// // Later, when a request was too slow:
/// for entry in &recorder.snapshot()? {
///     println!("{:?}", entry.parse());
/// }
/// # Ok::<(), perfuse::Error>(())
/// ```
#[derive(Debug)]
pub struct FlightRecorder {
    /// Its rings are never acquired, so nothing is lent from them.
    sampler: Sampler,
    copied: Round<Option<u32>>,
}

impl FlightRecorder {
    pub(super) fn new(sampler: Sampler) -> Self {
        Self { sampler, copied: Round::default() }
    }

    /// As [`Sampler::events`].
    pub fn events(&self) -> &[SampledEvent] {
        self.sampler.events()
    }

    /// As [`Sampler::doubts`].
    pub fn doubts(&self) -> &[Doubt] {
        self.sampler.doubts()
    }

    /// As [`Sampler::notes`].
    pub fn notes(&self) -> Vec<String> {
        self.sampler.notes()
    }

    /// As [`Sampler::control`].
    pub fn control(&self) -> Control {
        self.sampler.control()
    }

    /// As [`Sampler::follow_cpus`].
    pub fn follow_cpus(&mut self) -> Result<Vec<u32>> {
        self.sampler.follow_cpus()
    }

    /// Copies what the rings hold, in time order. They keep it, so the next snapshot may show it again.
    ///
    /// The rings are paused for some milliseconds. Records that come meanwhile are counted as lost.
    ///
    /// # Errors
    /// In the child of a `fork`.
    pub fn snapshot(&mut self) -> Result<Batch<'_>> {
        let Sampler { rings, catalog, control, .. } = &self.sampler;
        rings[0].check_process()?;
        let mut state = control.state();
        let was_paused = state.paused;
        state.pause(true)?;
        calls::wait_for_writers();
        let copies: Vec<Vec<u8>> = rings.iter().map(ring::Ring::copy_backward).collect();
        state.pause(was_paused)?;

        self.copied.clear();
        for (ring, copy) in rings.iter().zip(&copies) {
            let newest_first: Vec<&[u8]> = ring::split(copy).collect();
            for (_, raw) in newest_first.into_iter().rev().filter_map(|bytes| catalog.identify(bytes)) {
                self.copied.push(raw.time().unwrap_or(0), ring.cpu, raw.bytes());
            }
        }
        self.copied.sort();
        Ok(Batch { catalog, rings: &mut [], sorted: Some(&self.copied) })
    }
}
