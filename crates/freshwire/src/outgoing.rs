//! Bytes to send, with the times that go with them.

use std::ops::Deref;
use std::time::Duration;

use freshwire_proto::{Payload, Stamp, Time};

use crate::link::Body;

/// Bytes to send, with a lifetime or an age.
///
/// Every send method also takes a plain reference to bytes or text, so this is needed only for
/// those two, and for [shared](Self::shared) bytes.
///
/// ```
/// # use std::time::Duration;
/// # use freshwire::{Channel, Listener, Outgoing};
/// # let listener = Listener::builder("doc-outgoing").bind()?;
/// # let mut wheel = Channel::connect("doc-outgoing")?;
/// let speed = 0.5_f32.to_le_bytes();
/// wheel.set("speed", Outgoing::new(&speed).lifetime(Duration::from_millis(200)))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Outgoing<'a> {
    pub(crate) body: Body<'a>,
    pub(crate) lifetime: Option<Duration>,
    age: Option<Duration>,
}

impl<'a> Outgoing<'a> {
    /// These bytes, made now, with no lifetime.
    #[inline]
    pub fn new(data: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::of(data.into())
    }

    /// As [`new`](Self::new), but network channels keep these bytes and not a copy, so they are
    /// stored once however many channels wait to send them.
    #[inline]
    pub fn shared(data: &'a SharedBytes) -> Self {
        Self::of(Body::shared(&data.0))
    }

    #[inline]
    pub(crate) fn of(body: Body<'a>) -> Self {
        Self { body, lifetime: None, age: None }
    }

    /// Never hand this over later than `lifetime` from now. For state, the receiver gets a
    /// [`Stale`](crate::Stale) notice instead, and also if it holds the value by then.
    /// An event cannot have a lifetime.
    #[inline]
    pub fn lifetime(mut self, lifetime: Duration) -> Self {
        self.lifetime = Some(lifetime);
        self
    }

    /// Says that the data is already this old: it was measured earlier, or is being forwarded.
    /// This does not shorten its lifetime.
    #[inline]
    pub fn age(mut self, age: Duration) -> Self {
        self.age = Some(age);
        self
    }

    #[inline]
    pub(crate) fn stamp(&self, now: Time) -> Stamp {
        Stamp {
            born: self.age.map_or(now, |age| now - age.min(MAX_SPAN)),
            expires: match self.lifetime {
                Some(lifetime) if lifetime < MAX_SPAN => now + lifetime,
                _ => Time::NEVER,
            },
        }
    }
}

/// A century. Longer spans count as for ever, so that differences of times never overflow.
const MAX_SPAN: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Outgoing<'a> {
    #[inline]
    fn from(data: &'a T) -> Self {
        Self::new(data)
    }
}

/// Immutable bytes that are cheap to clone, for [`Outgoing::shared`].
#[derive(Clone, Debug, PartialEq)]
pub struct SharedBytes(Payload);

impl From<&[u8]> for SharedBytes {
    fn from(data: &[u8]) -> Self {
        Self(data.into())
    }
}

impl From<Vec<u8>> for SharedBytes {
    fn from(data: Vec<u8>) -> Self {
        Self(data.into())
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}
