//! Flushing and closing a publisher, which cover all its subscribers.

use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::{CloseReason, Time};

use super::Publisher;
use crate::link::Topic;
use crate::shared::{LINGER, Shared, Wait};
use crate::{FlushError, ForkGuard, clock};

/// The channels that a flush or close waits for.
pub(super) struct Awaited {
    channels: Vec<Arc<Shared>>,
    deadline: Time,
    /// Whether there is no more to wait for on one of them.
    is_done: fn(&Shared) -> bool,
}

impl Publisher {
    /// Waits up to `timeout` until every subscriber has everything published so far, or has left.
    pub fn flush(&self, timeout: Duration) -> Result<(), FlushError> {
        self.begin_flush(timeout)?.wait().then_some(()).ok_or(FlushError::TimedOut)
    }

    /// Whether every subscriber has everything published so far.
    pub fn try_flush(&self) -> Result<bool, FlushError> {
        let flush = self.begin_flush(Duration::ZERO)?;
        self.catch_up();
        Ok(flush.is_over())
    }

    /// [`flush`](Self::flush) on any executor. It covers what was published before this call.
    pub fn flush_async(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), FlushError>> + use<> {
        let (begun, guard) = (self.begin_flush(timeout), ForkGuard::new());
        async move {
            let is_done = begun?.wait_async().await;
            guard.check().map_err(FlushError::Closed)?;
            is_done.then_some(()).ok_or(FlushError::TimedOut)
        }
    }

    /// Stops publishing and admitting, and closes every subscriber's channel within `timeout`.
    /// `Ok` means that each has everything, or had left. What they sent can still be received.
    pub fn close(&self, timeout: Duration) -> Result<(), FlushError> {
        let close = self.begin_close(timeout)?;
        close.wait();
        close.delivered()
    }

    /// Begins to [`close`](Self::close), and returns whether that has ended well. Call it again to
    /// find out more; only the first call's `timeout` counts.
    pub fn try_close(&self, timeout: Duration) -> Result<bool, FlushError> {
        let close = self.begin_close(timeout)?;
        self.catch_up();
        if close.is_over() { close.delivered().map(|()| true) } else { Ok(false) }
    }

    /// [`close`](Self::close) on any executor. Once begun, it goes on if the future is dropped.
    pub async fn close_async(&self, timeout: Duration) -> Result<(), FlushError> {
        let close = self.begin_close(timeout)?;
        close.wait_async().await;
        self.check_process().map_err(FlushError::Closed)?;
        close.delivered()
    }

    /// Ends every subscriber's channel now, dropping whatever has not been delivered. Each is told
    /// `reason` if it can be reached.
    pub fn abort(&self, reason: &str) {
        if self.check_process().is_err() {
            return;
        }
        let reason = CloseReason::Aborted(reason.into());
        self.stop(&reason);
        self.channels().iter().for_each(|channel| channel.link.abort(reason.clone()));
    }

    fn begin_flush(&self, timeout: Duration) -> Result<Awaited, FlushError> {
        self.check_process().map_err(FlushError::Closed)?;
        let deadline = clock::now() + timeout;
        self.fan_out.relay_all();
        let channels = self.channels();
        channels.iter().for_each(|channel| channel.link.begin_flush());
        Ok(Awaited { channels, deadline, is_done: |channel| channel.flushed() != Ok(false) })
    }

    fn begin_close(&self, timeout: Duration) -> Result<&Awaited, FlushError> {
        self.check_process().map_err(FlushError::Closed)?;
        Ok(self.closing.get_or_init(|| {
            let deadline = clock::now() + timeout;
            self.stop(&CloseReason::Locally);
            self.fan_out.relay_all();
            let channels = self.channels();
            channels.iter().for_each(|channel| _ = channel.begin_close(deadline));
            Awaited { channels, deadline, is_done: |channel| channel.closed().is_some() }
        }))
    }

    fn stop(&self, reason: &CloseReason) {
        self.fan_out.close(reason.clone().into());
        self.reception.close();
        self.inbox.close(reason.clone().into());
    }

    fn channels(&self) -> Vec<Arc<Shared>> {
        self.reception.roster().into_iter().map(|(_, channel)| channel).collect()
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        if self.begin_close(LINGER).is_ok() {
            self.fan_out.clear();
        }
    }
}

impl Awaited {
    fn is_over(&self) -> bool {
        self.channels.iter().all(|channel| (self.is_done)(channel))
    }

    /// All proceed at once, so waiting for one after another takes as long as the slowest.
    fn wait(&self) -> bool {
        let wait = Wait::on(Topic::Room, self.deadline);
        self.channels.iter().all(|channel| {
            let look = || (self.is_done)(channel).then_some(());
            look().or_else(|| channel.block(wait, look)).is_some()
        })
    }

    async fn wait_async(&self) -> bool {
        let wait = Wait::on(Topic::Room, self.deadline);
        for channel in &self.channels {
            if channel.until(wait, || (self.is_done)(channel).then_some(())).await.is_none() {
                return false;
            }
        }
        true
    }

    /// After a close: whether it had to give up on any subscriber.
    fn delivered(&self) -> Result<(), FlushError> {
        let is_late = clock::now() >= self.deadline;
        let was_given_up = |channel: &Arc<Shared>| match channel.link.flushed() {
            Ok(is_flushed) => !is_flushed,
            Err(closed) => is_late && matches!(closed.reason(), CloseReason::Aborted(_)),
        };
        if self.channels.iter().any(was_given_up) { Err(FlushError::TimedOut) } else { Ok(()) }
    }
}
