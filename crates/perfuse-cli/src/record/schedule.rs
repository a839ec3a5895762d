//! Switches sampling on and off at the times of `-D`.

use crate::units::Delay;
use perfuse_recorder::Control;
use std::time::Duration;

#[derive(Debug)]
pub(super) struct Schedule {
    switches: Vec<Duration>,
    /// How many of them have been made.
    made: usize,
}

impl Schedule {
    pub(super) fn new(delay: Option<&Delay>) -> Self {
        Self { switches: delay.map(|delay| delay.switches.clone()).unwrap_or_default(), made: 0 }
    }

    /// Makes the switches that are due, and returns the time until the next.
    pub(super) fn advance(&mut self, elapsed: Duration, control: &Control) -> perfuse::Result<Duration> {
        while let Some(&next) = self.switches.get(self.made) {
            if next > elapsed {
                return Ok(next - elapsed);
            }
            if self.made.is_multiple_of(2) {
                control.enable()?;
            } else {
                control.disable()?;
            }
            self.made += 1;
        }
        Ok(Duration::MAX)
    }

    pub(super) fn is_still_waiting(&self) -> bool {
        self.made == 0 && !self.switches.is_empty()
    }
}
