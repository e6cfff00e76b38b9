//! One to many.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use freshwire::{PublisherLane, SubscriberId};

use crate::boundary::*;
use crate::inbox::{Inbox, Source};
use crate::listener::{self, Bound, ListenOptions, TokenCheck};
use crate::send::{Parcel, SendOptions};
use crate::status::{NOT_FOUND, Status};

/// Both sides of a handle have it. Only joining a wait set needs the write lock.
#[derive(Clone)]
pub(crate) struct SharedPublisher(Arc<RwLock<freshwire::Publisher>>);

impl SharedPublisher {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, freshwire::Publisher> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, freshwire::Publisher> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sends state, events and frames to any number of subscribers, which are ordinary channels.
/// It sends on lane 0, and never waits for a subscriber.
pub struct Publisher {
    pub(crate) lane_zero: PublisherLane,
    pub(crate) shared: SharedPublisher,
    _token_check: Option<TokenCheck>,
}

impl Object for Publisher {
    const TYPES: &[Type] = &[Type::Publisher];
}

pub(crate) fn find(publisher: &freshwire::Publisher, subscriber: u64) -> Result<SubscriberId> {
    let found = publisher.subscribers().into_iter().find(|&id| u64::from(id) == subscriber);
    found.ok_or_else(|| has_left(subscriber))
}

pub(crate) fn has_left(subscriber: u64) -> Error {
    fail(NOT_FOUND, format_args!("subscriber {subscriber} has left, or never joined"))
}

fn with_subscriber(
    publisher: *mut Publisher,
    subscriber: u64,
    act: impl FnOnce(&freshwire::Publisher, SubscriberId) -> Result,
) -> Result {
    let handle = Id::of(publisher).lock::<Publisher>()?;
    let publisher = handle.shared.read();
    act(&publisher, find(&publisher, subscriber)?)
}

unsafe fn open(
    name: *const c_char,
    options: *const ListenOptions,
    publisher: *mut *mut Publisher,
    from_listener: fn(freshwire::Listener) -> freshwire::Publisher,
) -> Result {
    let out = Out::new(publisher, "publisher")?;
    let Bound { listener, token_check } = listener::bind(name, options)?;
    let publisher = from_listener(listener);
    let lane_zero = PublisherLane::clone(&publisher);
    let shared = SharedPublisher(Arc::new(RwLock::new(publisher)));
    let inbox = Inbox::new(Source::Publisher(shared.clone()));
    let main = Publisher { lane_zero, shared, _token_check: token_check };
    out.put(Id::with_sides(Type::Publisher, main, inbox)?.pointer());
    Ok(())
}

/// Starts publishing under a name. A publisher admits subscribers by itself.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_publisher_bind(
    name: *const c_char,
    options: *const ListenOptions,
    publisher: *mut *mut Publisher,
) -> Status {
    entry(|| open(name, options, publisher, freshwire::Publisher::new))
}

/// Like freshwire_publisher_bind, but subscribers wait until freshwire_publisher_start, so that
/// the first state can be set whole.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_publisher_prepare(
    name: *const c_char,
    options: *const ListenOptions,
    publisher: *mut *mut Publisher,
) -> Status {
    entry(|| open(name, options, publisher, freshwire::Publisher::prepare))
}

/// Begins to admit subscribers, after freshwire_publisher_prepare.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_publisher_start(publisher: *mut Publisher) -> Status {
    entry(|| {
        Id::of(publisher).lock::<Publisher>()?.shared.read().start();
        Ok(())
    })
}

/// Lists the ids of its subscribers, oldest first. They count up from 1, and are never used again.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_publisher_subscribers(
    publisher: *mut Publisher,
    subscribers: *mut u64,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| {
        let count = Out::new(count, "count")?;
        let ids = Id::of(publisher).lock::<Publisher>()?.shared.read().subscribers();
        count.put(ids.len());
        write_all(&ids.into_iter().map(u64::from).collect::<Vec<_>>(), subscribers, capacity)
    })
}

/// Sends an event to one subscriber, in its place on lane 0.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_publisher_send_to(
    publisher: *mut Publisher,
    subscriber: u64,
    data: *const c_void,
    len: usize,
    options: *const SendOptions,
) -> Status {
    entry(|| {
        let event = Parcel::new(data, len, options)?.outgoing();
        with_subscriber(publisher, subscriber, |publisher, id| Ok(publisher.send_to(id, event)?))
    })
}

/// Closes one subscriber's channel behind what has been published, in the background.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_publisher_close_subscriber(
    publisher: *mut Publisher,
    subscriber: u64,
) -> Status {
    entry(|| {
        with_subscriber(publisher, subscriber, |publisher, id| {
            publisher.close_subscriber(id);
            Ok(())
        })
    })
}

/// Ends one subscriber's channel now, and tells it `reason` if it can be reached.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_publisher_abort_subscriber(
    publisher: *mut Publisher,
    subscriber: u64,
    reason: *const c_char,
) -> Status {
    entry(|| {
        with_subscriber(publisher, subscriber, |publisher, id| {
            publisher.abort_subscriber(id, text(reason, "reason")?);
            Ok(())
        })
    })
}
