//! Admits subscribers and sees them off, on the driver, with no help from the application.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use freshwire_proto::{CloseReason, Time};

use super::SubscriberId;
use super::fan_out::FanOut;
use super::inbox::Inbox;
use super::subscriber::Subscriber;
use crate::driver::{Timer, waker_fn};
use crate::link::Topic;
use crate::shared::Shared;
use crate::stream::{OpenError, Source, WeakSource};
use crate::sync::Mutex;
use crate::{Channel, Listener};

pub(super) struct Reception {
    me: Weak<Self>,
    fan_out: Arc<FanOut>,
    inbox: Arc<Inbox>,
    /// Held throughout an admission, and locked before any lock of the fan-out or the inbox.
    door: Mutex<Door>,
    /// The subscribers that have not been seen off. Nothing is locked after it.
    roster: Mutex<BTreeMap<SubscriberId, Arc<Shared>>>,
    /// Those of them whose channels have ended.
    leavers: Mutex<Vec<SubscriberId>>,
    /// Leads to [`Reception::attend`].
    timer: Timer,
    /// Sets the timer, since a listener may wake it on any thread.
    bell: Waker,
}

struct Door {
    /// `None` once the publisher has closed.
    listener: Option<Listener>,
    is_open: bool,
    last_id: u64,
    streams: Vec<WeakSource>,
}

impl Reception {
    pub(super) fn new(listener: Listener, fan_out: Arc<FanOut>, inbox: Arc<Inbox>) -> Arc<Self> {
        Arc::new_cyclic(|me: &Weak<Self>| {
            let calling = |work: fn(&Self)| {
                let me = me.clone();
                waker_fn(move || me.upgrade().iter().for_each(|me| work(me)))
            };
            let timer = listener.driver().timer(calling(Self::attend));
            let door =
                Door { listener: Some(listener), is_open: false, last_id: 0, streams: Vec::new() };
            Self {
                me: me.clone(),
                fan_out,
                inbox,
                door: Mutex::new(door),
                roster: Mutex::default(),
                leavers: Mutex::default(),
                timer,
                bell: calling(Self::call),
            }
        })
    }

    /// Begins to admit subscribers.
    pub(super) fn open(&self) {
        self.door.lock().is_open = true;
        self.call();
    }

    /// Frees the listener's name, after admitting those who have connected.
    pub(super) fn close(&self) {
        let mut door = self.door.lock();
        while self.admit_next(&mut door) {}
        let listener = door.listener.take();
        drop((door, listener));
    }

    /// The subscribers, oldest first. Some may have ended a moment ago.
    pub(super) fn roster(&self) -> Vec<(SubscriberId, Arc<Shared>)> {
        self.roster.lock().iter().map(|(&id, channel)| (id, Arc::clone(channel))).collect()
    }

    pub(super) fn channel(&self, id: SubscriberId) -> Option<Arc<Shared>> {
        self.roster.lock().get(&id).cloned()
    }

    /// Offers a stream to every subscriber that wants it, now and while the stream lasts.
    pub(super) fn add_stream(&self, source: &Source) {
        let mut door = self.door.lock();
        door.streams.retain(|stream| stream.upgrade().is_some());
        door.streams.push(source.downgrade());
        self.roster().iter().for_each(|(_, channel)| offer(source, channel));
    }

    fn call(&self) {
        self.timer.set(Time::ZERO);
    }

    /// Admits one subscriber a turn, so that a crowd does not hold up the driver.
    fn attend(&self) {
        let leavers = std::mem::take(&mut *self.leavers.lock());
        leavers.into_iter().for_each(|id| self.see_off(id));
        if self.admit_next(&mut self.door.lock()) {
            self.call();
        }
    }

    fn admit_next(&self, door: &mut Door) -> bool {
        let listener = door.listener.as_ref().filter(|_| door.is_open);
        let channel = listener.and_then(|listener| listener.take_or_watch(&self.bell));
        channel.map(|channel| self.admit(channel, door)).is_some()
    }

    fn admit(&self, channel: Channel, door: &mut Door) {
        door.last_id += 1;
        let id = SubscriberId(door.last_id);
        let (sender, receiver) = channel.split();
        let channel = Arc::clone(&sender.shared);
        door.streams.iter().filter_map(WeakSource::upgrade).for_each(|it| offer(&it, &channel));
        self.fan_out.add(Subscriber::new(id, sender, self.fan_out.limits), || {
            self.roster.lock().insert(id, Arc::clone(&channel));
        });
        self.inbox.add(id, receiver);
        let (channel, reception) = (Arc::downgrade(&channel), self.me.clone());
        Arc::new(Lookout { id, channel, reception }).wake();
    }

    fn see_off(&self, id: SubscriberId) {
        let channel = self.roster.lock().remove(&id);
        channel.inspect(|channel| channel.give_up_seat());
        drop(self.fan_out.remove(id));
        self.inbox.depart(id);
    }
}

/// A subscriber is never left to wait for a stream that will not come.
fn offer(source: &Source, channel: &Shared) {
    let name = source.info().name();
    if !channel.interest.has_stream(name) {
        return;
    }
    match source.offer(&**channel.link) {
        Ok(_) | Err(OpenError::Ended(_)) => {}
        Err(error) => {
            let reason = format!("the publisher cannot give it the stream {name:?}: {error}");
            channel.link.abort(CloseReason::Aborted(reason));
        }
    }
}

/// Watches for the end of one subscriber's channel.
struct Lookout {
    id: SubscriberId,
    channel: Weak<Shared>,
    reception: Weak<Reception>,
}

impl Wake for Lookout {
    fn wake(self: Arc<Self>) {
        let Some((channel, reception)) = self.channel.upgrade().zip(self.reception.upgrade())
        else {
            return;
        };
        if channel.closed().is_none() {
            // An ending wakes every topic, and this is the quietest.
            channel.link.watch(Topic::Note, &Arc::clone(&self).into());
        }
        if channel.closed().is_some() {
            reception.leavers.lock().push(self.id);
            reception.call();
        }
    }
}
