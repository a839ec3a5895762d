//! The paths, and what each gives.

use crate::access::{Policy, Token};
use crate::exposition::{self, Exposition};
use crate::job::{Client, Jobs};
use crate::reply::{self, Refusal, Reply};
use crate::source::Source;
use crate::{lock, query};
use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use perfuse_profile::Profile;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

const PATHS: &str = "\
/debug/pprof/profile?seconds=30  a profile in pprof's format
/debug/pprof/viewer?seconds=5    a profile as a page
/metrics                         metrics for Prometheus";

/// As in Go, whose clients count on it.
const PPROF_LENGTH: Duration = Duration::from_secs(30);
const PAGE_LENGTH: Duration = Duration::from_secs(5);
const LONGEST_PROFILE: Duration = Duration::from_secs(300);
/// How often a request looks whether its source has ended.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// The future of a response of [`Endpoints`].
pub type ResponseFuture = Pin<Box<dyn Future<Output = Result<Response<Full<Bytes>>, Infallible>> + Send>>;

/// A tower service for these paths. It needs no particular executor, and blocks none.
///
/// | path | gives |
/// |---|---|
/// | `/debug/pprof/profile?seconds=30` | the samples of the next seconds, in pprof's format |
/// | `/debug/pprof/viewer?seconds=5` | the same as the viewer's page |
/// | `/metrics` | metrics in Prometheus's text format |
///
/// A client needs the [token](Self::token), unless a `Server` has found it to be a process of this user or of root.
/// Its `Host` must be `localhost`, a loopback address, the address that it has reached a `Server` at, or
/// [allowed](Self::allow_host). Eight profiles can be in the making at once, and eight sets of metrics.
#[derive(Clone, Debug)]
pub struct Endpoints {
    source: Arc<dyn Source>,
    policy: Arc<Policy>,
    pub(crate) longest_profile: Duration,
    profiles: Jobs,
    metrics: Jobs,
    /// The number of responses so far, by status.
    responses: Arc<Mutex<BTreeMap<StatusCode, u64>>>,
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Pprof,
    Page,
}

impl Endpoints {
    pub(crate) fn new(source: Arc<dyn Source>) -> Self {
        Self {
            source,
            policy: Arc::default(),
            longest_profile: LONGEST_PROFILE,
            profiles: Jobs::new("profiles"),
            metrics: Jobs::new("sets of metrics"),
            responses: Arc::default(),
        }
    }

    /// Answers whoever sends this token, as a bearer token or as the password of any user.
    #[must_use]
    pub fn token(mut self, token: Token) -> Self {
        Arc::make_mut(&mut self.policy).token = Some(token);
        self
    }

    /// Also answers requests that are addressed to this name or address, on any port.
    #[must_use]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.policy).hosts.push(host.into());
        self
    }

    /// Answers every request, whatever its client and `Host`: for endpoints behind checks of the service's own.
    #[must_use]
    pub fn unguarded(mut self) -> Self {
        Arc::make_mut(&mut self.policy).is_open = true;
        self
    }

    /// Refuses profiles that are longer. The default is five minutes.
    #[must_use]
    pub fn longest_profile(self, longest_profile: Duration) -> Self {
        Self { longest_profile, ..self }
    }

    pub(crate) async fn respond(self, request: Parts) -> Reply {
        let reply = self.route(&request).await.unwrap_or_else(Refusal::into_reply);
        *lock(&self.responses).entry(reply.status()).or_default() += 1;
        reply
    }

    async fn route(&self, request: &Parts) -> Result<Reply, Refusal> {
        self.policy.admit(request)?;
        if request.method != Method::GET {
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only GET is answered"));
        }
        let length = |default| query::length(&request.uri, default, self.longest_profile);
        match request.uri.path() {
            "/debug/pprof/profile" => self.profile(length(PPROF_LENGTH)?, Format::Pprof).await,
            "/debug/pprof/viewer" => self.profile(length(PAGE_LENGTH)?, Format::Page).await,
            "/metrics" => self.metrics().await,
            "/" | "/debug/pprof" | "/debug/pprof/" => Ok(reply::content(reply::TEXT, format!("{PATHS}\n"))),
            _ => Err(Refusal::new(StatusCode::NOT_FOUND, format!("there is no such path; these exist:\n{PATHS}"))),
        }
    }

    async fn profile(&self, length: Duration, format: Format) -> Result<Reply, Refusal> {
        let source = self.source.clone();
        self.profiles.run(move |client| encode(&collect(&*source, length, client)?, format)).await
    }

    async fn metrics(&self) -> Result<Reply, Refusal> {
        let mut metrics = Exposition::default();
        let mut responses = metrics.counter("perfuse_responses_total", "Responses of these endpoints.");
        for (status, count) in lock(&self.responses).iter() {
            responses.add(&[("status", status.as_str())], count);
        }
        let source = self.source.clone();
        let write = move |_: &Client| {
            source.write_metrics(&mut metrics)?;
            Ok(reply::content(exposition::MEDIA_TYPE, metrics.into_text()))
        };
        self.metrics.run(write).await
    }
}

/// The samples from now on, for `length` or until the source ends.
fn collect(source: &dyn Source, length: Duration, client: &Client) -> io::Result<Profile> {
    let window = source.open()?;
    let start = Instant::now();
    while let Some(left) = length.checked_sub(start.elapsed())
        && !source.has_ended()
    {
        client.stay_for(left.min(LOOK_AGAIN))?;
    }
    window.close()
}

fn encode(profile: &Profile, format: Format) -> io::Result<Reply> {
    let mut body = Vec::new();
    match format {
        Format::Pprof => {
            profile.write_pprof(&mut body)?;
            Ok(reply::content("application/octet-stream", body))
        }
        Format::Page => {
            profile.write_html("live profile", &mut body)?;
            Ok(reply::content("text/html; charset=utf-8", body))
        }
    }
}

impl<B> tower_service::Service<Request<B>> for Endpoints {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> ResponseFuture {
        let (head, _) = request.into_parts();
        let reply = self.clone().respond(head);
        Box::pin(async { Ok(reply.await) })
    }
}
