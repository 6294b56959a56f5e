//! Work ends, in bounded memory, and fails no more than it must.

mod batches;
mod endless;
mod keys;
mod waits;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use downpour_engine::Engine;
use downpour_salesforce::{Http, RawBody};
use downpour_scenarios::{World, hours};
use downpour_simulator::Org;
use futures::{StreamExt, TryStreamExt, stream};

type Response = http::Response<RawBody>;

/// Alters the org's answers, each of which it gets whole with its request's URL and body.
struct Proxy<F>(Org, F);

#[async_trait]
impl<F: Fn(&str, http::Response<Bytes>) -> Response + Send + Sync> Http for Proxy<F> {
    async fn send(&self, mut request: http::Request<Bytes>) -> io::Result<Response> {
        request.headers_mut().remove("accept-encoding");
        let asked = format!(
            "{} {}",
            request.uri(),
            String::from_utf8_lossy(request.body())
        );
        let (mut head, body) = self.0.handle(request).await?.into_parts();
        head.headers.remove("content-length");
        let body = body.try_collect::<Vec<_>>().await?.concat();
        Ok(self.1(
            &asked,
            http::Response::from_parts(head, body.into()),
        ))
    }
}

fn whole(answer: http::Response<Bytes>) -> Response {
    answer.map(|body| stream::iter([Ok(body)]).boxed())
}

async fn through(
    world: &World,
    alter: impl Fn(&str, http::Response<Bytes>) -> Response + Send + Sync + 'static,
) -> Engine {
    let proxy = Arc::new(Proxy(world.org.clone(), alter));
    world.engine_through(proxy, 1_000).await
}

/// On simulated time a deadlock runs into this at once.
async fn ends<T>(work: impl Future<Output = T>) -> T {
    let ended = tokio::time::timeout(hours(6), work).await;
    ended.expect("it never ends")
}
