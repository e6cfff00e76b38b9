//! Sending state, events and lossy units, on a channel, a publisher or a lane.

use std::ffi::{c_char, c_void};
use std::time::Duration;

use freshwire::{Outgoing, PublisherLane, SendError};

use crate::boundary::*;
use crate::channel::Channel;
use crate::library::Handle;
use crate::options;
use crate::publisher::Publisher;
use crate::status::{FULL, Status};

/// Names a piece of state: by UTF-8 text, or by a number if `name` is null. This struct never grows.
/// The name needs no NUL, and a received one has none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Key {
    pub(crate) name: *const c_char,
    pub(crate) name_len: usize,
    pub(crate) number: u64,
}

impl Key {
    #[inline(always)]
    pub(crate) unsafe fn read(self) -> Result<freshwire::Key> {
        if self.name.is_null() && self.name_len == 0 {
            return Ok(self.number.into());
        }
        let name = str::from_utf8(slice(self.name.cast(), self.name_len, "key.name")?);
        Ok(name.map_err(|_| bad_argument("the key's name is not UTF-8"))?.into())
    }

    #[inline(always)]
    pub(crate) fn lent(key: &freshwire::Key) -> Self {
        let (name, name_len) =
            key.as_name().map_or((std::ptr::null(), 0), |name| (name.as_ptr().cast(), name.len()));
        Self { name, name_len, number: key.as_integer().unwrap_or(0) }
    }
}

/// The times that go with a message. Null options mean no lifetime and no age.
#[repr(C)]
pub struct SendOptions {
    size: usize,
    /// State, a lossy unit or a command is never handed over later than this from now. For state
    /// the receiver gets FRESHWIRE_KIND_STALE, also if it holds the value by then.
    /// It has no default: 0 is over at once, so that a time that has run out can be passed on, and
    /// FRESHWIRE_FOREVER has no end. An event has no lifetime, and takes either of those.
    lifetime_ns: i64,
    /// How old the data is already: it was measured earlier, or is being passed on.
    age_ns: i64,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for SendOptions {}

/// One lane of a channel or a publisher. Freeing it leaves the lane open: see freshwire_close.
pub struct Lane(pub(crate) Option<OwnLane>);

pub(crate) enum OwnLane {
    Channel(freshwire::Lane),
    Publisher(PublisherLane),
}

impl Object for Lane {
    const TYPES: &[Type] = &[Type::Lane];
}

/// A turn at whatever sends.
pub(crate) enum Sending {
    Channel(Guard<Channel>),
    Publisher(Guard<Publisher>),
    Lane(Guard<Lane>),
}

pub(crate) enum AnyLane<'a> {
    Channel(&'a mut freshwire::Lane),
    Publisher(&'a PublisherLane),
}

impl Sending {
    #[inline(always)]
    pub(crate) fn lock(sender: *mut Handle) -> Result<Self> {
        match Id::of(sender) {
            id if id.is(Type::Channel) => id.lock().map(Self::Channel),
            id if id.is(Type::Publisher) => id.lock().map(Self::Publisher),
            id if id.is(Type::Lane) => id.lock().map(Self::Lane),
            id => Err(id.refuse(&[Type::Channel, Type::Publisher, Type::Lane])),
        }
    }

    #[inline(always)]
    pub(crate) fn lane(&mut self) -> Result<AnyLane<'_>> {
        match self {
            Self::Channel(channel) => Ok(AnyLane::Channel(&mut channel.0)),
            Self::Publisher(publisher) => Ok(AnyLane::Publisher(&publisher.lane_zero)),
            Self::Lane(lane) => match &mut lane.0 {
                Some(OwnLane::Channel(lane)) => Ok(AnyLane::Channel(lane)),
                Some(OwnLane::Publisher(lane)) => Ok(AnyLane::Publisher(lane)),
                None => Err(SendError::LaneClosed.into()),
            },
        }
    }
}

/// The caller's bytes and times.
#[derive(Clone, Copy)]
pub(crate) struct Parcel<'a> {
    data: &'a [u8],
    lifetime: Option<Duration>,
    age: Option<Duration>,
}

impl<'a> Parcel<'a> {
    #[inline(always)]
    pub(crate) unsafe fn new(
        data: *const c_void,
        len: usize,
        options: *const SendOptions,
    ) -> Result<Self> {
        let (is_given, options) = (!options.is_null(), read(options, "options")?);
        let lifetime =
            is_given.then(|| duration(options.lifetime_ns, "lifetime_ns")).transpose()?;
        Ok(Self {
            data: slice(data.cast(), len, "data")?,
            lifetime: lifetime.filter(|&lifetime| lifetime != Duration::MAX),
            age: unless_zero(options.age_ns, "age_ns")?,
        })
    }

    /// Its times count from the start of the call, however long that has waited for room.
    #[inline(always)]
    pub(crate) fn after(mut self, waited: Duration) -> Self {
        if !waited.is_zero() {
            self.lifetime = self.lifetime.map(|lifetime| lifetime.saturating_sub(waited));
            self.age = Some(waited.saturating_add(self.age.unwrap_or_default()));
        }
        self
    }

    #[inline(always)]
    pub(crate) fn outgoing(self) -> Outgoing<'a> {
        let outgoing = options::apply(Outgoing::new(self.data), self.lifetime, Outgoing::lifetime);
        options::apply(outgoing, self.age, Outgoing::age)
    }
}

#[inline(always)]
pub(crate) fn unless_full<T>(outcome: std::result::Result<T, SendError>) -> Result<Option<T>> {
    match outcome {
        Ok(sent) => Ok(Some(sent)),
        Err(SendError::Full) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub(crate) fn full() -> Error {
    note(FULL, "the queue is full; try again once the peer has caught up, or raise the limits")
}

/// Opens a lane of a channel or a publisher, with no round trip. Order and pinning hold within a
/// lane. If it is open already, this gives another handle on it, say for another thread.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_open_lane(
    owner: *mut Handle,
    number: u32,
    priority: u32,
    lane: *mut *mut Lane,
) -> Status {
    entry(|| {
        let out = Out::new(lane, "lane")?;
        let priority = options::priority(priority)?.unwrap_or_default();
        let lane = match Id::of(owner) {
            id if id.is(Type::Channel) => {
                OwnLane::Channel(id.lock::<Channel>()?.0.lane(number, priority)?)
            }
            id if id.is(Type::Publisher) => {
                OwnLane::Publisher(id.lock::<Publisher>()?.shared.read().lane(number, priority)?)
            }
            id => return Err(id.refuse(&[Type::Channel, Type::Publisher])),
        };
        out.put(Id::new(Type::Lane, Lane(Some(lane)))?.pointer());
        Ok(())
    })
}

/// Sets a key's value, on a channel, publisher or lane. It replaces the key's waiting value, so it
/// never waits for room.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_set(
    sender: *mut Handle,
    key: Key,
    data: *const c_void,
    len: usize,
    options: *const SendOptions,
) -> Status {
    entry(|| {
        let mut sending = Sending::lock(sender)?;
        let (key, value) = (key.read()?, Parcel::new(data, len, options)?.outgoing());
        match sending.lane()? {
            AnyLane::Channel(lane) => lane.set(key, value)?,
            AnyLane::Publisher(lane) => lane.set(key, value)?,
        }
        Ok(())
    })
}

/// Removes a key, on a channel, publisher or lane. A key that has no value is no error.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_remove(sender: *mut Handle, key: Key) -> Status {
    entry(|| match Sending::lock(sender)?.lane()? {
        AnyLane::Channel(lane) => Ok(lane.remove(key.read()?)?),
        AnyLane::Publisher(lane) => Ok(lane.remove(key.read()?)?),
    })
}

/// Sends an event on a channel, publisher or lane. It is received exactly once, in order, and with
/// the lane's state as it is now. The timeout is for room, and ends in FRESHWIRE_FULL.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_send(
    sender: *mut Handle,
    data: *const c_void,
    len: usize,
    options: *const SendOptions,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        // The commonest case has a short cut, which the compiler can fit to it.
        if options.is_null() && timeout_ns >= 0 && Id::of(sender).is(Type::Channel) {
            let event = slice(data.cast::<u8>(), len, "data")?;
            if unless_full(Id::of(sender).lock::<Channel>()?.0.try_send(event))?.is_some() {
                return Ok(());
            }
        }
        let mut parcel = Parcel::new(data, len, options)?;
        parcel.lifetime.take_if(|lifetime| lifetime.is_zero());
        push(sender, parcel, timeout_ns, |lane, event, turn| match lane {
            AnyLane::Channel(lane) if turn.is_zero() => lane.try_send(event),
            AnyLane::Channel(lane) => lane.send_timeout(event, turn),
            AnyLane::Publisher(lane) => lane.send(event),
        })
    })
}

/// Like freshwire_send, for a unit of up to FRESHWIRE_MAX_LOSSY_BYTES that is never resent.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_send_lossy(
    sender: *mut Handle,
    data: *const c_void,
    len: usize,
    options: *const SendOptions,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let parcel = Parcel::new(data, len, options)?;
        push(sender, parcel, timeout_ns, |lane, unit, turn| match lane {
            AnyLane::Channel(lane) if turn.is_zero() => lane.try_send_lossy(unit),
            AnyLane::Channel(lane) => lane.send_lossy_timeout(unit, turn),
            AnyLane::Publisher(lane) => lane.send_lossy(unit),
        })
    })
}

#[inline(never)]
fn push(
    sender: *mut Handle,
    parcel: Parcel,
    timeout_ns: i64,
    send: impl Fn(AnyLane, Outgoing, Duration) -> std::result::Result<(), SendError>,
) -> Result {
    let sent = wait(timeout_ns, SHORT_TURN, |turn, waited| {
        unless_full(send(Sending::lock(sender)?.lane()?, parcel.after(waited).outgoing(), turn))
    });
    sent?.ok_or_else(full)
}

/// Calls `sends`, and only then transmits what it has queued on network channels, in fewer packets.
/// `sends` must return: no exception or longjmp may leave it.
/// Threads: any; it gathers the calling thread's sends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_gather(
    sends: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
) -> Status {
    entry(|| {
        let sends = sends.ok_or_else(|| bad_argument("`sends` is null"))?;
        freshwire::gather(|| sends(context));
        Ok(())
    })
}
