//! A function's lines and instructions, each with its cost.

use super::json;
use crate::text::percent;
use perfuse_records::doubt::Doubt;
use serde::Serialize;
use std::ops::AddAssign;
use std::sync::Arc;

/// One function, line by line and instruction by instruction.
///
/// Its names and its source come from the measured program, and may hold control characters or markup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Annotation {
    /// The function, as a table calls it.
    pub symbol: String,
    /// The program or library, without its folder.
    pub dso: String,
    /// Whether these are the copies of the function that were inlined into others.
    #[serde(rename = "inlined", skip_serializing_if = "std::ops::Not::not")]
    pub is_inlined: bool,
    /// That of the whole function. Those of its lines add up to it, but for code without a line.
    #[serde(flatten)]
    pub cost: Cost,
    /// Its self cost, as a percentage of the profile's.
    pub percent: f64,
    /// The function's own file comes first. Lines without samples are there too, but the numbers may jump.
    pub lines: Vec<Line>,
    /// By address. Interpreted and JIT-compiled functions have none.
    pub instructions: Vec<Instruction>,
    /// Why source or instructions are missing, or may be wrong.
    #[serde(skip)]
    pub doubts: Vec<Doubt>,
}

/// The samples of some code. A sample counts once, at the innermost call of a recursive function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Those taken in the code itself, and in what was inlined into it.
    pub samples: u64,
    /// Their [weight](crate::Weight).
    pub weight: u64,
    /// With those taken in the functions that it calls.
    pub total_samples: u64,
    /// Their weight.
    pub total_weight: u64,
}

/// A line of source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// As the compiler or the runtime knew it.
    #[serde(serialize_with = "json::name")]
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// `None` if the source is missing, or is not known to be the one that was built.
    pub text: Option<String>,
    /// An inlined function counts at the line that calls it, and a closure at its own lines.
    #[serde(flatten)]
    pub cost: Cost,
    /// The sampled functions that were inlined here, hottest first.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "json::names")]
    pub inlined: Vec<Arc<str>>,
}

/// A machine instruction.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Instruction {
    /// The one that the linker gave it. Without a [`text`](Self::text), its offset in the function.
    pub address: u64,
    /// `None` if the code is not at hand. Only the addresses that were sampled are listed then.
    pub text: Option<String>,
    /// That of its [`Line`].
    #[serde(serialize_with = "json::optional_name")]
    pub file: Option<Arc<str>>,
    /// The number of its [`Line`].
    pub line: Option<u32>,
    /// The inlined functions that it is a part of, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined: Vec<InlinedCall>,
    /// The address that it jumps to, within the same function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<u64>,
    /// Whether it is the target of such a jump.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_target: bool,
    /// The function that it calls or jumps to.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::optional_name")]
    pub callee: Option<Arc<str>>,
    /// A callee counts in the total of the call.
    #[serde(flatten)]
    pub cost: Cost,
    /// The profile's locations that make up the cost.
    #[serde(skip)]
    pub(crate) locations: Vec<u32>,
}

/// A function that was inlined, and the line of it that an instruction is from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InlinedCall {
    /// Its name.
    #[serde(serialize_with = "json::name")]
    pub symbol: Arc<str>,
    /// The source file.
    #[serde(serialize_with = "json::optional_name")]
    pub file: Option<Arc<str>>,
    /// The line in that.
    pub line: Option<u32>,
}

impl Cost {
    /// The self cost, as a percentage of another.
    pub fn percent_of(self, whole: Self) -> f64 {
        percent(self.weight, whole.weight)
    }

    /// The total cost, as a percentage of another.
    pub fn total_percent_of(self, whole: Self) -> f64 {
        percent(self.total_weight, whole.total_weight)
    }

    /// Takes those of a callee out of the totals.
    pub(super) fn remove_callees(&mut self, callees: Self) {
        self.total_samples = self.total_samples.saturating_sub(callees.total_samples);
        self.total_weight = self.total_weight.saturating_sub(callees.total_weight);
    }

    /// What is left without a part.
    pub(super) fn without(mut self, part: Self) -> Self {
        self.remove_callees(part);
        Self { samples: self.samples - part.samples, weight: self.weight.saturating_sub(part.weight), ..self }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight = self.weight.saturating_add(other.weight);
        self.total_samples += other.total_samples;
        self.total_weight = self.total_weight.saturating_add(other.total_weight);
    }
}

pub(super) fn sum(costs: impl IntoIterator<Item = Cost>) -> Cost {
    let mut all = Cost::default();
    costs.into_iter().for_each(|cost| all += cost);
    all
}
