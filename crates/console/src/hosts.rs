//! The names by which the service may be called. Any other could be a site that has pointed its
//! own name at this machine.

use std::net::IpAddr;

use axum::http::Uri;
use axum::http::uri::Authority;

pub struct Hosts {
    /// Where the service listens.
    pub address: IpAddr,
    pub names: Vec<String>,
}

impl Hosts {
    /// `host` is a `Host` header.
    pub(crate) fn knows(&self, host: &str) -> bool {
        let authority = host
            .parse::<Authority>()
            .ok()
            .filter(|_| !host.contains('@'));
        authority.is_some_and(|authority| {
            let name = authority.host();
            let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
            self.lists(name)
                || name.eq_ignore_ascii_case("localhost")
                || address.is_ok_and(|address| address.is_loopback() || !self.address.is_loopback())
        })
    }

    /// Whether a page at `origin` is the service's own. A proxy may have replaced `host`.
    pub(crate) fn owns(&self, origin: &str, host: &str) -> bool {
        let Ok(origin) = origin.parse::<Uri>() else {
            return false;
        };
        let authority = origin.scheme().and(origin.authority());
        authority.is_some_and(|it| it.as_str().eq_ignore_ascii_case(host) || self.lists(it.host()))
    }

    fn lists(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
    }
}
