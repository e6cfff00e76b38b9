//! Which other hubs there are, and the messages from them. There is no membership to agree on:
//! each pair of hubs meets, and parts, by itself.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Bridge;
use crate::Object;
use crate::backbone::sibling::Sibling;
use crate::backbone::wire::{Body, Header, HubId, Note, Subject, VERSION};
use crate::clock::Time;
use crate::link::Violation;
use crate::object::Value;
use crate::wire::Record;

const HELLO_INTERVAL: Duration = Duration::from_secs(1);
/// Its members then vanish within 5 s of a hub's death, and a NATS server can fail over unnoticed.
const GIVE_UP_AFTER: Duration = Duration::from_secs(4);
/// What may wait for another hub, or for ours. It holds any one note.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
/// A batch of values has a tag for each, and must still fit a message.
const MAX_HUBS: usize = 1024;
const MAX_STRANGERS: usize = 256;
/// The epoch in which a hub that has stopped returns.
const NEVER: u64 = u64::MAX;

impl Bridge {
    pub(in crate::backbone) fn receive(&mut self, message: &[u8]) {
        self.gauges.bytes_received.fetch_add(message.len() as u64, Ordering::Relaxed);
        let Ok((header, rest)) = postcard::take_from_bytes::<Header>(message) else { return };
        if header.version != VERSION {
            return self.shun(header.hub, "speaks another version; run one release on all hubs");
        }
        if header.rules_hash != self.outbox.rules_hash {
            let why = "has another map, quota or vetted topics; give all hubs the same, or this \
                       hub a world of its own";
            return self.shun(header.hub, why);
        }
        if self.siblings.len() >= MAX_HUBS - 1
            && header.hub != self.outbox.hub
            && !self.siblings.contains_key(&header.hub)
        {
            return self.shun(header.hub, "is one more than the 1,024 that a world may have");
        }
        // A stopped hub's last batch may come after its goodbye.
        if header.hub != self.outbox.hub
            && self.next_epochs.get(&header.hub) != Some(&NEVER)
            && let Err(violation) = self.take_message(header, rest)
        {
            self.part(header.hub, &violation);
        }
    }

    fn shun(&mut self, hub: HubId, why: &'static str) {
        if self.strangers.len() >= MAX_STRANGERS {
            self.strangers.clear();
        }
        if self.strangers.insert(hub, why).is_none() {
            tracing::error!(hub = %format_args!("{hub:016x}"), "refusing a hub on the backbone, which {why}");
            self.outbox.publish(Subject::AllHubs, &Body::Hello);
        }
    }

    fn take_message(
        &mut self,
        Header { hub, sent, .. }: Header,
        rest: &[u8],
    ) -> Result<(), Violation> {
        let (body, rest) = postcard::take_from_bytes(rest)?;
        match body {
            Body::Hello if !self.siblings.contains_key(&hub) => self.meet(hub, 0, sent),
            Body::Hello => {}
            Body::Bye => {
                self.part(hub, &"it has stopped");
                self.next_epochs.insert(hub, NEVER);
            }
            Body::Status { epoch, status } => {
                self.sibling_in(hub, epoch, sent)
                    .into_iter()
                    .for_each(|s| s.take_status(sent, status));
            }
            // Left unread, the piece is sent again.
            Body::Trunk { .. } if self.link.feed.backlog_bytes() > MAX_BACKLOG_BYTES => {}
            Body::Trunk { epoch, offset } => {
                let Some(sibling) = self.sibling_in(hub, epoch, sent) else { return Ok(()) };
                sibling.trunk.take_piece(offset, rest);
                sibling.acknowledge_soon();
                return self.read_trunk(hub);
            }
            Body::Values { tags } => {
                let Some(&tag) = tags.iter().find(|tag| tag.hub == self.outbox.hub) else {
                    return Ok(());
                };
                if self.sibling_in(hub, tag.epoch, sent).is_some() {
                    return self.take_batch(hub, tag, sent, rest);
                }
            }
        }
        Ok(())
    }

    /// `None` if the message is left over from an earlier epoch.
    fn sibling_in(&mut self, hub: HubId, epoch: u64, sent: i64) -> Option<&mut Sibling> {
        if self.siblings.get(&hub).is_some_and(|sibling| sibling.epoch < epoch) {
            self.part(hub, &"it had given this hub up");
        }
        if !self.siblings.contains_key(&hub) {
            self.meet(hub, epoch, sent);
        }
        let sibling = self.siblings.get_mut(&hub).filter(|sibling| sibling.epoch == epoch)?;
        sibling.heard = Time::now();
        Some(sibling)
    }

    fn meet(&mut self, hub: HubId, epoch: u64, sent: i64) {
        let epoch = epoch.max(self.next_epochs.remove(&hub).unwrap_or(0));
        tracing::info!(hub = %format_args!("{hub:016x}"), "met a hub");
        self.has_missed_events |= epoch > 0;
        let mut sibling = Sibling::new(epoch, sent, self.syncs_answered);
        self.own_claims().for_each(|claim| sibling.tell(&claim));
        self.groups
            .iter()
            .for_each(|group| sibling.tell(&Note::Group { group: group.clone(), is_in: true }));
        sibling.tell_watched(&self.watched);
        sibling.tell(&Note::Sync(self.syncs_asked));
        self.siblings.insert(hub, sibling);
        self.gauges.hubs.store(self.siblings.len() as u64, Ordering::Relaxed);
    }

    fn part(&mut self, hub: HubId, why: &dyn std::fmt::Display) {
        let Some(sibling) = self.siblings.remove(&hub) else { return };
        tracing::warn!(hub = %format_args!("{hub:016x}"), %why, "a hub has gone");
        self.next_epochs.insert(hub, sibling.epoch.saturating_add(1));
        self.has_missed_events |= !self.is_connected;
        self.gauges.hubs.store(self.siblings.len() as u64, Ordering::Relaxed);
        // If it did get one, the two claims are settled when the hubs meet again.
        for Object { about, value } in sibling.unconfirmed_grants() {
            self.tell_hub(&Record::Adopt { about, value, giver: None });
        }
        sibling.imports.into_values().for_each(|(key, _)| self.drop_import(hub, key));
        self.forget_claims_of(hub);
    }

    fn read_trunk(&mut self, hub: HubId) -> Result<(), Violation> {
        while let Some(sibling) = self.siblings.get_mut(&hub) {
            let Some((born, note)) = sibling.trunk.next_note() else {
                if sibling.trunk.unread_bytes() > MAX_BACKLOG_BYTES {
                    return Err(Violation("a note has no end"));
                }
                return self.release_batches(hub);
            };
            if note.first() >= Some(&Record::FIRST_OPTIONAL) {
                continue;
            }
            let (note, born) = (postcard::from_bytes(note)?, sibling.offset.ours(born));
            self.take_note(hub, note, born.min(Time::now()))?;
        }
        Ok(())
    }

    fn take_note(&mut self, hub: HubId, note: Note, born: Time) -> Result<(), Violation> {
        let Some(sibling) = self.siblings.get_mut(&hub) else { return Ok(()) };
        match note {
            Note::Claim { id, rank, holder } => self.take_claim(hub, id, rank, holder),
            Note::Release { id } => self.drop_claim(hub, &id),
            Note::Show { number, about, version, value } => {
                return self.show_import(hub, number, about, version, Value { born, ..value });
            }
            Note::Pin { number, version, value } => {
                return self.change_import(hub, number, version, Value { born, ..value });
            }
            Note::Hide { number } => {
                sibling
                    .imports
                    .remove(&number)
                    .into_iter()
                    .for_each(|(key, _)| self.drop_import(hub, key));
            }
            Note::Grant { about, value, giver } => {
                self.tell_hub(&Record::Adopt { about, value, giver })
            }
            Note::Watch { rooms } => {
                sibling.next_status = sibling.heard; // it waits for that to unsubscribe
                return self.serve_rooms(hub, rooms);
            }
            Note::Group { group, is_in: true } => _ = sibling.groups.insert(group),
            Note::Group { group, is_in: false } => _ = sibling.groups.remove(&group),
            Note::Sync(count) => sibling.tell(&Note::Synced(count)),
            Note::Synced(count) => sibling.synced = count,
            Note::Resend => self.resend(hub),
            Note::Event(event) => self.import_event(event, born),
            Note::Parcel(parcel) => _ = self.link.post(&parcel),
            Note::Call { call, from, to, data, timeout } => {
                self.import_command(hub, call, (from, to), &data, born, timeout);
            }
            Note::Cancel { call } => _ = sibling.calls.remove(&call),
            Note::Outcome { call, outcome } => {
                sibling
                    .commands
                    .remove(&call)
                    .into_iter()
                    .for_each(|command| outcome.answer(*command));
            }
        }
        Ok(())
    }

    pub(super) fn do_chores(&mut self, now: Time) {
        if now >= self.next_hello {
            self.next_hello = now + HELLO_INTERVAL;
            self.outbox.publish(Subject::AllHubs, &Body::Hello);
        }
        let verdict = |sibling: &Sibling| match now - sibling.heard > GIVE_UP_AFTER {
            true => Some("it is silent"),
            false => (sibling.trunk.backlog_bytes() > MAX_BACKLOG_BYTES)
                .then_some("it is too far behind"),
        };
        let lost: Vec<_> =
            self.siblings.iter().filter_map(|(&hub, s)| Some((hub, verdict(s)?))).collect();
        lost.into_iter().for_each(|(hub, why)| self.part(hub, &why));
        self.cancel_abandoned_commands();
    }
}
