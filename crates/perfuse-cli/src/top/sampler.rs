//! The thread that unwinds and sums. It may stall on a large binary, and keys must not wait for it.

use super::window::Window;
use crate::failure::Failure;
use crate::launch;
use crate::tui::Update;
use perfuse_recorder::Control;
use rustix::event::{EventfdFlags, eventfd};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

/// The first figures come after this time. The next ones come at twice the age, until the delay is shorter.
const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Parsers of names and of DWARF recurse.
const STACK: usize = 16 << 20;

#[derive(Debug)]
pub(super) enum Order {
    Pause,
    Resume,
    Save,
    /// Deliver all that has happened, and drop this.
    Flush(Sender<()>),
    Stop,
}

/// What the view has yet to take. Newer figures replace older ones.
#[derive(Debug, Default)]
pub(super) struct News {
    pub(super) figures: Option<Update>,
    pub(super) message: Option<String>,
    failure: Option<Failure>,
}

#[derive(Debug)]
struct Mailbox {
    news: Mutex<News>,
    /// An eventfd, which can be read while there is news.
    ready: OwnedFd,
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, add: impl FnOnce(&mut News)) {
        add(&mut self.lock());
        // It fails only after 2^64 posts.
        _ = rustix::io::write(&self.ready, &1u64.to_ne_bytes());
    }
}

/// Dropping it closes the events, so that a program which outlives a failure is not slowed.
#[derive(Debug)]
pub(super) struct Sampler {
    orders: Sender<Order>,
    mailbox: Arc<Mailbox>,
    control: Control,
    thread: Option<JoinHandle<Window>>,
}

impl Sampler {
    pub(super) fn start(mut window: Window, delay: Duration) -> io::Result<Self> {
        let (orders, received) = mpsc::channel();
        let ready = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let mailbox = Arc::new(Mailbox { news: Mutex::default(), ready });
        let control = window.control();
        let outbox = mailbox.clone();
        let thread = thread::Builder::new().name("perfuse-unwind".into()).stack_size(STACK).spawn(move || {
            if let Err(failure) = launch::catch_panic(|| Ok(work(&mut window, delay, &received, &outbox)?)) {
                outbox.post(|news| news.failure = Some(failure));
            }
            window
        })?;
        Ok(Self { orders, mailbox, control, thread: Some(thread) })
    }

    pub(super) fn order(&self, order: Order) {
        // If the thread has ended, the news says why.
        _ = self.orders.send(order);
        self.control.wake();
    }

    pub(super) fn news(&self) -> Result<News, Failure> {
        _ = rustix::io::read(&self.mailbox.ready, &mut [0; 8]);
        let mut news = mem::take(&mut *self.mailbox.lock());
        news.failure.take().map_or(Ok(news), Err)
    }

    /// Does something with sampling off. A process that is stopped would lose samples, and could leave a thread of its
    /// target stopped for one.
    pub(super) fn while_idle<T>(&self, act: impl FnOnce() -> T) -> perfuse::Result<T> {
        self.control.disable()?;
        let (sender, flushed) = mpsc::channel();
        self.order(Order::Flush(sender));
        _ = flushed.recv();
        let result = act();
        self.control.enable().map(|()| result)
    }

    /// Stops sampling, once the orders so far have been carried out.
    pub(super) fn stop(mut self) -> Result<Window, Failure> {
        let window = self.join();
        self.news()?;
        window.ok_or_else(|| Failure::new("a bug has ended the measurement"))
    }

    fn join(&mut self) -> Option<Window> {
        _ = self.control.disable();
        self.order(Order::Stop);
        self.thread.take()?.join().ok()
    }
}

/// It can be read while there is news.
impl AsFd for Sampler {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.mailbox.ready.as_fd()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        if self.thread.is_some() {
            self.join();
        }
    }
}

fn work(window: &mut Window, delay: Duration, orders: &Receiver<Order>, mailbox: &Mailbox) -> io::Result<()> {
    let start = Instant::now();
    let mut due = start + FIRST_DELAY;
    loop {
        match orders.try_recv() {
            Ok(Order::Pause) => window.pause(),
            Ok(Order::Resume) => {
                window.resume();
                due = Instant::now();
            }
            Ok(Order::Save) => {
                let message = window.save();
                mailbox.post(|news| news.message = Some(message));
            }
            Ok(Order::Flush(_sender)) => window.flush()?,
            Ok(Order::Stop) | Err(TryRecvError::Disconnected) => return Ok(()),
            Err(TryRecvError::Empty) if Instant::now() < due => window.pump(due - Instant::now())?,
            Err(TryRecvError::Empty) => {
                due = Instant::now() + start.elapsed().min(delay);
                window.advance()?;
                if let Some(preview) = window.preview() {
                    mailbox.post(|news| news.figures = Some(preview));
                }
                if !window.is_paused() {
                    let figures = window.figures();
                    mailbox.post(|news| news.figures = Some(figures));
                }
            }
        }
    }
}
