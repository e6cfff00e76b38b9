//! Records a world, as an observer of all its rooms.

use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire_world::{Member, Update};

use super::{Ending, FAREWELL, LOOK_EVERY, Take};
use crate::recording::{Audience, Entry};

pub(super) fn record(member: &Member, take: &mut Take) -> Result<Ending> {
    let mut stopped = None;
    loop {
        if take.is_over()? {
            stopped.get_or_insert_with(Instant::now);
        }
        // What has arrived by the end is still recorded, unless more comes all the time.
        match member.recv_timeout(if stopped.is_some() { Duration::ZERO } else { LOOK_EVERY }) {
            Ok(Some(update)) => {
                if let Some((entry, age)) = entry(member, update) {
                    take.writer.write(&entry, age)?;
                }
                if stopped.is_some_and(|since| since.elapsed() > FAREWELL) {
                    break;
                }
            }
            Ok(None) if stopped.is_some() => break,
            Ok(None) => {}
            Err(error) => return Ok(Some((error.to_string(), false))),
        }
    }
    // An observer has sent nothing that could be lost.
    let _ = member.close(FAREWELL);
    Ok(None)
}

/// With its age.
fn entry(member: &Member, update: Update) -> Option<(Entry, Duration)> {
    let notice = match update {
        Update::Entered(object) | Update::Changed(object) => {
            let entry = Entry::Object {
                id: object.id().into(),
                owner: object.owner().map(Into::into),
                room: member.map()?.rooms().get(object.room())?.name().into(),
                position: object.position(),
                stays: object.stays(),
                data: object.payload().into(),
            };
            return Some((entry, object.age()));
        }
        Update::Event(event) => {
            let entry = Entry::WorldEvent {
                sender: event.sender().map(Into::into),
                audience: audience(event.audience())?,
                topic: event.topic().into(),
                data: event.data().into(),
            };
            return Some((entry, event.age()));
        }
        Update::Left(object) => Entry::Left { id: object.id().into() },
        Update::Synced => Entry::Synced,
        Update::Disconnected => {
            status!("the connection has ended; looking for another");
            Entry::Reset { cause: "the connection ended".into() }
        }
        Update::Unreachable => Entry::Unreachable,
        Update::Connected | Update::Reachable => Entry::Reachable,
        Update::Isolated => Entry::Isolated,
        Update::Rejoined { missed_events, .. } => Entry::Rejoined { missed_events },
        Update::Command { command, .. } => {
            command.decline();
            return None;
        }
        Update::Refused(refusal) => {
            status!("{refusal}");
            return None;
        }
        _ => return None,
    };
    Some((notice, Duration::ZERO))
}

fn audience(audience: &freshwire_world::Audience) -> Option<Audience> {
    use freshwire_world::Audience::{Everyone, Group, Members, Room};
    Some(match audience {
        Everyone => Audience::Everyone,
        Room(room) => Audience::Room([room.clone()]),
        Group(group) => Audience::Group([group.clone()]),
        Members(names) => Audience::Members(names.clone()),
        _ => return None,
    })
}
