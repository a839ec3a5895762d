//! The terminal: taking it over, its keys, and giving it back.
//!
//! ratatui's backends are not used. They turn the terminal's signals off, which a measured program must keep getting,
//! and their readers spin on a terminal that has hung up or panic on half a key.

mod keys;
mod paint;
mod panics;
mod signals;

pub(super) use keys::Key;

use crate::failure::Failure;
use keys::Keys;
use panics::HeldPanics;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use signals::Signals;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

/// The alternate screen, with no cursor and no wrapping; and the way back.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
/// For a terminal that does not tell its size.
const USUAL_SIZE: Rect = Rect { x: 0, y: 0, width: 80, height: 24 };

/// A terminal that a view can be shown on.
#[derive(Debug)]
pub(crate) struct Terminal {
    input: File,
    output: File,
}

impl Terminal {
    /// That of standard output. `instead` says what to do without one.
    pub(crate) fn of_stdout(instead: &str) -> Result<Self, Failure> {
        Self::of(io::stdout().as_fd(), instead)
    }

    /// As standard output is a launched program's, and may be a file, that of standard error will do too.
    pub(crate) fn beside_program(instead: &str) -> Result<Self, Failure> {
        Self::of_stdout(instead).or_else(|_| Self::of(io::stderr().as_fd(), instead))
    }

    fn of(output: BorrowedFd, instead: &str) -> Result<Self, Failure> {
        if !output.is_terminal() {
            return Err(Failure::new(format!("this view needs a terminal, and standard output is none; {instead}")));
        }
        if std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
            return Err(Failure::new(format!("this view needs a terminal with a cursor, and TERM is dumb; {instead}")));
        }
        let stdin = io::stdin();
        let input = if stdin.is_terminal() { stdin.as_fd() } else { output };
        Ok(Self { input: input.try_clone_to_owned()?.into(), output: output.try_clone_to_owned()?.into() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Key(Key),
    /// What the terminal showed is gone.
    Redraw,
    Suspend,
    /// Ctrl-C, or a signal like it.
    Interrupt,
}

/// A terminal that has been taken over. Dropping it gives it back as it was.
#[derive(Debug)]
pub(super) struct Screen {
    terminal: Terminal,
    usual_mode: Termios,
    keys: Keys,
    /// What the terminal shows, if that is known.
    shown: Option<Buffer>,
    has_colour: bool,
    signals: Signals,
    _panics: HeldPanics,
}

impl Screen {
    pub(super) fn take(terminal: Terminal) -> io::Result<Self> {
        let mut screen = Self {
            signals: Signals::new()?,
            usual_mode: termios::tcgetattr(&terminal.input)?,
            terminal,
            keys: Keys::default(),
            shown: None,
            has_colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            _panics: HeldPanics::new(),
        };
        screen.enter()?;
        Ok(screen)
    }

    fn enter(&mut self) -> io::Result<()> {
        self.set_mode()?;
        self.terminal.output.write_all(ENTER)
    }

    /// Keys come at once and unseen, and a read never waits. Ctrl-C and Ctrl-Z stay signals to the whole job.
    fn set_mode(&mut self) -> io::Result<()> {
        let mut mode = self.usual_mode.clone();
        mode.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::IEXTEN;
        mode.input_modes -= InputModes::IXON;
        mode.special_codes[SpecialCodeIndex::VMIN] = 0;
        mode.special_codes[SpecialCodeIndex::VTIME] = 0;
        self.shown = None;
        // A job in the background is stopped here, and interrupted when it goes on.
        Ok(rustix::io::retry_on_intr(|| termios::tcsetattr(&self.terminal.input, OptionalActions::Now, &mode))?)
    }

    /// It fails only if the terminal is gone.
    fn leave(&mut self) {
        _ = self.terminal.output.write_all(LEAVE);
        _ = termios::tcsetattr(&self.terminal.input, OptionalActions::Now, &self.usual_mode);
    }

    /// Gives the terminal back, stops this process, and takes the terminal again once the process goes on.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        self.leave();
        signals::stop_self();
        self.enter()
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(Rect, &mut Buffer)) -> io::Result<()> {
        let size = termios::tcgetwinsize(&self.terminal.output)?;
        let area = Some(Rect::new(0, 0, size.ws_col, size.ws_row)).filter(|area| !area.is_empty());
        let mut next = Buffer::empty(area.unwrap_or(USUAL_SIZE));
        draw(next.area, &mut next);
        self.terminal.output.write_all(paint::changes(self.shown.as_ref(), &next, self.has_colour).as_bytes())?;
        self.shown = Some(next);
        Ok(())
    }

    /// The next of the events that have come.
    pub(super) fn event(&mut self) -> io::Result<Option<Event>> {
        Ok(Some(match self.signals.next() {
            Some(libc::SIGTSTP) => Event::Suspend,
            // After a SIGSTOP, the shell has set a mode of its own.
            Some(libc::SIGWINCH | libc::SIGCONT) => self.set_mode().map(|()| Event::Redraw)?,
            Some(_) => Event::Interrupt,
            None => match self.keys.next() {
                Some(Key::Redraw) => self.set_mode().map(|()| Event::Redraw)?,
                Some(key) => Event::Key(key),
                None => return Ok(None),
            },
        }))
    }

    /// Waits until there may be an event, `timeout` has passed or `other` can be read.
    pub(super) fn wait(&mut self, timeout: Option<Duration>, other: Option<BorrowedFd>) -> io::Result<()> {
        let descriptors = [self.terminal.input.as_fd(), self.signals.as_fd()].into_iter().chain(other);
        let mut watched: Vec<_> = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        match rustix::event::poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let input = watched[0].revents();
        if input.intersects(PollFlags::HUP | PollFlags::ERR) {
            return Err(Errno::IO.into());
        }
        if input.contains(PollFlags::IN) {
            let mut bytes = [0; 1024];
            let length = self.terminal.input.read(&mut bytes)?;
            self.keys.add(&bytes[..length]);
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.leave();
    }
}

/// Whether an error of a [`Screen`] says that the terminal has been closed.
pub(super) fn has_hung_up(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::IO)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::fd::FromRawFd;
    use std::ptr::null_mut;

    #[test]
    #[allow(unsafe_code)]
    fn a_panic_gives_the_terminal_back() {
        let [mut master, mut slave] = [0; 2];
        // SAFETY: the call writes two new descriptors to the locals, and nothing else owns them.
        let [mut master, slave] = unsafe {
            assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut()), 0);
            [master, slave].map(|fd| File::from_raw_fd(fd))
        };
        let echoes = || termios::tcgetattr(&slave).unwrap().local_modes.contains(LocalModes::ECHO);
        let terminal = Terminal { input: slave.try_clone().unwrap(), output: slave.try_clone().unwrap() };
        let mut screen = Screen::take(terminal).unwrap();
        assert!(!echoes());

        assert!(std::thread::spawn(move || screen.draw(|_, _| panic!("on purpose"))).join().is_err());
        assert!(echoes());
        let mut written = vec![0; ENTER.len() + LEAVE.len()];
        master.read_exact(&mut written).unwrap();
        assert_eq!(written, [ENTER, LEAVE].concat());
    }
}
