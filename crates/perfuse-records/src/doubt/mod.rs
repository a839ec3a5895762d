//! Reasons why a number may not be right.
//!
//! A [`Doubt`] is data until it is shown: code decides by its [`Kind`], never by its wording. The wording here names no
//! flag of any command; a command adds its own with [`Doubt::name_flags`].
//!
//! ```
//! use perfuse_records::doubt::{Doubt, Kind};
//!
//! let doubt = Doubt::new(Kind::TRUNCATED).event("cpu-clock").part(89, 100);
//! assert_eq!((doubt.kind.code(), doubt.share()), ("truncated", Some(0.89)));
//! assert!(doubt.to_string().starts_with("cpu-clock: 89.0% of the stacks are truncated"));
//! ```

mod cure;
mod kinds;

pub use cure::Cure;
pub use kinds::{Kind, Severity};

use crate::text;
use std::fmt;

/// A reason why a number may not be right, or something is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Doubt {
    /// What is wrong.
    pub kind: Kind,
    /// The event that it concerns, if not all.
    pub event: Option<String>,
    /// How much is affected. The kind says what is counted: samples, records or nanoseconds.
    pub amount: Option<u64>,
    /// What the amount is a part of, in the same unit and for the same event.
    pub whole: Option<u64>,
    /// What the kind needs to be specific: names of files, a limit, the system's own message.
    pub detail: String,
    /// What would end the doubt. Any one of them helps.
    pub cures: Vec<Cure>,
}

impl Doubt {
    /// A doubt with the usual cures of its kind.
    pub fn new(kind: Kind) -> Self {
        Self { kind, event: None, amount: None, whole: None, detail: String::new(), cures: kind.cures().to_vec() }
    }

    /// Limits it to one event.
    pub fn event(self, name: impl Into<String>) -> Self {
        Self { event: Some(name.into()), ..self }
    }

    /// Says how much is affected, where there is no whole to compare with.
    pub fn amount(self, amount: u64) -> Self {
        Self { amount: Some(amount), ..self }
    }

    /// Says how much is affected, and of how much.
    pub fn part(self, amount: u64, whole: u64) -> Self {
        Self { amount: Some(amount), whole: Some(whole), ..self }
    }

    /// Sets the [`detail`](Self#structfield.detail).
    pub fn detail(self, detail: impl fmt::Display) -> Self {
        Self { detail: detail.to_string(), ..self }
    }

    /// Adds a cure.
    pub fn cure(mut self, cure: Cure) -> Self {
        self.cures.push(cure);
        self
    }

    /// The part of the whole that is affected, from 0 to 1.
    pub fn share(&self) -> Option<f64> {
        let whole = self.whole.filter(|&whole| whole > 0)?;
        Some((self.amount? as f64 / whole as f64).min(1.0))
    }

    /// What is wrong, as a sentence without the event or the cure.
    pub fn message(&self) -> String {
        self.kind.word(self)
    }

    /// The cures as one sentence, if there is any.
    pub fn advice(&self) -> Option<String> {
        let (last, others) = self.cures.split_last()?;
        let others: Vec<_> = others.iter().map(Cure::to_string).collect();
        Some(if others.is_empty() { last.to_string() } else { format!("{}, or {last}", others.join(", ")) })
    }

    /// Words each cure with the flag that a command has for it.
    pub fn name_flags(&mut self, flag_for: impl Fn(&Cure) -> Option<&'static str>) {
        for cure in &mut self.cures {
            if let Some(flag) = flag_for(cure) {
                *cure = Cure::other(format!("{cure} ({flag})"));
            }
        }
    }

    /// Puts the doubts that matter most first: by severity, then by share.
    // Inline, so that a program which only counts compiles no sort for it.
    #[inline]
    pub fn rank(doubts: &mut [Self]) {
        doubts.sort_by(|a, b| {
            let by_share = b.share().unwrap_or(0.0).total_cmp(&a.share().unwrap_or(0.0));
            b.severity().cmp(&a.severity()).then(by_share)
        });
    }

    /// That of its kind, but minor if it affects less than one part in a hundred.
    pub fn severity(&self) -> Severity {
        if self.share().is_some_and(|share| share < 0.01) { Severity::Minor } else { self.kind.severity() }
    }

    /// `12.5%`.
    fn percent(&self) -> String {
        self.share().map_or("some".into(), text::share)
    }

    /// `25 samples (12.5%)`.
    fn counted(&self, thing: &str) -> String {
        let count = self.amount.map_or(format!("some {thing}s"), |amount| text::counted(amount, thing));
        match self.share() {
            Some(share) => format!("{count} ({})", text::share(share)),
            None => count,
        }
    }
}

/// One line: the event, the message and the cures.
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(event) = &self.event {
            write!(f, "{event}: ")?;
        }
        f.write_str(&self.message())?;
        self.advice().map_or(Ok(()), |advice| write!(f, "; {advice}"))
    }
}

/// Each doubt as its line.
pub fn notes(doubts: &[Doubt]) -> Vec<String> {
    doubts.iter().map(Doubt::to_string).collect()
}

/// An object with `code` and `message`, and `event`, `share` and `cure` where they apply.
#[cfg(feature = "serde")]
impl serde::Serialize for Doubt {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("code", self.kind.code())?;
        if let Some(event) = &self.event {
            object.serialize_entry("event", event)?;
        }
        if let Some(share) = self.share() {
            object.serialize_entry("share", &share)?;
        }
        object.serialize_entry("message", &self.message())?;
        if let Some(advice) = self.advice() {
            object.serialize_entry("cure", &advice)?;
        }
        object.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_large_and_grave_come_first() {
        let lost = |amount| Doubt::new(Kind::LOST).part(amount, 1000);
        let truncated = Doubt::new(Kind::TRUNCATED).part(900, 1000);
        let mut doubts = [lost(1), lost(50), truncated.clone()];
        Doubt::rank(&mut doubts);
        assert_eq!(doubts, [truncated, lost(50), lost(1)]);
    }

    #[test]
    fn only_a_command_names_flags() {
        let mut doubt = Doubt::new(Kind::THROTTLED).amount(2);
        assert!(doubt.to_string().ends_with("; sample less often"));
        doubt.name_flags(|cure| (*cure == Cure::LowerRate).then_some("-F"));
        assert_eq!(doubt.advice().unwrap(), "sample less often (-F)");
    }

    #[test]
    fn every_kind_has_a_code_of_its_own_and_names_no_flag() {
        for kind in Kind::all() {
            assert_eq!(Kind::all().filter(|other| other.code() == kind.code()).count(), 1, "{kind:?}");
            let message = Doubt::new(kind).part(1, 2).message();
            assert!(!message.contains(" --") && !message.contains("(-"), "{message}");
        }
    }
}
