//! `perfuse script` beside `perf script`.

use super::{Bench, medians};
use testkit::{Goal, figure};

pub(super) fn run(bench: &Bench) -> anyhow::Result<()> {
    let args = format!("script --no-inline -i {}", bench.million_samples()?.display());
    let [ours, theirs] = medians(3, [bench.perfuse(&args), bench.tool(&format!("perf {args}"))?])?;
    let detail = format!(
        "{:.2} s ({:.2} s of CPU), {:.0} MB; {:.2} s ({:.2}), {:.0} MB",
        ours.wall, ours.cpu, ours.private, theirs.wall, theirs.cpu, theirs.private
    );
    figure("a million samples: times as fast as `perf script`", theirs.wall / ours.wall, Goal::AtLeast(5.0), &detail);
    Ok(())
}
