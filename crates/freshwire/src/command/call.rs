//! The caller's side of a command.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use freshwire_proto::{Closed, Payload, SendError, Time};
use thiserror::Error;

use super::note::{HEADER_BYTES, Verb};
use crate::fork::ProcessBound;
use crate::link::{Topic, Withdraw};
use crate::shared::{Shared, Wait};
use crate::waiting::Alarm;
use crate::{Membership, Waitable, clock};

type Outcome = Result<Reply, CommandError>;

/// A command on its way, which ends in exactly one outcome by its deadline.
///
/// Wait for it, poll it or await it; none of these needs a `recv` on the channel. Dropping it
/// cancels the command: it is taken back if possible, and otherwise its handler can see that the
/// caller gave up.
///
/// ```
/// # use std::time::Duration;
/// # use freshwire::{Channel, CommandError, Listener, Message};
/// # let listener = Listener::builder("doc-call").bind()?;
/// # let mut operator = Channel::connect("doc-call")?;
/// # let mut arm = listener.accept()?;
/// let call = operator.command("home", Duration::from_secs(10))?;
/// # if let Message::Command(command) = arm.recv()? { command.reply("homed")? }
/// match call.wait() {
///     Ok(reply) => assert_eq!(reply.data(), b"homed"),
///     Err(CommandError::NotRun(_)) => { /* safe to send again */ }
///     Err(error) => eprintln!("{error}"),
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a call cancels its command"]
pub struct Call {
    progress: Progress,
    alarm: Alarm,
    membership: Option<Membership>,
    shared: Arc<Shared>,
}

struct Progress {
    id: u64,
    deadline: Time,
    withdraw: ProcessBound<Option<Withdraw>>,
    /// Kept, so that asking again gives the same.
    outcome: Option<Outcome>,
}

impl Call {
    /// Opens a call, and has `send` queue its command under the id given.
    pub(crate) fn start(
        shared: &Arc<Shared>,
        deadline: Time,
        send: impl FnOnce(u64) -> Result<Withdraw, SendError>,
    ) -> Result<Self, SendError> {
        let id = shared.exchange.open_call().ok_or_else(|| shared.no_room())?;
        let withdraw = send(id).inspect_err(|_| drop(shared.exchange.end_call(id)))?;
        let withdraw = ProcessBound::new(Some(withdraw));
        let progress = Progress { id, deadline, withdraw, outcome: None };
        Ok(Self { progress, alarm: Alarm::default(), membership: None, shared: shared.clone() })
    }

    /// Waits for the outcome, at most until the command's deadline.
    pub fn wait(mut self) -> Result<Reply, CommandError> {
        loop {
            if let Some(outcome) = self.wait_until(Time::NEVER) {
                return outcome;
            }
        }
    }

    /// The outcome, if it is known. Once it is, every call gives the same.
    pub fn try_wait(&mut self) -> Option<Result<Reply, CommandError>> {
        let Self { progress, alarm, membership, shared } = self;
        if let Err(forked) = shared.check_process() {
            let unknown = Err(CommandError::Unknown(Cause::Closed(forked)));
            return Some(progress.outcome.get_or_insert(unknown).clone());
        }
        shared.catch_up();
        match membership {
            Some(member) => member.look(|waker| progress.check_or_watch(shared, alarm, waker)),
            None => progress.check(shared),
        }
    }

    /// Waits up to `timeout` for the outcome. The command stays open if there is none yet.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<Result<Reply, CommandError>> {
        self.wait_until(clock::now() + timeout)
    }

    /// Gives up now, and tells what became of the command.
    pub fn cancel(mut self) -> Result<Reply, CommandError> {
        self.try_wait().unwrap_or_else(|| self.progress.give_up(&self.shared, Cause::Cancelled))
    }

    fn wait_until(&mut self, deadline: Time) -> Option<Outcome> {
        self.try_wait().or_else(|| {
            let Self { progress, shared, .. } = self;
            let wait = Wait::on(Topic::Note, deadline.min(progress.deadline));
            shared.block(wait, || progress.check(shared))
        })
    }
}

impl Progress {
    fn check(&mut self, shared: &Shared) -> Option<Outcome> {
        if self.outcome.is_none() {
            // Read before the notes, so that an answer that came in time is never missed.
            let overdue = || (clock::now() >= self.deadline).then_some(Cause::Deadline);
            let cause = shared.closed().map(Cause::Closed).or_else(overdue);
            match shared.exchange.take_answer(self.id) {
                Some(answer) => self.outcome = Some(outcome_of(answer)),
                None => return Some(self.give_up(shared, cause?)),
            }
        }
        self.outcome.clone()
    }

    /// If this gives nothing, `waker` is woken once it would.
    fn check_or_watch(
        &mut self,
        shared: &Shared,
        alarm: &mut Alarm,
        waker: &Waker,
    ) -> Option<Outcome> {
        shared.exchange.watch_call(self.id, waker);
        alarm.set(shared.link.driver(), self.deadline, waker);
        self.check(shared)
    }

    fn give_up(&mut self, shared: &Shared, cause: Cause) -> Outcome {
        let outcome = if let Some(answer) = shared.exchange.end_call(self.id) {
            outcome_of(answer)
        } else if self.withdraw.take().is_some_and(|withdraw| withdraw()) {
            Err(CommandError::NotRun(cause))
        } else {
            // The handler sees a deadline or a close for itself.
            if cause == Cause::Cancelled {
                shared.exchange.tell(Verb::Cancel, self.id);
            }
            Err(CommandError::Unknown(cause))
        };
        self.outcome.insert(outcome).clone()
    }
}

fn outcome_of((verb, note): (Verb, Payload)) -> Outcome {
    match verb {
        Verb::Replied => Ok(Reply(note)),
        Verb::Failed => Err(CommandError::Failed(note[HEADER_BYTES..].to_vec())),
        Verb::Expired => Err(CommandError::NotRun(Cause::Deadline)),
        Verb::Declined => Err(CommandError::NotRun(Cause::Declined)),
        Verb::Dropped | Verb::Cancel => Err(CommandError::Unknown(Cause::Dropped)),
    }
}

impl Future for Call {
    type Output = Result<Reply, CommandError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(outcome) = self.try_wait() {
            return Poll::Ready(outcome);
        }
        let Self { progress, alarm, shared, .. } = &mut *self;
        progress.check_or_watch(shared, alarm, context.waker()).map_or(Poll::Pending, Poll::Ready)
    }
}

impl Waitable for Call {
    fn set_membership(&mut self, membership: Option<Membership>) {
        let driver = self.shared.link.driver();
        self.membership = membership.map(|it| it.with_driver(driver));
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.progress.outcome.is_none() && self.shared.check_process().is_ok() {
            self.shared.exchange.sort();
            let _ = self.progress.give_up(&self.shared, Cause::Cancelled);
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("outcome", &self.progress.outcome).finish_non_exhaustive()
    }
}

/// A handler's reply to a command.
#[derive(Clone)]
pub struct Reply(Payload);

impl Reply {
    /// Its bytes.
    pub fn data(&self) -> &[u8] {
        &self.0[HEADER_BYTES..]
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reply").field(&Payload::from(self.data())).finish()
    }
}

/// How a command ended, if not in a reply.
#[derive(Clone, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The handler answered with this error.
    #[error("the command failed: {}", String::from_utf8_lossy(.0))]
    Failed(Vec<u8>),
    /// The command has not run, and never will.
    #[error("the command was not run, as {0}; it is safe to send it again")]
    NotRun(Cause),
    /// The command may have run, or may still be running.
    #[error("the command may or may not have run, as {0}; check before sending it again")]
    Unknown(Cause),
}

/// A handler's error is mostly text, and `unwrap` should show it so.
impl fmt::Debug for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "Failed(\"{}\")", error.escape_ascii()),
            Self::NotRun(cause) => f.debug_tuple("NotRun").field(cause).finish(),
            Self::Unknown(cause) => f.debug_tuple("Unknown").field(cause).finish(),
        }
    }
}

/// Why a command ended without an answer.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum Cause {
    /// Its deadline passed.
    #[error("its deadline passed")]
    Deadline,
    /// The caller cancelled it.
    #[error("it was cancelled")]
    Cancelled,
    /// The handler got it, and dropped it without answering.
    #[error("its handler dropped it without answering")]
    Dropped,
    /// The handler declined to run it.
    #[error("its handler declined it")]
    Declined,
    /// The channel ended.
    #[error(transparent)]
    Closed(Closed),
}
