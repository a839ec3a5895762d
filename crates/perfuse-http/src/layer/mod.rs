//! Cost by route.

mod response;
mod route;

pub use response::{CostBody, CostFuture};

use http::{Request, Response};
use http_body::Body;
use perfuse::measure::Scopes;
use route::Routes;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{io, mem};
use tower_service::Service;

/// A tower layer that runs each request in a [scope](Scopes) named after its method and route, such as
/// `GET /users/{id}`. The name also labels the request's samples.
///
/// The route is the one that axum has matched, with the feature `axum`, or else one that is [listed](Self::routes). A
/// request with neither is `[other]`. A call lasts until the response is there or, if its length is not known by then,
/// until its body ends.
#[derive(Clone, Debug)]
pub struct CostLayer {
    scopes: Scopes,
    routes: Arc<Routes>,
}

impl CostLayer {
    /// A layer that adds to these scopes.
    pub fn new(scopes: &Scopes) -> Self {
        Self { scopes: scopes.clone(), routes: Arc::default() }
    }

    /// Lists the routes of a service that is not axum's, such as `/users/{id}` and `/files/{*path}`.
    ///
    /// # Errors
    /// If a pattern is malformed, or conflicts with another.
    pub fn routes(mut self, patterns: impl IntoIterator<Item: AsRef<str>>) -> io::Result<Self> {
        let routes = Arc::make_mut(&mut self.routes);
        patterns.into_iter().try_for_each(|pattern| routes.add(pattern.as_ref()))?;
        Ok(self)
    }
}

impl<S> tower_layer::Layer<S> for CostLayer {
    type Service = CostService<S>;

    fn layer(&self, inner: S) -> CostService<S> {
        CostService { inner, layer: self.clone() }
    }
}

/// A service inside a [`CostLayer`]. It must be `Clone`, as axum and hyper demand too.
#[derive(Clone, Debug)]
pub struct CostService<S> {
    inner: S,
    layer: CostLayer,
}

impl<S, In, Out> Service<Request<In>> for CostService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
    Out: Body,
{
    type Response = Response<CostBody<Out>>;
    type Error = S::Error;
    type Future = CostFuture<S, In>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let call = self.layer.scopes.call(&self.layer.routes.name(&request));
        // The request goes with the service that is ready, and a clone stays.
        let clone = self.inner.clone();
        CostFuture::new(mem::replace(&mut self.inner, clone), request, call)
    }
}
