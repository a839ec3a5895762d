//! The ABI against the C compiler.

pub(crate) fn run(_headers: &std::path::Path) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
