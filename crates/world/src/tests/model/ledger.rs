//! All that was sent, and what its receivers must find.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;

use freshwire::{Call, Command};

use crate::{Audience, Event, Hooks, Object, Position, World};

pub(super) const VETTED: &str = "vetted";

/// One life of one member, or with 0 the hub.
pub(super) type Run = usize;

#[derive(Default)]
pub(super) struct Ledger {
    /// Counts all that happens, and so orders it.
    clock: usize,
    /// The events and commands, by the moment at which each was sent. That is also its data.
    pub(super) messages: BTreeMap<usize, Message>,
    pub(super) calls: Vec<(usize, Call)>,
    /// For each run, when it was last told that events may have been lost.
    pub(super) notices: BTreeMap<Run, usize>,
    /// For each receiver and sender, the last message.
    last: BTreeMap<(Run, Run), usize>,
    /// The names of members who have gone, and whose ghosts a relay may still hold.
    pub(super) departed: BTreeSet<String>,
    /// The ids that have ever been marked to stay.
    pub(super) may_stay: BTreeSet<String>,
    pub(super) round: Round,
    pub(super) checked: Checked,
}

/// What is forgotten whenever the world is at rest.
#[derive(Default)]
pub(super) struct Round {
    /// Whether there was worse than loss and reordering.
    pub(super) has_faults: bool,
    /// The ids that may have changed hands, so that a sender and the hub may disagree on them.
    pub(super) contested: BTreeSet<String>,
    /// What leavers have left to the hub.
    pub(super) kept: BTreeMap<String, Look>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Checked {
    pub(super) pins: usize,
    pub(super) owed: usize,
}

pub(super) struct Message {
    pub(super) sender: Run,
    pub(super) to: Audience,
    pub(super) is_denied: bool,
    /// The sender's objects at that moment.
    pub(super) pins: BTreeMap<String, Look>,
    /// Those who were certainly in its audience.
    pub(super) owed_to: Vec<Run>,
    pub(super) received_by: BTreeSet<Run>,
}

/// An object's value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Look {
    pub(super) room: usize,
    pub(super) position: Position,
    pub(super) stamp: Option<Stamp>,
    pub(super) stays: bool,
}

/// What a payload says: who wrote it, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    pub(super) writer: Run,
    pub(super) moment: usize,
}

impl Look {
    pub(super) fn of(object: &Object) -> Self {
        let stamp = postcard::from_bytes(object.payload()).ok();
        Self {
            room: object.room(),
            position: object.position(),
            stamp: stamp.map(|(writer, moment)| Stamp { writer, moment }),
            stays: object.stays(),
        }
    }
}

pub(super) fn looks<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeMap<String, Look> {
    objects.into_iter().map(|object| (object.id().into(), Look::of(object))).collect()
}

/// Any member may claim these and hand them over. Every other id has its one owner's name in it.
pub(super) fn is_shared(id: &str) -> bool {
    id.starts_with("shared")
}

/// A message, with what its receiver saw at that moment.
pub(super) struct Delivery {
    pub(super) sender: Option<String>,
    pub(super) data: Vec<u8>,
    pub(super) seen: Vec<Object>,
}

impl Ledger {
    pub(super) fn now(&mut self) -> usize {
        self.clock += 1;
        self.clock
    }

    pub(super) fn take_at_hub(&mut self, delivery: Delivery) {
        assert_eq!(self.take(0, &delivery).to, Audience::Hub);
    }

    /// Checks that a message is new, in order, allowed, and has come with the state that it pins.
    pub(super) fn take(&mut self, receiver: Run, delivery: &Delivery) -> &Message {
        let sent = moment_in(&delivery.data);
        let message = self.messages.get_mut(&sent).expect("it came after the world was at rest");
        let what = format!("message {sent} from {:?} at run {receiver}", delivery.sender);
        assert!(!message.is_denied, "{what} did not pass the vetting");
        assert!(message.received_by.insert(receiver), "{what} came twice");
        let last = self.last.insert((receiver, message.sender), sent);
        assert!(last < Some(sent), "{what} came after {last:?}");

        for object in delivery.seen.iter().filter(|o| o.owner() == delivery.sender.as_deref()) {
            let is_kept = object.owner().is_none() && !object.id().starts_with("hub");
            if !is_kept && !self.round.contested.contains(object.id()) {
                let id = object.id();
                assert_eq!(Some(&Look::of(object)), message.pins.get(id), "{id} at {what}");
                self.checked.pins += 1;
            }
        }
        message
    }
}

pub(super) fn moment_in(data: &[u8]) -> usize {
    postcard::from_bytes(data).unwrap()
}

pub(super) fn is_denied(moment: usize) -> bool {
    moment.is_multiple_of(3)
}

/// The hub's application, which reports all that it gets.
pub(super) struct Witness(pub(super) mpsc::Sender<Delivery>);

impl Witness {
    fn report(&self, world: &World, sender: Option<&str>, data: &[u8]) {
        let (sender, seen) = (sender.map(Into::into), world.objects().cloned().collect());
        self.0.send(Delivery { sender, data: data.into(), seen }).unwrap();
    }
}

impl Hooks for Witness {
    fn vetted_topics(&self) -> Vec<String> {
        vec![VETTED.into()]
    }

    fn vet(&mut self, _: &World, event: &Event) -> Result<(), String> {
        if is_denied(moment_in(event.data())) { Err("no".into()) } else { Ok(()) }
    }

    fn event(&mut self, world: &mut World, event: Event) {
        self.report(world, event.sender(), event.data());
    }

    fn command(&mut self, world: &mut World, member: &str, command: Command) {
        self.report(world, Some(member), command.data());
        echo(command);
    }
}

pub(super) fn echo(command: Command) {
    let data = command.data().to_vec();
    let _ = command.try_reply(&data); // its link may have ended
}
