//! The name of a request's scope. No client can make up a new one, so their number is bounded.

use http::{Method, Request};
use std::io;

const OTHER: &str = "[other]";
const METHODS: [Method; 9] = [
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::DELETE,
    Method::HEAD,
    Method::PATCH,
    Method::OPTIONS,
    Method::CONNECT,
    Method::TRACE,
];

/// Patterns of paths, each with its own text.
#[derive(Clone, Debug, Default)]
pub(super) struct Routes(matchit::Router<String>);

impl Routes {
    pub(super) fn add(&mut self, pattern: &str) -> io::Result<()> {
        self.0.insert(pattern, pattern.into()).map_err(|error| {
            let message = format!("cannot add the route {pattern:?}: {error}; write one as /users/{{id}}");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })
    }

    pub(super) fn name<B>(&self, request: &Request<B>) -> String {
        let listed = || self.0.at(request.uri().path()).ok().map(|found| found.value.as_str());
        match matched_by_axum(request).or_else(listed) {
            Some(route) if METHODS.contains(request.method()) => [request.method().as_str(), " ", route].concat(),
            _ => OTHER.into(),
        }
    }
}

#[cfg(feature = "axum")]
fn matched_by_axum<B>(request: &Request<B>) -> Option<&str> {
    request.extensions().get().map(axum::extract::MatchedPath::as_str)
}

#[cfg(not(feature = "axum"))]
fn matched_by_axum<B>(_: &Request<B>) -> Option<&str> {
    None
}
