//! Responses, with the headers that all of them have.

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode};
use http_body_util::Full;

pub(crate) type Reply = Response<Full<Bytes>>;

pub(crate) const TEXT: &str = "text/plain; charset=utf-8";

/// The viewer has a policy of its own, but only a header can keep it out of other sites' frames.
const CONTENT_POLICY: &str = "frame-ancestors 'none'";

pub(crate) fn content(media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    set(&mut reply, header::CONTENT_TYPE, media_type);
    set(&mut reply, header::CACHE_CONTROL, "no-store");
    set(&mut reply, header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(&mut reply, header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    reply
}

fn set(reply: &mut Reply, name: HeaderName, value: &'static str) {
    reply.headers_mut().append(name, HeaderValue::from_static(value));
}

/// Why a request gets no figures. The message names the cause and the cure.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(crate) fn into_reply(self) -> Reply {
        let mut reply = content(TEXT, self.message + "\n");
        *reply.status_mut() = self.status;
        // `go tool pprof` shows the text of an error only if it has this header.
        set(&mut reply, HeaderName::from_static("x-go-pprof"), "1");
        match self.status {
            StatusCode::UNAUTHORIZED => {
                set(&mut reply, header::WWW_AUTHENTICATE, "Bearer realm=\"perfuse\"");
                set(&mut reply, header::WWW_AUTHENTICATE, "Basic realm=\"perfuse\"");
            }
            StatusCode::METHOD_NOT_ALLOWED => set(&mut reply, header::ALLOW, "GET"),
            StatusCode::TOO_MANY_REQUESTS => set(&mut reply, header::RETRY_AFTER, "1"),
            _ => {}
        }
        reply
    }
}
