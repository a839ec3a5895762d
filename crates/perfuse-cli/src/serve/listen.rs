//! Addresses as users type them.

use crate::failure::Failure;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};

/// Only an address that is spelled out reaches beyond this machine. In Go, `:6060` would.
pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = port.parse().map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "expected a port, or an address such as 0.0.0.0:6060 or [::1]:6060")
}

pub(super) fn host(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if is_name || text.parse::<IpAddr>().is_ok() {
        Ok(text.into())
    } else {
        Err("expected a whole name or an address, without a port")
    }
}

pub(super) fn bind(address: SocketAddr) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).map_err(|error| {
        let cure = match error.kind() {
            ErrorKind::AddrInUse => "choose another port with --listen; port 0 is any free one",
            ErrorKind::PermissionDenied => "choose a port above 1023 with --listen",
            _ => "give --listen an address of this machine",
        };
        Failure::new(format!("cannot listen on {address}: {error}; {cure}"))
    })
}
