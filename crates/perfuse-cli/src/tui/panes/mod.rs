//! What the tabs show.

mod calls;
mod flame;
mod functions;
mod listing;
mod page;
mod threads;

use super::figures::{Figures, Focus};
use super::search::Search;
use super::terminal::Key;
use super::text::{colour, fit};
use super::view::Source;
use perfuse_profile::outline::Item;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Modifier;
use ratatui_core::text::{Line, Span};
use std::sync::Arc;

/// What stands where a function would be, if it has dropped out of the figures.
const NO_SAMPLES: &str = "has no samples in these figures";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tab {
    Functions,
    Calls,
    Flame,
    Threads,
    Source,
    Instructions,
    Doubts,
    Output,
    Help,
}

impl Tab {
    pub(super) const NUMBERED: [Self; 8] = [
        Self::Functions,
        Self::Calls,
        Self::Flame,
        Self::Threads,
        Self::Source,
        Self::Instructions,
        Self::Doubts,
        Self::Output,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Functions => "Functions",
            Self::Calls => "Calls",
            Self::Flame => "Flame",
            Self::Threads => "Threads",
            Self::Source => "Source",
            Self::Instructions => "Asm",
            Self::Doubts => "Doubts",
            Self::Output => "Output",
            Self::Help => "Help",
        }
    }
}

/// All that a pane draws from.
#[derive(Debug)]
pub(super) struct Scene {
    pub(super) source: Source,
    pub(super) tab: Tab,
    pub(super) focus: Focus,
    pub(super) figures: Figures,
    pub(super) search: Search,
    /// The end of what a launched program has written.
    pub(super) output: String,
}

/// What a key in a pane asks of the view.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Open(Tab),
    /// `None` for all.
    ShowThread(Option<u32>),
}

/// Functions are passed from pane to pane by their unique names, which outlast the figures.
pub(super) trait Pane {
    /// The tab has been turned to, with this function in mind.
    fn open(&mut self, _function: Option<&Arc<str>>, _scene: &Scene) {}

    fn draw(&mut self, scene: &Scene, area: Rect, buffer: &mut Buffer);

    fn press(&mut self, key: Key, scene: &Scene) -> Option<Action>;

    /// Undoes a step that was taken in the pane, and tells whether there was one.
    fn go_back(&mut self) -> bool {
        false
    }

    /// The function that the next tab is to show.
    fn pointed_at(&self, _scene: &Scene) -> Option<Arc<str>> {
        None
    }

    /// Its own keys, for the last line.
    fn keys(&self, scene: &Scene) -> &'static [&'static str];
}

#[derive(Default)]
pub(super) struct Panes {
    functions: functions::Functions,
    calls: calls::Calls,
    flame: flame::Flame,
    threads: threads::Threads,
    listing: listing::Listing,
    page: page::Page,
}

impl Panes {
    pub(super) fn new(by_total: bool) -> Self {
        Self { functions: functions::Functions::new(by_total), ..Self::default() }
    }

    pub(super) fn of(&mut self, tab: Tab) -> &mut dyn Pane {
        match tab {
            Tab::Functions => &mut self.functions,
            Tab::Calls => &mut self.calls,
            Tab::Flame => &mut self.flame,
            Tab::Threads => &mut self.threads,
            Tab::Source | Tab::Instructions => &mut self.listing,
            Tab::Doubts | Tab::Output | Tab::Help => &mut self.page,
        }
    }

    /// Drops what was derived from figures that have been replaced.
    pub(super) fn forget_figures(&mut self) {
        self.listing.forget_figures();
    }
}

/// The columns of a function and its binary, which follow those of a row's figures.
#[derive(Clone, Copy)]
struct NameColumns {
    function: usize,
    binary: usize,
}

impl NameColumns {
    /// The colour's cell, and the spaces between the columns.
    const GAPS: usize = 5;

    fn new(area: Rect, figures: &str) -> Self {
        let room = usize::from(area.width).saturating_sub(figures.len() + Self::GAPS);
        let binary = (room / 3).min(28);
        Self { function: room - binary, binary }
    }

    fn heading(self, figures: &str) -> String {
        format!("{figures}   {}  Object", fit("Function", self.function))
    }

    fn row(self, figures: String, item: &Item) -> Line<'static> {
        let code = item.code.as_ref();
        let mark = if code.is_some_and(|code| code.is_inlined) { " (inlined)" } else { "" };
        let name = fit(&item.name, self.function.saturating_sub(mark.len()));
        let name = fit(&format!("{}{mark}", name.trim_end()), self.function);
        let binary = fit(code.map_or("", |code| &code.binary), self.binary);
        let swatch = Span::styled(" ", colour(code.map(|code| code.kind)).remove_modifier(Modifier::REVERSED));
        Line::from_iter([format!("{figures} ").into(), swatch, format!(" {name}  {binary}").into()])
    }
}
