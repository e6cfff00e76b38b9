//! The settings of one end of a channel.

use std::time::Duration;

use freshwire_proto::{Interest, Limits, Liveness, Pacing};

use crate::fork::forked;
use crate::stream::Memory;
use crate::{Authorities, Driver, OptionsError};

/// A ceiling on each limit, so that every size fits the fields that carry it.
const MAX_BYTES: usize = 1 << 30;
const MAX_COUNT: usize = 1 << 22;
const MAX_LANES: usize = 1 << 16;
const MAX_DSCP: u8 = 63;
const MAX_THREAD_PRIORITY: u8 = 99;
/// Below this, the packets that keep a channel alive would not fit.
const MIN_BITS_PER_SECOND: u64 = 8_000;
const MAX_PACKET_GAP: Duration = Duration::from_secs(1);
const MIN_SILENCE: Duration = Duration::from_millis(10);

/// The settings of one end of a channel, checked when it connects or binds.
///
/// Each end states its limits, and the lesser holds in both directions: to raise one, raise it on
/// both sides. Memory is touched only when it is used, so a generous limit costs nothing.
///
/// ```
/// use std::time::Duration;
///
/// let options = freshwire::Options::new()
///     .max_events(256)
///     .max_backlog(Duration::from_millis(200))
///     .unreachable_after(Duration::from_millis(500));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) limits: Limits,
    pub(crate) driver: Option<Driver>,
    pub(crate) spin: Duration,
    pub(crate) pacing: Pacing,
    pub(crate) dscp: Option<u8>,
    pub(crate) thread_priority: Option<u8>,
    pub(crate) liveness: Liveness,
    pub(crate) max_backlog: Option<Duration>,
    pub(crate) authorities: Option<Authorities>,
    pub(crate) max_streams: Option<usize>,
    pub(crate) max_stream_bytes: Option<usize>,
    pub(crate) stream_memory: Option<Memory>,
    /// Set by the channel's builder.
    pub(crate) interest: Interest,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The largest value, event, command or reply. Default: 16 MiB.
    pub fn max_message_bytes(mut self, bytes: usize) -> Self {
        self.limits.message_bytes = bytes;
        self
    }

    /// How many keys may have a value, over all lanes. Default: 65,536.
    pub fn max_keys(mut self, keys: usize) -> Self {
        self.limits.keys = keys;
        self
    }

    /// The sum of the keys' current values. Default: 32 MiB.
    pub fn max_state_bytes(mut self, bytes: usize) -> Self {
        self.limits.state_bytes = bytes;
        self
    }

    /// How many lanes may be open, lane 0 included. Default: 4,096.
    pub fn max_lanes(mut self, lanes: usize) -> Self {
        self.limits.lanes = lanes;
        self
    }

    /// How many events, commands and lossy units of one priority may wait for the reader, and how
    /// many commands may wait for their reply. Default: 4,096.
    pub fn max_events(mut self, events: usize) -> Self {
        self.limits.events = events;
        self
    }

    /// The bytes of the waiting events of one priority, with the state that they pin.
    /// Default: 32 MiB.
    pub fn max_event_bytes(mut self, bytes: usize) -> Self {
        self.limits.event_bytes = bytes;
        self
    }

    /// Counts a lane as full while its [backlog](crate::Lane::backlog) is longer than this. State
    /// is never refused for it. Default: no limit.
    pub fn max_backlog(mut self, backlog: Duration) -> Self {
        self.max_backlog = Some(backlog);
        self
    }

    /// Lets `driver` serve the channel, in place of the library's companion thread.
    pub fn driver(mut self, driver: &Driver) -> Self {
        self.driver = Some(driver.clone());
        self
    }

    /// The [`driver`](Self::driver) that was given, for a layer that must turn it while it waits.
    pub fn own_driver(&self) -> Option<&Driver> {
        self.driver.as_ref()
    }

    /// How long a blocking call polls before it sleeps. Spinning saves the time of a wake-up and
    /// costs a core. Default: zero.
    pub fn spin(mut self, spin: Duration) -> Self {
        self.spin = spin;
        self
    }

    /// Sends packets this far apart, in place of adapting to the link. Default: adaptive.
    pub fn fixed_gap(mut self, gap: Duration) -> Self {
        self.pacing.fixed_gap = Some(gap);
        self
    }

    /// Never sends faster than this, headers included. Default: no cap.
    pub fn max_rate(mut self, bits_per_second: u64) -> Self {
        self.pacing.max_rate = Some(bits_per_second / u64::from(u8::BITS));
        self
    }

    /// The queuing delay that the pacer aims to stay under. Default: set from the link.
    pub fn delay_target(mut self, delay: Duration) -> Self {
        self.pacing.delay_target = Some(delay);
        self
    }

    /// Marks packets with this differentiated services code point, 0 to 63; 46 asks for expedited
    /// forwarding. Default: unmarked.
    pub fn dscp(mut self, code_point: u8) -> Self {
        self.dscp = Some(code_point);
        self
    }

    /// Runs the companion thread at this real-time priority, 1 to 99. The process needs the right
    /// to do so. Default: an ordinary thread.
    pub fn thread_priority(mut self, priority: u8) -> Self {
        self.thread_priority = Some(priority);
        self
    }

    /// The silence after which the peer counts as unreachable. Default: 2 s.
    pub fn unreachable_after(mut self, silence: Duration) -> Self {
        self.liveness.unreachable_after = silence;
        self
    }

    /// The silence after which the channel closes. Default: 60 s.
    pub fn closed_after(mut self, silence: Duration) -> Self {
        self.liveness.closed_after = silence;
        self
    }

    /// Whom a client trusts to vouch for a listener whose ticket holds no pin. Default: nobody.
    pub fn authorities(mut self, authorities: &Authorities) -> Self {
        self.authorities = Some(authorities.clone());
        self
    }

    /// How many frame streams the peer may have open to this side. Default: 64.
    pub fn max_streams(mut self, streams: usize) -> Self {
        self.max_streams = Some(streams);
        self
    }

    /// How much memory a peer on the network may make this side reserve for its frame streams.
    /// The memory is allocated only as frames arrive. Default: 2 GiB, within
    /// [`stream_memory`](Self::stream_memory).
    pub fn max_stream_bytes(mut self, bytes: usize) -> Self {
        self.max_stream_bytes = Some(bytes);
        self
    }

    /// The account that frame streams reserve their memory from. Default: [`Memory::of_process`].
    pub fn stream_memory(mut self, memory: &Memory) -> Self {
        self.stream_memory = Some(memory.clone());
        self
    }

    /// Refuses settings with which a channel could not work.
    pub(crate) fn check(&self) -> Result<(), OptionsError> {
        let Self { limits, pacing, liveness, .. } = self;
        within("max_message_bytes", limits.message_bytes, 1, MAX_BYTES)?;
        within("max_keys", limits.keys, 1, MAX_COUNT)?;
        within("max_state_bytes", limits.state_bytes, 1, MAX_BYTES)?;
        within("max_lanes", limits.lanes, 1, MAX_LANES)?;
        within("max_events", limits.events, 1, MAX_COUNT)?;
        within("max_event_bytes", limits.event_bytes, 1, MAX_BYTES)?;
        let inherited =
            |option| OptionsError::new(option, format!("is of no use: {}", forked().reason()));
        if self.driver.as_ref().is_some_and(Driver::is_inherited) {
            return Err(inherited("driver"));
        }
        if self.stream_memory.as_ref().is_some_and(Memory::is_inherited) {
            return Err(inherited("stream_memory"));
        }
        if let Some(dscp) = self.dscp {
            within("dscp", dscp, 0, MAX_DSCP)?;
        }
        if let Some(priority) = self.thread_priority {
            within("thread_priority", priority, 1, MAX_THREAD_PRIORITY)?;
            if self.driver.is_some() {
                let problem = "cannot be used with `driver`, which has no thread; \
                               set the priority of the thread that runs the driver";
                return Err(OptionsError::new("thread_priority", problem));
            }
        }
        if let Some(gap) = pacing.fixed_gap {
            within("fixed_gap", gap, Duration::from_nanos(1), MAX_PACKET_GAP)?;
        }
        if let Some(rate) = pacing.max_rate {
            at_least("max_rate", rate * u64::from(u8::BITS), MIN_BITS_PER_SECOND)?;
        }
        if let Some(delay) = pacing.delay_target {
            at_least("delay_target", delay, Duration::from_micros(1))?;
        }
        at_least("unreachable_after", liveness.unreachable_after, MIN_SILENCE)?;
        at_least("closed_after", liveness.closed_after, MIN_SILENCE)
    }
}

fn within<T>(option: &'static str, value: T, least: T, most: T) -> Result<(), OptionsError>
where
    T: PartialOrd + std::fmt::Debug,
{
    if value < least || value > most {
        let problem = format!("is {value:?}; choose a value from {least:?} to {most:?}");
        return Err(OptionsError::new(option, problem));
    }
    Ok(())
}

fn at_least<T>(option: &'static str, value: T, least: T) -> Result<(), OptionsError>
where
    T: PartialOrd + std::fmt::Debug,
{
    if value < least {
        return Err(OptionsError::new(option, format!("is {value:?}; choose {least:?} or more")));
    }
    Ok(())
}
