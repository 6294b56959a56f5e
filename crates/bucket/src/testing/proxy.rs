//! A loopback server in front of the S3 server, which a test makes misbehave.

use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use object_store::client::HttpClient;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::{Site, client, server, sign_for_s3};

pub enum Verdict {
    Forward,
    /// The request takes effect, but is answered with a 503.
    LoseReply,
    /// The request takes effect, and the text of its answer is changed.
    Rewrite(fn(&str) -> String),
    /// The request goes no further.
    Answer(u16, String),
}

/// A request that the S3 server answered.
#[derive(Clone, Debug)]
pub struct Proxied {
    pub uri: String,
    pub bytes_sent: usize,
    pub bytes_received: usize,
}

pub struct Proxy {
    pub url: String,
    seen: Arc<Mutex<Vec<Proxied>>>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// `judge` may change a request, which is then signed again.
    pub async fn start(judge: impl FnMut(&mut Parts) -> Verdict + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (judge, client) = (Arc::new(Mutex::new(judge)), client());
        let seen = Arc::<Mutex<Vec<Proxied>>>::default();
        let log = seen.clone();
        let handle = move |request: Request| async move {
            let (mut head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            let verdict = judge.lock().unwrap()(&mut head);
            if let Verdict::Answer(status, text) = verdict {
                return (StatusCode::from_u16(status).unwrap(), text).into_response();
            }
            let (response, seen) = forward(&client, head, body).await;
            log.lock().unwrap().push(seen);
            match verdict {
                Verdict::LoseReply => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                Verdict::Rewrite(change) => {
                    let text = to_bytes(response.into_body(), usize::MAX).await.unwrap();
                    change(&String::from_utf8_lossy(&text)).into_response()
                }
                _ => response,
            }
        };
        let serve = axum::serve(listener, axum::Router::new().fallback(handle));
        let task = tokio::spawn(async { serve.await.unwrap() });
        Self { url, seen, task }
    }

    /// The same folder, reached through this proxy.
    pub fn before(&self, site: &Site) -> Site {
        site.with("endpoint", &self.url)
    }

    /// The requests since the last call.
    pub fn take_seen(&self) -> Vec<Proxied> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn forward(client: &HttpClient, mut head: Parts, body: bytes::Bytes) -> (Response, Proxied) {
    let (uri, bytes_sent) = (head.uri.to_string(), body.len());
    head.uri = format!("{}{uri}", server("DOWNPOUR_TEST_S3"))
        .parse()
        .unwrap();
    head.headers.remove(HOST);
    head.headers.remove(AUTHORIZATION);
    let mut request = http::Request::from_parts(head, body.into());
    sign_for_s3(&mut request);
    let (head, body) = client.execute(request).await.unwrap().into_parts();
    let body = body.bytes().await.unwrap();
    let seen = Proxied {
        uri,
        bytes_sent,
        bytes_received: body.len(),
    };
    (Response::from_parts(head, Body::from(body)), seen)
}
