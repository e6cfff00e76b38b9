//! One connection to a gateway, up to a tab's login. The first step is sent as it is. Each other is
//! sent as a WebSocket message.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use super::origins::Origins;
use super::server::Site;
use super::socket::Socket;
use super::{routes, tab};
use crate::Stats;
use crate::dial::Routes;

/// The answer is HTTP, or nothing.
pub fn run(steps: &[Vec<u8>]) {
    let answer = ask(steps);
    assert!(answer.is_empty() || answer.starts_with(b"HTTP/1.1 "));
}

fn ask(steps: &[Vec<u8>]) -> Vec<u8> {
    let Some((head, messages)) = steps.split_first() else { return Vec::new() };
    let mut frames =
        WebSocket::from_raw_socket(std::io::Cursor::new(Vec::new()), Role::Client, None);
    messages.iter().for_each(|message| frames.send(Message::binary(message.clone())).unwrap());

    // TCP would run out of ports.
    let (mut client, server) = UnixStream::pair().unwrap();
    client.write_all(&[&head[..], frames.get_ref().get_ref()].concat()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    server.set_nonblocking(true).unwrap();
    let server = mio::net::TcpStream::from_std(TcpStream::from(OwnedFd::from(server)));

    let origins = Origins::new(&["https://game.example".into()]).unwrap();
    let nowhere = Routes::new("freshwire://");
    let site = Site::new(nowhere, Box::new(Stats::default), origins, None, true, 1);
    _ = routes::serve(Socket::new(server, None).unwrap(), &site);
    let mut answer = Vec::new();
    _ = client.read_to_end(&mut answer);
    answer
}

/// A request for each kind of page, and a login.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let request = |path: &str, headers: &str| {
        format!("GET {path} HTTP/1.1\r\nHost: localhost:80\r\n{headers}\r\n").into_bytes()
    };
    let upgrade = "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\n\
                   Origin: https://game.example\r\n";
    let login = r#"{"kind":"login","version":1,"token":"t","name":"ada","visit":"0123456789abcdef",
                    "at":[1,2,3],"observer":false,"credentialBytes":2}"#;
    let pages = ["/", "/freshwire.js", "/metrics", "/stats?a", "/health"];
    let mut seeds = Vec::from(pages.map(|path| vec![request(path, "")]));
    seeds.push(vec![request("/world", upgrade), tab::fuzzing::record(login.as_bytes(), b"pwhi")]);
    seeds
}

#[test]
fn the_seeds_are_answered() {
    for seed in seeds() {
        let (answer, status) = (ask(&seed), if seed.len() == 1 { "200" } else { "101" });
        assert!(answer.starts_with(format!("HTTP/1.1 {status}").as_bytes()));
    }
}
