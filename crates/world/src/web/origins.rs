//! Which pages may connect, and under which names the gateway answers.

use std::io;
use std::net::IpAddr;

/// The origins of others' pages, as browsers write them.
pub(super) struct Origins(Vec<String>);

impl Origins {
    pub(super) fn new(origins: &[String]) -> io::Result<Self> {
        let checked = origins.iter().map(|origin| {
            canonical(origin).ok_or_else(|| {
                let text = format!(
                    "{origin:?} is no origin; write it as https://HOST or http://HOST:PORT, or as *"
                );
                io::Error::new(io::ErrorKind::InvalidInput, text)
            })
        });
        checked.collect::<Result<_, _>>().map(Self)
    }

    /// Whether a page from `origin` may open a WebSocket to `host`. Behind a proxy that adds TLS,
    /// the gateway's own page comes from `https`.
    pub(super) fn admit(&self, origin: &str, host: &str, has_tls: bool) -> bool {
        let (origin, host) = (origin.to_ascii_lowercase(), host.to_ascii_lowercase());
        origin.strip_prefix("https://") == Some(&host)
            || (origin.strip_prefix("http://") == Some(&host) && !has_tls)
            || self.0.iter().any(|allowed| allowed == "*" || *allowed == origin)
    }

    /// Whether a gateway on loopback answers to `host`. Any web site can make its own name lead
    /// to loopback, and would then count as the gateway's origin.
    pub(super) fn know(&self, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        let name = without_port(&host);
        let is_named = |origin: &String| {
            origin.split_once("://").is_none_or(|(_, allowed)| without_port(allowed) == name)
        };
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.rsplit('.').next() == Some("localhost")
            || self.0.iter().any(is_named)
    }
}

fn canonical(origin: &str) -> Option<String> {
    let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
    let Some((scheme, host)) = origin.split_once("://") else {
        return (origin == "*").then_some(origin);
    };
    let host = match scheme {
        "http" => host.trim_end_matches(":80"),
        "https" => host.trim_end_matches(":443"),
        _ => host,
    };
    let is_plain = !scheme.is_empty() && !host.contains(['/', '?', '#', '*', ' ']);
    is_plain.then(|| format!("{scheme}://{host}"))
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |it| it.0)
}
