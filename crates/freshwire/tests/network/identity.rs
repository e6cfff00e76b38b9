//! Identity files, and restarts.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use freshwire::{BindError, CloseReason, Listener, Ticket};

use crate::support::*;

/// An address of its own, so that no other test takes the port between two runs.
fn bind(name: &str, address: &str, file: impl AsRef<Path>) -> Result<Listener, BindError> {
    Listener::builder(name).network(address).identity_file(file.as_ref()).bind()
}

#[test]
fn a_private_file_keeps_the_ticket_over_a_restart() {
    let (folder, name) = (tempfile::tempdir().unwrap(), unique_name());
    let file = folder.path().join("arm.identity");
    let listener = bind(&name, "127.0.2.1:0", &file).unwrap();
    let ticket = listener.ticket().clone();
    assert_talks(&mut connect(&listener, &ticket));
    drop(listener);

    let listener = bind(&name, "127.0.2.1:0", &file).unwrap();
    assert_eq!(listener.ticket(), &ticket);
    assert_talks(&mut connect(&listener, &ticket));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_port_that_is_asked_for_replaces_the_kept_one() {
    let (folder, name) = (tempfile::tempdir().unwrap(), unique_name());
    let file = folder.path().join("arm.identity");
    let old = bind(&name, "127.0.2.2:0", &file).unwrap().ticket().clone();
    let port = std::net::UdpSocket::bind("127.0.2.2:0").unwrap().local_addr().unwrap();
    drop(bind(&name, &port.to_string(), &file).unwrap());
    let listener = bind(&name, "127.0.2.2:0", &file).unwrap();
    assert_eq!(address(&listener), port);
    assert_talks(&mut connect(&listener, &old.via(port).unwrap()));
}

#[test]
fn a_damaged_file_is_reported_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("arm.identity");
    drop(bind(&unique_name(), "127.0.2.3:0", &file).unwrap());
    let whole = fs::read_to_string(&file).unwrap();
    let newer = whole.replace("identity 1", "identity 2");
    for (text, problem) in [
        ("", "empty"),
        ("notes", "begin"),
        (&whole[..whole.find("token").unwrap()], "no `token`"),
        (&newer, "version"),
    ] {
        fs::write(&file, text).unwrap();
        let message = bind(&unique_name(), "127.0.2.3:0", &file).unwrap_err().to_string();
        assert!(message.contains("arm.identity") && message.contains(problem), "{message}");
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn clients_of_a_killed_listener_are_closed_as_soon_as_it_is_back() {
    if is_child() {
        let listener = bind("arm", "127.0.2.4:0", "identity").unwrap();
        eprintln!("{}", listener.ticket());
        let _ = std::io::stdin().read(&mut [0]);
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = this_test_again(&[]);
    command.current_dir(&folder).env("FRESHWIRE_DIR", folder.path());
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let ticket: Ticket = line.parse().unwrap();
    let mut clients = [(); 5].map(|()| dial(&ticket).connect().unwrap());
    child.kill().unwrap();
    child.wait().unwrap();

    let _back = bind(&unique_name(), "127.0.2.4:0", folder.path().join("identity")).unwrap();
    for client in &mut clients {
        assert_eq!(await_close(client).reason(), &CloseReason::PeerDied);
    }
}
