//! Bytes to send, with the times that go with them.

use std::time::Duration;

use freshwire_proto::{Stamp, Time};

/// Bytes to send, with a lifetime or an age.
///
/// Every send method also takes a plain reference to bytes or text, so this is needed only for
/// those two.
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
    pub(crate) data: &'a [u8],
    pub(crate) lifetime: Option<Duration>,
    age: Option<Duration>,
}

impl<'a> Outgoing<'a> {
    /// These bytes, made now, with no lifetime.
    #[inline]
    pub fn new(data: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { data: data.as_ref(), lifetime: None, age: None }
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
