//! Turns a tab's requests into calls on its member, and the member's updates into notices.

use std::task::{Context, Poll};
use std::time::Duration;

use super::clock::Clock;
use super::commands::Commands;
use super::fault::Fault;
use super::files::Files;
use super::framing::Batch;
use super::messages::{MAX_NUMBER, Notice, Request, Whereabouts};
use crate::{Error, Member, Object, Place, Update};

/// No further update is added to a batch of this size.
const BATCH_BYTES: usize = 64 << 10;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How often open commands and files are looked after.
const TICK: Duration = Duration::from_millis(50);

pub(super) struct Agent {
    member: Member,
    clock: Clock,
    commands: Commands,
    files: Files,
    is_admitted: bool,
    has_left: bool,
}

impl Agent {
    pub(super) fn new(member: Member, clock: Clock) -> Self {
        let (commands, files) = (Commands::default(), Files::new(&member));
        Self { member, clock, commands, files, is_admitted: false, has_left: false }
    }

    pub(super) fn is_admitted(&self) -> bool {
        self.is_admitted
    }

    pub(super) fn has_left(&self) -> bool {
        self.has_left
    }

    /// How long it can do without a turn.
    pub(super) fn patience(&self) -> Duration {
        match self.has_left {
            true => Duration::ZERO,
            false if self.commands.is_idle() && self.files.is_idle() => Duration::MAX,
            false => TICK,
        }
    }

    pub(super) fn obey(&mut self, request: Result<Request, Fault>, data: &[u8], out: &mut Batch) {
        match request.and_then(|request| self.perform(request, data)) {
            Ok(changed) => {
                let object = changed.as_ref().map(|object| self.clock.seen(object));
                out.push(&Notice::Done { error: None, object }, &[]);
            }
            Err(fault) => out.push(&Notice::Done { error: Some(fault), object: None }, &[]),
        }
    }

    /// Returns the object that has changed, if one has.
    fn perform(&mut self, request: Request, data: &[u8]) -> Result<Option<Object>, Fault> {
        let Self { member, commands, files, .. } = self;
        if !self.is_admitted {
            return Err(Error::Disconnected.into());
        }
        match request {
            Request::Avatar { place, has_payload } => {
                match place {
                    Some(place) if has_payload => member.move_with(place.place(), data)?,
                    Some(place) => member.move_to(place.place())?,
                    None => member.set_payload(data)?,
                }
                return Ok(member.object(&format!("@{}", member.name())));
            }
            Request::Put { id, place } => {
                member.put(&id, place.as_ref().map_or(Place::Carried, Whereabouts::place), data)?;
                return Ok(member.object(&id));
            }
            Request::SetStays { id, stays } => {
                member.set_stays(&id, stays)?;
                return Ok(member.object(&id));
            }
            Request::HandOver { id, to } => member.hand_over(&id, to.as_deref())?,
            Request::Remove { id } => member.remove(&id)?,
            Request::Watch { rooms } => member.watch(rooms)?,
            Request::Group { group, is_in: true } => member.join_group(&group)?,
            Request::Group { group, is_in: false } => member.leave_group(&group)?,
            Request::Sync => member.sync()?,
            Request::Send { to, topic } => member.try_send(to.into(), &topic, data)?,
            Request::Command { id, to, deadline } => {
                let timeout = self.clock.until(deadline);
                commands.call(id, || member.try_command(to.as_deref(), data, timeout))?;
            }
            Request::CancelCommand { id } => commands.cancel(id),
            Request::Answer { id, verdict } => commands.answer(id, verdict, data)?,
            Request::SendFile { id, to, name, size } => files.offer(member, id, &to, name, size)?,
            Request::AcceptFile { id } => files.accept(member, id)?,
            Request::CancelFile { id } => files.cancel(member, id)?,
            Request::Chunk { id } => files.pass_on(member, id, data)?,
            Request::Stored { id } => files.confirm(member, id)?,
            Request::Close => {
                self.has_left = true;
                member.close(CLOSE_TIMEOUT)?;
            }
            Request::Login(_) | Request::Credit | Request::Ping { .. } => {
                return Err(Fault::garbled("a record is out of place"));
            }
        }
        Ok(None)
    }

    /// Outcomes need no credit, so that a page can wait for one without receiving.
    pub(super) fn settle_commands(&mut self, context: &mut Context, out: &mut Batch) {
        self.commands.settle(context, out);
    }

    /// Fills a batch with updates. An error means that the member has ended.
    pub(super) fn receive(&mut self, context: &mut Context, out: &mut Batch) -> Result<(), Fault> {
        while out.bytes() < BATCH_BYTES
            && let Poll::Ready(update) = self.member.poll_recv(context)
        {
            self.tell(update?, out);
        }
        self.files.tend(&self.member, out);
        Ok(())
    }

    fn tell(&mut self, update: Update, out: &mut Batch) {
        let clock = self.clock;
        match update {
            Update::Entered(it) => out.push(&Notice::Entered(clock.seen(&it)), it.payload()),
            Update::Changed(it) => out.push(&Notice::Changed(clock.seen(&it)), it.payload()),
            Update::Granted(it) => out.push(&Notice::Granted(clock.seen(&it)), it.payload()),
            Update::Revoked(it) => out.push(&Notice::Revoked(clock.seen(&it)), it.payload()),
            Update::Left(it) => out.push(&Notice::Left { id: it.id() }, &[]),
            Update::Event(event) => {
                let (sender, topic, born) = (event.sender(), event.topic(), clock.ago(event.age()));
                let (serial, audience) =
                    (event.serial & MAX_NUMBER, event.audience().clone().into());
                out.push(&Notice::Event { sender, serial, audience, topic, born }, event.data());
            }
            Update::Command { sender, command } => {
                self.commands.hand_over(sender.as_deref(), command, clock, out);
            }
            Update::Connected => {
                self.is_admitted = true;
                let (Some(map), owned) = (self.member.map(), self.member.owned()) else { return };
                let owned = owned.iter().map(|object| clock.seen(object)).collect();
                let (reach, rooms, doors) = (map.reach(), map.rooms(), map.doors());
                out.push(&Notice::Connected { reach, rooms, doors, owned }, &[]);
            }
            Update::Disconnected => {
                self.files.fail_all("the connection was lost; send it again");
                out.push(&Notice::Disconnected, &[]);
            }
            Update::Refused(refusal) => out.push(&Notice::Refused { error: refusal.into() }, &[]),
            Update::Synced => out.push(&Notice::Synced, &[]),
            Update::Unreachable => out.push(&Notice::Unreachable, &[]),
            Update::Reachable => out.push(&Notice::Reachable, &[]),
            Update::Isolated => out.push(&Notice::Isolated, &[]),
            Update::Rejoined { missed_events } => {
                out.push(&Notice::Rejoined { missed_events }, &[]);
            }
            // Files take another way, and a tab cannot subscribe to streams.
            Update::File(_) | Update::Stream { .. } => {}
        }
    }
}
