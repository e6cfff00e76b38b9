//! Valid parts of messages, about the honest member `ada` and the rogue's member `eve`.

use crate::clock::Time;
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::parcel::{Parcel, Part};
use crate::stream_name::StreamName;
use crate::wire::{Application, Record, Rules, Secret, Visit};
use crate::{Audience, Event, Map, Quota, RefusalKind, RelayStats};

pub(crate) const VISIT: Visit = Visit { secret: Secret(7), attempt: 1 };
/// The first router's own, and the second's.
pub(super) const TOKENS: [&str; 2] = ["t", "r"];
pub(crate) const VETTED: &str = "vetted";

/// Two rooms, which are 10 wide.
pub(crate) fn map() -> Map {
    static MAP: std::sync::LazyLock<Map> = std::sync::LazyLock::new(|| {
        let text = "[[room]]\nname = 'a'\nmin = [0, 0, 0]\nmax = [10, 3, 10]\n\
                    [[room]]\nname = 'b'\nmin = [10, 0, 0]\nmax = [20, 3, 10]\n\
                    [[door]]\nbetween = ['a', 'b']\n";
        text.parse().unwrap()
    });
    MAP.clone()
}

pub(super) fn token(router: u8) -> Option<Secret<String>> {
    Some(Secret(TOKENS[usize::from(router)].into()))
}

pub(crate) fn name(text: &str) -> Name {
    Name::new("a name", text).unwrap()
}

pub(crate) fn value() -> Value {
    Value { room: 0, position: [1.0, 2.0, 3.0], payload: b"hi"[..].into(), born: Time::default() }
}

pub(crate) fn about(id: &str, owner: &str) -> std::sync::Arc<About> {
    About { id: name(id), owner: Owner::Member(name(owner)), stays: false }.into()
}

pub(crate) fn event(topic: &str, to: Audience) -> Event {
    let (from, topic, data) = (Some(name("eve")), name(topic), b"hi"[..].into());
    Event { from, serial: 9, to, topic, data, born: Time::default() }
}

pub(crate) fn parcels() -> [Parcel; 7] {
    let parts = [
        Part::Offer { name: "notes".into(), size: 2 },
        Part::Received { bytes: 0 },
        Part::Chunk { offset: 0, data: b"hi"[..].into() },
        Part::End { sha256: [7; 32] },
        Part::Stored,
        Part::Probe,
        Part::Abort { why: "no".into() },
    ];
    parts.map(|part| Parcel { from: name("eve"), to: name("ada"), transfer: 9, part })
}

pub(super) fn register(router: u8) -> Record {
    Record::Register { name: name("rogue"), token: token(router) }
}

pub(super) fn login(router: u8, is_observer: bool) -> Record {
    let credential = Secret(b"pw"[..].into());
    Record::Login(Application {
        name: name("eve"),
        visit: VISIT,
        token: token(router),
        credential,
        is_observer,
    })
}

pub(super) fn welcome() -> Record {
    let (plan, vetted_topics) = (map().plan().clone(), vec![name(VETTED)]);
    Record::Welcome(Rules { plan, quota: Quota::new(), vetted_topics, keys: vec![[7; 32]] }.into())
}

pub(super) fn shows() -> [Record; 2] {
    let show =
        |slot, id| Record::Show { slot, about: about(id, "eve"), version: 0, value: value() };
    [show(0, "@eve"), show(1, "hat")]
}

/// Every other record, each to follow a greeting and the [`shows`].
pub(super) fn records() -> Vec<Record> {
    let (ada, eve, refusal) =
        (|| name("ada"), || name("eve"), || RefusalKind::Denied.because("no"));
    let report = RelayStats { name: "rogue".into(), members: 1, ..RelayStats::default() };
    let handed = about("hat", "ada");
    vec![
        Record::Pin { slot: 1, version: 3, value: value() },
        Record::Show { slot: 1, about: handed.clone(), version: 1, value: value() },
        Record::Hide { slot: 1 },
        Record::Event(event("chat", Audience::room("a"))),
        Record::Event(event("chat", Audience::group("red"))),
        Record::Event(event(VETTED, Audience::member("ada"))),
        Record::Logout { member: eve(), visit: VISIT },
        Record::Away { member: eve(), is_away: true },
        Record::Watch { rooms: vec![0, 1] },
        Record::Group { group: name("red"), is_in: true },
        Record::Sync,
        Record::HandOver { from: Some(eve()), id: name("hat"), to: Some(ada()) },
        Record::Report(vec![report]),
        Record::Dismiss { member: ada(), visit: None, refusal: refusal() },
        Record::Synced,
        Record::Revoke { member: ada(), id: name("ball") },
        Record::Refused { member: ada(), refusal: refusal() },
        Record::Verdict { member: ada(), serial: 9, has_passed: true },
        Record::Isolated,
        Record::Rejoined { missed_events: true },
        Record::Subscribe { stream: StreamName::new("ada", "mic").unwrap(), is_on: true },
        Record::Adopt { about: handed, value: value(), giver: Some(eve()) },
        Record::Discard { id: name("ball") },
        Record::Keys(vec![[7; 32]]),
    ]
}
