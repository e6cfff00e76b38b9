//! The handler's side of a command.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::{Kind, Payload, Priority, Record, SendError, Time};
use thiserror::Error;

use super::note::{self, Verb};
use crate::clock;
use crate::lane::{or_full, unless_full};
use crate::link::Topic;
use crate::message::has_expired;
use crate::shared::{Shared, Wait};

/// An event that wants an answer. It can be answered later, in any order, from any thread.
///
/// If it is dropped unanswered, the caller is told so at once.
pub struct Command {
    pub(crate) record: Record,
    id: u64,
    answered: bool,
    shared: Arc<Shared>,
}

/// A reply or an error for a [`Command`]. A plain reference to bytes or text is a reply.
#[derive(Clone, Copy, Debug)]
pub struct Answer<'a> {
    verb: Verb,
    data: &'a [u8],
}

impl<'a> Answer<'a> {
    /// An error, which the caller gets as [`CommandError::Failed`](crate::CommandError::Failed).
    pub fn error(data: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { verb: Verb::Failed, data: data.as_ref() }
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Answer<'a> {
    fn from(data: &'a T) -> Self {
        Self { verb: Verb::Replied, data: data.as_ref() }
    }
}

/// Why [`Command::try_reply`] or [`Command::reply_timeout`] sent nothing.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum TryReplyError {
    /// There is no room until the caller takes earlier replies. Here is the command back.
    #[error("the queue of replies is full; try again once the caller has caught up")]
    Full(Box<Command>),
    /// Waiting would not help.
    #[error(transparent)]
    Refused(SendError),
}

impl Command {
    /// The command in `record`, unless it has expired or its caller has given up.
    pub(crate) fn admit(record: Record, shared: &Arc<Shared>) -> Option<Self> {
        let id = record.key.as_integer()?;
        if !shared.exchange.begin_command(id) {
            return None;
        }
        let mut command = Self { record, id, answered: false, shared: shared.clone() };
        if has_expired(command.record.stamp) {
            command.answered = true;
            shared.exchange.tell(Verb::Expired, id);
            return None;
        }
        Some(command)
    }

    /// Its bytes.
    pub fn data(&self) -> &[u8] {
        &self.record.payload
    }

    /// The number of its lane.
    pub fn lane(&self) -> u32 {
        self.record.lane
    }

    /// The priority of its lane.
    pub fn priority(&self) -> Priority {
        self.record.priority
    }

    /// A number that no other command from this peer has. After a [`Reset`](crate::Reset) the
    /// numbers start again.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The time since the caller made it.
    pub fn age(&self) -> Duration {
        clock::now() - self.record.stamp.born
    }

    /// The time left until its deadline.
    pub fn remaining(&self) -> Duration {
        self.record.stamp.expires - clock::now()
    }

    /// Whether the caller has given up: it cancelled, the deadline passed or the channel ended.
    /// A long task checks this now and then.
    pub fn is_cancelled(&self) -> bool {
        self.shared.catch_up();
        has_expired(self.record.stamp)
            || self.shared.closed().is_some()
            || self.shared.exchange.is_cancelled(self.id)
    }

    /// Answers it. If earlier replies fill the queue, this waits for room until the command's
    /// deadline. Answering a caller that has given up is no error.
    ///
    /// An answer over the message limit is refused, and the caller gets that as the handler's error.
    pub fn reply<'a>(mut self, answer: impl Into<Answer<'a>>) -> Result<(), SendError> {
        let note = self.prepare(answer.into())?;
        self.send(&note, Time::NEVER)
    }

    /// Answers it with an error: short for [`reply`](Self::reply) with [`Answer::error`].
    pub fn fail(self, error: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), SendError> {
        self.reply(Answer::error(error))
    }

    /// Tells the caller that the command was [not run](crate::CommandError::NotRun), and is safe to
    /// send again. It never waits: if replies fill the queue, the outcome stays unknown to the caller.
    pub fn decline(mut self) {
        self.answered = true;
        if self.shared.check_process().is_ok() {
            self.shared.exchange.tell(Verb::Declined, self.id);
        }
    }

    /// [`reply`](Self::reply), but hands the command back in place of waiting.
    pub fn try_reply<'a>(self, answer: impl Into<Answer<'a>>) -> Result<(), TryReplyError> {
        self.reply_timeout(answer, Duration::ZERO)
    }

    /// [`reply`](Self::reply), but hands the command back after `timeout`.
    pub fn reply_timeout<'a>(
        mut self,
        answer: impl Into<Answer<'a>>,
        timeout: Duration,
    ) -> Result<(), TryReplyError> {
        let note = self.prepare(answer.into()).map_err(TryReplyError::Refused)?;
        match self.send(&note, clock::now() + timeout) {
            Err(SendError::Full) => Err(TryReplyError::Full(Box::new(self))),
            outcome => outcome.map_err(TryReplyError::Refused),
        }
    }

    /// [`reply`](Self::reply) on any executor.
    pub async fn reply_async<'a>(mut self, answer: impl Into<Answer<'a>>) -> Result<(), SendError> {
        let note = self.prepare(answer.into())?;
        let outcome = self.shared.until(self.room(Time::NEVER), || self.offer(&note)).await;
        self.finish(outcome)
    }

    fn prepare(&mut self, answer: Answer<'_>) -> Result<Payload, SendError> {
        self.shared.check_process()?;
        let limits = self.shared.link.limits();
        if let Err(error) = limits.check_size(Kind::Command, answer.data.len()) {
            let excuse = b"the answer exceeds the message limit";
            let note = note::encode(Verb::Failed, self.id, excuse);
            self.answered = self.shared.link.send_note(note).is_ok();
            return Err(error);
        }
        Ok(note::encode(answer.verb, self.id, answer.data))
    }

    fn send(&mut self, note: &Payload, deadline: Time) -> Result<(), SendError> {
        let attempt = || self.offer(note);
        let outcome = attempt().or_else(|| self.shared.block(self.room(deadline), attempt));
        self.finish(outcome)
    }

    /// `None` while there is no room and the caller still waits.
    fn offer(&self, note: &Payload) -> Option<Result<(), SendError>> {
        if let Err(forked) = self.shared.check_process() {
            return Some(Err(forked.into()));
        }
        // Looking for a cancellation also takes the peer's replies to us, so two handlers that
        // answer each other cannot both wait for room.
        let unwanted =
            || self.shared.exchange.is_cancelled(self.id) || has_expired(self.record.stamp);
        unless_full(self.shared.link.send_note(note.clone()))
            .or_else(|| unwanted().then_some(Ok(())))
    }

    fn room(&self, deadline: Time) -> Wait {
        Wait {
            topic: Topic::Room,
            deadline: deadline.min(self.record.stamp.expires),
            recheck: true,
        }
    }

    fn finish(&mut self, outcome: Option<Result<(), SendError>>) -> Result<(), SendError> {
        self.answered = outcome.is_some();
        or_full(outcome)
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        if self.shared.check_process().is_err() {
            return;
        }
        self.shared.exchange.end_command(self.id);
        if !self.answered {
            self.shared.exchange.tell(Verb::Dropped, self.id);
        }
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("lane", &self.record.lane)
            .field("id", &self.id)
            .field("payload", &self.record.payload)
            .finish_non_exhaustive()
    }
}
