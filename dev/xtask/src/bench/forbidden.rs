//! What sampling by stops takes from the program, where perf events are refused.

use super::Bench;
use super::overhead::{build_pauses, paused};
use anyhow::Result;
use testkit::{Goal, figure};

pub(super) fn run(bench: &Bench) -> Result<()> {
    build_pauses(bench)?;
    let mut sampled = bench.perfuse("record ./pauses");
    testkit::forbid_perf(&mut sampled);
    let [bare, ours] = paused([bench.tool("env ./pauses")?, sampled])?;
    let detail = format!("after taking off a bare {bare:.2}%");
    figure("slowdown in % by stops at 499 Hz, where perf events are refused", ours - bare, Goal::AtMost(5.0), &detail);
    Ok(())
}
