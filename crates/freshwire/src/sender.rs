//! The sending half of a channel: its lanes, its statistics and its ending.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use freshwire_proto::{CloseReason, Closed, LaneError, Priority, SendError, Time};

use crate::link::Topic;
use crate::shared::{Shared, Wait};
use crate::stream::{Config, Ended, OpenError, Writer};
use crate::{FlushError, Lane, Limits, Path, Stats, clock};

/// The sending half of a [`Channel`](crate::Channel). It sends on lane 0, and opens other lanes.
#[derive(Debug)]
pub struct Sender(pub(crate) Lane);

impl Sender {
    /// Opens a lane, with no round trip. If it is open already, this gives another handle on it.
    pub fn lane(&mut self, number: u32, priority: Priority) -> Result<Lane, LaneError> {
        self.0.open(number, priority)
    }

    /// Opens a [frame stream](crate::stream) to the peer, and reserves its memory. Frames can be
    /// published at once. If the peer refuses it, a later call of the writer says why.
    pub fn open_stream(&self, config: &Config) -> Result<Writer, OpenError> {
        Writer::open(config, &self.connection()?)
    }

    /// Gives the peer [`Synced`](crate::Message::Synced) once it has taken the state of all open
    /// lanes as it is now, or newer values. This is for servers that send a snapshot of their own,
    /// as a publisher does. It never waits or is refused as full, and only the first call counts.
    pub fn mark_synced(&mut self) -> Result<(), SendError> {
        self.shared.check_process()?;
        if self.shared.is_marked.swap(true, Ordering::Relaxed) { Ok(()) } else { self.0.mark() }
    }

    /// The path that the channel took.
    pub fn path(&self) -> Path {
        self.shared.path()
    }

    /// The limits that both ends agreed on.
    pub fn limits(&self) -> Limits {
        Limits::of(self.shared.link.limits())
    }

    /// Why the channel has ended, if it has. Messages that had arrived may still be there to read.
    pub fn closed(&self) -> Option<Closed> {
        self.shared.try_now(|| self.shared.closed())
    }

    /// The state of the link and of each lane.
    pub fn stats(&self) -> Stats {
        self.0.channel_stats()
    }

    /// Says that this side sends in bursts about `interval` apart, as a server with a tick does.
    ///
    /// What is [gathered](crate::gather) then leaves in one system call, unpaced up to 16 packets
    /// and padded by up to a fifth. Acknowledgements both ways wait up to one and a half intervals
    /// for data to ride on, so a flush, and the repair of a burst's last packet, take that much
    /// longer. It counts in whole milliseconds up to 50, and lasts until it is set to zero, also
    /// across a redial. The local path ignores it.
    pub fn set_cadence(&self, interval: Duration) {
        if self.shared.check_process().is_ok() {
            self.shared.link.set_cadence(interval);
        }
    }

    /// Waits up to `timeout` until the peer has everything sent so far, on every lane. It can then
    /// read it whatever becomes of this side. Lossy units count as delivered once they are lost.
    pub fn flush(&self, timeout: Duration) -> Result<(), FlushError> {
        let wait = Wait::on(Topic::Room, clock::now() + timeout);
        self.begin_flush()?;
        self.shared.block(wait, || flushed(&self.shared)).unwrap_or(Err(FlushError::TimedOut))
    }

    /// Whether the peer has everything sent so far.
    pub fn try_flush(&self) -> Result<bool, FlushError> {
        self.begin_flush()?;
        Ok(self.shared.try_now(|| flushed(&self.shared)).transpose()?.is_some())
    }

    /// [`flush`](Self::flush) on any executor. It covers what was sent before this call, and
    /// sending can go on while the future waits.
    pub fn flush_async(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), FlushError>> + use<> {
        let wait = Wait::on(Topic::Room, clock::now() + timeout);
        let begun = self.begin_flush().map(|()| Arc::clone(&self.shared));
        async move {
            let shared = begun?;
            shared.until(wait, || flushed(&shared)).await.unwrap_or(Err(FlushError::TimedOut))
        }
    }

    /// Ends the channel in both directions, for all its handles, within `timeout`. `Ok` means that
    /// the peer has everything. What had arrived here can still be read.
    pub fn close(&self, timeout: Duration) -> Result<(), FlushError> {
        let wait = self.begin_close(timeout)?;
        self.shared.block(wait, || self.shared.closed());
        self.close_outcome(wait.deadline)
    }

    /// Begins to [`close`](Self::close), and returns whether that has ended well. Call it again to
    /// find out more; only the first call's `timeout` counts.
    pub fn try_close(&self, timeout: Duration) -> Result<bool, FlushError> {
        let wait = self.begin_close(timeout)?;
        match self.shared.try_now(|| self.shared.closed()) {
            Some(_) => self.close_outcome(wait.deadline).map(|()| true),
            None => Ok(false),
        }
    }

    /// [`close`](Self::close) on any executor. Once begun, it goes on if the future is dropped.
    pub async fn close_async(&self, timeout: Duration) -> Result<(), FlushError> {
        let wait = self.begin_close(timeout)?;
        self.shared.until(wait, || self.shared.closed()).await;
        self.close_outcome(wait.deadline)
    }

    /// Ends the channel now, dropping whatever has not been delivered. The peer is told `reason`
    /// if it can be reached.
    pub fn abort(&self, reason: &str) {
        self.abort_with(CloseReason::Aborted(reason.into()));
    }

    /// Ends the channel now as [`Lagged`](CloseReason::Lagged), as a publisher does with a
    /// subscriber that has no room for an event. The peer is told if it can be reached.
    pub fn abort_lagged(&self) {
        self.abort_with(CloseReason::Lagged);
    }

    /// What a stream belongs to: on a redialling channel, only the newest connection.
    pub(crate) fn connection(&self) -> Result<Arc<Shared>, Ended> {
        self.shared.check_process().map_err(Ended::Channel)?;
        Ok(self.shared.link.connection().unwrap_or_else(|| self.shared.clone()))
    }

    fn abort_with(&self, reason: CloseReason) {
        if self.shared.check_process().is_ok() {
            self.shared.link.abort(reason);
        }
    }

    fn begin_flush(&self) -> Result<(), FlushError> {
        self.shared.check_process().map_err(FlushError::Closed)?;
        self.shared.link.begin_flush();
        Ok(())
    }

    fn begin_close(&self, timeout: Duration) -> Result<Wait, FlushError> {
        self.shared.check_process().map_err(FlushError::Closed)?;
        Ok(Wait::on(Topic::Room, self.shared.begin_close(clock::now() + timeout)))
    }

    fn close_outcome(&self, deadline: Time) -> Result<(), FlushError> {
        match flushed(&self.shared) {
            Some(Ok(())) => Ok(()),
            Some(Err(closed)) if clock::now() < deadline => Err(closed),
            _ => Err(FlushError::TimedOut),
        }
    }
}

fn flushed(shared: &Shared) -> Option<Result<(), FlushError>> {
    shared.flushed().map_err(FlushError::Closed).map(|done| done.then_some(())).transpose()
}

impl Deref for Sender {
    type Target = Lane;

    #[inline]
    fn deref(&self) -> &Lane {
        &self.0
    }
}

impl DerefMut for Sender {
    #[inline]
    fn deref_mut(&mut self) -> &mut Lane {
        &mut self.0
    }
}
