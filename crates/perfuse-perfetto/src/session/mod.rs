//! One running data source, on a thread of its own, so that a slow one holds up neither the connection nor the others.

mod polling;
mod sampling;

use crate::config::{self, Mode, Plan};
use crate::connection::Shared;
use crate::proto::config::DataSourceConfig;
use crate::proto::ipc::Id;
use crate::stream::{Description, Stream};
use crate::transport::{FlushAnswer, Link, Method, Writer};
use crate::{os, targets};
use perfuse::{ErrorKind, Target};
use perfuse_recorder::Control;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use polling::Poller;
use sampling::Sampler;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often the memory guardrail is checked, at the least.
const TICK: Duration = Duration::from_secs(1);
/// The service waits this long for a flush or a stop, unless the config says otherwise.
const SERVICE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ATTEMPTS: u32 = 50;
const TARGETS_EXITED: &str = "the processes that the producer is confined to have exited";

#[derive(Debug)]
pub(crate) enum Command {
    Flush(Arc<FlushAnswer>),
    Clear,
    Stop,
    /// The producer is ending, though the trace is not.
    Leave,
}

/// Ends the wait of a session that is sampling.
type Waker = Arc<Mutex<Option<Control>>>;

/// The connection's side of a session. When it is dropped, the session ends after the commands that it has.
#[derive(Debug)]
pub(crate) struct Handle {
    pub(crate) writer_id: u16,
    commands: Option<Sender<Command>>,
    waker: Waker,
}

impl Handle {
    /// Says whether the session is still there.
    pub(crate) fn try_send(&self, command: Command) -> bool {
        let sent = self.commands.as_ref().is_some_and(|commands| commands.send(command).is_ok());
        self.wake();
        sent
    }

    pub(crate) fn send(&self, command: Command) {
        self.try_send(command);
    }

    fn wake(&self) {
        if let Some(control) = &*self.waker.lock().unwrap_or_else(PoisonError::into_inner) {
            control.wake();
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.commands = None;
        self.wake();
    }
}

/// Where a session's samples and doubts go.
struct Trace<'a> {
    stream: Stream<Writer>,
    id: u64,
    shared: &'a Shared<'a>,
    /// How many of the stream's doubts are in the log.
    logged: usize,
}

impl Trace<'_> {
    fn streams(&mut self) -> &mut [Stream<Writer>] {
        std::slice::from_mut(&mut self.stream)
    }

    fn doubt(&mut self, doubt: Doubt) {
        self.doubts([doubt]);
    }

    fn doubts(&mut self, doubts: impl IntoIterator<Item = Doubt>) {
        doubts.into_iter().for_each(|doubt| self.stream.doubt(doubt));
        self.log_doubts();
    }

    fn log_doubts(&mut self) {
        self.stream.doubts()[self.logged..].iter().for_each(|doubt| self.log(doubt));
        self.logged = self.stream.doubts().len();
    }

    fn log(&self, line: impl std::fmt::Display) {
        (self.shared.log)(&format!("session {}: {line}", self.id));
    }
}

/// The field of a config that a cure takes.
fn field_for(cure: &Cure) -> Option<&'static str> {
    match cure {
        Cure::LowerRate | Cure::HigherRate => Some("timebase.frequency, timebase.period"),
        Cure::LargerRing => Some("ring_buffer_pages"),
        Cure::FramePointers => Some("callstack_sampling.user_frames"),
        Cure::FewerEvents => Some("followers"),
        _ => None,
    }
}

fn stopped(cause: impl std::fmt::Display) -> Doubt {
    Doubt::new(Kind::RECORDING_STOPPED).detail(cause)
}

fn refused(cause: impl std::fmt::Display) -> Doubt {
    Doubt::new(Kind::NOTHING_RECORDED).detail(cause)
}

/// Open events, and the way in which they are read. An error is a whole message.
trait Source {
    /// What ends a wait inside [`advance`](Self::advance), if it waits.
    fn control(&self) -> Option<Control>;
    /// How long there is nothing to do.
    fn idle_for(&self) -> Duration;
    /// Writes what is due, waiting for it at most a [`TICK`].
    fn advance(&mut self, trace: &mut Trace<'_>) -> Result<(), String>;
    /// Writes everything up to now.
    fn flush(&mut self, trace: &mut Trace<'_>) -> Result<(), String>;
    fn finish(&mut self, trace: &mut Trace<'_>) -> Result<(), String>;
}

pub(crate) struct Session<'a> {
    instance: u64,
    config: DataSourceConfig,
    link: Arc<Link>,
    shared: &'a Shared<'a>,
    commands: Receiver<Command>,
    waker: Waker,
    /// None if the config was refused, and once recording has ended. Commands are answered all the same.
    source: Option<Box<dyn Source + Send>>,
    memory_limit_kb: Option<u64>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        instance: u64,
        config: DataSourceConfig,
        link: Arc<Link>,
        writer_id: u16,
        shared: &'a Shared<'a>,
    ) -> (Self, Handle) {
        let (sender, commands) = mpsc::channel();
        let waker = Waker::default();
        let handle = Handle { writer_id, commands: Some(sender), waker: waker.clone() };
        (Self { instance, config, link, shared, commands, waker, source: None, memory_limit_kb: None }, handle)
    }

    pub(crate) fn run(mut self, writer: Writer) {
        let track = self.shared.random.hash_one(("track", self.instance));
        let mut stream = Stream::new(writer, track, Description { title: "perfuse".into(), ..Description::default() });
        stream.setting_for = field_for;
        let mut trace = Trace { stream, id: self.config.tracing_session_id, shared: self.shared, logged: 0 };
        self.guarded(&mut trace, Self::open);
        self.link.call(Method::NotifyDataSourceStarted, &Id { id: self.instance });
        let last = self.serve(&mut trace);
        if let Some(last) = &last {
            self.conclude(&mut trace, last);
        }
        self.set_source(None);
        drop(trace);
        os::release_free_memory();
        if matches!(last, Some(Command::Stop)) {
            self.link.call(Method::NotifyDataSourceStopped, &Id { id: self.instance });
        }
    }

    fn set_source(&mut self, source: Option<Box<dyn Source + Send>>) {
        *self.waker.lock().unwrap_or_else(PoisonError::into_inner) =
            source.as_ref().and_then(|source| source.control());
        self.source = source;
    }

    /// Runs a step, and ends recording with a doubt if it fails. A panic, too, costs only this session.
    fn guarded(&mut self, trace: &mut Trace<'_>, step: impl FnOnce(&mut Self, &mut Trace<'_>) -> Result<(), Doubt>) {
        let result = catch_unwind(AssertUnwindSafe(|| step(self, trace)));
        if let Err(mut doubt) = result.unwrap_or_else(|_| Err(stopped("perfuse has a bug, whose place is in its log")))
        {
            self.set_source(None);
            trace.stream.clear();
            doubt.name_flags(self.shared.flag_for);
            trace.stream.doubt(doubt);
        }
        trace.log_doubts();
    }

    fn with_source(&mut self, trace: &mut Trace<'_>, step: fn(&mut dyn Source, &mut Trace<'_>) -> Result<(), String>) {
        self.guarded(trace, |session, trace| {
            session.source.as_mut().map_or(Ok(()), |source| step(&mut **source, trace).map_err(stopped))
        });
    }

    fn open(&mut self, trace: &mut Trace<'_>) -> Result<(), Doubt> {
        let mut doubts = Vec::new();
        if self.config.buffer_exhausted_policy > 1 {
            let what = "buffer_exhausted_policy has no effect: sampling cannot stall, so samples are dropped";
            doubts.push(config::not_followed(what));
        }
        let random = self.shared.random.hash_one(self.config.tracing_session_id);
        let plan = config::plan(&self.config.perf_event_config, random, &mut doubts).map_err(refused);
        let opened = plan.and_then(|plan| {
            self.memory_limit_kb = plan.memory_limit_kb;
            self.start(&plan, trace, &mut doubts)
        });
        // Only now, since a reader takes what a stream is from its first packet.
        trace.doubts(doubts);
        self.set_source(Some(opened?));
        Ok(())
    }

    fn start(
        &self,
        plan: &Plan,
        trace: &mut Trace<'_>,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Box<dyn Source + Send>, Doubt> {
        let mut attempts = 0;
        loop {
            let confined = &self.shared.confined;
            let targets = if confined.is_empty() { vec![Target::AllCpus] } else { targets::families(confined, doubts) };
            if targets.is_empty() {
                return Err(refused(TARGETS_EXITED));
            }
            let opened = match &plan.mode {
                Mode::Poll(period) => {
                    Poller::open(&plan.group, *period, &targets, trace).map(|source| Box::new(source) as _)
                }
                Mode::Sample(how) => {
                    Sampler::open(&plan.group, how, &targets, trace).map(|source| Box::new(source) as _)
                }
            };
            match opened {
                // One of them has exited since they were listed.
                Err(error) if error.kind() == ErrorKind::NoSuchProcess && attempts < MAX_ATTEMPTS => attempts += 1,
                Err(error) if error.kind() == ErrorKind::Paranoid && confined.is_empty() => {
                    return Err(refused(error).cure(Cure::Confine));
                }
                opened => return opened.map_err(refused),
            }
        }
    }

    /// Returns the command that ends the session, or nothing if the service is gone.
    fn serve(&mut self, trace: &mut Trace<'_>) -> Option<Command> {
        let mut next_check = Instant::now();
        loop {
            if Instant::now() >= next_check {
                next_check = Instant::now() + TICK;
                self.check_memory(trace);
            }
            trace.stream.output.commit();
            match self.commands.recv_timeout(self.source.as_ref().map_or(TICK, |source| source.idle_for().min(TICK))) {
                Ok(Command::Flush(_answered_on_drop)) => {
                    self.with_source(trace, |source, trace| source.flush(trace));
                    trace.stream.write_totals();
                    trace.stream.output.flush(SERVICE_TIMEOUT);
                }
                Ok(Command::Clear) => trace.stream.clear(),
                Ok(last) => return Some(last),
                Err(RecvTimeoutError::Timeout) => self.with_source(trace, |source, trace| source.advance(trace)),
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
    }

    fn check_memory(&mut self, trace: &mut Trace<'_>) {
        let Some(limit) = self.memory_limit_kb.filter(|_| self.source.is_some()) else { return };
        match perfuse::system::private_memory().map(|bytes| bytes >> 10) {
            None => trace.doubt(config::not_followed("max_daemon_memory_kb has no effect: /proc cannot be read")),
            Some(used) if used > limit => {
                self.with_source(trace, |source, trace| source.finish(trace));
                self.set_source(None);
                os::release_free_memory();
                trace.stream.write_guardrail_stop();
                trace.doubt(stopped(format!("the producer has {used} KiB, over max_daemon_memory_kb")));
            }
            Some(_) => {}
        }
    }

    fn conclude(&mut self, trace: &mut Trace<'_>, last: &Command) {
        self.with_source(trace, |source, trace| source.finish(trace));
        self.set_source(None);
        if matches!(last, Command::Leave) {
            trace.doubt(stopped("the producer was ended before the trace"));
        }
        let totals = trace.stream.totals;
        if totals.dropped > 0 {
            let due = totals.written + totals.lost_in_kernel + totals.dropped;
            trace.doubt(Doubt::new(Kind::BUFFER_FULL).part(totals.dropped, due));
        }
        trace.stream.write_totals();
        let patience = SERVICE_TIMEOUT.max(Duration::from_millis(self.config.stop_timeout_ms.into()));
        let cut = if trace.stream.output.flush(patience) { "" } else { "; the service did not take the last ones" };
        trace.log(format!(
            "{} samples written, {} lost in the kernel, {} dropped, {} not unwound{cut}",
            totals.written, totals.lost_in_kernel, totals.dropped, totals.not_unwound
        ));
    }
}
