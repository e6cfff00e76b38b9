//! A member's state, and the loop that drives it on.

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
use super::view::{Replay, Senders, View};
use crate::clock::Time;
use crate::dial::{Dial, Search};
use crate::link::{Feed, Link, check_room};
use crate::name::Name;
use crate::quota::Allowance;
use crate::stream_name::StreamName;
use crate::token::random;
use crate::wire::{Record, Secret, Visit};
use crate::{Error, Map, Object, Quota, RefusalKind};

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
    pub(super) ticket: usize,
    pub(super) is_admitted: bool,
}

pub(super) struct Session {
    pub(super) identity: Identity,
    pub(super) avatar: Name,
    pub(super) visit: Visit,
    pub(super) dial: Box<dyn Dial>,
    /// Until the first login, when it is given up.
    pub(super) first_deadline: Option<Time>,
    pub(super) name_refused_since: Option<Time>,
    pub(super) connection: Option<Connection>,
    pub(super) ended: Option<Error>,
    pub(super) close_deadline: Option<Time>,
    /// Between two tries to close: the channel, and whether it was given everything.
    pub(super) closing: Option<(Channel, bool)>,
    bell: Arc<Bell>,
    pub(super) waker: Waker,
    /// Updates that were made together with an earlier one.
    pub(super) pending: VecDeque<Update>,
    pub(super) terms: Option<Terms>,
    pub(super) holdings: Holdings,
    pub(super) view: View,
    replay: Option<Replay>,
    pub(super) senders: Senders,
    pub(super) groups: BTreeSet<Name>,
    pub(super) watched: BTreeSet<String>,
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
            close_deadline: None,
            closing: None,
            waker: bell.clone().into(),
            bell,
            pending: VecDeque::new(),
            terms: None,
            holdings: Holdings::default(),
            view: View::default(),
            replay: None,
            senders: Senders::default(),
            groups: BTreeSet::new(),
            watched: BTreeSet::new(),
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

    /// The next update's object, if it is a change that has already been decoded. Most are, and
    /// the way through [`next`](Self::next) would copy each a dozen times.
    #[inline(always)]
    pub(super) fn next_change(&mut self) -> Option<Object> {
        let Self { connection: Some(connection), terms: Some(terms), pending, view, .. } = self
        else {
            return None;
        };
        connection.link.intake.next_change(|slot, object| {
            pending.is_empty()
                && check_room(&terms.map, object.value.room).is_ok()
                && view.change(slot, object)
        })
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<Result<Update, Error>> {
        loop {
            if let Some(update) = self.pending.pop_front() {
                self.replay.take_if(|replay| replay.ends_with(&update));
                return Some(Ok(update));
            }
            match self.step() {
                Poll::Ready(Some(update)) => return Some(Ok(update)),
                Poll::Ready(None) => {}
                Poll::Pending => return self.ended.clone().map(Err),
            }
        }
    }

    /// Goes on until the first snapshot is in view, or the member has ended. The updates are kept.
    pub(super) fn arrival(&mut self) -> Option<Result<(), Error>> {
        while self.ended.is_none() && !matches!(self.pending.back(), Some(Update::Synced)) {
            let Poll::Ready(update) = self.step() else { return self.ended.clone().map(Err) };
            self.pending.extend(update);
        }
        self.replay = Some(Replay::default());
        Some(self.ended.clone().map_or(Ok(()), Err))
    }

    /// Another's object, as the application is to see it now.
    pub(super) fn seen(&self, id: &str) -> Option<&Object> {
        let pinned = self.replay.as_ref().and_then(Replay::pinned);
        pinned.map_or_else(|| self.view.get(id), |objects| objects.get(id))
    }

    pub(super) fn all_seen(&self) -> Vec<Object> {
        match self.replay.as_ref().and_then(Replay::pinned) {
            Some(objects) => objects.values().cloned().collect(),
            None => self.view.objects().cloned().collect(),
        }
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
                        self.take_closing(&closed);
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
}
