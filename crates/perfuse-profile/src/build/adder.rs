//! Adds batches to the sums: on the caller's thread, or on one of its own once there is enough work for two.

use super::sums::{Batch, Sums};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

/// How many batches may wait for the thread.
const BACKLOG: usize = 8;

pub(super) struct Adder {
    sums: Sums,
    worker: Option<Worker>,
}

struct Worker {
    full: SyncSender<Batch>,
    emptied: Receiver<Batch>,
    thread: JoinHandle<Option<Sums>>,
}

impl Adder {
    pub(super) fn new(sums: Sums) -> Self {
        Self { sums, worker: None }
    }

    /// Moves the work to a thread, if one can be had.
    pub(super) fn spawn(&mut self) {
        let (full, batches) = mpsc::sync_channel(BACKLOG);
        let (give_back, emptied) = mpsc::channel();
        let (hand_over, handed) = mpsc::channel::<Sums>();
        let spawned = thread::Builder::new().name("perfuse-sums".into()).spawn(move || {
            let mut sums = handed.recv().ok()?;
            for mut batch in batches {
                sums.add(&mut batch);
                _ = give_back.send(batch);
            }
            Some(sums)
        });
        if let Ok(thread) = spawned {
            _ = hand_over.send(std::mem::take(&mut self.sums));
            self.worker = Some(Worker { full, emptied, thread });
        }
    }

    /// Takes the samples, and leaves an empty batch.
    pub(super) fn add(&mut self, batch: &mut Batch) {
        match &self.worker {
            Some(worker) => {
                // The caller keeps its own batch. Memory that another CPU has read is slow to fill sample by sample, as
                // each store waits for its line, and quick to fill by one copy.
                let mut copy = worker.emptied.try_recv().unwrap_or_default();
                copy.samples.append(&mut batch.samples);
                copy.locations.append(&mut batch.locations);
                // Sending fails only if the thread has panicked, which `settle` passes on.
                _ = worker.full.send(copy);
            }
            None => self.sums.add(batch),
        }
    }

    /// Waits for the thread, if there is one, and goes on without it.
    pub(super) fn settle(&mut self) -> &mut Sums {
        if let Some(Worker { full, thread, .. }) = self.worker.take() {
            drop(full);
            self.sums = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).unwrap_or_default();
        }
        &mut self.sums
    }
}
