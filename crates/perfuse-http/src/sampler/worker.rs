//! The thread that unwinds and sums, and carries out the orders of requests.

use super::collector::Collector;
use super::generation::WindowId;
use crate::exposition::Exposition;
use perfuse_profile::{Options, Profile};
use perfuse_recorder::{Recorder, Summary};
use perfuse_records::doubt::Doubt;
use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant, SystemTime};

/// An order wakes the thread, so this only bounds a wait.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) enum Order {
    Open(Sender<WindowId>),
    Close(WindowId, Sender<Profile>),
    Discard(WindowId),
    AddMetrics(Exposition, Sender<Exposition>),
    /// Stop sampling, and give the doubts about the whole run. Other orders are still carried out.
    Finish(Sender<Vec<Doubt>>),
    Exit,
}

/// The state of the recorder when a window opened.
#[derive(Debug)]
struct Opening {
    accounts: Summary,
    time: Instant,
    wall_time: SystemTime,
}

#[derive(Debug)]
pub(super) struct Worker {
    recorder: Recorder,
    collector: Collector,
    openings: HashMap<WindowId, Opening>,
    next_window: WindowId,
    word_doubts: fn(&mut [Doubt]),
    finished_at: Option<Instant>,
}

impl Worker {
    pub(super) fn new(recorder: Recorder, options: Options, word_doubts: fn(&mut [Doubt])) -> Self {
        let collector = Collector::new(options);
        Self { recorder, collector, openings: HashMap::new(), next_window: 0, word_doubts, finished_at: None }
    }

    /// An answer that cannot be sent is for a request that has gone.
    pub(super) fn run(mut self, orders: &Receiver<Order>) -> io::Result<()> {
        loop {
            match self.next_order(orders)? {
                Order::Open(answer) => _ = answer.send(self.open()?),
                Order::Close(id, answer) => {
                    if let Some(profile) = self.close(id)? {
                        _ = answer.send(profile);
                    }
                }
                Order::Discard(id) => self.discard(id),
                Order::AddMetrics(metrics, answer) => _ = answer.send(self.add_metrics(metrics)?),
                Order::Finish(answer) => _ = answer.send(self.finish()?),
                Order::Exit => return Ok(()),
            }
        }
    }

    /// Takes samples until there is one.
    fn next_order(&mut self, orders: &Receiver<Order>) -> io::Result<Order> {
        while self.finished_at.is_none() {
            match orders.try_recv() {
                Err(TryRecvError::Empty) => self.recorder.pump(&mut self.collector, LONGEST_WAIT)?,
                order => return Ok(order.unwrap_or(Order::Exit)),
            }
        }
        Ok(orders.recv().unwrap_or(Order::Exit))
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.finished_at.is_some() { Ok(()) } else { self.recorder.flush(&mut self.collector) }
    }

    fn open(&mut self) -> io::Result<WindowId> {
        let (time, wall_time) = (Instant::now(), SystemTime::now());
        self.flush()?;
        self.next_window += 1;
        self.openings.insert(self.next_window, Opening { accounts: self.recorder.summary(), time, wall_time });
        self.collector.open(self.next_window);
        Ok(self.next_window)
    }

    fn close(&mut self, id: WindowId) -> io::Result<Option<Profile>> {
        let end = self.finished_at.unwrap_or_else(Instant::now);
        self.flush()?;
        let Some(opening) = self.openings.remove(&id) else { return Ok(None) };
        let doubts = self.doubts(&self.recorder.summary().since(&opening.accounts));
        let Some(generation) = self.collector.generation_of(id) else { return Ok(None) };
        let mut profile = generation.close(id, self.recorder.context(), doubts);
        profile.set_time(opening.wall_time, end.saturating_duration_since(opening.time));
        (self.word_doubts)(profile.doubts_mut());
        Ok(Some(profile))
    }

    fn discard(&mut self, id: WindowId) {
        self.openings.remove(&id);
        if let Some(generation) = self.collector.generation_of(id) {
            generation.discard(id);
        }
    }

    fn doubts(&mut self, accounts: &Summary) -> Vec<Doubt> {
        let mut doubts = accounts.doubts();
        doubts.extend(self.recorder.doubt_about_children());
        doubts
    }

    fn add_metrics(&mut self, mut metrics: Exposition) -> io::Result<Exposition> {
        self.flush()?;
        let accounts = self.recorder.summary();
        metrics.samples(accounts.samples(), accounts.lost() + accounts.dropped());
        metrics.doubts(&self.doubts(&accounts));
        self.collector.usage.write(&mut metrics);
        Ok(metrics)
    }

    fn finish(&mut self) -> io::Result<Vec<Doubt>> {
        self.finished_at.get_or_insert_with(Instant::now);
        Ok(self.recorder.finish(&mut self.collector)?.doubts())
    }
}
