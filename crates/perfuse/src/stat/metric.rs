//! Figures derived from counts.

use super::expression::Expression;
use super::formula::{Named, RATIOS};
use super::table::{Row, Table};
use crate::count::{Doubt, is_clock};
use crate::event::{Cache, CacheKind, CacheOp, Event, Hardware, Timer};

/// A finite figure that is derived from a row and something else in its table.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metric {
    /// The name of its formula, such as `insn_per_cycle`.
    pub name: &'static str,
    /// The figure.
    pub value: f64,
    /// What follows the figure. That of a percentage begins with `%`.
    pub unit: &'static str,
}

/// The rows that a quotient is for.
#[derive(Clone, Copy)]
enum Dividend {
    Clock,
    /// Cycles, unless the user chose the modes: the clocks count all.
    AllCycles,
    CacheMisses,
    /// Any event that has no unit of its own.
    PlainCount,
}

#[derive(Clone, Copy)]
enum Divisor {
    Elapsed,
    Clock,
    /// All accesses of the kind whose misses the row has.
    CacheAccesses,
}

struct Unit {
    factor: f64,
    name: &'static str,
}

struct Quotient {
    name: &'static str,
    dividend: Dividend,
    divisor: Divisor,
    /// The first that makes the figure at least 1 is taken, or else the last.
    units: &'static [Unit],
}

/// These are for whole kinds of events. A row with none of the [`RATIOS`] gets the first that its table has the counts for.
const QUOTIENTS: &[Quotient] = &[
    Quotient {
        name: "cpus_utilized",
        dividend: Dividend::Clock,
        divisor: Divisor::Elapsed,
        units: &[Unit { factor: 1.0, name: "CPUs utilized" }],
    },
    Quotient {
        name: "access_miss_rate",
        dividend: Dividend::CacheMisses,
        divisor: Divisor::CacheAccesses,
        units: &[Unit { factor: 100.0, name: "% of its accesses" }],
    },
    Quotient {
        name: "frequency",
        dividend: Dividend::AllCycles,
        divisor: Divisor::Clock,
        units: &[Unit { factor: 1.0, name: "GHz" }],
    },
    Quotient {
        name: "rate",
        dividend: Dividend::PlainCount,
        divisor: Divisor::Clock,
        units: &[
            Unit { factor: 1.0, name: "G/sec" },
            Unit { factor: 1e3, name: "M/sec" },
            Unit { factor: 1e6, name: "K/sec" },
            Unit { factor: 1e9, name: "/sec" },
        ],
    },
];

impl Metric {
    /// The figure that says the most about a row, if the table has what it takes. A count that lacks an unknown part has
    /// none.
    pub fn of(row: &Row, table: &Table) -> Option<Self> {
        // These leave out a known part, if any, so that like can be divided by like.
        let is_bounded = |doubt| {
            matches!(
                doubt,
                Doubt::Multiplexed
                    | Doubt::KernelModeLeftOut
                    | Doubt::OtherCpus
                    | Doubt::BothModes
                    | Doubt::FromAccounts
            )
        };
        let value = row.value().filter(|_| row.count.doubts().all(is_bounded))? as f64;
        if let Some(ratio) = RATIOS.iter().find_map(|named| Self::ratio(named, row, table)) {
            return Some(ratio);
        }
        let mut formulas = QUOTIENTS.iter().filter(|formula| formula.dividend.takes(&row.event));
        let (formula, divisor) = formulas.find_map(|formula| Some((formula, formula.divisor.value(row, table)?)))?;
        let unit = formula.units.iter().find(|unit| unit.factor * value >= divisor).or(formula.units.last())?;
        (divisor > 0.0).then(|| Self { name: formula.name, value: unit.factor * value / divisor, unit: unit.name })
    }

    /// A named ratio, if this row has its first event and the table has the others.
    fn ratio(named: &Named, row: &Row, table: &Table) -> Option<Self> {
        let generic_name = |row: &Row| Some(Hardware::ALL.iter().find(|&&which| row.event.is_hardware(which))?.name());
        let own = generic_name(row)?;
        let expression = Expression::parse(named.text).ok().filter(|expression| expression.events[0] == own)?;
        let mut values = vec![row.value()? as f64];
        for name in &expression.events[1..] {
            let is_it =
                |other: &&Row| generic_name(other) == Some(name.as_str()) && has_same_reach(&other.event, &row.event);
            values.push(peers(row, table).find(is_it)?.value()? as f64);
        }
        Some(Self { name: named.name, value: expression.evaluate(&values)?, unit: named.unit })
    }
}

impl Dividend {
    fn takes(self, event: &Event) -> bool {
        match self {
            Self::Clock => is_clock(event),
            Self::AllCycles => event.is_hardware(Hardware::Cycles) && !event.has_explicit_modes(),
            Self::CacheMisses => accesses_missed_by(event).is_some(),
            Self::PlainCount => event.scale().is_none() && Timer::of(event).is_none(),
        }
    }
}

impl Divisor {
    fn value(self, row: &Row, table: &Table) -> Option<f64> {
        let mut peers = peers(row, table);
        let is_like = |other: &Row| has_same_reach(&other.event, &row.event);
        let found = match self {
            Self::Elapsed => return Some(table.elapsed.as_nanos() as f64),
            Self::Clock => peers.find(|other| is_clock(&other.event)),
            Self::CacheAccesses => {
                let accesses = accesses_missed_by(&row.event)?;
                peers.find(|other| other.event.is_cache(accesses) && is_like(other))
            }
        };
        Some(found?.value()? as f64)
    }
}

/// The rows that cover the same ground: a part of one count over the whole of another means nothing.
fn peers<'a>(row: &'a Row, table: &'a Table) -> impl Iterator<Item = &'a Row> {
    let left_out = |row: &Row| row.count.doubts().filter(|doubt| *doubt != Doubt::Multiplexed);
    table.rows.iter().filter(move |other| other.subject == row.subject && left_out(other).eq(left_out(row)))
}

/// Whether two events count the same modes on the same types of core.
fn has_same_reach(one: &Event, other: &Event) -> bool {
    let modes = |event: &Event| {
        let attr = event.encodings()[0].attr();
        [attr.exclude_user(), attr.exclude_kernel(), attr.exclude_host(), attr.exclude_guest()]
    };
    let [own_cpus, other_cpus] = [one, other].map(|event| event.encodings().iter().map(|encoding| encoding.cpus()));
    modes(one) == modes(other) && own_cpus.eq(other_cpus)
}

/// For an event that counts a cache's misses, the one that counts the same accesses whether or not they miss.
fn accesses_missed_by(event: &Event) -> Option<Cache> {
    let mut pairs = CacheKind::ALL.iter().flat_map(|&kind| CacheOp::ALL.iter().map(move |&op| (kind, op)));
    let (kind, op) = pairs.find(|&(kind, op)| event.is_cache(Cache::misses(kind, op)))?;
    Some(Cache::accesses(kind, op))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Count;
    use crate::stat::Subject;
    use std::time::Duration;

    const TIME: Duration = Duration::from_nanos(1);

    fn metrics(counts: &[(&str, Count)], elapsed_ns: u64) -> Vec<Option<(f64, &'static str)>> {
        let row = |(name, count): &(&str, Count)| Row::new(Subject::All, &name.parse().unwrap(), *count, Vec::new());
        let table = Table {
            rows: counts.iter().map(row).collect(),
            elapsed: Duration::from_nanos(elapsed_ns),
            ..Table::default()
        };
        table.rows.iter().map(|row| Metric::of(row, &table).map(|metric| (metric.value, metric.unit))).collect()
    }

    #[test]
    fn ratios_have_their_known_values() {
        let rows = [
            ("task-clock", 1_000_000, (0.5, "CPUs utilized")),
            ("page-faults", 20, (20.0, "K/sec")),
            ("cycles", 3_000_000, (3.0, "GHz")),
            ("instructions", 6_000_000, (2.0, "insn per cycle")),
            ("branches", 1000, (1.0, "M/sec")),
            ("branch-misses", 25, (2.5, "% of all branches")),
            ("LLC-loads", 400, (400.0, "K/sec")),
            ("LLC-load-misses", 100, (25.0, "% of its accesses")),
        ];
        let counts = rows.map(|(name, value, _)| (name, Count::new(value, TIME, TIME)));
        assert_eq!(metrics(&counts, 2_000_000), rows.map(|row| Some(row.2)));
    }

    #[test]
    fn there_is_no_ratio_to_zero_or_between_unlike_counts() {
        let (zero, some) = (Count::default(), Count::new(5, TIME, TIME));
        assert_eq!(metrics(&[("task-clock", zero), ("cycles", zero), ("instructions", some)], 0), [None; 3]);
        assert_eq!(metrics(&[("cycles", some), ("instructions:u", some)], 1), [None; 2]);
        assert_eq!(metrics(&[("task-clock", some), ("cycles", some.with_doubt(Doubt::KernelModeLeftOut))], 1)[1], None);
        let stopped = some.with_doubt(Doubt::PrivilegedExec);
        assert_eq!(metrics(&[("task-clock", stopped), ("cycles", stopped), ("instructions", stopped)], 9), [None; 3]);
    }
}
