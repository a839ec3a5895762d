//! Whose process is at the other end of a TCP connection. The kernel tells through `sock_diag(7)`.

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
use std::net::{IpAddr, SocketAddr};
use std::{fs, io};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const TCP_ESTABLISHED: u8 = 1;
/// Of `nlmsghdr` and `inet_diag_req_v2`.
const REQUEST_BYTES: u32 = 72;

/// Offsets in `nlmsghdr` and the `inet_diag_msg` after it.
const TYPE: usize = 4;
const STATE: usize = 17;
const UID: usize = 80;
const INODE: usize = 84;

/// The users who need no token.
#[derive(Debug)]
pub(super) struct TrustedUsers(Vec<u32>);

impl TrustedUsers {
    /// Root and our own user, unless that has the id under which a user namespace shows all strangers.
    pub(super) fn find() -> Self {
        let mut users = vec![0, rustix::process::geteuid().as_raw()];
        let strangers = id_of_strangers();
        users.retain(|&user| Some(user) != strangers);
        Self(users)
    }

    pub(super) fn own(&self, client: SocketAddr, server: SocketAddr) -> bool {
        owner(client, server).is_ok_and(|user| user.is_some_and(|user| self.0.contains(&user)))
    }
}

fn id_of_strangers() -> Option<u32> {
    let map = fs::read_to_string("/proc/self/uid_map").ok()?;
    if map.split_whitespace().eq(["0", "0", "4294967295"]) {
        return None;
    }
    let stated = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
    Some(stated.and_then(|text| text.trim().parse().ok()).unwrap_or(65_534))
}

/// The user who made the client's socket, if that is on this machine and still open.
fn owner(client: SocketAddr, server: SocketAddr) -> io::Result<Option<u32>> {
    let protocol = Some(netlink::SOCK_DIAG);
    let socket = net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?;
    net::send(&socket, &request(client, server), SendFlags::empty())?;
    // The kernel has answered by the time that `send` returns.
    let mut answer = [0; 256];
    net::recv(&socket, &mut answer, RecvFlags::DONTWAIT)?;
    let word = |at: usize| u32::from_ne_bytes(std::array::from_fn(|byte| answer[at + byte]));
    let is_found = answer[TYPE..TYPE + 2] == SOCK_DIAG_BY_FAMILY.to_ne_bytes();
    // For want of a connection the kernel names a listener on that port, and a closed socket seems to be root's.
    let is_open = answer[STATE] == TCP_ESTABLISHED && word(INODE) != 0;
    Ok((is_found && is_open).then(|| word(UID)))
}

fn request(client: SocketAddr, server: SocketAddr) -> Vec<u8> {
    let family = if client.ip().to_canonical().is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let sequence_and_port = [0; 8];
    let all_states = [0xff; 4];
    let any_interface = [0; 4];
    let no_cookie = [0xff; 8];
    let fields: [&[u8]; 12] = [
        &REQUEST_BYTES.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_port,
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &all_states,
        &client.port().to_be_bytes(),
        &server.port().to_be_bytes(),
        &padded(client.ip()),
        &padded(server.ip()),
        &any_interface,
        &no_cookie,
    ];
    fields.concat()
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address.to_canonical() {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};

    #[test]
    fn only_an_open_connection_has_an_owner() {
        // Not every machine has IPv6.
        for listener in ["127.0.0.1:0", "[::1]:0"].into_iter().flat_map(TcpListener::bind) {
            let server = listener.local_addr().unwrap();
            let client = TcpStream::connect(server).unwrap();
            let (_accepted, from) = listener.accept().unwrap();
            assert_eq!(owner(from, server).unwrap(), Some(rustix::process::geteuid().as_raw()));
            drop(client);
            assert_eq!(owner(from, server).unwrap(), None);
            assert_eq!(owner(server, SocketAddr::new(server.ip(), 1)).unwrap(), None, "a listener is no client");
        }
    }
}
