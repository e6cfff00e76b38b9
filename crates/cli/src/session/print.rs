//! Writes lines of output.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshwire::{CommandError, Key, Message, Reply, Reset, SubscriberId};
use serde::Serialize;
use serde_json::Value;

use crate::figures::Millis;

/// One JSON object under way, which [`end`](Self::end) completes.
struct Object<'a>(&'a mut Vec<u8>);

impl<'a> Object<'a> {
    fn begin(out: &'a mut Vec<u8>, kind: &str) -> Self {
        out.extend_from_slice(b"{\"kind\":");
        Self(out).value(kind)
    }

    fn value(self, value: impl Serialize) -> Self {
        serde_json::to_writer(&mut *self.0, &value).expect("memory takes any of our values");
        self
    }

    fn field(self, name: &str, value: impl Serialize) -> Self {
        for part in [",\"", name, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
        self.value(value)
    }

    fn optional(self, name: &str, value: Option<impl Serialize>) -> Self {
        value.into_iter().fold(self, |object, value| object.field(name, value))
    }

    fn key(self, key: &Key) -> Self {
        self.optional("key", key.as_integer()).optional("key", key.as_name())
    }

    fn data(self, data: &[u8]) -> Self {
        match str::from_utf8(data) {
            Ok(text) => self.field("data", text),
            Err(_) => self.field("data_base64", BASE64_STANDARD.encode(data)),
        }
    }

    fn lifetime(self, left: Option<Duration>) -> Self {
        self.optional("lifetime_ms", left.map(Millis))
    }

    fn replaced(self, values: u64) -> Self {
        self.optional("replaced", (values > 0).then_some(values))
    }

    fn end(self, lane: u32, age: Duration) {
        self.field("lane", lane).field("age_ms", Millis(age)).0.extend_from_slice(b"}\n");
    }
}

fn reset(out: &mut Vec<u8>, reset: &Reset) {
    let mut object = Object::begin(out, "reset").field("cause", reset.cause().reason().to_string());
    object.0.extend_from_slice(b",\"unacknowledged\":[");
    for (index, event) in reset.unacknowledged().iter().enumerate() {
        object.0.extend((index > 0).then_some(b','));
        // In the form of an input line, so that a script can send it again.
        object = Object::begin(object.0, "event").data(event.data()).field("lane", event.lane());
        object.0.push(b'}');
    }
    object.0.push(b']');
    object.end(0, reset.age());
}

/// Appends the message's line, in which a command has `command_id`. A notice about a lane or the
/// link has none.
pub(super) fn message(out: &mut Vec<u8>, message: &Message, command_id: u64) {
    if let Message::Reset(notice) = message {
        reset(out, notice);
    } else if let Some(object) = describe(out, message, command_id) {
        object.end(message.lane().unwrap_or(0), message.age().unwrap_or_default());
    }
}

/// The same for a publisher's output.
pub(super) fn message_from(
    out: &mut Vec<u8>,
    message: &Message,
    from: SubscriberId,
    command_id: u64,
) {
    if let Some(object) = describe(out, message, command_id) {
        let object = object.field("subscriber", u64::from(from));
        object.end(message.lane().unwrap_or(0), message.age().unwrap_or_default());
    }
}

fn describe<'a>(out: &'a mut Vec<u8>, message: &Message, command_id: u64) -> Option<Object<'a>> {
    Some(match message {
        Message::State(state) => Object::begin(out, "state")
            .key(state.key())
            .data(state.data())
            .lifetime(state.remaining())
            .replaced(state.replaced()),
        Message::Removed(gone) => {
            Object::begin(out, "remove").key(gone.key()).replaced(gone.replaced())
        }
        Message::Stale(stale) => Object::begin(out, "stale").key(stale.key()),
        Message::Event(event) => Object::begin(out, "event").data(event.data()),
        Message::Lossy(unit) => {
            Object::begin(out, "lossy").data(unit.data()).lifetime(unit.remaining())
        }
        Message::Command(command) => Object::begin(out, "command")
            .field("id", command_id)
            .data(command.data())
            .lifetime(Some(command.remaining())),
        Message::Synced => Object::begin(out, "synced"),
        _ => return None,
    })
}

/// Appends the one line in which each of our commands ends.
pub(super) fn outcome(
    out: &mut Vec<u8>,
    id: &Value,
    lane: u32,
    waited: Duration,
    outcome: &Result<Reply, CommandError>,
) {
    let object = Object::begin(out, "reply").field("id", id);
    let object = match outcome {
        Ok(reply) => object.data(reply.data()),
        Err(CommandError::Failed(error)) => {
            object.field("outcome", "failed").field("error", String::from_utf8_lossy(error))
        }
        Err(error @ CommandError::NotRun(_)) => {
            object.field("outcome", "not_run").field("error", error.to_string())
        }
        Err(error) => object.field("outcome", "unknown").field("error", error.to_string()),
    };
    object.end(lane, waited);
}
