//! The one clock that the library reads.

use freshwire_proto::Time;

#[cfg(feature = "sim")]
thread_local! {
    static VIRTUAL: std::cell::Cell<Option<Time>> = const { std::cell::Cell::new(None) };
}

/// The host's monotonic clock, cheap enough to read for every message.
#[inline]
pub(crate) fn now() -> Time {
    #[cfg(feature = "sim")]
    if let Some(now) = VIRTUAL.get() {
        return now;
    }
    Time::from_nanos(freshwire_shm::monotonic_nanos())
}

/// Makes [`now`] return this on the calling thread, or the real time again after `None`.
#[cfg(feature = "sim")]
pub(crate) fn set_virtual(now: Option<Time>) {
    VIRTUAL.set(now);
}
