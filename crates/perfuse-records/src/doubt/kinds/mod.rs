//! The kinds of doubt, in one table for each part of perfuse that raises them.

use super::{Cure, Doubt};
use std::fmt;

/// Declares constants of [`Kind`], and `ALL`, which lists them. A row is the constant, its code, its severity, its usual
/// cures, and its message.
macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident = $code:literal, $severity:ident, [$($cure:expr),* $(,)?], $word:expr;)*) => {
        impl super::Kind {
            $($(#[$doc])* pub const $name: Self = Self(&super::Definition {
                code: $code,
                severity: super::Severity::$severity,
                cures: const { &[$($cure),*] },
                word: $word,
            });)*
        }

        pub(super) const ALL: &[super::Kind] = &[$(super::Kind::$name),*];
    };
}

mod annotating;
mod counting;
mod explaining;
mod files;
mod naming;
mod sampling;
mod serving;
mod stacks;
mod views;

/// What a [`Doubt`] is about. Its [code](Self::code) never changes; its wording may.
#[derive(Clone, Copy)]
pub struct Kind(&'static Definition);

struct Definition {
    code: &'static str,
    severity: Severity,
    cures: &'static [Cure],
    word: fn(&Doubt) -> String,
}

/// How much a doubt matters to whoever reads the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Something was done in another way than was asked, to little effect.
    Minor,
    /// The numbers hold, but something is missing beside them, such as names.
    Missing,
    /// Numbers may be off.
    Skewed,
}

impl Kind {
    /// Its name in JSON and in recordings.
    pub fn code(self) -> &'static str {
        self.0.code
    }

    /// The kind with this code, unless only a later release knows it.
    #[inline]
    pub fn from_code(code: &str) -> Option<Self> {
        Self::all().find(|kind| kind.code() == code)
    }

    /// Every kind.
    // Inline, so that the wording of every kind is compiled only for a program that asks for them all.
    #[inline]
    pub fn all() -> impl Iterator<Item = Self> {
        let tables = [
            counting::ALL,
            sampling::ALL,
            explaining::ALL,
            stacks::ALL,
            naming::ALL,
            files::ALL,
            views::ALL,
            annotating::ALL,
            serving::ALL,
        ];
        tables.into_iter().flatten().copied()
    }

    pub(super) fn severity(self) -> Severity {
        self.0.severity
    }

    pub(super) fn cures(self) -> &'static [Cure] {
        self.0.cures
    }

    pub(super) fn word(self, doubt: &Doubt) -> String {
        (self.0.word)(doubt)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.code() == other.code()
    }
}

impl Eq for Kind {}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

/// A cure that is no setting of perfuse's, in a table.
const fn advice(text: &'static str) -> Cure {
    Cure::Other(std::borrow::Cow::Borrowed(text))
}
