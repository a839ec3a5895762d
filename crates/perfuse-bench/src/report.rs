//! What a benchmark measured.

use crate::compare::{self, Against, Comparison, Pair};
use crate::machine::{self, Machine};
use crate::{Error, ErrorKind, Measurement};
use perfuse::doubt::{Doubt, Kind};
use perfuse::stat::add_doubt;

/// The result of a [`Benchmark`](crate::Benchmark). It displays as a table for a terminal.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) machine: Machine,
    pub(crate) results: Vec<Measurement>,
    pub(crate) comparisons: Vec<Comparison>,
    /// Each command and what it is held against, whether or not any metric could be compared.
    pub(crate) pairs: Vec<Pair>,
    pub(crate) doubts: Vec<Doubt>,
}

impl Report {
    pub(crate) fn new(results: Vec<Measurement>, doubts: Vec<Doubt>, against: Against) -> Self {
        let first = results[0].clone();
        let mut report = Self { machine: machine::this(), results, comparisons: Vec::new(), pairs: Vec::new(), doubts };
        for index in 1..report.results.len() {
            report.compare(&first, Pair { index, against });
        }
        report
    }

    /// Compares each metric that both sides have, unless they did not count the same work.
    fn compare(&mut self, old: &Measurement, pair: Pair) {
        let new = &self.results[pair.index];
        for metric in &new.metrics {
            let Some(old_metric) = old.metric(&metric.name) else { continue };
            match compare::obstacle(old_metric, metric) {
                None => self.comparisons.push(Comparison::new(pair, &old.command, old_metric, &new.command, metric)),
                Some(why) => {
                    let detail = format!("for {:?} against {}, as {why}", new.command, pair.against.name(&old.command));
                    add_doubt(&mut self.doubts, Doubt::new(Kind::NO_VERDICT).event(&metric.name).detail(detail));
                }
            }
        }
        self.pairs.push(pair);
    }

    /// The commands, in the order in which they were given.
    pub fn results(&self) -> &[Measurement] {
        &self.results
    }

    /// Each later command against the first, and then each command against a saved baseline. A metric that lacks an
    /// unknown part on either side, or kernel mode on one, has no comparison.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// Doubts about the whole. Those about one quantity are in [`Metric::doubts`](crate::Metric::doubts).
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Lets a command put every list of doubts in its own words.
    #[doc(hidden)]
    pub fn word_doubts(&mut self, word: impl Fn(&mut [Doubt])) {
        word(&mut self.doubts);
        self.results.iter_mut().flat_map(|result| &mut result.metrics).for_each(|metric| word(&mut metric.doubts));
    }

    /// Which of the results here each of `commands` would be compared with, were this the baseline.
    ///
    /// That is the one with the same text. If no text is found here, it is the only result, or else the one in the same
    /// place, provided that there are as many.
    #[doc(hidden)]
    pub fn counterparts(&self, commands: &[&str]) -> Result<Vec<Option<&Measurement>>, Error> {
        let same: Vec<_> = commands.iter().map(|&text| self.results.iter().find(|old| old.command == text)).collect();
        match &self.results[..] {
            _ if same.iter().any(Option::is_some) => Ok(same),
            [only] => Ok(vec![Some(only); commands.len()]),
            all if all.len() == commands.len() => Ok(all.iter().map(Some).collect()),
            all => {
                let known: Vec<_> = all.iter().take(5).map(|old| format!("{:?}", old.command)).collect();
                let message =
                    format!("the baseline has none of these commands; run its own, such as {}", known.join(", "));
                Err(Error::new(ErrorKind::Baseline, message))
            }
        }
    }

    /// Adds a comparison of each command with its [counterpart](Self::counterparts) in an earlier report, and doubts on
    /// what else differs between the two.
    pub fn compare_with(&mut self, baseline: &Self) -> Result<(), Error> {
        let commands: Vec<_> = self.results.iter().map(Measurement::command).collect();
        let mut doubts = Vec::from_iter(machine::mismatch(&baseline.machine, &self.machine));
        let missing = |what: String| Doubt::new(Kind::NOT_IN_BASELINE).detail(what);
        for (index, old) in baseline.counterparts(&commands)?.into_iter().enumerate() {
            let new = &self.results[index];
            let Some(old) = old else {
                doubts.push(missing(format!("the command {:?}", new.command)));
                continue;
            };
            for metric in &new.metrics {
                let Some(old_metric) = old.metric(&metric.name) else {
                    doubts.push(missing(format!("the metric {}", metric.name)));
                    continue;
                };
                for doubt in old_metric.doubts.iter().filter(|doubt| !metric.has(doubt.kind)) {
                    doubts.push(Doubt::new(Kind::BASELINE_DOUBTED).event(&metric.name).detail(doubt.message()));
                }
            }
            self.compare(old, Pair { index, against: Against::Saved });
        }
        doubts.push(Doubt::new(Kind::NOT_INTERLEAVED));
        doubts.into_iter().for_each(|doubt| add_doubt(&mut self.doubts, doubt));
        Ok(())
    }

    /// The comparisons on `metrics` that show a command to be worse, by an estimate of more than `limit` (0.05 for 5%).
    /// If there are comparisons with a saved baseline, only those count.
    ///
    /// It is an error if a command has no verdict on one of the metrics, as a gate on that could never fail.
    pub fn regressions(&self, metrics: &[&str], limit: f64) -> Result<Vec<&Comparison>, Error> {
        let has_saved = self.pairs.iter().any(|pair| pair.against == Against::Saved);
        let pairs: Vec<Pair> =
            self.pairs.iter().copied().filter(|pair| !has_saved || pair.against == Against::Saved).collect();
        let mut found = Vec::new();
        for &metric in metrics {
            let cannot_judge = || {
                let message =
                    format!("cannot judge {metric}: it takes two runs or more that measured all of it, on both sides");
                Error::new(ErrorKind::Baseline, message)
            };
            if pairs.is_empty() {
                return Err(cannot_judge());
            }
            for &pair in &pairs {
                // What is too small to be seen has not grown.
                if self.results[pair.index].metric(metric).is_some_and(|metric| metric.has(Kind::UPPER_LIMIT)) {
                    continue;
                }
                let comparison = self.comparison(pair, metric).filter(|it| it.decided).ok_or_else(cannot_judge)?;
                if comparison.exceeds(limit) {
                    found.push(comparison);
                }
            }
        }
        Ok(found)
    }

    pub(crate) fn comparison(&self, pair: Pair, metric: &str) -> Option<&Comparison> {
        self.comparisons.iter().find(|comparison| comparison.pair == pair && comparison.metric == metric)
    }
}
