//! Where the service listens.

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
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
        let inherited = || std::env::var_os("PERFETTO_PRODUCER_SOCK_NAME").filter(|name| !name.is_empty());
        Self(chosen.map(OsString::from).or_else(inherited).unwrap_or_else(usual))
    }

    /// Its path, unless it is an abstract name.
    pub(crate) fn path(&self) -> Option<&Path> {
        (!self.0.as_bytes().starts_with(b"@")).then(|| Path::new(&self.0))
    }

    /// Fails for an address at which no service could ever be reached.
    pub(crate) fn resolve(&self) -> io::Result<SocketAddrUnix> {
        match self.0.as_bytes() {
            [] => Err(io::Error::other("it is empty")),
            [b'@', name @ ..] => Ok(SocketAddrUnix::new_abstract_name(name)?),
            name if name.starts_with(b"vsock://") || self.is_host_and_port() => {
                Err(io::Error::other("TCP and vsock carry no shared memory, and do not say who listens"))
            }
            name => Ok(SocketAddrUnix::new(name)?),
        }
    }

    fn is_host_and_port(&self) -> bool {
        let parts = self.0.to_str().and_then(|text| text.rsplit_once(':'));
        parts.is_some_and(|(host, port)| !host.contains('/') && port.parse::<u16>().is_ok())
    }

    /// Never waits, so that a listener which accepts nobody cannot hold up the producer's end.
    pub(crate) fn connect(&self) -> io::Result<UnixStream> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        net::connect(&socket, &self.resolve()?)?;
        Ok(socket.into())
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unix_sockets_have_an_address() {
        let resolves = |name: &str| Address(name.into()).resolve().is_ok();
        assert_eq!(["127.0.0.1:20001", "[::1]:80", "localhost:1", "vsock://2:1", ""].map(resolves), [false; 5]);
        assert_eq!(["./run:1", "@traced:1", "traced.sock"].map(resolves), [true; 3]);
    }
}
