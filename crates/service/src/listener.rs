//! The address that the service listens on, and the token that lets callers in.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;

use downpour_config::{Failure, Result, ServiceConfig};
use downpour_console::{Guard, Hosts, guarded, random_token};
use tokio::net::TcpListener;

use super::{Service, api};

const USUAL_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7878));
/// The least length of a token that other machines can try to guess.
const SHORTEST_TOKEN: usize = 16;

pub struct Listener {
    socket: TcpListener,
    guard: Guard,
    link: String,
}

impl Listener {
    pub async fn open(listen: Option<SocketAddr>, config: &ServiceConfig) -> Result<Self> {
        let address = listen.or(config.listen).unwrap_or(USUAL_ADDRESS);
        let is_exposed = !address.ip().is_loopback();
        let token = token(config, is_exposed || !config.hosts.is_empty()).await?;
        let cannot_listen = |error| {
            let hint = "choose another address with --listen or `service.listen`; port 0 takes any that is free";
            Failure::usage(format!("cannot listen on {address}: {error}"), hint)
        };
        let socket = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let mut shown = socket.local_addr().map_err(cannot_listen)?;
        if is_exposed {
            tracing::warn!(
                "{shown} serves plain HTTP to other machines; put a proxy with TLS in front of it"
            );
        }
        if shown.ip().is_unspecified() {
            shown.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let link = match config.token {
            Some(_) => format!("http://{shown}/"),
            None => format!("http://{shown}/?token={token}"),
        };
        let hosts = Hosts {
            address: address.ip(),
            names: config.hosts.clone(),
        };
        Ok(Self {
            socket,
            guard: Guard::new(&token, hosts),
            link,
        })
    }

    /// The console's link. It holds the token, unless that comes from `service.token`.
    pub fn link(&self) -> &str {
        &self.link
    }

    /// Returns only when the server fails.
    pub async fn serve(self, service: Arc<Service>) -> Failure {
        let ended = axum::serve(self.socket, guarded(api::routes(service), self.guard)).await;
        Failure::cannot_start(ended.expect_err("nothing asks it to stop"))
    }
}

async fn token(config: &ServiceConfig, is_exposed: bool) -> Result<String> {
    let Some(source) = &config.token else {
        return Ok(random_token());
    };
    let token = source.fetch().await?;
    let hint = "use a long random one, as from `openssl rand -hex 24`";
    if !token.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        return Err(source.error("has characters that an HTTP header cannot carry", hint));
    }
    if is_exposed && token.len() < SHORTEST_TOKEN {
        let cause = format!(
            "has under {SHORTEST_TOKEN} characters, and other machines can reach the service"
        );
        return Err(source.error(cause, hint));
    }
    Ok(token)
}
