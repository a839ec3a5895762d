//! How far the stops can be trusted.

use perfuse_records::doubt::{Doubt, Kind};

/// On average a stop may stand for this many samples without a word.
const USUAL_SAMPLES_PER_STOP: u64 = 2;
/// So may one sample in this many be of a thread that had given way.
const USUAL_GIVING_WAY: u64 = 50;

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// Those that gave a sample.
    stops: u64,
    samples: u64,
    /// The samples of threads that had lost their CPU in a system call.
    given_way: u64,
    /// The calls that could not be repaired.
    pub(super) disturbed: u64,
}

impl Tally {
    pub(super) fn add_stop(&mut self, samples: u64, had_given_way: bool) {
        self.stops += u64::from(samples > 0);
        self.samples += samples;
        if had_given_way {
            self.given_way += samples;
        }
    }

    pub(super) fn doubts(&self) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if self.samples > self.stops * USUAL_SAMPLES_PER_STOP {
            doubts.push(Doubt::new(Kind::FEW_STOPS).amount(self.stops));
        }
        if self.given_way * USUAL_GIVING_WAY > self.samples {
            doubts.push(Doubt::new(Kind::GAVE_WAY).part(self.given_way, self.samples));
        }
        if self.disturbed > 0 {
            doubts.push(Doubt::new(Kind::CALLS_DISTURBED).amount(self.disturbed));
        }
        doubts
    }
}
