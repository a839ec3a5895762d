//! How often `perfuse bench`, given three seconds at most, sees a difference that is not there, and one that is.

use super::Bench;
use super::measure::{measure, median};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use testkit::{Goal, figure};

const TRIALS: usize = 100;
/// An interval that is wrong in exactly 5% of cases is wrong in more than 9 trials of 100 less than 3% of the time.
const FALSE_ALARMS: f64 = 9.0;
/// Some milliseconds: long beside the start of a static program, and short enough for 200 trials.
const TURNS: u64 = 4_000_000;

const WORK: &str = "
#include <stdlib.h>
int main(int argc, char **argv) {
    unsigned long state = 1;
    for (long turns = atol(argv[1]); turns > 0; turns--) {
        state = state * 6364136223846793005u + 1;
        __asm__ volatile(\"\" : \"+r\"(state));
    }
}";

pub(super) fn run(bench: &Bench) -> Result<()> {
    fs::write(bench.folder.join("work.c"), WORK)?;
    measure(&mut bench.tool("cc -O2 -static work.c -o work")?)?;
    let (same, more) = (trials(bench, TURNS)?, trials(bench, TURNS + TURNS / 10)?);
    let count = |trials: &[Trial], wanted: fn(&str) -> bool| {
        trials.iter().filter(|trial| wanted(&trial.verdict)).count() as f64
    };
    let detail = |trials: &[Trial]| {
        let of = |field: fn(&Trial) -> f64| median(trials.iter().map(field).collect());
        format!("median ratio {:.3}, from a median of {} runs each", of(|trial| trial.ratio), of(|trial| trial.runs))
    };
    let (alarms, detections) = (count(&same, |verdict| verdict != "same"), count(&more, |verdict| verdict == "worse"));
    let expected = format!("5 expected, and up to 9 by chance; {}", detail(&same));
    figure("a command called different from itself, of 100 trials", alarms, Goal::AtMost(FALSE_ALARMS), &expected);
    figure("10% more work called worse, of 100 trials", detections, Goal::AtLeast(95.0), &detail(&more));
    Ok(())
}

struct Trial {
    verdict: String,
    ratio: f64,
    runs: f64,
}

fn trials(bench: &Bench, turns: u64) -> Result<Vec<Trial>> {
    let trial = |_| {
        let commands = [TURNS, turns].map(|turns| format!("./work {turns}"));
        let report: Value = serde_json::from_str(
            &measure(bench.perfuse("bench --duration 3s --format json -o /dev/stderr").args(commands))?.stderr,
        )?;
        let read = || {
            let wall = report["comparisons"].as_array()?.iter().find(|it| it["metric"] == "wall_ns")?;
            let runs = report["results"][0]["runs"].as_f64()?;
            Some(Trial { verdict: wall["verdict"].as_str()?.into(), ratio: wall["ratio"].as_f64()?, runs })
        };
        read().context("the report has no comparison of wall time")
    };
    (0..TRIALS).map(trial).collect()
}
