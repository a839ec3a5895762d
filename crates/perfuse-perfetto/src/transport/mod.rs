//! How bytes reach the service: calls on a Unix socket, and packets in shared memory.

mod address;
mod link;
mod memory;
mod trust;
mod writer;

pub(crate) use address::Address;
pub(crate) use link::{FlushAnswer, Inbox, Link, Method, poll};
pub(crate) use memory::SharedMemory;
pub(crate) use trust::Trust;
pub(crate) use writer::Writer;

/// The error for a service that breaks the protocol.
pub(crate) fn malformed(what: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, format!("the service sent {what}"))
}
