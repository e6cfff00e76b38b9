//! Connects to NATS, and says what to do if that fails.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use super::Backbone;
use super::nats::QUEUE_MESSAGES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The client gives a server up after two pings with no answer.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const RECONNECT_DELAY: Duration = Duration::from_millis(100);

/// A server's first complaint, such as a subject that this user may not use, goes in `complaint`.
pub(super) async fn connect(
    backbone: &Backbone,
    complaint: Arc<Mutex<Option<String>>>,
) -> Result<Client, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let world = &backbone.world;
    if !(1..=64).contains(&world.len()) || !world.chars().all(is_plain) {
        return Err(format!(
            "a world's name is 1 to 64 ASCII letters, digits, - and _; rename {world:?}"
        ));
    }
    let servers = servers(&backbone.urls.0)?;
    let advice = format!("let its user publish and subscribe to freshwire.{world}.>");
    let options =
        with_credentials(backbone, &servers).await?.name(format!("freshwire hub of {world}"));
    let options = options
        .no_echo()
        .subscription_capacity(QUEUE_MESSAGES)
        .connection_timeout(CONNECT_TIMEOUT)
        .ping_interval(PING_INTERVAL)
        .reconnect_delay_callback(|attempts| {
            RECONNECT_DELAY * attempts.saturating_sub(1).min(5) as u32
        })
        .event_callback(move |event| {
            match event {
                Event::Connected => tracing::info!("has the backbone"),
                Event::Disconnected => tracing::warn!("lost the backbone"),
                Event::ServerError(error) => {
                    tracing::error!(%error, "the backbone complains");
                    complaint
                        .lock()
                        .get_or_insert(format!("NATS has refused the hub ({error}); {advice}"));
                }
                _ => {}
            }
            async {}
        });
    let names: Vec<_> =
        servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
    options
        .connect(servers.into_iter().filter_map(without_credentials).collect::<Vec<_>>())
        .await
        .map_err(|error| {
            let advice = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "check the credentials"
                }
                ConnectErrorKind::Tls => "check the certificates, and that the server uses TLS",
                _ => "check the URL, and that nats-server runs there",
            };
            format!("cannot connect to NATS at {}: {error}; {advice}", names.join(", "))
        })
}

/// The client logs its URLs.
fn without_credentials(server: ServerAddr) -> Option<ServerAddr> {
    let mut url = server.into_inner();
    url.set_username("").and(url.set_password(None)).ok()?;
    ServerAddr::from_url(url).ok()
}

/// An error quotes no URL, since that may hold a password.
fn servers(urls: &str) -> Result<Vec<ServerAddr>, String> {
    let parse = |(url, number): (&str, usize)| {
        let server = url.trim().parse::<ServerAddr>().ok();
        server.filter(|server| ["nats", "tls"].contains(&server.scheme()) && !server.host().is_empty()).ok_or_else(|| {
            format!("the backbone's URL number {number} is malformed; write it as nats://HOST:PORT or tls://HOST:PORT")
        })
    };
    urls.split(',').zip(1..).map(parse).collect()
}

async fn with_credentials(
    backbone: &Backbone,
    servers: &[ServerAddr],
) -> Result<ConnectOptions, String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut options =
        match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => {
                ConnectOptions::with_user_and_password(decode(user), decode(password))
            }
            Some((token, None)) => ConnectOptions::with_token(decode(token)),
            None => ConnectOptions::new(),
        };
    if let Some(path) = &backbone.credentials_file {
        let credentials = options.credentials(&read(path)?);
        options = credentials
            .map_err(|error| format!("{path:?} is no .creds file: {error}; check its path"))?;
    }
    if let Some(path) = &backbone.nkey_file {
        let text = read(path)?;
        let seed = text.split_whitespace().find(|word| word.starts_with("SU"));
        options = options.nkey(
            seed.ok_or_else(|| format!("{path:?} holds no user's NKey seed; check its path"))?
                .into(),
        );
    }
    if let Some(path) = &backbone.authorities_file {
        read(path)?;
        options = options.add_root_certificates(path.clone()).require_tls(true);
    }
    if let Some((certificate, key)) = &backbone.client_certificate {
        read(certificate).and(read(key))?;
        options =
            options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
    }
    Ok(if backbone.tls_first { options.tls_first() } else { options })
}

fn read(path: &std::path::Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {path:?}: {error}; check its path"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_is_given_no_credentials_in_its_urls() {
        for url in ["tls://me:hunter2@127.0.0.1:4333", "tls://hunter2@127.0.0.1:4333"] {
            let server = without_credentials(url.parse().unwrap()).unwrap();
            assert_eq!(server.into_inner().as_str(), "tls://127.0.0.1:4333");
        }
    }
}
