//! Who is answered.

mod token;

pub use token::Token;

use crate::reply::Refusal;
use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, header};
use std::net::IpAddr;

/// With one of these, the client's socket is a proxy's, and says nothing of who asks.
const PROXY_HEADERS: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

/// What a listener of ours knows of a connection. It is an extension of the request, which no client can set.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "server"), allow(dead_code))]
pub(crate) struct Peer {
    /// The address that the client has reached.
    pub(crate) reached: IpAddr,
    /// Whether it is a process of our own user or of root.
    pub(crate) is_trusted: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub(crate) token: Option<Token>,
    pub(crate) hosts: Vec<String>,
    pub(crate) is_open: bool,
}

impl Policy {
    pub(crate) fn admit(&self, request: &Parts) -> Result<(), Refusal> {
        if self.is_open {
            return Ok(());
        }
        let peer = request.extensions.get::<Peer>();
        self.check_host(request, peer)?;
        let is_proxied = PROXY_HEADERS.iter().any(|name| request.headers.contains_key(*name));
        if peer.is_some_and(|peer| peer.is_trusted) && !is_proxied {
            return Ok(());
        }
        let message = match (&self.token, request.headers.get(header::AUTHORIZATION)) {
            (Some(token), Some(sent)) if token.is_in(sent) => return Ok(()),
            (Some(_), Some(_)) => "that is not this server's token",
            (Some(_), None) => "this client needs the token: send `Authorization: Bearer TOKEN`, or it as a password",
            (None, _) => "this client needs a token, and the server has none: give it one with --token-file or `token`",
        };
        Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
    }

    /// A web page can make its own name stand for our address, and then read our answers through the user's browser.
    fn check_host(&self, request: &Parts, peer: Option<&Peer>) -> Result<(), Refusal> {
        let in_headers = request.headers.get_all(header::HOST).iter().map(|host| host.as_bytes().try_into().ok());
        let named: Vec<Option<Authority>> = in_headers.chain(request.uri.authority().cloned().map(Some)).collect();
        let is_ours = |named: &Option<Authority>| named.as_ref().is_some_and(|named| self.is_ours(named.host(), peer));
        if !named.is_empty() && named.iter().all(is_ours) {
            return Ok(());
        }
        let message = "the request's Host is not this server; use its address, or add the name with --allow-host or \
                       `allow_host`";
        Err(Refusal::new(StatusCode::FORBIDDEN, message))
    }

    fn is_ours(&self, host: &str, peer: Option<&Peer>) -> bool {
        let host = without_brackets(host);
        let is_own_address = |address: IpAddr| address.is_loopback() || peer.is_some_and(|it| it.reached == address);
        let mut names = self.hosts.iter().map(|name| without_brackets(name)).chain(["localhost"]);
        host.parse().is_ok_and(is_own_address) || names.any(|name| name.eq_ignore_ascii_case(host))
    }
}

fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(policy: &Policy, peer: Option<Peer>, headers: &[(&str, &str)]) -> u16 {
        let request = headers.iter().fold(http::Request::get("/"), |request, &(name, text)| request.header(name, text));
        let (mut head, ()) = request.body(()).unwrap().into_parts();
        peer.map(|peer| head.extensions.insert(peer));
        policy.admit(&head).map_or_else(|refusal| refusal.status.as_u16(), |()| 200)
    }

    #[test]
    fn only_our_own_hosts_are_answered() {
        let policy = Policy { hosts: vec!["Node.example".into()], ..Policy::default() };
        let peer = Some(Peer { reached: [192, 0, 2, 1].into(), is_trusted: true });
        for host in ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]:80", "192.0.2.1:80", "node.example:9"] {
            assert_eq!(status(&policy, peer, &[("host", host)]), 200, "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example", "192.0.2.2", "0.0.0.0", "localhost@a.example"] {
            assert_eq!(status(&policy, peer, &[("host", host)]), 403, "{host}");
        }
        assert_eq!(status(&policy, peer, &[]), 403);
        assert_eq!(status(&policy, peer, &[("host", "localhost"), ("host", "a.example")]), 403);
    }

    #[test]
    fn a_client_that_is_unknown_or_behind_a_proxy_needs_the_token() {
        let policy = Policy { token: Some(Token::new("0123456789abcdef\n").unwrap()), ..Policy::default() };
        let host = ("host", "localhost");
        let with = |sent| status(&policy, None, &[host, ("authorization", sent)]);
        assert_eq!(["bearer 0123456789abcdef", "Basic eDowMTIzNDU2Nzg5YWJjZGVm"].map(with), [200; 2]);
        assert_eq!(["Bearer 0123456789abcde", "Bearer ", "0123456789abcdef", "Basic !"].map(with), [401; 4]);
        let proxy = Some(Peer { reached: [127, 0, 0, 1].into(), is_trusted: true });
        assert_eq!(status(&policy, proxy, &[host, ("x-forwarded-for", "192.0.2.2")]), 401);
        assert_eq!(status(&Policy::default(), None, &[host]), 401);
        assert_eq!(status(&Policy { is_open: true, ..policy }, None, &[]), 200);
    }
}
