//! The commands that a tab has sent, and those that it has yet to answer.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll};

use freshwire::{Answer, Call, Command, CommandError, Reply, TryReplyError};

use super::clock::Clock;
use super::fault::Fault;
use super::framing::Batch;
use super::messages::{Notice, Verdict};
use crate::Error;

/// In each direction.
const MAX_OPEN: usize = 1024;

#[derive(Default)]
pub(super) struct Commands {
    /// By the tab's numbers.
    calls: BTreeMap<u64, Call>,
    given_up: Vec<(u64, Result<Reply, CommandError>)>,
    /// By our own numbers, since a channel's begin anew when the member reconnects.
    unanswered: BTreeMap<u64, Command>,
    last_id: u64,
}

impl Commands {
    pub(super) fn is_idle(&self) -> bool {
        self.unanswered.is_empty()
    }

    pub(super) fn call(
        &mut self,
        id: u64,
        send: impl FnOnce() -> Result<Call, Error>,
    ) -> Result<(), Error> {
        if self.calls.len() >= MAX_OPEN {
            return Err(Error::Full);
        }
        self.calls.insert(id, send()?);
        Ok(())
    }

    pub(super) fn cancel(&mut self, id: u64) {
        self.given_up.extend(self.calls.remove(&id).map(|call| (id, call.cancel())));
    }

    pub(super) fn hand_over(
        &mut self,
        sender: Option<&str>,
        command: Command,
        clock: Clock,
        out: &mut Batch,
    ) {
        if self.unanswered.len() >= MAX_OPEN {
            return command.decline();
        }
        self.last_id += 1;
        let (born, deadline) = (clock.ago(command.age()), clock.after(command.remaining()));
        out.push(&Notice::Command { id: self.last_id, sender, born, deadline }, command.data());
        self.unanswered.insert(self.last_id, command);
    }

    /// Answering a caller that has given up is no error.
    pub(super) fn answer(&mut self, id: u64, verdict: Verdict, data: &[u8]) -> Result<(), Error> {
        let Some(command) = self.unanswered.remove(&id) else { return Ok(()) };
        let answer = match verdict {
            Verdict::Reply => Answer::from(data),
            Verdict::Fail => Answer::error(data),
            Verdict::Decline => {
                command.decline();
                return Ok(());
            }
        };
        if let Err(TryReplyError::Full(command)) = command.try_reply(answer) {
            self.unanswered.insert(id, *command);
            return Err(Error::Full);
        }
        Ok(())
    }

    /// Tells the tab of its calls that have ended, and of callers who have given up.
    pub(super) fn settle(&mut self, context: &mut Context, out: &mut Batch) {
        let mut tell = |id, outcome: Result<Reply, CommandError>| {
            let data = match &outcome {
                Ok(reply) => reply.data(),
                Err(CommandError::Failed(data)) => data,
                Err(_) => &[],
            };
            out.push(&Notice::Outcome { id, error: outcome.as_ref().err().map(Fault::from) }, data);
        };
        self.given_up.drain(..).for_each(|(id, outcome)| tell(id, outcome));
        self.calls.retain(|&id, call| {
            Poll::is_pending(&Pin::new(call).poll(context).map(|outcome| tell(id, outcome)))
        });
        self.unanswered.retain(|&id, command| {
            let is_cancelled = command.is_cancelled();
            if is_cancelled {
                out.push(&Notice::Cancelled { id }, &[]);
            }
            !is_cancelled
        });
    }
}
