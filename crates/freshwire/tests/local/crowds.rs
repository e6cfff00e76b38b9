//! Callers that connect to a listener's socket and then say nothing.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SocketAddrUnix, SocketType};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::stage::{accept, dial, folder, listen, next_event, stage};

const MAX_HANDSHAKES: usize = 256;

/// Connects to the one listener, and waits for what it says first.
fn call() -> OwnedFd {
    let mut files = folder().read_dir().unwrap().map(|file| file.unwrap().path());
    let path = files.find(|path| path.extension().is_some_and(|it| it == "fwsock")).unwrap();
    let socket = net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
    net::connect(&socket, &SocketAddrUnix::new(path).unwrap()).unwrap();
    assert_ne!(net::recv(&socket, &mut [0; 2048], RecvFlags::empty()).unwrap().0, 0);
    socket
}

fn is_kept(caller: &OwnedFd) -> bool {
    net::recv(caller, &mut [0], RecvFlags::DONTWAIT) == Err(Errno::AGAIN)
}

#[test]
fn silent_callers_take_bounded_room_and_keep_nobody_out() {
    let lead = || {
        for (resource, most) in [(Resource::Data, 64 << 20), (Resource::Nofile, 1024)] {
            setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).unwrap();
        }
        let listener = listen();
        let callers: Vec<_> = (0..700).map(|_| call()).collect();
        // Waiting for those ahead to time out would take 20 s.
        let mut client = dial().timeout(Duration::from_secs(15)).connect().unwrap();
        client.send(b"hello").unwrap();
        assert_eq!(next_event(&mut accept(&listener)), b"hello");
        assert!(callers.iter().filter(|caller| is_kept(caller)).count() < MAX_HANDSHAKES);
    };
    stage(lead, |_| ());
}
