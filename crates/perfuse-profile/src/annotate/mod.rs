//! From a hot function to its lines and instructions.

mod instructions;
mod json;
mod lines;
mod model;
mod position;
mod text;

pub use model::{Annotation, Cost, InlinedCall, Instruction, Line};

use crate::function::Naming;
use crate::intern::{NONE, known};
use crate::model::{Node, Profile};
use crate::text::printable;
use crate::weight::{Measure, Scale, Weight, WeightError};
use perfuse_records::doubt::{Cure, Doubt, Kind};
use position::{Position, Subject};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

/// Annotates the functions of a profile that was read with [`Options::lines`](crate::Options::lines).
///
/// Binaries and source files are read only when one of their functions is annotated. What was parsed of a binary serves
/// all profiles of the same [`Builder`](crate::Builder).
///
/// ```no_run
/// use perfuse_profile::{Annotator, Options, Profile, Weight};
///
/// let profile = Profile::open("perf.data", &Options::new().lines(true))?;
/// for function in Annotator::new(&profile, Weight::Period)?.named("parse") {
///     for line in &function.lines {
///         println!("{:5.1}% {}:{}", line.cost.percent_of(function.cost), line.file, line.line);
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Annotator<'a> {
    profile: &'a Profile,
    /// For each of the profile's locations, the samples that were taken there.
    own: Vec<Samples>,
    /// For each of its nodes, the samples that were taken there or in what it calls.
    totals: Vec<Samples>,
    whole: Cost,
    reads_source: bool,
}

#[derive(Clone, Copy, Default)]
struct Samples {
    count: u64,
    weight: u64,
}

impl Samples {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.weight = self.weight.saturating_add(other.weight);
    }

    fn as_own(self) -> Cost {
        Cost { samples: self.count, weight: self.weight, ..Cost::default() }
    }

    fn as_total(self) -> Cost {
        Cost { total_samples: self.count, total_weight: self.weight, ..Cost::default() }
    }
}

/// A location in the annotated function that some stack has.
struct Sampled {
    location: u32,
    position: Position,
    cost: Cost,
}

impl<'a> Annotator<'a> {
    /// Weighs the samples as a graph does.
    ///
    /// # Errors
    /// If the profile lacks what the weight needs.
    pub fn new(profile: &'a Profile, weight: Weight) -> Result<Self, WeightError> {
        Ok(Self::with_scale(profile, &Scale::new(profile, weight)?))
    }

    pub(crate) fn with_scale(profile: &'a Profile, scale: &Scale) -> Self {
        let mut own = vec![Samples::default(); profile.code.locations.len()];
        let mut totals = vec![Samples::default(); profile.nodes.len()];
        let mut whole = Cost::default();
        for entry in &profile.entries {
            if scale.measures[profile.context(entry).event as usize] != Measure::Nothing {
                let samples = Samples { count: entry.samples, weight: scale.of(entry) };
                own[profile.leaf(entry) as usize].add(samples);
                totals[entry.stack as usize].add(samples);
                whole += samples.as_own();
                whole += samples.as_total();
            }
        }
        let has_caller = |node: &Node| node.parent != NONE && !profile.self_only;
        for (index, node) in profile.nodes.iter().enumerate().rev().filter(|(_, node)| has_caller(node)) {
            let callees = totals[index];
            totals[node.parent as usize].add(callees);
        }
        Self { profile, own, totals, whole, reads_source: true }
    }

    /// Whether source files are read, as they are by default. If not, no line has a text.
    #[must_use]
    pub fn source(self, reads_source: bool) -> Self {
        Self { reads_source, ..self }
    }

    /// The functions that a user who typed this name means, hottest first. The inlined copies of a function are one more.
    pub fn named(&self, name: &str) -> Vec<Annotation> {
        let functions = (0..self.profile.titles.len()).filter(|&function| self.profile.is_called(function, name));
        let subjects = functions.flat_map(|function| Subject::both(function as u32));
        let mut all: Vec<_> = subjects.map(|subject| self.annotate(subject)).collect();
        all.retain(|annotation| annotation.cost.total_samples > 0);
        all.sort_by_key(|annotation| Reverse((annotation.cost.weight, annotation.cost.total_weight)));
        all
    }

    /// The functions with the greatest self cost, as a table has them.
    pub fn hottest(&self, count: usize) -> Vec<Annotation> {
        self.hottest_functions().into_iter().take(count).map(|function| self.function(function)).collect()
    }

    /// The numbers of the functions that have a self cost, hottest first.
    pub(crate) fn hottest_functions(&self) -> Vec<u32> {
        let code = &self.profile.code;
        let mut costs = vec![Cost::default(); code.functions.len()];
        for (location, own) in (0..).zip(&self.own) {
            costs[code.function_at(location) as usize] += own.as_own();
        }
        let is_code = |function: usize| code.functions[function].naming != Naming::Placeholder;
        let mut functions: Vec<_> = (0..costs.len()).filter(|&it| costs[it].samples > 0 && is_code(it)).collect();
        functions.sort_by_key(|&function| Reverse((costs[function].weight, costs[function].samples)));
        functions.into_iter().map(|function| function as u32).collect()
    }

    /// A function by its number: its own code, or its inlined copies if only those were sampled.
    #[doc(hidden)]
    pub fn function(&self, number: u32) -> Annotation {
        let [own, inlined] = Subject::both(number);
        let annotation = self.annotate(own);
        if annotation.cost.total_samples > 0 { annotation } else { self.annotate(inlined) }
    }

    fn annotate(&self, subject: Subject) -> Annotation {
        let code = &self.profile.code;
        let sampled = self.sampled(subject);
        let cost = model::sum(sampled.iter().map(|sampled| sampled.cost));
        let mut annotation = Annotation {
            symbol: self.profile.titles[subject.function as usize].in_binary.to_string(),
            dso: code.functions[subject.function as usize].binary.name.to_string(),
            is_inlined: subject.is_inlined,
            cost,
            percent: cost.percent_of(self.whole),
            lines: Vec::new(),
            instructions: Vec::new(),
            doubts: Vec::new(),
        };
        if sampled.is_empty() {
            return annotation;
        }
        let no_lines = |subject: &str| Doubt::new(Kind::NO_LINES).detail(printable(subject));
        if !code.has_lines {
            annotation.doubts.push(no_lines(&annotation.symbol).cure(Cure::other("read the profile with its lines")));
            return annotation;
        }
        let Annotation { instructions, lines, doubts, dso, .. } = &mut annotation;
        *instructions = instructions::list(code, subject, &sampled, doubts);
        let outline = lines::Outline { code, subject, sampled: &sampled, instructions };
        *lines = outline.lines(self.reads_source, doubts);
        if lines.is_empty() {
            let has_file = instructions.iter().any(|instruction| instruction.text.is_some());
            let cure = has_file.then(|| Cure::other("build it with debug info, or install its debug files"));
            doubts.push(cure.into_iter().fold(no_lines(dso), Doubt::cure));
        }
        annotation
    }

    fn sampled(&self, subject: Subject) -> Vec<Sampled> {
        let Profile { code, nodes, .. } = self.profile;
        let locations = 0..code.locations.len() as u32;
        let is_inside: Vec<_> = locations.map(|location| subject.depth_at(code, location).is_some()).collect();
        let is_in_subject = |node: &u32| is_inside[nodes[*node as usize].location as usize];
        let mut costs = BTreeMap::<u32, Cost>::new();
        // A parent comes before its children, so its cost is there to be taken from.
        for node in (0..nodes.len() as u32).filter(is_in_subject) {
            let cost = self.totals[node as usize].as_total();
            *costs.entry(nodes[node as usize].location).or_default() += cost;
            let mut callers = std::iter::successors(Some(node), |&node| known(nodes[node as usize].parent)).skip(1);
            if let Some(caller) = callers.find(is_in_subject).filter(|_| !self.profile.self_only) {
                costs.entry(nodes[caller as usize].location).or_default().remove_callees(cost);
            }
        }
        for (&location, cost) in &mut costs {
            *cost += self.own[location as usize].as_own();
        }
        let sampled = costs.into_iter().filter(|(_, cost)| cost.total_samples > 0);
        sampled
            .map(|(location, cost)| Sampled { location, position: subject.position_at(code, location), cost })
            .collect()
    }
}

impl fmt::Debug for Annotator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Annotator").field("whole", &self.whole).finish_non_exhaustive()
    }
}
