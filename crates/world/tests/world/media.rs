//! Files and frame streams between members.

use std::fs;
use std::time::Duration;

use freshwire::stream::{Config, Item};
use freshwire_world::{Audience, Error, Member, RefusalKind, Transfer, TransferState, Update};

use crate::support::{PATIENCE, everywhere, hub, join, until};

fn next_transfer(member: &Member, wanted: impl Fn(&TransferState) -> bool) -> Transfer {
    until(member, |update| match update {
        Update::File(transfer) if wanted(&transfer.state) => Some(*transfer),
        _ => None,
    })
}

fn has_ended(state: &TransferState) -> bool {
    matches!(state, TransferState::Done { .. } | TransferState::Failed(_))
}

#[test]
fn a_file_arrives_whole_with_progress_and_a_checksum() {
    let content: Vec<u8> = (0..1_500_000_u32).map(|n| (n % 251) as u8).collect();
    everywhere(|ada, bob| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("source"), &content).unwrap();
        let id = ada.send_file("bob", "notes.bin", folder.path().join("source")).unwrap();

        let offer = next_transfer(bob, |_| true);
        assert_eq!((offer.id, &*offer.member, offer.size), (id, "ada", 1_500_000));
        bob.accept_file(id, folder.path()).unwrap();
        let (sent, received) = std::thread::scope(|scope| {
            let sending = scope.spawn(|| next_transfer(ada, has_ended));
            assert!((1..1_500_000).contains(&next_transfer(bob, |_| true).received));
            let received = next_transfer(bob, has_ended);
            (sending.join().unwrap(), received)
        });
        assert!(matches!(sent.state, TransferState::Done { .. }), "{sent:?}");
        assert_eq!(sent.state, received.state);
        assert_eq!(fs::read(folder.path().join("notes.bin")).unwrap(), content);
    });
}

#[test]
fn a_transfer_fails_and_leaves_nothing_when_its_sender_goes() {
    let (hub, folder) = (hub(), tempfile::tempdir().unwrap());
    let (ada, bob) = (join(&hub, "ada"), join(&hub, "bob"));
    let source = tempfile::NamedTempFile::new().unwrap();
    let id = ada.send_file("bob", "notes", source.path()).unwrap();
    next_transfer(&bob, |_| true);
    assert!(matches!(bob.accept_file(id, source.path()), Err(Error::File { .. })));
    bob.accept_file(id, folder.path()).unwrap();
    drop(ada);

    let TransferState::Failed(why) = next_transfer(&bob, has_ended).state else { panic!() };
    assert!(why.contains("no member is named \"ada\""), "{why}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_file_name_with_a_path_in_it_is_refused() {
    let (hub, source) = (hub(), tempfile::NamedTempFile::new().unwrap());
    let ada = join(&hub, "ada");
    for name in ["../notes", "/notes", "a\\b", "C:notes", "..", ""] {
        let sent = ada.send_file("bob", name, source.path());
        assert!(
            matches!(sent, Err(Error::Refused(r)) if r.kind() == RefusalKind::BadName),
            "{name}"
        );
    }
}

#[test]
fn a_stream_reaches_a_subscriber_while_it_sees_the_sender() {
    everywhere(|ada, bob| {
        let mut voice = ada.open_stream(&Config::new("voice", 2000)).unwrap();
        bob.subscribe("ada", "voice").unwrap();
        let mut reader = until(bob, |update| match update {
            Update::Stream { sender, name, reader, .. } => {
                assert_eq!((&*sender, &*name), ("ada", "voice"));
                Some(reader)
            }
            _ => None,
        });
        let heard = (1..).find_map(|time| {
            voice.send(&[7; 2000], time).unwrap();
            match reader.recv_timeout(Duration::from_millis(50)).unwrap() {
                Some(Item::Frame(frame)) => Some(frame.data().into_owned()),
                _ => None,
            }
        });
        assert_eq!(heard.unwrap(), [7; 2000]);

        ada.move_to("studio").unwrap();
        while let Ok(item) = reader.recv_timeout(PATIENCE) {
            assert!(item.is_some(), "the stream goes on though its sender is out of view");
        }
    });
}

#[test]
fn a_member_has_only_so_many_transfers_each_way() {
    let (hub, source) = (hub(), tempfile::NamedTempFile::new().unwrap());
    let [ada, bob, cy] = ["ada", "bob", "cy"].map(|name| join(&hub, name));
    let offer = |from: &Member| from.send_file("bob", "notes", source.path());
    for _ in 0..16 {
        offer(&ada).unwrap();
        next_transfer(&bob, |_| true);
    }
    assert!(matches!(offer(&ada), Err(Error::Refused(it)) if it.kind() == RefusalKind::OverQuota));

    offer(&cy).unwrap();
    let state = std::thread::scope(|scope| {
        scope.spawn(|| until(&bob, |update| matches!(update, Update::Event(_)).then_some(())));
        let state = next_transfer(&cy, has_ended).state;
        cy.send(Audience::member("bob"), "done", "").unwrap();
        state
    });
    assert!(matches!(&state, TransferState::Failed(why) if why.contains("too many")), "{state:?}");
}
