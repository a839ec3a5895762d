//! One connection: registers the data source, and passes the service's commands on to the sessions.

use crate::proto::config::DataSourceConfig;
use crate::proto::ipc::{self, Frame, Id};
use crate::session::{Command, Handle, Session};
use crate::targets::Process;
use crate::transport::{Address, FlushAnswer, Inbox, Link, Method, SharedMemory, Writer, malformed};
use perfuse_records::doubt::Cure;
use prost::Message;
use std::collections::BTreeMap;
use std::hash::RandomState;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};
use std::thread::{self, Scope};

const MAX_WRITER_ID: u16 = (1 << 15) - 1;
/// Each has threads, and a ring for every CPU. The service itself allows far fewer traces at once.
const MAX_SESSIONS: usize = 256;
const SCRAPING_OFF: u32 = 2;

/// What all connections and sessions of a producer have in common.
pub(crate) struct Shared<'a> {
    pub(crate) name: &'a str,
    /// Empty for the whole system.
    pub(crate) confined: Vec<Process>,
    pub(crate) shows_arguments: bool,
    pub(crate) flag_for: fn(&Cure) -> Option<&'static str>,
    pub(crate) log: &'a (dyn Fn(&str) + Sync),
    pub(crate) random: RandomState,
}

#[derive(Debug)]
pub(crate) enum Ending {
    Asked,
    NotRegistered(io::Error),
    Lost(io::Error),
}

/// Returns once every session has ended and closed its events.
pub(crate) fn serve(socket: UnixStream, address: &Address, shared: &Shared<'_>, until: BorrowedFd<'_>) -> Ending {
    let link = match Link::open(socket) {
        Ok(link) => Arc::new(link),
        Err(error) => return Ending::NotRegistered(error),
    };
    thread::scope(|threads| {
        let mut connection = Connection {
            threads,
            shared,
            address,
            link,
            inbox: Inbox::default(),
            registered: false,
            memory: None,
            sessions: BTreeMap::new(),
            last_writer_id: 0,
            last_flush: Weak::new(),
        };
        let Err(error) = connection.run(until) else {
            connection.sessions.values().for_each(|session| session.send(Command::Leave));
            return Ending::Asked;
        };
        connection.link.close();
        if connection.registered { Ending::Lost(error) } else { Ending::NotRegistered(error) }
    })
}

struct Connection<'scope, 'env> {
    threads: &'scope Scope<'scope, 'env>,
    shared: &'env Shared<'env>,
    address: &'env Address,
    link: Arc<Link>,
    inbox: Inbox,
    registered: bool,
    memory: Option<Arc<SharedMemory>>,
    /// By the id of their data source instance.
    sessions: BTreeMap<u64, Handle>,
    last_writer_id: u16,
    last_flush: Weak<FlushAnswer>,
}

impl Connection<'_, '_> {
    fn run(&mut self, until: BorrowedFd<'_>) -> io::Result<()> {
        while !self.link.wait(until)? {
            self.inbox.fill(&self.link)?;
            while let Some(frame) = self.inbox.take_frame()? {
                self.receive(frame)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self, frame: Frame) -> io::Result<()> {
        if let Some(error) = &frame.error {
            return Err(malformed(format_args!("the error `{}`", error.text)));
        }
        if let Some(reply) = &frame.bind_reply {
            self.link.bind(reply)?;
            self.register();
            return Ok(());
        }
        let (Some(method), Some(reply)) = (Method::answered_by(&frame), &frame.invoke_reply) else {
            return Err(malformed("a frame that answers no request"));
        };
        if !reply.success {
            return Err(io::Error::other(format!("the service refused {method:?}")));
        }
        let bad = |error| malformed(format_args!("a bad reply to {method:?} ({error})"));
        match method {
            Method::RegisterDataSource => {
                let error = ipc::Complaint::decode(&reply.reply[..]).map_err(bad)?.text;
                if !error.is_empty() {
                    return Err(io::Error::other(format!("the service refused the data source: {error}")));
                }
                self.registered = true;
                (self.shared.log)(&format!("serving linux.perf at {}", self.address));
                Ok(())
            }
            Method::GetAsyncCommand if !reply.has_more => Err(io::Error::other("the service has ended its commands")),
            Method::GetAsyncCommand => self.obey(ipc::Command::decode(&reply.reply[..]).map_err(bad)?),
            _ => Ok(()),
        }
    }

    fn register(&self) {
        let greeting = ipc::InitializeConnection {
            page_size_hint: 4 << 10,
            memory_size_hint: 1 << 20,
            producer_name: self.shared.name.into(),
            // The service would find nothing: only whole chunks are put into shared memory.
            scraping: SCRAPING_OFF,
            sdk_version: concat!("perfuse ", env!("CARGO_PKG_VERSION")).into(),
        };
        let descriptor = ipc::Descriptor {
            name: "linux.perf".into(),
            will_notify_on_stop: true,
            will_notify_on_start: true,
            handles_incremental_state_clear: true,
        };
        self.link.call(Method::InitializeConnection, &greeting);
        self.link.call(Method::GetAsyncCommand, &());
        self.link.call(Method::RegisterDataSource, &ipc::RegisterDataSource { descriptor: Some(descriptor) });
    }

    /// `SetupDataSource` needs nothing done: the start, which may never come, repeats its config.
    fn obey(&mut self, command: ipc::Command) -> io::Result<()> {
        if let Some(setup) = command.setup_tracing {
            let fd = self.inbox.passed.take().ok_or_else(|| malformed("SetupTracing without shared memory"))?;
            self.memory = Some(Arc::new(SharedMemory::map(fd, setup.page_size_kb)?));
        } else if let Some(start) = command.start {
            self.start(start.id, &start.config)?;
        } else if let Some(stop) = command.stop {
            if !self.sessions.remove(&stop.id).is_some_and(|session| session.try_send(Command::Stop)) {
                self.link.call(Method::NotifyDataSourceStopped, &stop);
            }
        } else if let Some(flush) = command.flush {
            let answer = FlushAnswer::new(&self.link, flush.request_id, &mut self.last_flush);
            self.each(&flush.ids).for_each(|session| session.send(Command::Flush(answer.clone())));
        } else if let Some(clear) = command.clear {
            self.each(&clear.ids).for_each(|session| session.send(Command::Clear));
        }
        Ok(())
    }

    fn each(&self, ids: &[u64]) -> impl Iterator<Item = &Handle> {
        ids.iter().filter_map(|id| self.sessions.get(id))
    }

    fn start(&mut self, id: u64, config: &[u8]) -> io::Result<()> {
        let memory = self.memory.clone().ok_or_else(|| malformed("a start before any shared memory"))?;
        let config =
            DataSourceConfig::decode(config).map_err(|error| malformed(format_args!("a bad config ({error})")))?;
        if self.sessions.contains_key(&id) {
            return Err(malformed("a second start of one data source"));
        }
        let trace = config.tracing_session_id;
        if let Err(error) = self.spawn(id, config, memory) {
            (self.shared.log)(&format!("session {trace}: nothing is recorded: {error}"));
            self.link.call(Method::NotifyDataSourceStarted, &Id { id });
        }
        Ok(())
    }

    fn spawn(&mut self, id: u64, config: DataSourceConfig, memory: Arc<SharedMemory>) -> io::Result<()> {
        if self.sessions.len() == MAX_SESSIONS {
            return Err(io::Error::other(format!("{MAX_SESSIONS} data sources are running, which is the limit")));
        }
        // Going round keeps an id from coming back while its old session is still stopping.
        let writer_id = loop {
            self.last_writer_id = self.last_writer_id % MAX_WRITER_ID + 1;
            if self.sessions.values().all(|session| session.writer_id != self.last_writer_id) {
                break self.last_writer_id;
            }
        };
        let writer = Writer::register(self.link.clone(), memory, writer_id, config.target_buffer);
        let (session, handle) = Session::new(id, config, self.link.clone(), writer_id, self.shared);
        thread::Builder::new()
            .name("perfuse-session".into())
            .spawn_scoped(self.threads, move || session.run(writer))?;
        self.sessions.insert(id, handle);
        Ok(())
    }
}
