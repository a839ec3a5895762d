//! The full-screen view of `top` and `report --tui`.

mod figures;
mod frame;
mod list;
mod panes;
mod search;
mod terminal;
mod text;
mod view;

pub(crate) use terminal::Terminal;
pub(crate) use view::{Opening, Source, Update, View};

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;
use terminal::{Event, Screen};

/// What the user wants of whoever feeds the view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    /// `q`, or the terminal is gone.
    Quit,
    /// Ctrl-C, or a signal like it.
    Interrupt,
    /// Ctrl-Z. The answer is [`Tui::suspend`].
    Suspend,
    Pause,
    Resume,
    Save,
}

/// A view on a terminal, which is given back when this is dropped.
pub(crate) struct Tui {
    screen: Screen,
    view: View,
    needs_drawing: bool,
}

impl Tui {
    pub(crate) fn open(terminal: Terminal, view: View) -> io::Result<Self> {
        Ok(Self { screen: Screen::take(terminal)?, view, needs_drawing: true })
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(crate) fn view_mut(&mut self) -> &mut View {
        self.needs_drawing = true;
        &mut self.view
    }

    /// Acts on what has come, up to the first request. If there is none, it draws and waits: for more to come, for
    /// `timeout`, or until `other` can be read.
    pub(crate) fn step(&mut self, timeout: Option<Duration>, other: Option<BorrowedFd>) -> io::Result<Option<Request>> {
        match self.try_step(timeout, other) {
            Err(error) if terminal::has_hung_up(&error) => Ok(Some(Request::Quit)),
            result => result,
        }
    }

    fn try_step(&mut self, timeout: Option<Duration>, other: Option<BorrowedFd>) -> io::Result<Option<Request>> {
        while let Some(event) = self.screen.event()? {
            self.needs_drawing = true;
            let request = match event {
                Event::Key(key) => self.view.press(key),
                Event::Redraw => None,
                Event::Suspend => Some(Request::Suspend),
                Event::Interrupt => Some(Request::Interrupt),
            };
            if request.is_some() {
                return Ok(request);
            }
        }
        if std::mem::take(&mut self.needs_drawing) {
            self.screen.draw(|area, buffer| self.view.draw(area, buffer))?;
        }
        self.screen.wait(timeout, other).map(|()| None)
    }

    /// Returns when the shell lets this process go on.
    pub(crate) fn suspend(&mut self) -> io::Result<()> {
        self.screen.suspend()
    }

    /// Shows a view that nothing feeds, until the user leaves it.
    pub(crate) fn explore(mut self) -> io::Result<()> {
        loop {
            match self.step(None, None)? {
                Some(Request::Quit | Request::Interrupt) => return Ok(()),
                Some(Request::Suspend) => self.suspend()?,
                _ => {}
            }
        }
    }
}
