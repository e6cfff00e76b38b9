//! Turns what a member hears into updates.

use super::Update;
use super::media::stream_update;
use super::session::Session;
use crate::Object;
use crate::dial::Search;
use crate::link::{Incoming, Violation, check_room};
use crate::object::Owner;
use crate::wire::{Record, Slot};

impl Session {
    #[inline]
    pub(super) fn hear(&mut self, incoming: Incoming) -> Result<Option<Update>, Violation> {
        Ok(match incoming {
            Incoming::Changed { slot, object, .. } => {
                self.check_room(&object)?;
                self.view.change(slot, &object).then_some(Update::Changed(object))
            }
            Incoming::Shown { slot, object } => {
                self.check_room(&object)?;
                self.take_shown(slot, object);
                None
            }
            Incoming::Hidden { slot, .. } => self.view.remove_slot(slot).map(Update::Left),
            Incoming::Command { from, command, .. } => Some(Update::Command {
                sender: from.map(|from| from.to_string()),
                command: *command,
            }),
            Incoming::Record(record, _) => return self.obey(*record),
            Incoming::Parcel(parcel) => {
                self.files.take(*parcel);
                self.serve_files();
                None
            }
            Incoming::Stream(reader) => stream_update(reader),
            Incoming::Unreachable => {
                let last = self.connection.as_ref().map(|connection| connection.ticket);
                self.dial.start(Search { last, others_only: true, ..Search::default() });
                self.parts().1.map(|_| Update::Unreachable)
            }
            Incoming::Reachable => {
                self.dial.cancel();
                self.parts().1.map(|_| Update::Reachable)
            }
        })
    }

    #[inline]
    fn check_room(&self, object: &Object) -> Result<(), Violation> {
        check_room(&self.terms.as_ref().ok_or(Violation::OFF_THE_MAP)?.map, object.value.room)
    }

    /// A member is never shown its own objects, unless it has just been given one.
    fn take_shown(&mut self, slot: Slot, object: Object) {
        let (id, owner) = (object.about.id.clone(), &object.about.owner);
        let is_held = self.holdings.get(&id).is_some();
        if is_held && owner.yields_to(self.name()) {
            return;
        }
        if *owner == Owner::Member(self.name().clone()) {
            self.pending.extend(self.view.remove(&id).map(Update::Left));
            self.change(|holdings, feed| holdings.insert(object.clone(), feed));
            self.pending.push_back(Update::Granted(object));
            return self.flush();
        }
        if is_held {
            self.give_up(&id);
        }
        let is_new = self.view.insert(slot, object.clone());
        self.pending.push_back(if is_new {
            Update::Entered(object)
        } else {
            Update::Changed(object)
        });
    }

    pub(super) fn give_up(&mut self, id: &str) {
        let lost = self.change(|holdings, feed| holdings.remove(id, feed));
        self.pending.extend(lost.map(Update::Revoked));
        self.flush();
    }

    fn obey(&mut self, record: Record) -> Result<Option<Update>, Violation> {
        match record {
            Record::Event(event) => {
                return Ok(self.senders.is_new(&event).then_some(Update::Event(event)));
            }
            Record::Welcome(rules) => self.take_rules(*rules)?,
            Record::Admit { .. } => self.settle_in(),
            Record::Dismiss { refusal, .. } => self.take_dismissal(refusal),
            Record::Synced => self.pending.push_back(Update::Synced),
            Record::Revoke { id, .. } => self.give_up(&id),
            Record::Refused { refusal, .. } => self.pending.push_back(Update::Refused(refusal)),
            Record::Isolated => self.pending.push_back(Update::Isolated),
            Record::Rejoined { missed_events } => {
                self.pending.push_back(Update::Rejoined { missed_events })
            }
            _ => return Err(Violation::OUT_OF_PLACE),
        }
        Ok(None)
    }
}
