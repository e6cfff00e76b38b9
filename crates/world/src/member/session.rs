//! A member's life from one connection to the next, and what it hears on each.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use freshwire::{Channel, SendError};

use super::Update;
use super::bell::Bell;
use super::builder::Start;
use super::files::Files;
use super::holdings::Holdings;
use super::media::stream_update;
use super::view::{Senders, View};
use crate::clock::Time;
use crate::dial::{Dial, Dialled, Search};
use crate::link::{Feed, Incoming, Link, Violation};
use crate::name::Name;
use crate::object::Owner;
use crate::quota::Allowance;
use crate::stream_name::StreamName;
use crate::token::random;
use crate::wire::{Application, Record, Rules, Secret, Slot, Visit};
use crate::{Error, Map, Object, Quota, Refusal, RefusalKind};

const REDIAL_PAUSE: Duration = Duration::from_millis(300);
/// A name is free again once its last holder has been silent for 2 s, as after a crash.
const NAME_PATIENCE: Duration = Duration::from_secs(4);

pub(super) struct Identity {
    pub(super) name: Name,
    pub(super) credential: Vec<u8>,
    pub(super) start: Start,
    pub(super) payload: Vec<u8>,
}

/// What the last welcome said.
pub(super) struct Terms {
    pub(super) map: Arc<Map>,
    pub(super) quota: Quota,
    pub(super) allowance: Allowance,
}

pub(super) struct Connection {
    pub(super) link: Link,
    ticket: usize,
    is_admitted: bool,
}

pub(super) struct Session {
    pub(super) identity: Identity,
    pub(super) avatar: Name,
    visit: Visit,
    dial: Box<dyn Dial>,
    /// Until the first login, the time left for it.
    first_deadline: Option<Time>,
    name_refused_since: Option<Time>,
    connection: Option<Connection>,
    ended: Option<Error>,
    bell: Arc<Bell>,
    waker: Waker,
    /// Updates that were made together with an earlier one.
    pending: VecDeque<Update>,
    pub(super) terms: Option<Terms>,
    pub(super) holdings: Holdings,
    pub(super) view: View,
    senders: Senders,
    pub(super) groups: BTreeSet<Name>,
    pub(super) watched: Vec<String>,
    pub(super) subscriptions: BTreeSet<StreamName>,
    pub(super) files: Files,
    pub(super) serial: u64,
    scratch: Vec<u8>,
}

impl Session {
    pub(super) fn new(identity: Identity, mut dial: Box<dyn Dial>, timeout: Duration) -> Self {
        dial.start(Search { timeout: Some(timeout), ..Search::default() });
        let bell = Arc::<Bell>::default();
        Self {
            avatar: identity.name.avatar(),
            files: Files::new(identity.name.clone()),
            subscriptions: BTreeSet::new(),
            identity,
            visit: Visit { secret: Secret(random()), attempt: 0 },
            dial,
            first_deadline: Some(Time::now() + timeout),
            name_refused_since: None,
            connection: None,
            ended: None,
            waker: bell.clone().into(),
            bell,
            pending: VecDeque::new(),
            terms: None,
            holdings: Holdings::default(),
            view: View::default(),
            senders: Senders::default(),
            groups: BTreeSet::new(),
            watched: Vec::new(),
            serial: random(),
            scratch: Vec::new(),
        }
    }

    pub(super) fn name(&self) -> &Name {
        &self.identity.name
    }

    pub(super) fn map(&self) -> Option<Arc<Map>> {
        self.terms.as_ref().map(|terms| terms.map.clone())
    }

    /// The terms, unless the member has ended or has never been welcomed.
    pub(super) fn terms(&mut self) -> Result<&mut Terms, Error> {
        match &self.ended {
            Some(error) => Err(error.clone()),
            None => self.terms.as_mut().ok_or(Error::Disconnected),
        }
    }

    /// The holdings, with the link if the member is logged in.
    pub(super) fn parts(&mut self) -> (&mut Holdings, Option<&mut Link>) {
        let admitted = self.connection.as_mut().filter(|connection| connection.is_admitted);
        (&mut self.holdings, admitted.map(|connection| &mut connection.link))
    }

    pub(super) fn change<T>(
        &mut self,
        change: impl FnOnce(&mut Holdings, Option<&mut Feed>) -> T,
    ) -> T {
        let (holdings, link) = self.parts();
        change(holdings, link.map(|link| &mut link.feed))
    }

    /// Adds a record to the log, if the member is logged in.
    pub(super) fn tell(&mut self, record: &Record) {
        self.parts().1.into_iter().for_each(|link| link.feed.log.push(record, Time::now()));
    }

    /// Sends what has changed. Receiving finds out if the channel has ended.
    pub(super) fn flush(&mut self) {
        let Some(Connection { link, .. }) = &mut self.connection else { return };
        match link.flush(|key| self.holdings.replica(key), &mut self.scratch) {
            Ok(_) => link.wake_for_room(&self.waker),
            Err(SendError::Closed(_)) => {}
            Err(error) => link.channel.abort(&error.to_string()),
        }
    }

    /// Sends the parcels that the transfers have made, and hands over their news.
    pub(super) fn serve_files(&mut self) {
        self.files.tend(&self.waker);
        self.pending.extend(self.files.news.drain(..).map(|news| Update::File(news.into())));
        let parcels = std::mem::take(&mut self.files.parcels);
        if let Some(link) = self.parts().1.filter(|_| !parcels.is_empty()) {
            parcels.iter().for_each(|parcel| _ = link.post(parcel)); // the windows keep room for these
            self.flush();
        }
    }

    pub(super) fn wake(&self) {
        self.waker.wake_by_ref();
    }

    /// Runs `look`. If it finds nothing, `waker` is woken when it may.
    #[inline]
    pub(super) fn look<T>(
        &mut self,
        waker: &Waker,
        mut look: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if self.connection.as_ref().is_none_or(|connection| connection.link.intake.is_empty()) {
            self.bell.listen(waker);
            return look(self);
        }
        look(self).or_else(|| {
            self.bell.listen(waker);
            look(self)
        })
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<Result<Update, Error>> {
        loop {
            if let Some(update) = self.pending.pop_front() {
                return Some(Ok(update));
            }
            match self.step() {
                Poll::Ready(Some(update)) => return Some(Ok(update)),
                Poll::Ready(None) => {}
                Poll::Pending => return self.ended.clone().map(Err),
            }
        }
    }

    /// Goes on until the first login has ended, one way or the other.
    pub(super) fn admission(&mut self) -> Option<Result<(), Error>> {
        while self.first_deadline.is_some() && self.ended.is_none() {
            let Poll::Ready(update) = self.step() else { break };
            self.pending.extend(update);
        }
        self.ended.clone().map(Err).or(self.first_deadline.is_none().then_some(Ok(())))
    }

    /// Handles one thing. The view changes only as far as the update that this gives.
    #[inline]
    fn step(&mut self) -> Poll<Option<Update>> {
        if let Some(Connection { link, .. }) = &mut self.connection {
            let outcome = match link.intake.next() {
                Some(incoming) => self.hear(incoming),
                None => match link.channel.poll_recv(&mut Context::from_waker(&self.waker)) {
                    Poll::Ready(Ok(message)) => link.intake.take(message).map(|_| None),
                    Poll::Ready(Err(closed)) => {
                        tracing::debug!(member = %self.identity.name, %closed, "disconnected");
                        self.redial();
                        Ok(None)
                    }
                    Poll::Pending => {
                        link.wake_for_room(&self.waker);
                        if !self.files.is_idle() {
                            self.serve_files();
                        }
                        return self.poll_dial();
                    }
                },
            };
            return Poll::Ready(outcome.unwrap_or_else(|violation| {
                self.end(RefusalKind::Other.because(violation.to_string()).into());
                None
            }));
        }
        self.poll_dial()
    }

    fn poll_dial(&mut self) -> Poll<Option<Update>> {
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
        }
        Some(connection.ticket)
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

    /// Ends the member, and returns its channel for closing.
    pub(super) fn leave(&mut self) -> Result<Channel, Error> {
        self.hand_log_over();
        let connection = self.connection.take().filter(|connection| connection.is_admitted);
        let before = self.ended.clone().unwrap_or(Error::Disconnected);
        self.end(Error::Closed);
        connection.map(|connection| connection.link.channel).ok_or(before)
    }

    #[inline]
    fn hear(&mut self, incoming: Incoming) -> Result<Option<Update>, Violation> {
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
        let is_known =
            self.terms.as_ref().is_some_and(|terms| object.room() < terms.map.rooms().len());
        if is_known { Ok(()) } else { Err(Violation("a room is not on the map")) }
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
            Record::Welcome(rules) => self.adopt(*rules)?,
            Record::Admit { .. } => self.settle_in(),
            Record::Dismiss { refusal, .. } => self.take_dismissal(refusal),
            Record::Synced => self.pending.push_back(Update::Synced),
            Record::Revoke { id, .. } => self.give_up(&id),
            Record::Refused { refusal, .. } => self.pending.push_back(Update::Refused(refusal)),
            Record::Isolated => self.pending.push_back(Update::Isolated),
            Record::Rejoined { missed_events } => {
                self.pending.push_back(Update::Rejoined { missed_events })
            }
            _ => return Err(Violation("a record is out of place")),
        }
        Ok(None)
    }

    fn adopt(&mut self, Rules { plan, quota, .. }: Rules) -> Result<(), Violation> {
        let map = Map::new(plan).ok_or(Violation("the map is broken"))?.into();
        self.terms = Some(Terms { map, quota, allowance: Allowance::strict(&quota) });
        Ok(())
    }

    fn settle_in(&mut self) {
        if let Err(error) = self.find_places() {
            return self.end(error);
        }
        let Some(connection) = &mut self.connection else { return };
        connection.is_admitted = true;
        (self.first_deadline, self.name_refused_since) = (None, None);
        self.pending.push_back(Update::Connected);
        self.send_everything();
    }

    fn take_dismissal(&mut self, refusal: Refusal) {
        let is_waiting = refusal.kind() == RefusalKind::NameTaken
            && self.name_refused_since.get_or_insert_with(Time::now).elapsed() < NAME_PATIENCE
            && self.first_deadline.is_none_or(|deadline| Time::now() + REDIAL_PAUSE < deadline);
        if is_waiting { self.redial() } else { self.end(refusal.into()) }
    }
}
