//! How long Chromium takes to open the viewer on a million samples, and to answer in it.

use super::{Bench, measure};
use crate::process::{self, root};
use anyhow::Result;
use std::fs;
use testkit::{Goal, figure};

pub(super) fn run(bench: &Bench) -> Result<()> {
    let made = measure(bench.perfuse("report -o million.html -i").arg(bench.million_samples()?))?;
    let size = fs::metadata(bench.folder.join("million.html"))?.len() as f64 / 1e6;
    let script = root().join("dev/xtask/src/bench/viewer.mjs");
    let steps: Vec<(String, f64)> =
        serde_json::from_str(&process::read(bench.tool("node")?.arg(script).arg("million.html"))?)?;
    for (step, seconds) in steps {
        if step == "open" {
            let page = format!("a page of {size:.1} MB, written in {:.2} s", made.wall);
            let detail = format!("the slowest of 3, until it is drawn; {page}");
            figure("seconds to open a million samples in Chromium", seconds, Goal::AtMost(1.0), &detail);
        } else {
            let detail = "the slowest of 3, from the click or key until it is drawn";
            figure(&format!("seconds to {step}"), seconds, Goal::AtMost(0.1), detail);
        }
    }
    Ok(())
}
