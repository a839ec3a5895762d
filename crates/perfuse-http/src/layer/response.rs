//! A response that is charged to its route while it is made.

use http::Response;
use http_body::{Body, Frame, SizeHint};
use perfuse::measure::Call;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pin_project! {
    /// The future of a response of [`CostService`](super::CostService).
    #[derive(Debug)]
    pub struct CostFuture<F> {
        #[pin]
        pub(super) future: F,
        pub(super) call: Option<Call>,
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

impl<F, B, E> Future for CostFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
{
    type Output = Result<Response<CostBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let outcome = ready!(poll_in(this.call, context, |context| this.future.poll(context)));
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
