//! Claiming, listing and reclaiming names in a folder.

use std::io::ErrorKind;
use std::sync::Barrier;
use std::time::Duration;

use crate::local::folder::Folder;
use crate::local::handshake::Message;
use crate::{ConnectError, Options, Service, ServiceInfo, clock};

const PATIENCE: Duration = Duration::from_secs(60);

fn service(name: &str) -> ServiceInfo {
    ServiceInfo { name: name.into(), service_type: Some("robot arm".into()), port: Some(7) }
}

/// Leaves the files behind, as a killed owner does.
fn abandon(folder: &Folder, name: &str) {
    let (claim, socket) = folder.claim(&service(name), PATIENCE).unwrap();
    std::mem::forget(claim);
    drop(socket);
    // A child that another test is starting may hold the socket for a moment.
    while folder.dial(name).is_ok() {}
}

#[test]
fn any_name_works_in_a_folder_of_any_depth() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("deep ".repeat(40)).join("er".repeat(100));
    let folder = Folder::at(&path);
    let long = "é".repeat(127);
    let mut names =
        ["..", "../up", "a.b", "a.c", "a%2Eb", "A", "a", &long, &format!("{long}x")].map(service);
    let claims = names.each_ref().map(|service| folder.claim(service, PATIENCE).unwrap());
    names.sort_by_key(|service| service.name.clone());
    assert_eq!(folder.services().unwrap(), names);
    for service in &names {
        folder.dial(&service.name).unwrap();
        assert_eq!(folder.claim(service, PATIENCE).err().unwrap().kind(), ErrorKind::AddrInUse);
    }
    drop(claims);
    assert_eq!(path.read_dir().unwrap().count(), 0);
}

#[test]
fn a_dead_owners_name_is_never_listed_and_other_files_are_left_alone() {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::at(root.path());
    std::fs::write(root.path().join("notes.fwsock"), "mine").unwrap();
    abandon(&folder, "arm");
    assert_eq!(folder.services().unwrap(), []);
    let left: Vec<_> = root.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(left, ["notes.fwsock"]);
}

#[test]
fn exactly_one_of_many_takes_a_dead_owners_name() {
    const RIVALS: usize = 4;
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::at(root.path());
    for _ in 0..50 {
        abandon(&folder, "arm");
        let start = Barrier::new(RIVALS);
        let rival = || {
            start.wait();
            folder.services().unwrap();
            folder.claim(&service("arm"), PATIENCE).ok()
        };
        let claims = std::thread::scope(|scope| {
            [(); RIVALS].map(|()| scope.spawn(rival)).map(|rival| rival.join().unwrap())
        });
        let standing: Vec<_> = claims.iter().flatten().map(|(claim, _)| claim.stands()).collect();
        assert_eq!(standing, [true]);
    }
}

#[test]
fn an_old_owner_does_not_remove_its_successors_name() {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::at(&root.path().join("names"));
    let old = folder.claim(&service("arm"), PATIENCE).unwrap();
    std::fs::remove_dir_all(root.path().join("names")).unwrap();
    let _new = folder.claim(&service("arm"), PATIENCE).unwrap();
    drop(old);
    assert_eq!(folder.services().unwrap(), [service("arm")]);
}

#[test]
fn a_listener_that_is_silent_garbled_or_of_another_version_is_named_as_such() {
    let foreign = Message::Foreign { version: 99 }.encode();
    for (answer, expected) in [
        (None, "did not answer"),
        (Some(&b"hello"[..]), "not Freshwire's"),
        (Some(&foreign), "version 99"),
    ] {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder::at(root.path());
        let (_claim, door) = folder.claim(&service("arm"), PATIENCE).unwrap();
        let connect = || -> Option<ConnectError> {
            let patience = answer.map_or(Duration::from_millis(20), |_| PATIENCE);
            let (arm, deadline) = (Service::new("arm", None).unwrap(), clock::now() + patience);
            crate::local::connect::connect_in(&folder, &arm, None, &Options::new(), deadline).err()
        };
        let error = std::thread::scope(|scope| {
            let client = scope.spawn(connect);
            let caller =
                std::iter::repeat_with(|| door.accept().unwrap()).flatten().next().unwrap();
            answer.inspect(|answer| caller.send(answer, None).unwrap());
            client.join().unwrap().unwrap()
        });
        assert!(error.to_string().contains(expected), "{error}");
    }
}

/// What a client of "arm" makes of a listener that hangs up after each of `answers`, and how many
/// of them it came for.
fn dial_through(answers: &[Message]) -> (ConnectError, usize) {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::at(root.path());
    let (_claim, door) = folder.claim(&service("arm"), PATIENCE).unwrap();
    let connect = || -> Option<ConnectError> {
        let (arm, deadline) = (Service::new("arm", None).unwrap(), clock::now() + PATIENCE);
        crate::local::connect::connect_in(&folder, &arm, None, &Options::new(), deadline).err()
    };
    std::thread::scope(|scope| {
        let client = scope.spawn(connect);
        let mut served = 0;
        while served < answers.len() && !client.is_finished() {
            if let Some(caller) = door.accept().unwrap() {
                caller.send(&answers[served].encode(), None).unwrap();
                caller.hang_up();
                served += 1;
            }
            std::thread::yield_now();
        }
        (client.join().unwrap().unwrap(), served)
    })
}

fn offer(name: &str) -> Message {
    let (kind, pin) = (Vec::new(), Vec::new());
    Message::Offer { name: name.into(), kind, pin, has_token: false, nonce: [0; 16] }
}

#[test]
fn a_client_whose_handshake_gives_way_dials_again() {
    let answers = [offer("arm"), offer("arm"), Message::Foreign { version: 99 }];
    let (error, served) = dial_through(&answers);
    assert_eq!(served, answers.len());
    assert!(error.to_string().contains("version 99"), "{error}");
}

#[test]
fn a_client_that_is_offered_another_service_does_not_dial_again() {
    let (error, served) = dial_through(&[offer("leg"), Message::Foreign { version: 99 }]);
    assert_eq!(served, 1);
    assert!(matches!(error, ConnectError::NotFound { .. }), "{error}");
}
