//! Metrics by name, and the user's own.

use super::expression::{self, Expression};
use super::topdown;
use crate::{Error, ErrorKind, Result};

/// A metric that every machine with its events has.
pub(super) struct Named {
    pub(super) name: &'static str,
    pub(super) text: &'static str,
    pub(super) unit: &'static str,
}

/// These are also given unasked, beside the count of their first event.
pub(super) const RATIOS: &[Named] = &[
    Named { name: "insn_per_cycle", text: "instructions / cycles", unit: "insn per cycle" },
    Named { name: "branch_miss_rate", text: "100 * branch-misses / branches", unit: "% of all branches" },
    Named { name: "cache_miss_rate", text: "100 * cache-misses / cache-references", unit: "% of all cache refs" },
    Named {
        name: "frontend_cycles_idle",
        text: "100 * stalled-cycles-frontend / cycles",
        unit: "% frontend cycles idle",
    },
    Named { name: "backend_cycles_idle", text: "100 * stalled-cycles-backend / cycles", unit: "% backend cycles idle" },
];

const OTHERS: &[Named] = &[
    Named { name: "ipc", text: "instructions / cycles", unit: "insn per cycle" },
    Named { name: "cpi", text: "cycles / instructions", unit: "cycles per insn" },
    Named { name: "branch_mpki", text: "1000 * branch-misses / instructions", unit: "per 1000 insn" },
    Named { name: "cache_mpki", text: "1000 * cache-misses / instructions", unit: "per 1000 insn" },
    Named { name: "l1d_miss_rate", text: "100 * L1-dcache-load-misses / L1-dcache-loads", unit: "% of its loads" },
    Named { name: "llc_miss_rate", text: "100 * LLC-load-misses / LLC-loads", unit: "% of its loads" },
    Named { name: "dtlb_miss_rate", text: "100 * dTLB-load-misses / dTLB-loads", unit: "% of its loads" },
    Named { name: "frequency", text: "cycles / task-clock", unit: "GHz" },
    Named { name: "cpus_utilized", text: "task-clock / duration_time", unit: "CPUs utilized" },
];

/// The names that perf has for the shares of level 1, on Intel and Arm and on AMD.
const TOPDOWN_NAMES: [&str; 2] = ["TopdownL1", "PipelineL1"];

/// The slots of a PMU, which some formulas divide among them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Whole {
    pub(super) pmu: &'static str,
    pub(super) shares: usize,
}

/// How a figure follows from counts.
///
/// A formula has events, numbers, `+ - * /`, brackets, `min(a, b)` and `max(a, b)`. A hyphen before a letter is part of
/// an event's name, and a PMU's terms stand between `@`s: `cpu@event=0x3c@`. Times are in nanoseconds.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(super) name: String,
    text: String,
    pub(super) unit: &'static str,
    pub(super) expression: Expression,
    /// The events of its group: its own, and those of the formulas that it should be counted with.
    pub(super) group: Vec<String>,
    pub(super) share_of: Option<Whole>,
}

impl Formula {
    /// A formula of your own. Its events are looked up by [`Options::add_metrics`](super::Options::add_metrics).
    pub fn new(name: &str, text: &str) -> Result<Self> {
        let expression = Expression::parse(text)?;
        if expression.events.is_empty() {
            return Err(Error::new(ErrorKind::EventSyntax, format!("the formula {text:?} has no event to count")));
        }
        let group = expression.events.clone();
        Ok(Self { name: name.into(), text: text.into(), unit: "", expression, group, share_of: None })
    }

    /// The metrics that have a name, without those of [`topdown`](Self::topdown).
    pub fn named() -> Vec<Self> {
        let parse = |named: &Named| Self::new(named.name, named.text).map(|it| Self { unit: named.unit, ..it });
        RATIOS.iter().chain(OTHERS).map(|named| parse(named).expect("the table's formulas are sound")).collect()
    }

    /// Level 1 of the top-down method: the shares of the pipeline's slots, in percent, for each type of core.
    ///
    /// # Errors
    /// [`ErrorKind::NoPmu`], or [`ErrorKind::UnsupportedEvent`] with the name of a CPU for which no formulas are known.
    pub fn topdown() -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for level in topdown::level_1()? {
            let mut formulas = Vec::new();
            for (name, text) in &level.shares {
                let formula = Self::new(name, &format!("100 * ({text})"))?;
                formulas.push(Self {
                    unit: "% of slots",
                    share_of: Some(Whole { pmu: level.pmu, shares: level.shares.len() }),
                    ..formula
                });
            }
            if level.fits_in_one_group {
                let events: Vec<String> = formulas.iter().flat_map(|formula| formula.group.clone()).collect();
                formulas.iter_mut().for_each(|formula| formula.group.clone_from(&events));
            }
            all.append(&mut formulas);
        }
        Ok(all)
    }

    /// Parses a list with commas between its items. Each is a metric's name, `TopdownL1`, a formula or `NAME=FORMULA`.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let mut formulas = Vec::new();
        for item in expression::split_list(text).into_iter().map(str::trim) {
            match item.split_once('=') {
                Some((name, text)) if is_name(name.trim()) => formulas.push(Self::new(name.trim(), text.trim())?),
                _ if is_name(item) => formulas.append(&mut Self::by_name(item)?),
                _ => formulas.push(Self::new(item, item)?),
            }
        }
        Ok(formulas)
    }

    fn by_name(name: &str) -> Result<Vec<Self>> {
        if TOPDOWN_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            return Self::topdown();
        }
        let named = Self::named();
        if let Some(formula) = named.iter().find(|formula| formula.name.eq_ignore_ascii_case(name)) {
            return Ok(vec![formula.clone()]);
        }
        let share = name.strip_prefix("tma_").unwrap_or(name);
        let mut shares = Self::topdown().unwrap_or_default();
        shares.retain(|formula| formula.name == share);
        if !shares.is_empty() {
            return Ok(shares);
        }
        let known: Vec<&str> = named.iter().map(Self::name).chain([TOPDOWN_NAMES[0]]).collect();
        let message = format!(
            "unknown metric {name:?}; write a formula, such as 'ipc=instructions/cycles', or name one of {}",
            known.join(", ")
        );
        Err(Error::new(ErrorKind::UnknownEvent, message))
    }

    /// Its name, or its text if it was given none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The formula as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }
}
