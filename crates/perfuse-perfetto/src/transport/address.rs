//! Where the service listens.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

/// A path, or an abstract name after `@`.
#[derive(Debug)]
pub(crate) struct Address(OsString);

impl Address {
    /// The socket that was `chosen`, or else the one that Perfetto's own clients would take now.
    pub(crate) fn find(chosen: Option<&OsStr>) -> Self {
        let usual = || match Path::new("/run/perfetto/.").exists() {
            true => "/run/perfetto/traced-producer.sock".into(),
            false => "/tmp/perfetto-producer".into(),
        };
        let named = || std::env::var_os("PERFETTO_PRODUCER_SOCK_NAME").filter(|name| !name.is_empty());
        Self(chosen.map(OsString::from).or_else(named).unwrap_or_else(usual))
    }

    /// Fails for an address at which no service could ever be reached.
    pub(crate) fn resolve(&self) -> io::Result<SocketAddr> {
        match self.0.as_bytes() {
            [] => Err(io::Error::other("it is empty")),
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
            name if name.starts_with(b"vsock://") => Err(io::Error::other("vsock cannot carry shared memory")),
            _ => SocketAddr::from_pathname(&self.0),
        }
    }

    pub(crate) fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect_addr(&self.resolve()?)
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}
