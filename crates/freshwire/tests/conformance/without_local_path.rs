//! What a system does that has only the network path.

use std::thread;

use freshwire::names::{self, Server};
use freshwire::stream::{Config, Memory};
use freshwire::{BindError, Channel, Listener, Options, Path};

use crate::processes::Child;
use crate::rig::*;

fn on_loopback(name: &str) -> Result<Listener, BindError> {
    Listener::builder(name).network("127.0.0.1:0").bind()
}

fn is_listed(name: &str) -> bool {
    freshwire::services().unwrap().iter().any(|service| service.name == name)
}

#[test]
fn what_only_linux_has_is_refused_with_the_next_step() {
    let listener = on_loopback(&unique_name()).unwrap();
    let dialer = Channel::builder(listener.ticket()).timeout(PATIENCE);
    let for_all = Listener::builder(unique_name()).network("127.0.0.1:0").any_user(true);
    let marked = Options::new().dscp(46);
    for (error, step) in [
        (Listener::bind(unique_name()).unwrap_err().to_string(), "call `network`"),
        (for_all.bind().unwrap_err().to_string(), "leave out `any_user`"),
        (Channel::connect(listener.ticket().name()).unwrap_err().to_string(), "the ticket"),
        (dialer.clone().path(Path::Local).connect().unwrap_err().to_string(), "the ticket"),
        (dialer.options(marked).connect().unwrap_err().to_string(), "leave out `dscp`"),
    ] {
        assert!(error.contains("only Linux") && error.contains(step), "{error}");
    }
}

#[test]
fn a_ticket_for_this_host_takes_the_network() {
    let listener = on_loopback(&unique_name()).unwrap();
    let channel = Channel::builder(listener.ticket()).timeout(PATIENCE).connect().unwrap();
    assert_eq!(channel.path(), Path::Network);
}

#[test]
fn a_name_is_held_until_its_listener_is_dropped_or_killed() {
    let name = unique_name();
    let listener = on_loopback(&name).unwrap();
    assert!(is_listed(&name));
    assert!(matches!(on_loopback(&name), Err(BindError::NameInUse { .. })));
    drop(listener);
    assert!(!is_listed(&name));

    let rig = Rig::new(Setup::Network);
    let mut owner = Child::spawn(&rig, &format!("answer-half {name}"));
    rig.eventually("the child has the name", || is_listed(&name));
    owner.kill();
    rig.eventually("the name is free", || !is_listed(&name));
    on_loopback(&name).unwrap();
}

#[test]
fn the_name_server_tells_a_listeners_port() {
    let listener = on_loopback(&unique_name()).unwrap();
    let server = Server::bind("127.0.0.1:0").unwrap();
    let host = server.local_addr().to_string();
    thread::spawn(|| server.run());
    let listed = names::list(&host, PATIENCE).unwrap();
    let found = listed.iter().find(|service| service.name == listener.ticket().name());
    assert_eq!(found.unwrap().port, listener.ticket().port());
}

#[test]
fn an_identity_file_keeps_the_ticket() {
    let (folder, name) = (tempfile::tempdir().unwrap(), unique_name());
    let builder = || Listener::builder(&name).network("127.0.0.1:0");
    let bind = || builder().identity_file(folder.path().join("identity")).bind();
    let first = bind().unwrap().ticket().to_string();
    Rig::new(Setup::Network).eventually("the port is free again", || {
        bind().is_ok_and(|again| again.ticket().to_string() == first)
    });
}

#[test]
fn a_stream_gives_optional_memory_back_and_takes_it_again() {
    const BYTES: usize = 100_000;
    let memory = Memory::new(usize::MAX);
    let (a, _b) = Rig::new(Setup::Network).pair_with(Options::new().stream_memory(&memory));
    let mut writer = a.open_stream(&Config::new("video", BYTES).optional_depth(8)).unwrap();
    assert!(writer.give_back_optional() >= 8 * BYTES);
    assert_eq!(writer.take_optional(), 8);
    writer.buffer().unwrap().fill(1);
}
