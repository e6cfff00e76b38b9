//! The gateway, through plain sockets. `bindings/web/tests` tries it from a real browser.

mod http;
mod tabs;

use std::io::{Read, Write};
use std::net::TcpStream;

use freshwire_world::Running;
use freshwire_world::web::{Gateway, GatewayBuilder};

use crate::support::PATIENCE;

const UPGRADE: &str = "GET /world HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

fn builder(world: &Running) -> GatewayBuilder {
    Gateway::builder(world.ticket().name(), world.stats_source())
}

fn address(gateway: &Gateway) -> String {
    gateway.url().split('/').nth(2).unwrap().into()
}

fn connect(gateway: &Gateway) -> TcpStream {
    let stream = TcpStream::connect(address(gateway)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Asks for a WebSocket, and returns the answer's head.
fn upgrade(stream: &mut (impl Read + Write), headers: &str) -> String {
    stream.write_all(format!("{UPGRADE}{headers}\r\n").as_bytes()).unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    String::from_utf8(head).unwrap()
}
