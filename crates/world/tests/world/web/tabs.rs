//! What a WebSocket may do, and how it gets on with members that are no tabs.

use std::collections::VecDeque;
use std::net::TcpStream;
use std::time::Duration;

use freshwire_world::web::Gateway;
use freshwire_world::{Audience, Invitation, Member, Running, TransferState, Update};
use serde_json::{Value, json};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use super::{builder, connect, upgrade};
use crate::support::{PATIENCE, hub, join, relay, until};

struct Tab {
    websocket: WebSocket<TcpStream>,
    records: VecDeque<(Value, Vec<u8>)>,
    /// The credit that it holds back. With `None` it grants at once.
    owed: Option<usize>,
}

impl Tab {
    fn open(gateway: &Gateway) -> Self {
        let mut stream = connect(gateway);
        assert!(upgrade(&mut stream, "").starts_with("HTTP/1.1 101"));
        let websocket = WebSocket::from_raw_socket(stream, Role::Client, None);
        Self { websocket, records: VecDeque::new(), owed: None }
    }

    fn log_in(gateway: &Gateway, name: &str, token: &str) -> Self {
        let (mut tab, visit) = (Self::open(gateway), format!("the secret visit of {name}"));
        let login =
            json!({"kind": "login", "version": 1, "name": name, "token": token, "visit": visit});
        tab.send(login, &[]);
        tab
    }

    fn join(gateway: &Gateway, world: &Running, name: &str) -> Self {
        let mut tab = Self::log_in(gateway, name, &token(Invitation::new(PATIENCE), world));
        tab.until("synced");
        tab
    }

    fn send(&mut self, fields: Value, data: &[u8]) {
        let json = fields.to_string();
        let lengths = [json.len(), data.len()].map(|length| (length as u32).to_le_bytes());
        let message = [lengths.as_flattened(), json.as_bytes(), data].concat();
        self.websocket.send(Message::binary(message)).unwrap();
    }

    fn next(&mut self) -> (Value, Vec<u8>) {
        while self.records.is_empty() {
            let Message::Binary(message) = self.websocket.read().unwrap() else { continue };
            let mut rest = &message[..];
            while let Some((lengths, after)) = rest.split_first_chunk::<8>() {
                let length = |at| u32::from_le_bytes(lengths[at..at + 4].try_into().unwrap());
                let (json, after) = after.split_at(length(0) as usize);
                let (data, after) = after.split_at(length(4) as usize);
                self.records.push_back((serde_json::from_slice(json).unwrap(), data.into()));
                rest = after;
            }
            match (self.records[0].0["needsCredit"] == true, &mut self.owed) {
                (true, Some(owed)) => *owed += 1,
                (true, None) => self.send(json!({"kind": "credit"}), &[]),
                (false, _) => {}
            }
        }
        self.records.pop_front().unwrap()
    }

    fn until(&mut self, kind: &str) -> (Value, Vec<u8>) {
        std::iter::repeat_with(|| self.next()).find(|(fields, _)| fields["kind"] == kind).unwrap()
    }

    /// The request's error, or null.
    fn ask(&mut self, fields: Value, data: &[u8]) -> Value {
        self.send(fields, data);
        self.until("done").0["error"].take()
    }

    fn until_file(&mut self, state: &str) -> Value {
        std::iter::repeat_with(|| self.until("file").0).find(|it| it["state"] == state).unwrap()
    }
}

fn token(invitation: Invitation, world: &Running) -> String {
    invitation.issue(world.ticket()).unwrap().token().unwrap().into()
}

fn until_file(member: &Member, is_wanted: impl Fn(&TransferState) -> bool) -> (u64, TransferState) {
    until(member, |update| match update {
        Update::File(it) if is_wanted(&it.state) => Some((it.id, it.state)),
        _ => None,
    })
}

#[test]
fn a_tab_has_the_rights_of_its_own_token_and_not_the_gateways() {
    let (hub, other_hub) = (hub(), hub());
    let gateway = Gateway::builder(hub.ticket(), hub.stats_source()).bind().unwrap();
    for (token, cause) in [
        (String::new(), "needs a token"),
        ("guess".into(), "not issued for this world"),
        (token(Invitation::new(PATIENCE), &other_hub), "not issued for this world"),
        (token(Invitation::new(Duration::ZERO), &hub), "has expired"),
        (token(Invitation::new(PATIENCE).name("bob"), &hub), "is for \"bob\""),
    ] {
        let mut tab = Tab::log_in(&gateway, "ada", &token);
        let [_, (first, _)] = [tab.next(), tab.next()];
        assert_eq!(first["error"]["kind"], "badToken", "{first}");
        assert!(first["error"]["message"].as_str().unwrap().contains(cause), "{first}");
    }
    Tab::join(&gateway, &hub, "ada");
}

#[test]
fn a_first_message_that_is_no_login_ends_the_connection_with_the_reason() {
    let hub = hub();
    let gateway = builder(&hub).bind().unwrap();
    for (fields, bytes, cause) in [
        (json!({"kind": "login", "version": 2}), 0, "speaks version 1, not 2"),
        (json!({"kind": "sync"}), 0, "login is malformed"),
        (json!({"kind": "login", "version": 1, "token": "t", "credentialBytes": 9}), 8, "lacks"),
        (json!({"kind": "login", "version": 1}), 64 << 10, "at most 64 KiB"),
    ] {
        let mut tab = Tab::open(&gateway);
        tab.send(fields, &vec![0; bytes]);
        let error = &tab.until("ended").0["error"];
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
}

#[test]
fn a_bad_request_is_refused_alone_and_a_broken_message_ends_only_its_sender() {
    let hub = hub();
    let (gateway, bob) = (builder(&hub).bind().unwrap(), join(&hub, "bob"));
    let mut ada = Tab::join(&gateway, &hub, "ada");
    assert_eq!(ada.ask(json!({"kind": "from the future"}), &[])["kind"], "other");
    let chat = json!({"kind": "send", "to": "everyone", "topic": "chat", "sender": "eve"});
    assert_eq!(ada.ask(chat.clone(), &[0; 1 << 20])["kind"], "overQuota");
    assert_eq!(ada.ask(chat, b"hello"), Value::Null);
    let event = until(&bob, |it| if let Update::Event(event) = it { Some(event) } else { None });
    assert_eq!((event.sender(), event.data()), (Some("ada"), &b"hello"[..]));

    ada.websocket.send(Message::binary(vec![255; 9])).unwrap();
    assert!(ada.until("ended").0.to_string().contains("cut short"));
    until(&bob, |update| matches!(update, Update::Left(_)).then_some(()));
}

#[test]
fn with_no_credit_values_are_replaced_at_the_hub_and_events_keep_their_pins() {
    let hub = hub();
    let (gateway, bob) = (builder(&hub).bind().unwrap(), join(&hub, "bob"));
    let (witness, mut ada) = (join(&hub, "witness"), Tab::join(&gateway, &hub, "ada"));
    ada.owed = Some(0);
    for value in 1..=100 {
        bob.set_payload([value]).unwrap();
        if value == 50 {
            bob.send(Audience::member("ada"), "half", "").unwrap();
        }
        until(&witness, |_| (witness.object("@bob")?.payload() == [value]).then_some(()));
    }

    ada.send(json!({"kind": "ping", "sent": 0}), &[]);
    ada.until("pong");
    let batches = ada.owed.take().unwrap();
    assert!((1..=4).contains(&batches), "{batches} batches came with no credit");
    (0..batches).for_each(|_| ada.send(json!({"kind": "credit"}), &[]));
    let mut heard = Vec::new();
    while heard.last() != Some(&Some(100)) {
        match ada.next() {
            (fields, payload) if fields["kind"] == "changed" => heard.push(Some(payload[0])),
            (fields, _) if fields["kind"] == "event" => heard.push(None),
            _ => {}
        }
    }
    assert!(heard.len() < 10 && heard.windows(2).any(|it| it == [Some(50), None]), "{heard:?}");
}

#[test]
fn files_cross_between_a_tab_at_a_relay_and_a_program_at_the_hub() {
    let (hub, folder) = (hub(), tempfile::tempdir().unwrap());
    let site = relay(&hub);
    let (gateway, bob) = (builder(&site).bind().unwrap(), join(&hub, "bob"));
    let mut ada = Tab::join(&gateway, &hub, "ada");
    let bytes: Vec<u8> = (0..1_500_000_u32).map(|n| (n % 251) as u8).collect();
    std::fs::write(folder.path().join("out"), &bytes).unwrap();
    let is_done = |state: &TransferState| matches!(state, TransferState::Done { .. });

    let id = bob.send_file("ada", "scan.bin", folder.path().join("out")).unwrap();
    let (got, news, (_, done)) = std::thread::scope(|scope| {
        let sender = scope.spawn(|| until_file(&bob, is_done));
        assert_eq!(ada.until_file("offered")["id"], id);
        ada.send(json!({"kind": "acceptFile", "id": id}), &[]);
        let records = std::iter::repeat_with(|| ada.next());
        let got: Vec<u8> =
            records.take_while(|it| it.0["kind"] != "whole").flat_map(|it| it.1).collect();
        ada.send(json!({"kind": "stored", "id": id}), &[]);
        (got, ada.until_file("done"), sender.join().unwrap())
    });
    let TransferState::Done { sha256 } = done else { unreachable!() };
    assert!(got == bytes);
    assert_eq!(news["sha256"], sha256.map(|byte| format!("{byte:02x}")).concat());

    let offer = json!({"kind": "sendFile", "id": 7, "to": "bob", "name": "back", "size": 40_000});
    assert_eq!(ada.ask(offer, &[]), Value::Null);
    assert_eq!(ada.ask(json!({"kind": "chunk", "id": 7}), &bytes[..32 << 10])["kind"], "notFound");
    until_file(&bob, |state| *state == TransferState::Offered);
    bob.accept_file(7, folder.path()).unwrap();
    ada.until_file("moving");
    for chunk in bytes[..40_000].chunks(32 << 10) {
        ada.send(json!({"kind": "chunk", "id": 7}), chunk);
    }
    until_file(&bob, is_done);
    ada.until_file("done");
    assert!(std::fs::read(folder.path().join("back")).unwrap() == bytes[..40_000]);
}

#[test]
fn dropping_the_gateway_logs_its_tabs_out() {
    let hub = hub();
    let (gateway, bob) = (builder(&hub).bind().unwrap(), join(&hub, "bob"));
    let _ada = Tab::join(&gateway, &hub, "ada");
    until(&bob, |update| matches!(update, Update::Entered(_)).then_some(()));
    drop(gateway);
    until(&bob, |update| matches!(update, Update::Left(_)).then_some(()));
}
