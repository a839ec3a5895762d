//! Limits on a cost, which only a sure count can meet.

use super::Cost;
use crate::{Error, ErrorKind, Result};
use perfuse_records::Printable;

impl Cost {
    /// The count of an event, if it is certain to be at most `limit`.
    ///
    /// Comparing [`exact`](super::Amount::exact) with `Some(limit)` is no such check, as `None` is less than any number.
    ///
    /// # Errors
    /// [`ErrorKind::OverBudget`] if it is more. [`ErrorKind::Doubtful`] if the event did not count, if its count has a
    /// doubt, or if it is lost in noise that reaches past the limit. [`ErrorKind::UnknownEvent`] if it was not measured.
    pub fn at_most(&self, event: &str, limit: u64) -> Result<u64> {
        let amount = self.find(event)?;
        let event = Printable(event);
        let doubtful = |why: String| {
            let notes: String = self.notes().map(|note| format!("\nnote: {}", Printable(note))).collect();
            Error::new(ErrorKind::Doubtful, format!("cannot tell whether {event} is at most {limit}: {why}{notes}"))
        };
        let Some(value) = amount.count().exact() else { return Err(doubtful(format!("the count is {amount}"))) };
        if self.sections() == 0 {
            return Err(doubtful("nothing has been measured yet".into()));
        }
        if amount.is_too_small() && value.saturating_add(amount.noise()) > limit {
            return Err(doubtful(format!("the count is {amount}; measure many turns in one section")));
        }
        if value > limit {
            return Err(Error::new(ErrorKind::OverBudget, format!("{event} is {value}, over its budget of {limit}")));
        }
        Ok(value)
    }

    /// [`at_most`](Self::at_most) for a test.
    ///
    /// # Panics
    /// If the count is over the limit, missing or doubtful.
    #[track_caller]
    pub fn assert_at_most(&self, event: &str, limit: u64) {
        if let Err(error) = self.at_most(event, limit) {
            panic!("{error}");
        }
    }
}
