//! How long Chromium takes to open the viewer on a million samples, and to answer in it.

use super::{Bench, measure};
use crate::process::{self, root};
use anyhow::Result;
use std::fs;
use testkit::{Goal, figure};

const SCRIPT: &str = "
import { withPage } from './browser.mjs';
await withPage(async (page) => {
  const timed = async (action) => {
    const start = await page.drawn();
    await action();
    return (await page.drawn()) - start;
  };
  const rounds = [];
  for (let round = 0; round < 3; round++) {
    const open = await page.load('million.html');
    rounds.push([open, await timed(() => page.drag('#tracks', 0.2, 0.8)), await timed(() => page.press('i'))]);
  }
  console.log(JSON.stringify([0, 1, 2].map((step) => rounds.map((times) => times[step] / 1000).sort((a, b) => b - a)[0])));
});
";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let made = measure(bench.perfuse("report -o million.html -i").arg(bench.million_samples()?))?;
    let size = fs::metadata(bench.folder.join("million.html"))?.len() as f64 / 1e6;
    fs::copy(root().join("crates/perfuse-cli/tests/it/viewer/browser.mjs"), bench.folder.join("browser.mjs"))?;
    fs::write(bench.folder.join("time.mjs"), SCRIPT)?;
    let [open, select, invert]: [f64; 3] = serde_json::from_str(&process::read(&mut bench.tool("node time.mjs")?)?)?;
    let detail = format!("the slowest of 3, until it is drawn; a page of {size:.1} MB, written in {:.2} s", made.wall);
    figure("seconds to open a million samples in Chromium", open, Goal::AtMost(2.0), &detail);
    figure("seconds to select a time range", select, Goal::None, "the slowest of 3");
    figure("seconds to invert the flame graph", invert, Goal::None, "the slowest of 3");
    Ok(())
}
