//! What the formulas come to.

use super::options::Planned;
use super::table::{Row, Subject, Table};
use crate::count::{Count, Status};
use crate::doubt::{Doubt, Kind};
use crate::event::Timer;
use std::collections::HashMap;

/// By how many points the shares of a whole may miss 100%, or one of them fall below 0.
const TOLERANCE: f64 = 2.0;

/// The result of a [`Formula`](super::Formula) for one subject.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Figure {
    /// The formula's name.
    pub name: String,
    /// For a top-down share, the PMU whose slots it divides: `cpu`, `cpu_core` or `cpu_atom`.
    pub pmu: Option<&'static str>,
    /// Whose figure it is.
    pub subject: Subject,
    /// A finite number, unless a count is missing or the formula divides by zero.
    pub value: Option<f64>,
    /// What follows the figure, if anything. That of a percentage begins with `%`.
    pub unit: &'static str,
    /// That of its worst count.
    pub status: Status,
    /// Those of its counts, and its own.
    pub doubts: Vec<Doubt>,
}

type RowsByName<'a> = HashMap<(&'a str, &'a Subject), &'a Row>;

impl Table {
    /// The figures of [`Options::add_metrics`](super::Options::add_metrics), in the order of the formulas and within a
    /// formula of the subjects. Over several runs they are made from the means of the counts.
    pub fn figures(&self) -> Vec<Figure> {
        let mut figures = Vec::new();
        for metric in self.metrics.iter() {
            let own: Vec<&Row> = self.rows.iter().filter(|row| row.group == metric.group).collect();
            let rows: RowsByName<'_> = own.iter().map(|&row| ((row.event.name(), &row.subject), row)).collect();
            let first = own.iter().find(|row| Timer::of(&row.event) != Some(Timer::Duration)).or(own.first());
            let Some(first) = first else { continue };
            let subjects = own.iter().filter(|row| row.event.name() == first.event.name()).map(|row| &row.subject);
            figures.extend(subjects.filter_map(|subject| figure(metric, subject, &rows)));
        }
        check_shares(&mut figures, &self.metrics);
        figures
    }
}

fn figure<'a>(metric: &'a Planned, subject: &'a Subject, rows: &RowsByName<'a>) -> Option<Figure> {
    let formula = &metric.formula;
    // What has no subject of its own, such as the elapsed time, holds for each.
    let find =
        |name: &'a String| rows.get(&(name.as_str(), subject)).or_else(|| rows.get(&(name.as_str(), &Subject::All)));
    let operands: Vec<&Row> = metric.rows.iter().map(|name| find(name).copied()).collect::<Option<_>>()?;
    let mean = |row: &&Row| Some(row.count.value()? as f64 / f64::from(row.runs) * row.event.scale().unwrap_or(1.0));
    let values: Option<Vec<f64>> = operands.iter().map(mean).collect();
    let value = values.as_ref().and_then(|values| formula.expression.evaluate(values));

    let mut doubts = Vec::new();
    for doubt in operands.iter().flat_map(|row| &row.doubts) {
        super::table::add_doubt(&mut doubts, doubt.clone());
    }
    let status = match operands.iter().find(|row| row.count.value().is_none()) {
        Some(missing) => missing.count.status(),
        None if value.is_none() => {
            doubts.push(Doubt::new(Kind::UNDEFINED).event(&formula.name));
            Status::NotCounted
        }
        None => operands.iter().map(|row| row.count).sum::<Count>().status(),
    };
    let name = formula.name.clone();
    Some(Figure {
        name,
        pmu: formula.share_of.map(|whole| whole.pmu),
        subject: subject.clone(),
        value,
        unit: formula.unit,
        status,
        doubts,
    })
}

/// Doubts the shares of each PMU and subject that do not make a whole.
fn check_shares(figures: &mut [Figure], metrics: &[Planned]) {
    let mut wholes: HashMap<(&str, Subject), Vec<&mut Figure>> = HashMap::new();
    for figure in figures {
        if let Some(pmu) = figure.pmu {
            wholes.entry((pmu, figure.subject.clone())).or_default().push(figure);
        }
    }
    for ((pmu, _), shares) in wholes {
        let mut known = metrics.iter().filter_map(|metric| metric.formula.share_of);
        if !known.any(|whole| whole.pmu == pmu && whole.shares == shares.len()) {
            continue;
        }
        let Some(values) = shares.iter().map(|share| share.value).collect::<Option<Vec<f64>>>() else { continue };
        let sum: f64 = values.iter().sum();
        let detail = if (sum - 100.0).abs() > TOLERANCE {
            format!("they sum to {sum:.1}%")
        } else if values.iter().any(|&value| value < -TOLERANCE) {
            "one is below zero".into()
        } else {
            continue;
        };
        for share in shares {
            share.doubts.push(Doubt::new(Kind::SHARES_INCONSISTENT).detail(&detail));
        }
    }
}
