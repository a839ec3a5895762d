//! The benchmark `script`.

use super::Bench;

pub(super) fn run(_: &Bench) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
