//! Pages, metrics and health, and the limits on who may ask for them.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use freshwire_world::web::Gateway;
use freshwire_world::{RelayStats, Stats};

use super::{address, connect, upgrade};

fn with_stats(stats: Stats) -> freshwire_world::web::GatewayBuilder {
    Gateway::builder("no-such-hub", move || stats.clone())
}

fn gateway() -> Gateway {
    with_stats(Stats::default()).bind().unwrap()
}

fn exchange(mut stream: impl Read + Write, request: &str) -> String {
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn get(gateway: &Gateway, path: &str) -> String {
    exchange(connect(gateway), &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
}

fn status(response: &str) -> u16 {
    response[9..12].parse().unwrap()
}

#[test]
fn health_says_when_the_site_is_cut_off() {
    let healthy = get(&gateway(), "/health?from=probe");
    assert_eq!((status(&healthy), healthy.ends_with("\r\n\r\nok\n")), (200, true));

    let mut stats = Stats::default();
    stats.is_isolated = true;
    let cut_off = get(&with_stats(stats).bind().unwrap(), "/health");
    assert_eq!((status(&cut_off), cut_off.ends_with("\r\n\r\nisolated\n")), (503, true));
}

#[test]
fn metrics_escape_a_relays_name_and_add_namesakes_up() {
    let (mut stats, mut relay) = (Stats::default(), RelayStats::default());
    relay.name = r#"a"b\"#.into();
    (relay.members, relay.hub_bytes_per_second, relay.site_bytes_per_second) = (3, 100, 400);
    (stats.members, stats.events, stats.relays) = (7, 9, vec![relay.clone(), relay]);
    let gateway = with_stats(stats).bind().unwrap();
    let metrics = get(&gateway, "/metrics");
    for line in [
        "# TYPE freshwire_members gauge\nfreshwire_members 7",
        "# TYPE freshwire_events_total counter\nfreshwire_events_total 9",
        r#"freshwire_relay_members{relay="a\"b\\"} 6"#,
        r#"freshwire_relay_saving_ratio{relay="a\"b\\"} 0.75"#,
    ] {
        assert_eq!(metrics.matches(&format!("\n{line}\n")).count(), 1, "{line} in {metrics}");
    }
    assert!(get(&gateway, "/stats").contains(r#""saving":0.75"#));
}

#[test]
fn every_file_of_the_page_and_the_module_is_served_and_no_other() {
    let (gateway, root) = (gateway(), Path::new(env!("CARGO_MANIFEST_DIR")).join("web"));
    let files = ["", "module", "page"].map(|folder| root.join(folder).read_dir().unwrap());
    for file in files.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if file.is_file() {
            let response =
                get(&gateway, &format!("/{}", file.strip_prefix(&root).unwrap().display()));
            assert!(response.ends_with(&std::fs::read_to_string(&file).unwrap()), "{file:?}");
        }
    }
    assert!(get(&gateway, "/").contains("Content-Security-Policy: default-src 'none';"));
    assert_eq!(status(&get(&gateway, "/../Cargo.toml")), 404);
}

#[test]
fn bad_requests_are_told_what_is_wrong() {
    let gateway = gateway();
    for (request, expected) in [
        ("POST /health HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi".into(), 405),
        ("GET /world HTTP/1.1\r\n\r\n".into(), 426),
        ("\x16\x03\x01 a TLS hello".into(), 400),
        (format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(20_000)), 431),
        (format!("GET / HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(65)), 431),
        ("GET /metrics HTTP/1.1\r\nHost: rebound.example:80\r\n\r\n".into(), 403),
        ("GET /metrics HTTP/1.1\r\nHost: [::1]:80\r\n\r\n".into(), 200),
    ] {
        assert_eq!(status(&exchange(connect(&gateway), &request)), expected, "{request:.40}");
    }
    assert!(exchange(connect(&gateway), "HEAD / HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
}

#[test]
fn only_its_own_page_and_allowed_origins_get_a_websocket() {
    let gateway = with_stats(Stats::default()).allow_origin("HTTPS://Game.example:443/");
    let gateway = gateway.bind().unwrap();
    let host = address(&gateway);
    let answer = |origin: &str| {
        upgrade(&mut connect(&gateway), &format!("Host: {host}\r\nOrigin: {origin}\r\n"))
    };
    // The key and its proof are the example of RFC 6455.
    assert!(answer(&format!("http://{host}")).contains("Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
    assert_eq!(status(&answer("https://game.example")), 101);
    for other in ["http://game.example", "https://game.example.test", "http://127.0.0.1:1", "null"]
    {
        assert_eq!(status(&answer(other)), 403, "{other}");
    }
}

#[test]
fn a_gateway_that_is_full_of_tabs_still_reports_its_health() {
    let gateway = with_stats(Stats::default()).max_tabs(1).bind().unwrap();
    let mut first = connect(&gateway);
    assert_eq!(status(&upgrade(&mut first, "")), 101);
    assert_eq!(status(&upgrade(&mut connect(&gateway), "")), 503);
    assert_eq!(status(&get(&gateway, "/health")), 200);
}

#[test]
fn silent_connections_are_bounded_in_number_and_in_time() {
    let gateway = with_stats(Stats::default()).max_tabs(0).bind().unwrap();
    let silent: Vec<_> = (0..64).map(|_| connect(&gateway)).collect();
    let answer = exchange(connect(&gateway), "");
    assert_eq!((status(&answer), answer.contains("too many connections")), (503, true));
    for mut stream in silent {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let (taken, builder) = (gateway(), || with_stats(Stats::default()));
    let [one, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
    for (builder, cause) in [
        (builder().allow_origin("game.example"), "is no origin"),
        (builder().address(address(&taken)), "give a free ADDR:PORT"),
        (builder().certificate("", ""), "no certificate"),
        (builder().certificate(pem("CERTIFICATE", one.cert.der()), ""), "no private key"),
        (
            builder().certificate(pem("CERTIFICATE", one.cert.der()), key_pem(&other)),
            "was issued for",
        ),
    ] {
        let error = builder.bind().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn it_serves_https_and_secure_websockets() {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let chain = format!("\u{feff}{}", pem("CERTIFICATE", identity.cert.der()));
    let gateway =
        with_stats(Stats::default()).certificate(chain, key_pem(&identity)).bind().unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "any provider will do")]
    let config = rustls::ClientConfig::builder().with_root_certificates(roots);
    let config = Arc::new(config.with_no_client_auth());
    let secure = || {
        let client = rustls::ClientConnection::new(config.clone(), "localhost".try_into().unwrap());
        rustls::StreamOwned::new(client.unwrap(), connect(&gateway))
    };

    assert!(gateway.url().starts_with("https://"));
    assert!(exchange(secure(), "GET / HTTP/1.1\r\n\r\n").ends_with("</html>\n"));
    for (scheme, expected) in [("https", 101), ("http", 403)] {
        let headers = format!("Host: localhost\r\nOrigin: {scheme}://localhost\r\n");
        assert_eq!(status(&upgrade(&mut secure(), &headers)), expected);
    }
}

fn key_pem(identity: &rcgen::CertifiedKey<rcgen::KeyPair>) -> String {
    pem("PRIVATE KEY", &identity.signing_key.serialize_der())
}

fn pem(label: &str, der: &[u8]) -> String {
    let text = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, der);
    format!("-----BEGIN {label}-----\r\n{text}\r\n-----END {label}-----\r\n")
}
