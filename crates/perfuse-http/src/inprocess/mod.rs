//! The process's own profiler and scopes, as the source of the endpoints.

mod metrics;

use crate::exposition::Exposition;
use crate::source::{Source, Window};
use crate::{Endpoints, lock};
use metrics::ScopeMetrics;
use perfuse::measure::Scopes;
use perfuse_inprocess::{Profile, Profiler};
use perfuse_records::doubt::{Doubt, Kind};
use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

/// A profiler keeps its samples until they are taken, whether or not anyone asks for profiles.
const TAKING_PERIOD: Duration = Duration::from_secs(60);

impl Endpoints {
    /// Endpoints for this process: profiles from its profiler, and the metrics of its scopes, such as those of a
    /// [`CostLayer`](crate::CostLayer). The profiler stops when the last clone is dropped.
    ///
    /// # Errors
    /// If there is no thread to be had.
    pub fn in_process(profiler: Profiler, scopes: &Scopes) -> io::Result<Self> {
        let (presence, dropped) = mpsc::channel();
        let source = Arc::new(InProcess {
            profiler,
            scopes: scopes.clone(),
            accounts: Mutex::default(),
            scope_metrics: Mutex::default(),
            _presence: presence,
        });
        let weak = Arc::downgrade(&source);
        thread::Builder::new().name("perfuse-take".into()).spawn(move || {
            while dropped.recv_timeout(TAKING_PERIOD) == Err(RecvTimeoutError::Timeout) {
                // Requests tell of a profiler that has failed.
                _ = weak.upgrade().map(|source| source.take_samples());
            }
        })?;
        Ok(Self::new(source))
    }
}

#[derive(Debug)]
struct InProcess {
    profiler: Profiler,
    scopes: Scopes,
    accounts: Mutex<Accounts>,
    scope_metrics: Mutex<ScopeMetrics>,
    /// The thread that takes samples ends when this is dropped.
    _presence: Sender<Infallible>,
}

/// What is left of the samples that have been taken.
#[derive(Clone, Debug, Default)]
struct Accounts {
    samples: u64,
    lost: u64,
    /// One of each kind.
    doubts: Vec<Doubt>,
}

impl InProcess {
    fn take_samples(&self) -> io::Result<Accounts> {
        let profile = self.profiler.take().map_err(io::Error::other)?;
        let mut accounts = lock(&self.accounts);
        accounts.samples += profile.samples();
        accounts.lost += profile.lost();
        for doubt in profile.doubts().iter().filter(|doubt| doubt.kind != Kind::NO_SAMPLES) {
            if accounts.doubts.iter().all(|known| known.kind != doubt.kind) {
                accounts.doubts.push(doubt.clone());
            }
        }
        Ok(accounts.clone())
    }
}

impl Source for InProcess {
    fn open(&self) -> io::Result<Box<dyn Window + '_>> {
        Ok(Box::new(self.profiler.window().map_err(io::Error::other)?))
    }

    fn write_metrics(&self, metrics: &mut Exposition) -> io::Result<()> {
        let accounts = self.take_samples()?;
        metrics.samples(accounts.samples, accounts.lost);
        let mut scope_metrics = lock(&self.scope_metrics);
        let report = self.scopes.report();
        scope_metrics.write(&report, metrics);
        metrics.doubts(&[&accounts.doubts[..], report.doubts()].concat());
        Ok(())
    }
}

impl Window for perfuse_inprocess::Window {
    fn close(self: Box<Self>) -> io::Result<Profile> {
        self.finish().map_err(io::Error::other)
    }
}
