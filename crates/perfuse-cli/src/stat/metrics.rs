//! Figures derived from two counts.

use super::results::{Row, Table};
use perfuse::count::Doubt;
use perfuse::event::{Cache, CacheKind, CacheOp};
use perfuse::{Event, Hardware};

/// A finite figure. The unit of a percentage begins with `%`.
#[derive(Debug, PartialEq, serde::Serialize)]
pub(super) struct Metric {
    pub(super) value: f64,
    pub(super) unit: &'static str,
}

/// An event, the one to divide it by, a factor and the unit.
const RATIOS: [(Hardware, Hardware, f64, &str); 5] = [
    (Hardware::Instructions, Hardware::Cycles, 1.0, "insn per cycle"),
    (Hardware::BranchMisses, Hardware::Branches, 100.0, "% of all branches"),
    (Hardware::CacheMisses, Hardware::CacheReferences, 100.0, "% of all cache refs"),
    (Hardware::StalledCyclesFrontend, Hardware::Cycles, 100.0, "% frontend cycles idle"),
    (Hardware::StalledCyclesBackend, Hardware::Cycles, 100.0, "% backend cycles idle"),
];

/// The figure that says the most about a row, if the table has what it takes.
pub(super) fn of(row: &Row, table: &Table) -> Option<Metric> {
    let value = row.value()? as f64;
    let over =
        |divisor: f64, factor: f64, unit| (divisor > 0.0).then(|| Metric { value: factor * value / divisor, unit });
    if row.is_clock() {
        return over(table.elapsed.as_nanos() as f64, 1.0, "CPUs utilized");
    }
    // Both counts must cover the same ground: a part of one over the whole of the other means nothing.
    let left_out = |row: &Row| row.count.doubts().filter(|doubt| *doubt != Doubt::Multiplexed).collect::<Vec<_>>();
    let find = |wanted: &dyn Fn(&Row) -> bool| {
        let fits = |other: &&Row| wanted(other) && other.subject == row.subject && left_out(other) == left_out(row);
        table.rows.iter().find(fits).and_then(Row::value).map(|value| value as f64)
    };
    let like = |wanted: &dyn Fn(&Event) -> bool| {
        find(&|other| wanted(&other.event) && reach(&other.event) == reach(&row.event))
    };

    if let Some(&(_, base, factor, unit)) = RATIOS.iter().find(|ratio| row.event.is_hardware(ratio.0))
        && let Some(base) = like(&|event| event.is_hardware(base))
    {
        return over(base, factor, unit);
    }
    if let Some(accesses) = accesses_missed_by(&row.event)
        && let Some(base) = like(&|event| event.is_cache(accesses))
    {
        return over(base, 100.0, "% of its accesses");
    }
    let nanoseconds = find(&Row::is_clock).filter(|_| row.event.scale().is_none())?;
    if row.event.is_hardware(Hardware::Cycles) && !row.event.has_explicit_modes() {
        return over(nanoseconds, 1.0, "GHz");
    }
    let rates = [(1.0, "G/sec"), (1e3, "M/sec"), (1e6, "K/sec")];
    let (factor, unit) = rates.into_iter().find(|(factor, _)| factor * value >= nanoseconds).unwrap_or((1e9, "/sec"));
    over(nanoseconds, factor, unit)
}

/// The modes and the types of core that an event counts.
fn reach(event: &Event) -> impl PartialEq {
    let attr = event.encodings()[0].attr();
    let cpus: Vec<_> = event.encodings().iter().map(|encoding| encoding.cpus()).collect();
    (attr.exclude_user(), attr.exclude_kernel(), attr.exclude_host(), attr.exclude_guest(), cpus)
}

/// For an event that counts a cache's misses, the one that counts the same accesses whether or not they miss.
fn accesses_missed_by(event: &Event) -> Option<Cache> {
    let pairs = CacheKind::ALL.iter().flat_map(|&kind| CacheOp::ALL.iter().map(move |&op| (kind, op)));
    pairs
        .filter(|&(kind, op)| event.is_cache(Cache::misses(kind, op)))
        .map(|(kind, op)| Cache::accesses(kind, op))
        .next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stat::results::Subject;
    use perfuse::Count;
    use std::time::Duration;

    const TIME: Duration = Duration::from_nanos(1);

    fn metrics(counts: &[(&str, Count)], elapsed_ns: u64) -> Vec<Option<(f64, &'static str)>> {
        let row = |(name, count): &(&str, Count)| Row::new(Subject::All, &name.parse().unwrap(), *count, None);
        let table = Table { rows: counts.iter().map(row).collect(), elapsed: Duration::from_nanos(elapsed_ns) };
        table.rows.iter().map(|row| of(row, &table).map(|metric| (metric.value, metric.unit))).collect()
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
    }
}
