//! The drain thread's end: it has readers for as long as any process needs them. They are its children, and so inherit no
//! event.

use super::needs::Demand;
use super::outbox::Outboxes;
use super::reader::{Flags, Reader};
use super::switches::SwitchLog;
use super::{Readings, calls, lock};
use perfuse::sample::{self, Clock, Peek, Sampler};
use perfuse::system;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Readers outlast the last need by this long, as one compiler or script is often followed by the next.
const LINGER: Duration = Duration::from_secs(1);
/// On up to so many CPUs all readers start at once. On more, a CPU gets its reader once it has had a sample: threads count
/// against limits that the program shares.
const FEW_CPUS: usize = 16;
/// No more than so many of those start in one pass, during which the rings fill.
const STARTS_IN_A_PASS: usize = 8;

#[derive(Debug)]
pub(in crate::live) struct Readers {
    readings: Arc<Readings>,
    /// The events whose samples wake them.
    events: Arc<[sample::Control]>,
    /// The event of switch records.
    switches: sample::Control,
    state: State,
    threads: Vec<Running>,
    /// The rings of the CPUs that have yet to get a reader.
    unattended: Vec<Peek>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Off,
    /// A thread that was born while the switch records were enabled may have inherited the old state.
    Starting,
    On {
        needed_at: Instant,
    },
}

#[derive(Debug)]
struct Running {
    cpu: u32,
    flags: Arc<Flags>,
    thread: JoinHandle<()>,
}

impl Readers {
    /// `sources` are the events of `samples` that wake a reader. `switches` is on standby.
    pub(in crate::live) fn new(samples: &Sampler, sources: &[usize], switches: Sampler, clock: Clock) -> Self {
        let control = samples.control();
        Self {
            events: sources.iter().map(|&source| control.only(source)).collect(),
            switches: switches.control(),
            readings: Arc::new(Readings {
                needs: Arc::default(),
                outboxes: Outboxes::default(),
                switches: Mutex::new(SwitchLog::new(switches, clock)),
                clock,
                control,
                has_readers: AtomicBool::new(false),
            }),
            state: State::Off,
            threads: Vec::new(),
            unattended: Vec::new(),
        }
    }

    pub(in crate::live) fn readings(&self) -> Arc<Readings> {
        self.readings.clone()
    }

    pub(in crate::live) fn are_on(&self) -> bool {
        self.state != State::Off
    }

    /// Whether they are on, or only [rest](super::Lull).
    pub(in crate::live) fn may_be_needed(&self) -> bool {
        self.are_on() || self.readings.needs.demand() != Demand::None
    }

    /// Starts or ends the readers as the needs have changed. It is called at each pass over the rings.
    pub(in crate::live) fn update(&mut self, samples: &Sampler) -> perfuse::Result<()> {
        // If the pipeline has the log, it reads the rings itself.
        if self.are_on()
            && let Ok(mut log) = self.readings.switches.try_lock()
        {
            log.read(&self.readings.needs);
        }
        match (self.state, self.readings.needs.demand()) {
            (State::Off, Demand::Now) => {
                self.state = State::Starting;
                self.switches.enable()?;
                self.start_threads(samples);
            }
            (State::Starting, _) => {
                self.state = State::On { needed_at: Instant::now() };
                self.switches.enable()?;
            }
            (State::On { .. }, Demand::Now) => self.state = State::On { needed_at: Instant::now() },
            (State::On { needed_at }, demand) if demand == Demand::Later || needed_at.elapsed() >= LINGER => {
                self.state = State::Off;
                self.end_threads();
                self.switches.disable()?;
            }
            _ => {}
        }
        let busy: Vec<Peek> = self.unattended.extract_if(.., |ring| ring.has_news()).take(STARTS_IN_A_PASS).collect();
        self.attend(busy);
        Ok(())
    }

    /// Does what is due a few times a second. `has_new_cpus` if the samples' events were opened on any since the last call.
    pub(in crate::live) fn maintain(&mut self, samples: &Sampler, has_new_cpus: bool) -> perfuse::Result<()> {
        self.readings.needs.forget_shallow_stacks();
        if has_new_cpus && self.are_on() {
            self.end_threads();
            self.start_threads(samples);
        }
        for running in self.threads.iter().filter(|running| running.flags.is_displaced.load(Ordering::Relaxed)) {
            calls::confine(&running.thread, &[running.cpu]);
        }
        let Ok(mut log) = self.readings.switches.try_lock() else { return Ok(()) };
        log.sampler.as_mut().map_or(Ok(()), |sampler| sampler.follow_cpus().map(drop))
    }

    fn start_threads(&mut self, samples: &Sampler) {
        self.readings.has_readers.store(true, Ordering::Relaxed);
        let rings = samples.peeks();
        if rings.len() <= FEW_CPUS { self.attend(rings) } else { self.unattended = rings }
    }

    /// A CPU for which no thread can be had goes without readings.
    fn attend(&mut self, rings: Vec<Peek>) {
        for ring in rings {
            self.threads.extend(self.start_thread(ring));
        }
    }

    fn start_thread(&self, ring: Peek) -> Option<Running> {
        let cpu = ring.cpu();
        let flags = Arc::<Flags>::default();
        let reader = Reader { ring, events: self.events.clone(), readings: self.readings(), flags: flags.clone() };
        let thread = thread::Builder::new().name("perfuse-reader".into()).spawn(|| reader.run()).ok()?;
        calls::confine(&thread, &[cpu]);
        Some(Running { cpu, flags, thread })
    }

    fn end_threads(&mut self) {
        self.readings.has_readers.store(false, Ordering::Relaxed);
        self.unattended.clear();
        if self.threads.is_empty() {
            return;
        }
        let anywhere = system::online_cpus().unwrap_or_default();
        for running in &self.threads {
            running.flags.must_end.store(true, Ordering::SeqCst);
            // A real-time thread may never leave it its own CPU.
            calls::confine(&running.thread, &anywhere);
            calls::send_signal(&running.thread);
        }
        for running in self.threads.drain(..) {
            // One that has panicked has said so, and its samples have gone without readings.
            _ = running.thread.join();
        }
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        self.end_threads();
        let mut log = lock(&self.readings.switches);
        log.read(&self.readings.needs);
        log.sampler = None;
    }
}
