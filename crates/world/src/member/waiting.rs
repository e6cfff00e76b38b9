//! A member's calls that can wait, each in its blocking, try, timeout and async forms.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use freshwire::{Call, Driver, FlushError};

use super::bell::{Alarm, thread_waker};
use super::session::Session;
use super::{Member, Update};
use crate::clock::Time;
use crate::{Audience, Error};

/// How long a driver with no thread is run between two looks.
const DRIVER_SLICE: Duration = Duration::from_millis(1);

impl Member {
    /// Waits for the next update.
    ///
    /// # Errors
    /// Once the member has ended: it was closed or dismissed, or every ticket is refused for good.
    pub fn recv(&self) -> Result<Update, Error> {
        loop {
            if let Some(update) = self.recv_timeout(Duration::MAX)? {
                return Ok(update);
            }
        }
    }

    /// The next update, if one waits.
    pub fn try_recv(&self) -> Result<Option<Update>, Error> {
        if let Some(object) = self.session.lock().next_change() {
            return Ok(Some(Update::Changed(object)));
        }
        let next = || self.session.lock().next();
        let after_polling = || self.driver.as_ref().map(Driver::poll).and_then(|()| next());
        let watch = |waker: &Waker| self.session.lock().look(waker, Session::next);
        next().or_else(after_polling).or_else(|| self.membership.as_ref()?.look(watch)).transpose()
    }

    /// Waits up to `timeout` for the next update.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<Update>, Error> {
        if let Some(object) = self.session.lock().next_change() {
            return Ok(Some(Update::Changed(object)));
        }
        self.block(Time::now() + timeout, Session::next).transpose()
    }

    /// [`recv`](Self::recv) on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&self) -> Result<Update, Error> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    /// The next update, or a wake-up when there may be one.
    pub fn poll_recv(&self, context: &mut Context<'_>) -> Poll<Result<Update, Error>> {
        if let Some(object) = self.session.lock().next_change() {
            return Poll::Ready(Ok(Update::Changed(object)));
        }
        self.poll(context.waker(), Session::next)
    }

    /// Sends an event, waiting for room while the link is behind. It is received once and in order,
    /// with this member's objects as they are now.
    ///
    /// # Errors
    /// It waits neither for a connection nor for the [`Quota`](crate::Quota)'s rate.
    pub fn send(&self, to: Audience, topic: &str, data: impl AsRef<[u8]>) -> Result<(), Error> {
        self.send_timeout(to, topic, data, Duration::MAX)
    }

    /// [`send`](Self::send), but refused as [`Full`](Error::Full) in place of waiting.
    pub fn try_send(&self, to: Audience, topic: &str, data: impl AsRef<[u8]>) -> Result<(), Error> {
        self.session.lock().send(&to, topic, data.as_ref())
    }

    /// [`send`](Self::send), but refused as [`Full`](Error::Full) after `timeout`.
    pub fn send_timeout(
        &self,
        to: Audience,
        topic: &str,
        data: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<(), Error> {
        let attempt = |session: &mut Session| unless_full(session.send(&to, topic, data.as_ref()));
        let at_once = attempt(&mut self.session.lock());
        at_once.or_else(|| self.block(Time::now() + timeout, attempt)).unwrap_or(Err(Error::Full))
    }

    /// [`send`](Self::send) on any executor. If the future is dropped unfinished, nothing is sent.
    pub async fn send_async(
        &self,
        to: Audience,
        topic: &str,
        data: impl AsRef<[u8]>,
    ) -> Result<(), Error> {
        let data = data.as_ref();
        let attempt = |session: &mut Session| unless_full(session.send(&to, topic, data));
        poll_fn(|context| self.poll(context.waker(), attempt)).await
    }

    /// Sends a command to a member, or with `None` to the hub's application. It runs at most once,
    /// and ends as not run if there is no such member.
    ///
    /// While the link is behind, this waits for room. The wait counts against `timeout`, and ends in
    /// [`Full`](Error::Full).
    pub fn command(
        &self,
        to: Option<&str>,
        data: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Call, Error> {
        let deadline = Time::now() + timeout;
        self.block(deadline, calling(to, data.as_ref(), deadline)).unwrap_or(Err(Error::Full))
    }

    /// [`command`](Self::command), but refused as full in place of waiting for room.
    pub fn try_command(
        &self,
        to: Option<&str>,
        data: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Call, Error> {
        self.session.lock().command(to, data.as_ref(), timeout)
    }

    /// [`command`](Self::command) on any executor. This waits for room; await the [`Call`] for the
    /// outcome. If the future is dropped unfinished, nothing is sent.
    pub async fn command_async(
        &self,
        to: Option<&str>,
        data: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Call, Error> {
        let deadline = Time::now() + timeout;
        let attempt = calling(to, data.as_ref(), deadline);
        self.until(deadline, attempt).await.unwrap_or(Err(Error::Full))
    }

    /// Logs out, within `timeout`. `Ok` means that the hub or relay has all that was sent.
    /// Dropping a member does the same in the background.
    pub fn close(&self, timeout: Duration) -> Result<(), Error> {
        let deadline = self.session.lock().close_by(timeout);
        self.block(deadline, Session::hand_log_over);
        let (channel, is_sent) = self.session.lock().leave()?;
        close_outcome(channel.close(deadline - Time::now()), is_sent)
    }

    /// Begins to [`close`](Self::close), and returns whether that has ended well. Call it again to
    /// find out more; only the first call's `timeout` counts.
    pub fn try_close(&self, timeout: Duration) -> Result<bool, Error> {
        self.driver.iter().for_each(Driver::poll);
        let mut session = self.session.lock();
        let left = session.close_by(timeout) - Time::now();
        if session.hand_log_over().is_none() && !left.is_zero() {
            return Ok(false);
        }
        let closing = session.leave()?;
        let (channel, is_sent) = session.closing.insert(closing);
        match channel.try_close(left) {
            Ok(false) => Ok(false),
            ended => close_outcome(ended.map(drop), *is_sent).map(|()| true),
        }
    }

    /// [`close`](Self::close) on any executor.
    pub async fn close_async(&self, timeout: Duration) -> Result<(), Error> {
        let deadline = self.session.lock().close_by(timeout);
        self.until(deadline, Session::hand_log_over).await;
        let (channel, is_sent) = self.session.lock().leave()?;
        close_outcome(channel.close_async(deadline - Time::now()).await, is_sent)
    }

    fn poll<T>(&self, waker: &Waker, look: impl FnMut(&mut Session) -> Option<T>) -> Poll<T> {
        self.session.lock().look(waker, look).map_or(Poll::Pending, Poll::Ready)
    }

    /// Repeats `look` until it finds something, or the deadline has passed.
    pub(super) fn block<T>(
        &self,
        deadline: Time,
        mut look: impl FnMut(&mut Session) -> Option<T>,
    ) -> Option<T> {
        loop {
            let found = self.session.lock().look(&thread_waker(), &mut look);
            let left = deadline - Time::now();
            match &self.driver {
                _ if found.is_some() || left.is_zero() => return found,
                Some(driver) => driver.run_for(left.min(DRIVER_SLICE)),
                None => thread::park_timeout(left),
            }
        }
    }

    /// [`block`](Self::block) on any executor.
    pub(super) async fn until<T>(
        &self,
        deadline: Time,
        mut look: impl FnMut(&mut Session) -> Option<T>,
    ) -> Option<T> {
        let mut alarm = None;
        poll_fn(|context| match self.poll(context.waker(), &mut look) {
            Poll::Pending if Time::now() < deadline => {
                let bell = || self.session.lock().waker.clone();
                alarm.get_or_insert_with(|| Alarm::at(deadline, bell()));
                Poll::Pending
            }
            Poll::Pending => Poll::Ready(None),
            Poll::Ready(found) => Poll::Ready(Some(found)),
        })
        .await
    }
}

fn calling(
    to: Option<&str>,
    data: &[u8],
    deadline: Time,
) -> impl FnMut(&mut Session) -> Option<Result<Call, Error>> {
    move |session| unless_full(session.command(to, data, deadline - Time::now()))
}

fn unless_full<T>(outcome: Result<T, Error>) -> Option<Result<T, Error>> {
    Some(outcome).filter(|outcome| !matches!(outcome, Err(Error::Full)))
}

/// `is_sent` says whether the channel had been given everything.
fn close_outcome(closed: Result<(), FlushError>, is_sent: bool) -> Result<(), Error> {
    match closed {
        Ok(()) if is_sent => Ok(()),
        Err(FlushError::Closed(_)) => Err(Error::Disconnected),
        _ => Err(Error::TimedOut),
    }
}
