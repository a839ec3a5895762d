//! The tabs that are running text: the doubts, a launched program's output, and the keys.

use super::{Action, Pane, Scene, Tab};
use crate::tui::list::moved;
use crate::tui::terminal::Key;
use crate::tui::text::{put_top, wrap};
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use std::sync::Arc;

const HELP: &str = "\
1 to 8, Tab   another tab, with the function that the cursor is on
arrows, hjkl  move; also PgUp, PgDn, and Home and End or g and G
Enter         a function's calls; zoom into a frame; show only a thread;
              a line's instructions; a jump's target
Esc           back: a step, then to the functions, the search, the thread
/             search names and binaries, in any case; a|b finds either
t             order the functions by total cost, or by self again
a             the function's source
n, N          in source and instructions, the next hottest row, and back
o             charge the time of libraries to the own code that called them
e             the next event; with --off-cpu also waiting time and wall time
p, Space      hold live figures still, or let them go on
s             save the last seconds, or those before the pause, as a recording
q             quit; a launched program runs on
Ctrl-C        quit, and interrupt a launched program
Ctrl-Z        suspend, with a launched program
Ctrl-L        draw the screen again";

#[derive(Debug, Default)]
pub(super) struct Page {
    /// The first line that is shown; `None` to follow the end.
    top: Option<usize>,
    /// The greatest `top`, and the height, when it was last drawn.
    last_top: usize,
    height: usize,
}

fn paragraphs(scene: &Scene) -> Vec<&str> {
    let notes = &scene.figures.notes;
    match scene.tab {
        Tab::Doubts if notes.is_empty() => vec!["No doubt has arisen about these figures."],
        Tab::Doubts => notes.iter().flat_map(|note| [note.as_str(), ""]).collect(),
        Tab::Output if scene.output.is_empty() => vec!["The program has written nothing to the terminal yet."],
        Tab::Output => scene.output.lines().collect(),
        _ => HELP.lines().collect(),
    }
}

impl Pane for Page {
    fn open(&mut self, _: Option<&Arc<str>>, scene: &Scene) {
        self.top = (scene.tab != Tab::Output).then_some(0);
    }

    fn draw(&mut self, scene: &Scene, mut area: Rect, buffer: &mut Buffer) {
        let lines: Vec<_> = paragraphs(scene).into_iter().flat_map(|text| wrap(text, area.width.into())).collect();
        self.height = area.height.into();
        self.last_top = lines.len().saturating_sub(self.height);
        let top = self.top.map_or(self.last_top, |top| top.min(self.last_top));
        lines.into_iter().skip(top).for_each(|line| put_top(line, &mut area, buffer));
    }

    fn press(&mut self, key: Key, _: &Scene) -> Option<Action> {
        let top = moved(self.top.unwrap_or(self.last_top), key, self.height, self.last_top)?;
        self.top = (top < self.last_top).then_some(top);
        None
    }

    fn keys(&self, _: &Scene) -> &'static [&'static str] {
        &["Esc back"]
    }
}
