//! What `perfuse profile` shows of its recording.

use super::input::{RuntimeFrames, Symbols, read};
use super::own::{self, Own};
use super::share::{self, Include};
use super::view::write_notes;
use crate::failure::Failure;
use crate::output::Place;
use perfuse_data::Recording;
use perfuse_profile::{Filter, WaitKind, Weight};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

#[derive(Debug, clap::Args)]
pub(crate) struct Show {
    /// How many functions the table shows
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    include: Include,
    #[command(flatten)]
    runtime_frames: RuntimeFrames,
}

impl Show {
    /// Writes the first rows with the notes and the user's hottest lines, a flame graph and the viewer. One that fails
    /// does not cost the others. `width` is that of the terminal that `table` goes to.
    pub(crate) fn write(
        &self,
        recording: &Recording,
        name: &Path,
        table: &mut dyn Write,
        width: Option<usize>,
        svg: &Place,
        html: &Place,
    ) -> Result<(), Failure> {
        let options = self.own.apply(Symbols::from(self.runtime_frames).options());
        let mut profile = read(recording, &options.lines(true).timeline(true).wakers(true))?;
        self.include.apply(&mut profile);
        let title = self.include.title(recording, &profile, name);
        let has_waits = profile.events().any(|event| event.is_off_cpu());
        let has = |weight: &Weight| profile.weight_doubt(*weight).is_ok() && (*weight != Weight::Wall || has_waits);
        let weight = [Weight::Allocated, Weight::Wall].into_iter().find(has).unwrap_or(Weight::Period);
        // Over the time of a pool's idle threads, nothing else would be seen.
        let has_idle = profile.waits().iter().any(|&(kind, _)| kind == WaitKind::Idle);
        let without_idle = has_idle.then(|| profile.filtered(&Filter::new().without_idle()));
        let busy = without_idle.as_ref().unwrap_or(&profile);
        let mut write_table = || {
            let mut functions = profile.table(&profile.default_keys());
            if profile.events().count() > 1 {
                functions.retain_sampled();
            }
            functions.set_width(width);
            functions.write_text(&mut *table, Some(self.top))?;
            write_notes(profile.notes(), io::stderr().is_terminal(), table)?;
            own::write_lines(busy, weight, width, table)?;
            table.flush()
        };
        let write_graph = || {
            let mut out = svg.open()?;
            let title = format!("{title}{}", if has_idle { ", without idle threads" } else { "" });
            busy.write_flame_graph(weight, &title, &mut out)?;
            out.finish()
        };
        let write_page = || {
            let mut out = html.open()?;
            share::write_page(&profile, &title, html, &mut out)?;
            out.finish()
        };
        [write_table().map_err(Failure::from), write_graph(), write_page()].into_iter().collect()
    }
}
