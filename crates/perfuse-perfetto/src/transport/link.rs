//! The socket: frames in, and calls out from any thread, which never block.

use super::malformed;
use crate::proto::ipc::{Bind, BindReply, CommitData, Frame, Invoke};
use prost::Message;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use std::io::{self, ErrorKind, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;

/// The protocol's limit on a frame, with its length.
const MAX_FRAME: usize = 128 << 10;
/// Unsent calls are few, as shared memory bounds the commits. A service that lets this much pile up is given up on.
const MAX_UNSENT: usize = 4 << 20;

/// Sleeps until one of `waits` has one of its events, or an error. A signal ends the wait early.
pub(crate) fn poll(waits: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<()> {
    let timeout = timeout.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
    match rustix::event::poll(waits, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The methods of `ProducerPort` that are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    InitializeConnection,
    GetAsyncCommand,
    RegisterDataSource,
    RegisterTraceWriter,
    UnregisterTraceWriter,
    NotifyDataSourceStarted,
    NotifyDataSourceStopped,
    CommitData,
}

impl Method {
    const ALL: [Self; 8] = [
        Self::InitializeConnection,
        Self::GetAsyncCommand,
        Self::RegisterDataSource,
        Self::RegisterTraceWriter,
        Self::UnregisterTraceWriter,
        Self::NotifyDataSourceStarted,
        Self::NotifyDataSourceStopped,
        Self::CommitData,
    ];

    /// The methods that have replies are called once, so each method can have one request id.
    fn request_id(self) -> u64 {
        self as u64 + 2
    }

    pub(crate) fn answered_by(frame: &Frame) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.request_id() == frame.request_id)
    }

    fn has_reply(self) -> bool {
        matches!(self, Self::InitializeConnection | Self::GetAsyncCommand | Self::RegisterDataSource)
    }
}

#[derive(Debug, Default)]
struct Outbox {
    unsent: Vec<u8>,
    closed: bool,
}

/// The ids by which the service knows its `ProducerPort`.
#[derive(Debug)]
struct Port {
    service_id: u32,
    /// By [`Method`].
    method_ids: Vec<u32>,
}

/// One connection to the service.
#[derive(Debug)]
pub(crate) struct Link {
    socket: UnixStream,
    port: OnceLock<Port>,
    outbox: Mutex<Outbox>,
    /// An eventfd that is signalled when the socket is full, to make [`wait`](Self::wait) watch for room.
    wakeup: OwnedFd,
}

impl Link {
    /// Asks for the `ProducerPort`. The reply goes to [`bind`](Self::bind), and only then can calls be made.
    pub(crate) fn open(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let wakeup = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let link = Self { socket, port: OnceLock::new(), outbox: Mutex::default(), wakeup };
        link.send(&Frame {
            request_id: 1,
            bind: Some(Bind { service_name: "ProducerPort".into() }),
            ..Frame::default()
        });
        Ok(link)
    }

    pub(crate) fn bind(&self, reply: &BindReply) -> io::Result<()> {
        if !reply.success {
            return Err(io::Error::other("the service has no producer port there; is it the consumers' socket?"));
        }
        let id = |method: &Method| {
            let name = format!("{method:?}");
            let found = reply.methods.iter().find(|offered| offered.name == name);
            found.map(|offered| offered.id).ok_or_else(|| malformed(format_args!("a list of methods without {name}")))
        };
        let method_ids = Method::ALL.iter().map(id).collect::<io::Result<_>>()?;
        self.port.set(Port { service_id: reply.service_id, method_ids }).map_err(|_| malformed("its methods twice"))
    }

    /// A failure closes the link, which the reading thread then sees.
    pub(crate) fn call(&self, method: Method, arguments: &impl Message) {
        let Some(port) = self.port.get() else { return };
        let invoke = Invoke {
            service_id: port.service_id,
            method_id: port.method_ids[method as usize],
            arguments: arguments.encode_to_vec(),
            drop_reply: !method.has_reply(),
        };
        self.send(&Frame { request_id: method.request_id(), invoke: Some(invoke), ..Frame::default() });
    }

    fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, frame: &Frame) {
        let bytes = frame.encode_to_vec();
        self.outbox().unsent.extend((bytes.len() as u32).to_le_bytes().into_iter().chain(bytes));
        if !self.push() {
            _ = rustix::io::write(&self.wakeup, &1u64.to_ne_bytes());
        }
    }

    /// Sends what the socket will take, and says whether nothing is left.
    pub(crate) fn push(&self) -> bool {
        let mut outbox = self.outbox();
        while !outbox.unsent.is_empty() {
            match (&self.socket).write(&outbox.unsent) {
                Ok(sent) => drop(outbox.unsent.drain(..sent)),
                Err(error) if error.kind() == ErrorKind::WouldBlock && outbox.unsent.len() < MAX_UNSENT => {
                    return false;
                }
                Err(_) => self.shut(&mut outbox),
            }
        }
        true
    }

    fn shut(&self, outbox: &mut Outbox) {
        *outbox = Outbox { unsent: Vec::new(), closed: true };
        _ = self.socket.shutdown(Shutdown::Both);
    }

    pub(crate) fn close(&self) {
        self.shut(&mut self.outbox());
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.outbox().closed
    }

    /// Sleeps, with no timer, until there may be something to read or send. Says whether `until` is readable.
    pub(crate) fn wait(&self, until: BorrowedFd<'_>) -> io::Result<bool> {
        let events = if self.push() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        let mut waits = [
            PollFd::new(&until, PollFlags::IN),
            PollFd::new(&self.wakeup, PollFlags::IN),
            PollFd::new(&self.socket, events),
        ];
        poll(&mut waits, None)?;
        let [ended, woken, _] = waits.map(|wait| !wait.revents().is_empty());
        if woken {
            rustix::io::read(&self.wakeup, &mut [0; 8])?;
        }
        Ok(ended)
    }
}

/// What has come in and is not yet a whole frame.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    bytes: Vec<u8>,
    /// The descriptor that came last.
    pub(crate) passed: Option<OwnedFd>,
}

impl Inbox {
    /// Reads once, without waiting.
    pub(crate) fn fill(&mut self, link: &Link) -> io::Result<()> {
        let mut buffer = [0; 8192];
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut room);
        let pieces = &mut [IoSliceMut::new(&mut buffer)];
        let length = match rustix::net::recvmsg(&link.socket, pieces, &mut control, RecvFlags::CMSG_CLOEXEC) {
            Err(Errno::AGAIN) => return Ok(()),
            received => received?.bytes,
        };
        if length == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"));
        }
        self.bytes.extend(&buffer[..length]);
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.passed = descriptors.last();
            }
        }
        Ok(())
    }

    pub(crate) fn take_frame(&mut self) -> io::Result<Option<Frame>> {
        let Some((length, rest)) = self.bytes.split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_FRAME - 4 {
            return Err(malformed(format_args!("a frame of {length} bytes, where the limit is 128 KiB")));
        }
        let Some(bytes) = rest.get(..length) else { return Ok(None) };
        let frame = Frame::decode(bytes).map_err(|error| malformed(format_args!("a bad frame ({error})")))?;
        self.bytes.drain(..4 + length);
        Ok(Some(frame))
    }
}

/// Answers a flush when the last session has dropped its share of it.
///
/// The service takes an answer to cover all earlier requests, also those of other traces, so each holds back the next.
#[derive(Debug)]
pub(crate) struct FlushAnswer {
    link: Arc<Link>,
    request_id: u64,
    next: OnceLock<Arc<Self>>,
}

impl FlushAnswer {
    pub(crate) fn new(link: &Arc<Link>, request_id: u64, latest: &mut Weak<Self>) -> Arc<Self> {
        let answer = Arc::new(Self { link: link.clone(), request_id, next: OnceLock::new() });
        if let Some(earlier) = std::mem::replace(latest, Arc::downgrade(&answer)).upgrade() {
            _ = earlier.next.set(answer.clone());
        }
        answer
    }
}

impl Drop for FlushAnswer {
    fn drop(&mut self) {
        self.link.call(Method::CommitData, &CommitData { chunks: Vec::new(), flush_request_id: Some(self.request_id) });
        // In a loop, so that a long chain cannot overflow the stack.
        let mut next = self.next.take();
        while let Some(mut ready) = next.and_then(Arc::into_inner) {
            next = ready.next.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;

    fn inbox(bytes: &[u8]) -> Inbox {
        Inbox { bytes: bytes.into(), passed: None }
    }

    #[test]
    fn a_frame_is_taken_only_when_whole() {
        let bytes = [2, 0, 0, 0, 0x10, 9, 2, 0];
        for length in 0..6 {
            assert_eq!(inbox(&bytes[..length]).take_frame().unwrap(), None);
        }
        let mut whole = inbox(&bytes);
        assert_eq!(whole.take_frame().unwrap().unwrap().request_id, 9);
        assert_eq!(whole.bytes, [2, 0]);
    }

    #[test]
    fn flushes_are_answered_in_the_order_of_their_requests() {
        let (ours, mut service) = UnixStream::pair().unwrap();
        let link = Arc::new(Link::open(ours).unwrap());
        link.port.set(Port { service_id: 1, method_ids: vec![1; Method::ALL.len()] }).unwrap();
        let mut latest = Weak::new();
        let first = FlushAnswer::new(&link, 1, &mut latest);
        (2..=4).for_each(|id| drop(FlushAnswer::new(&link, id, &mut latest)));
        drop((first, link));

        let mut sent = Inbox::default();
        service.read_to_end(&mut sent.bytes).unwrap();
        let calls = std::iter::from_fn(|| sent.take_frame().unwrap()).filter_map(|frame| frame.invoke);
        let ids: Vec<_> =
            calls.map(|call| CommitData::decode(&call.arguments[..]).unwrap().flush_request_id()).collect();
        assert_eq!(ids, [1, 2, 3, 4]);
    }

    #[test]
    fn an_oversized_frame_is_refused_by_its_length_alone() {
        assert!(inbox(&(MAX_FRAME as u32 - 4).to_le_bytes()).take_frame().is_ok());
        assert!(inbox(&(MAX_FRAME as u32 - 3).to_le_bytes()).take_frame().is_err());
    }
}
