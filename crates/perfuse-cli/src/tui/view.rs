//! The state of the view, and the keys that work everywhere.

use super::Request;
use super::figures::{Figures, Focus, Measure};
use super::panes::{Action, Panes, Scene, Tab};
use super::search::Search;
use super::terminal::Key;
use perfuse_profile::{Profile, Weight};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Recording,
    Live,
    /// Live, of a program whose output is kept for the view.
    LiveWithOutput,
}

/// How a view begins.
#[derive(Debug)]
pub(crate) struct Opening {
    pub(crate) title: String,
    pub(crate) source: Source,
    pub(crate) weight: Weight,
    pub(crate) own_code: bool,
    pub(crate) by_total: bool,
}

/// New figures for a live view.
#[derive(Debug)]
pub(crate) struct Update {
    pub(crate) profile: Profile,
    /// The time that it covers.
    pub(crate) span: Duration,
    /// Whether its names are those of symbol tables alone.
    pub(crate) is_preview: bool,
}

pub(crate) struct View {
    pub(super) title: String,
    profile: Profile,
    /// The time that a live profile covers.
    pub(super) span: Option<Duration>,
    pub(super) is_preview: bool,
    pub(super) measures: Vec<Measure>,
    pub(super) scene: Scene,
    pub(super) panes: Panes,
    pub(super) is_paused: bool,
    /// Keys go into the search.
    pub(super) is_typing: bool,
    /// It is shown until the next key.
    pub(super) message: Option<String>,
    /// The unique name of the function that was last pointed at.
    function: Option<Arc<str>>,
}

impl View {
    pub(crate) fn new(opening: Opening, profile: Profile) -> Self {
        let measure = Measure { event: None, weight: opening.weight };
        let focus = Focus { measure, thread: None, own_code: opening.own_code };
        let figures = Figures::new(&profile, &focus);
        Self {
            title: opening.title,
            span: None,
            is_preview: false,
            measures: Measure::all_of(&profile),
            profile,
            scene: Scene {
                source: opening.source,
                tab: Tab::Functions,
                focus,
                figures,
                search: Search::default(),
                output: String::new(),
            },
            panes: Panes::new(opening.by_total),
            is_paused: false,
            is_typing: false,
            message: None,
            function: None,
        }
    }

    pub(crate) fn show(&mut self, update: Update) {
        self.measures = Measure::all_of(&update.profile);
        self.profile = update.profile;
        self.span = Some(update.span);
        self.is_preview = update.is_preview;
        self.refigure();
    }

    pub(crate) fn say(&mut self, message: String) {
        self.message = Some(message);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub(crate) fn shows_output(&self) -> bool {
        self.scene.tab == Tab::Output
    }

    pub(crate) fn set_output(&mut self, output: String) {
        self.scene.output = output;
    }

    /// Those that have a number.
    pub(super) fn tabs(&self) -> &'static [Tab] {
        if self.scene.source == Source::LiveWithOutput {
            &Tab::NUMBERED
        } else {
            &Tab::NUMBERED[..Tab::NUMBERED.len() - 1]
        }
    }

    fn refigure(&mut self) {
        self.scene.figures = Figures::new(&self.profile, &self.scene.focus);
        self.panes.forget_figures();
    }

    pub(super) fn press(&mut self, key: Key) -> Option<Request> {
        self.message = None;
        if self.is_typing && self.type_in(key) {
            return None;
        }
        let is_live = self.scene.source != Source::Recording;
        match with_letters_as_arrows(key) {
            Key::Char('q') => return Some(Request::Quit),
            Key::Char('s') if is_live => return Some(Request::Save),
            Key::Char('p' | ' ') if is_live => {
                self.is_paused = !self.is_paused;
                return Some(if self.is_paused { Request::Pause } else { Request::Resume });
            }
            Key::Char(digit @ '1'..='9') => self.turn_to(*self.tabs().get(digit as usize - '1' as usize)?),
            Key::Tab => self.turn_by(1),
            Key::BackTab => self.turn_by(self.tabs().len() - 1),
            Key::Char('a') => self.turn_to(Tab::Source),
            Key::Char('?') => self.turn_to(Tab::Help),
            Key::Char('/') => self.begin_search(),
            Key::Char('e') => self.take_next_measure(),
            Key::Char('o') => {
                self.scene.focus.own_code = !self.scene.focus.own_code;
                self.refigure();
            }
            Key::Escape | Key::Backspace => self.go_back(),
            key => match self.panes.of(self.scene.tab).press(key, &self.scene)? {
                Action::Open(tab) => self.turn_to(tab),
                Action::ShowThread(thread) => self.show_thread(thread),
            },
        }
        None
    }

    fn begin_search(&mut self) {
        if !matches!(self.scene.tab, Tab::Flame | Tab::Threads | Tab::Functions) {
            self.turn_to(Tab::Functions);
        }
        self.scene.search = Search::default();
        self.is_typing = true;
    }

    /// Tells whether the search has taken the key.
    fn type_in(&mut self, key: Key) -> bool {
        let mut typed = self.scene.search.typed().to_owned();
        match key {
            Key::Char(c) => typed.push(c),
            Key::Backspace => _ = typed.pop(),
            Key::Escape => typed.clear(),
            Key::Enter => {}
            _ => return false,
        }
        self.is_typing = !matches!(key, Key::Enter | Key::Escape);
        self.scene.search = Search::new(typed);
        true
    }

    fn turn_by(&mut self, steps: usize) {
        let tabs = self.tabs();
        let position = tabs.iter().position(|&tab| tab == self.scene.tab);
        self.turn_to(tabs[position.map_or(0, |position| (position + steps) % tabs.len())]);
    }

    fn turn_to(&mut self, tab: Tab) {
        self.function = self.panes.of(self.scene.tab).pointed_at(&self.scene).or(self.function.take());
        self.scene.tab = tab;
        self.panes.of(tab).open(self.function.as_ref(), &self.scene);
    }

    fn show_thread(&mut self, thread: Option<u32>) {
        self.scene.focus.thread = thread;
        self.scene.search = Search::default();
        self.refigure();
        self.scene.tab = Tab::Functions;
        self.panes.of(Tab::Functions).open(None, &self.scene);
    }

    fn take_next_measure(&mut self) {
        let position = self.measures.iter().position(|measure| *measure == self.scene.focus.measure);
        let next = position.map_or(0, |position| (position + 1) % self.measures.len());
        self.scene.focus.measure = self.measures[next].clone();
        self.refigure();
    }

    /// Undoes the last step: in the pane, then the tab, the search, and the choice of a thread.
    fn go_back(&mut self) {
        if self.panes.of(self.scene.tab).go_back() {
            return;
        }
        if self.scene.tab != Tab::Functions {
            self.turn_to(Tab::Functions);
        } else if !self.scene.search.is_empty() {
            self.scene.search = Search::default();
        } else if self.scene.focus.thread.is_some() {
            self.show_thread(None);
        }
    }
}

fn with_letters_as_arrows(key: Key) -> Key {
    match key {
        Key::Char('h') => Key::Left,
        Key::Char('j') => Key::Down,
        Key::Char('k') => Key::Up,
        Key::Char('l') => Key::Right,
        Key::Char('g') => Key::Home,
        Key::Char('G') => Key::End,
        _ => key,
    }
}
