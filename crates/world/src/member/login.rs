//! A member's life from one connection to the next.

use std::task::Poll;
use std::time::Duration;

use freshwire::{Channel, CloseReason, Closed};

use super::Update;
use super::builder::Start;
use super::session::{Connection, Session, Terms};
use crate::clock::Time;
use crate::dial::{Dialled, Search};
use crate::link::{Link, Violation};
use crate::object::Value;
use crate::quota::Allowance;
use crate::wire::{Application, Record, Rules, Secret};
use crate::{Error, Map, Object, Place, Refusal, RefusalKind};

const REDIAL_PAUSE: Duration = Duration::from_millis(300);
/// A name is free again once its last holder has been silent for 2 s, as after a crash.
const NAME_PATIENCE: Duration = Duration::from_secs(4);

impl Session {
    pub(super) fn poll_dial(&mut self) -> Poll<Option<Update>> {
        match self.dial.poll(&self.waker) {
            Some(Ok(dialled)) => self.log_in(dialled),
            Some(Err(error)) if self.connection.is_none() => self.end(error.into()),
            Some(Err(_)) | None => return Poll::Pending,
        }
        Poll::Ready(None)
    }

    fn log_in(&mut self, Dialled { channel, ticket, token }: Dialled) {
        self.disconnect();
        let Ok(mut link) = Link::new(channel) else { return self.search_again(ticket) };
        self.visit.attempt += 1;
        let application = Application {
            name: self.name().clone(),
            visit: self.visit,
            token,
            credential: Secret(self.identity.credential[..].into()),
            is_observer: matches!(self.identity.start, Start::Observer),
        };
        link.feed.log.push(&Record::Login(application), Time::now());
        self.connection = Some(Connection { link, ticket, is_admitted: false });
        self.flush();
    }

    /// Returns the ticket that was in use.
    fn disconnect(&mut self) -> Option<usize> {
        let connection = self.connection.take()?;
        if connection.is_admitted {
            self.pending.push_back(Update::Disconnected);
            self.pending.extend(self.view.clear().map(Update::Left));
            self.files.abort_all("the connection was lost; send it again");
            self.serve_files();
            self.wake(); // a sender may wait for room on that link
        }
        Some(connection.ticket)
    }

    /// The channel has ended.
    pub(super) fn take_closing(&mut self, closed: &Closed) {
        tracing::debug!(member = %self.identity.name, %closed, "disconnected");
        if *closed.reason() == CloseReason::Lagged {
            let text = "the member fell too far behind to be given every event; receive more \
                        often, or raise the hub's limit on a backlog";
            self.pending.push_back(Update::Refused(RefusalKind::OverQuota.because(text)));
        }
        self.redial();
    }

    fn redial(&mut self) {
        if let Some(ticket) = self.disconnect() {
            self.search_again(ticket);
        }
    }

    fn search_again(&mut self, last: usize) {
        let timeout = self.first_deadline.map(|deadline| deadline - Time::now());
        if timeout.is_some_and(|left| left.is_zero()) {
            return self.end(Error::TimedOut);
        }
        self.dial.start(Search {
            last: Some(last),
            others_only: false,
            pause: REDIAL_PAUSE,
            timeout,
        });
    }

    pub(super) fn end(&mut self, error: Error) {
        self.connection = None;
        self.dial.cancel();
        self.ended.get_or_insert(error);
        self.files.abort_all("the member has left");
        self.serve_files();
        self.wake();
    }

    /// `Some` once the channel has the last values and the whole log.
    pub(super) fn hand_log_over(&mut self) -> Option<()> {
        self.change(|holdings, feed| feed.map(|feed| holdings.pin(feed)));
        self.flush();
        self.parts().1.is_none_or(|link| link.feed.log.is_empty()).then_some(())
    }

    /// The deadline of the first attempt to close.
    pub(super) fn close_by(&mut self, timeout: Duration) -> Time {
        *self.close_deadline.get_or_insert(Time::now() + timeout)
    }

    /// Ends the member. Returns its channel for closing, and whether that was given everything.
    pub(super) fn leave(&mut self) -> Result<(Channel, bool), Error> {
        if let Some(closing) = self.closing.take() {
            return Ok(closing);
        }
        let is_sent = self.hand_log_over().is_some();
        let connection = self.connection.take().filter(|connection| connection.is_admitted);
        let before = self.ended.clone().unwrap_or(Error::Disconnected);
        self.end(Error::Closed);
        connection.map(|connection| (connection.link.channel, is_sent)).ok_or(before)
    }

    pub(super) fn take_rules(&mut self, Rules { plan, quota, .. }: Rules) -> Result<(), Violation> {
        let map = Map::new(plan).ok_or(Violation::BROKEN_MAP)?.into();
        self.terms = Some(Terms { map, quota, allowance: Allowance::strict(&quota) });
        Ok(())
    }

    pub(super) fn settle_in(&mut self) {
        if let Err(error) = self.find_places() {
            return self.end(error);
        }
        let Some(connection) = &mut self.connection else { return };
        connection.is_admitted = true;
        (self.first_deadline, self.name_refused_since) = (None, None);
        self.pending.push_back(Update::Connected);
        self.send_everything();
    }

    pub(super) fn take_dismissal(&mut self, refusal: Refusal) {
        let may_pass = match refusal.kind() {
            RefusalKind::NameTaken => {
                self.name_refused_since.get_or_insert_with(Time::now).elapsed() < NAME_PATIENCE
            }
            RefusalKind::Isolated => true,
            _ => false,
        };
        let has_time = self.first_deadline.is_none_or(|end| Time::now() + REDIAL_PAUSE < end);
        if may_pass && has_time { self.redial() } else { self.end(refusal.into()) }
    }

    /// Fits what the member owns to the map of a new login, which may not be the last one's, and
    /// makes the avatar if there is none.
    fn find_places(&mut self) -> Result<(), Error> {
        let map = self.terms()?.map.clone();
        let first_room = Place::In(map.rooms()[0].name());
        for Object { about, value } in self.holdings.objects().cloned().collect::<Vec<_>>() {
            let place = |place| map.locate(&about.id, place, Some(value.room));
            match place(Place::At(value.position)) {
                Ok((room, _)) => self.holdings.set_value(&about.id, Value { room, ..value }, None),
                Err(_) if about.id == self.avatar => {
                    let (room, position) = place(first_room)?;
                    self.holdings.set_value(&about.id, Value { room, position, ..value }, None);
                }
                Err(_) => self.give_up(&about.id),
            }
        }
        let (start, avatar) = (self.identity.start.clone(), self.avatar.clone());
        let place = match &start {
            _ if self.holdings.get(&avatar).is_some() => return Ok(()),
            Start::Observer => return Ok(()),
            Start::FirstRoom => first_room,
            Start::At(position) => Place::At(*position),
            Start::In(room) => Place::In(room),
            Start::Carried => Place::Carried,
        };
        let spot = self.locate(&avatar, place)?;
        self.set(&avatar, spot, &self.identity.payload.clone())
    }

    /// Tells a new link all that the member has and wants.
    fn send_everything(&mut self) {
        self.change(|holdings, feed| feed.map(|feed| holdings.show_all(feed)));
        for group in self.groups.clone() {
            self.tell(&Record::Group { group, is_in: true });
        }
        for stream in self.subscriptions.clone() {
            self.tell(&Record::Subscribe { stream, is_on: true });
        }
        if let Some(map) = self.map().filter(|_| !self.watched.is_empty()) {
            let rooms = self.watched.iter().filter_map(|name| map.id_of(name).ok()).collect();
            self.tell(&Record::Watch { rooms });
        }
        self.tell(&Record::Sync);
        self.flush();
    }
}
