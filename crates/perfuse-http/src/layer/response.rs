//! A response that is charged to its route while it is made.

use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use perfuse::measure::Call;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower_service::Service;

pin_project! {
    /// The future of a response of [`CostService`](super::CostService).
    pub struct CostFuture<S, In>
    where
        S: Service<Request<In>>,
    {
        // The service is called in the first poll, so that a request which never waits is measured once and not twice.
        uncalled: Option<(S, Request<In>)>,
        #[pin]
        future: Option<S::Future>,
        call: Option<Call>,
    }
}

impl<S: Service<Request<In>>, In> CostFuture<S, In> {
    pub(super) fn new(service: S, request: Request<In>, call: Call) -> Self {
        Self { uncalled: Some((service, request)), future: None, call: Some(call) }
    }
}

impl<S: Service<Request<In>>, In> fmt::Debug for CostFuture<S, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CostFuture").field("call", &self.call).finish_non_exhaustive()
    }
}

pin_project! {
    /// The body of a response of [`CostService`](super::CostService).
    #[derive(Debug)]
    pub struct CostBody<B> {
        #[pin]
        body: B,
        call: Option<Call>,
    }
}

fn poll_in<T>(
    call: &mut Option<Call>,
    context: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    match call {
        Some(call) => call.poll(context, poll),
        None => poll(context),
    }
}

impl<S, In, B> Future for CostFuture<S, In>
where
    S: Service<Request<In>, Response = Response<B>>,
    B: Body,
{
    type Output = Result<Response<CostBody<B>>, S::Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let outcome = ready!(poll_in(this.call, context, |context| {
            if let Some((mut service, request)) = this.uncalled.take() {
                this.future.set(Some(service.call(request)));
            }
            this.future.as_pin_mut().expect("the service has been called").poll(context)
        }));
        let call = this.call.take();
        // A body of known length is nearly always in memory, and measuring its polls would cost more than they do.
        let wrap = |body: B| CostBody { call: call.filter(|_| body.size_hint().exact().is_none()), body };
        Poll::Ready(outcome.map(|response| response.map(wrap)))
    }
}

impl<B: Body> Body for CostBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let frame = ready!(poll_in(this.call, context, |context| this.body.poll_frame(context)));
        if frame.is_none() {
            *this.call = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
