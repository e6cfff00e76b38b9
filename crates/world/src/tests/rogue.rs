//! A client that speaks the wire format with none of the library's own checks.

use freshwire::{Channel, Closed};

use super::stage::{Party, Stage, lan};
use crate::clock::Time;
use crate::link::{Incoming, Intake};
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::parcel::Parcel;
use crate::wire::{self, Application, Record, Secret, Slot, Visit};
use crate::{Audience, Event, Position, Refusal};

pub(super) struct Rogue {
    pub(super) channel: Channel,
    token: Option<Secret<String>>,
    intake: Intake,
}

impl Rogue {
    pub(super) fn connect(stage: &mut Stage, router: Party) -> Self {
        let party = stage.add(&[router], lan());
        let dialled = stage.connect(party, 0).unwrap();
        Self { channel: dialled.channel, token: dialled.token, intake: Intake::default() }
    }

    /// Logs in as `eve`.
    pub(super) fn member(stage: &mut Stage, router: Party) -> Self {
        let mut rogue = Self::connect(stage, router);
        rogue.log_in(stage);
        rogue
    }

    /// Registers as a relay, with the one member `eve`.
    pub(super) fn relay(stage: &mut Stage, router: Party) -> Self {
        let mut rogue = Self::connect(stage, router);
        rogue.register(name("rogue"));
        rogue.log_in(stage);
        rogue
    }

    pub(super) fn register(&mut self, name: Name) {
        self.say(&Record::Register { name, token: self.token.clone() });
    }

    fn log_in(&mut self, stage: &mut Stage) {
        self.say(&Record::Login(Application { token: self.token.clone(), ..application("eve") }));
        self.until(stage, |record| matches!(record, Record::Admit { .. }).then_some(()));
    }

    pub(super) fn say(&mut self, record: &Record) {
        self.say_bytes(&wire::encode(record));
    }

    /// Sends a batch of one record, unless the channel has ended or is full.
    pub(super) fn say_bytes(&mut self, record: &[u8]) {
        let _ = self.channel.try_send(&wire::encode(&(0_i64, record)));
    }

    pub(super) fn post(&mut self, parcel: &Parcel) {
        let mut lane = self.channel.lane(2, freshwire::Priority::Bulk).unwrap();
        let _ = lane.try_send(&wire::encode(parcel));
    }

    pub(super) fn next(&mut self) -> Result<Option<Record>, Closed> {
        loop {
            match self.intake.next() {
                Some(Incoming::Record(record, _)) => return Ok(Some(*record)),
                Some(_) => {}
                None => match self.channel.try_recv()? {
                    Some(message) => _ = self.intake.take(message).unwrap(),
                    None => return Ok(None),
                },
            }
        }
    }

    #[track_caller]
    pub(super) fn until<T>(
        &mut self,
        stage: &mut Stage,
        wanted: impl Fn(Record) -> Option<T>,
    ) -> T {
        stage.wait(|_| std::iter::from_fn(|| self.next().unwrap()).find_map(&wanted))
    }

    #[track_caller]
    pub(super) fn refusal(&mut self, stage: &mut Stage) -> Refusal {
        self.until(stage, |record| match record {
            Record::Refused { refusal, .. } => Some(refusal),
            _ => None,
        })
    }

    #[track_caller]
    pub(super) fn dismissal(&mut self, stage: &mut Stage) -> Refusal {
        self.until(stage, |record| match record {
            Record::Dismiss { refusal, .. } => Some(refusal),
            _ => None,
        })
    }

    /// Waits until the router has closed the channel, and tells why.
    #[track_caller]
    pub(super) fn closing(&mut self, stage: &mut Stage) -> String {
        stage.wait(|_| self.next().err()).to_string()
    }
}

pub(crate) fn name(text: &str) -> Name {
    Name::new("a name", text).unwrap()
}

pub(crate) fn application(member: &str) -> Application {
    Application {
        name: name(member),
        visit: Visit { secret: Secret(7), attempt: 1 },
        token: None,
        credential: Secret(b"pw"[..].into()),
        is_observer: false,
    }
}

pub(crate) fn value(room: u16, position: Position, payload: &[u8]) -> Value {
    Value { room, position, payload: payload.into(), born: Time::default() }
}

pub(super) fn show(slot: Slot, id: &str, owner: &str, value: Value) -> Record {
    let about = About { id: name(id), owner: Owner::Member(name(owner)), stays: false }.into();
    Record::Show { slot, about, version: 0, value }
}

pub(crate) fn chat(from: Option<&str>, serial: u64) -> Record {
    let (from, topic, data) = (from.map(name), name("chat"), b"hi"[..].into());
    Record::Event(Event {
        from,
        serial,
        to: Audience::Everyone,
        topic,
        data,
        born: Time::default(),
    })
}
