//! Looks into a running hub or relay, as `freshwire top` does.

use std::fmt;
use std::time::Duration;

use freshwire::inspect::Snapshot;
use freshwire::{CommandError, Options, Outgoing, Path};

use crate::clock::Time;
use crate::dial::{Dialled, Routes};
use crate::link::{Incoming, Link};
use crate::wire::{Inspection, Record};
use crate::{Error, RefusalKind, Stats};

/// An operator's connection to a hub or a relay. It is no member, and nobody sees it.
///
/// ```
/// # use std::time::Duration;
/// # use freshwire_world::{Hub, Inspector, Map};
/// # let hub = Hub::builder(Map::building()).bind()?.spawn()?;
/// let mut inspector = Inspector::builder(hub.ticket()).connect()?;
/// let (stats, _links) = inspector.look(Duration::from_secs(60))?;
/// assert_eq!(stats.members, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Inspector(Link);

/// Prepares an [`Inspector`].
#[derive(Debug)]
#[must_use]
pub struct InspectorBuilder {
    routes: Routes,
    timeout: Duration,
}

impl Inspector {
    /// Prepares to connect by a hub's or relay's own ticket, or by its name on this host.
    pub fn builder(world: impl fmt::Display) -> InspectorBuilder {
        InspectorBuilder { routes: Routes::new(world), timeout: Duration::from_secs(10) }
    }

    /// The server's statistics, and a snapshot of all channels and streams of its process. Each
    /// link has the name of its member or relay.
    ///
    /// # Errors
    /// If the ticket was an invitation, the server has gone, or it does not answer within `timeout`.
    pub fn look(&mut self, timeout: Duration) -> Result<(Stats, Snapshot), Error> {
        let call = self.0.call((None, None), Outgoing::new(&[]), timeout, None);
        match call.map(|call| call.wait()) {
            Ok(Ok(reply)) => read(reply.data()).ok_or_else(|| {
                let text = "the server's answer cannot be read; use a newer release here";
                RefusalKind::Other.because(text).into()
            }),
            Ok(Err(CommandError::Failed(why))) => {
                Err(RefusalKind::Other.because(String::from_utf8_lossy(&why)).into())
            }
            _ => Err(self.why_unanswered()),
        }
    }

    fn why_unanswered(&mut self) -> Error {
        loop {
            match self.0.intake.next() {
                Some(Incoming::Record(record, _)) => {
                    if let Record::Dismiss { refusal, .. } = *record {
                        return refusal.into();
                    }
                }
                Some(_) => {}
                None => match self.0.channel.try_recv() {
                    Ok(Some(message)) => _ = self.0.intake.take(message),
                    Ok(None) => return Error::TimedOut,
                    Err(closed) => return RefusalKind::Other.because(closed.to_string()).into(),
                },
            }
        }
    }
}

fn read(reply: &[u8]) -> Option<(Stats, Snapshot)> {
    let Inspection { counters, relays, snapshot } = postcard::from_bytes(reply).ok()?;
    Some((Stats::from_counters(&counters, relays), snapshot.parse().ok()?))
}

impl InspectorBuilder {
    /// The one path to take. Default: the local one if it can.
    pub fn path(mut self, path: impl Into<Option<Path>>) -> Self {
        self.routes.path = path.into();
        self
    }

    /// The options of its channel. The limits on keys, state and events' bytes are set for you.
    pub fn options(mut self, options: Options) -> Self {
        self.routes.options = options;
        self
    }

    /// How long connecting may take. Default: 10 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Connects. It does not connect again by itself.
    pub fn connect(self) -> Result<Inspector, Error> {
        self.routes.check()?;
        let Dialled { channel, token, .. } = self.routes.connect(0, self.timeout)?;
        let link = Link::new(channel);
        let mut link = link.map_err(|error| RefusalKind::Other.because(error.to_string()))?;
        link.feed.log.push(&Record::Inspect { token }, Time::now());
        link.wake_for_room(std::task::Waker::noop());
        Ok(Inspector(link))
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector").finish_non_exhaustive()
    }
}
