//! Passes commands on, one channel's command for each hop, and their outcomes back.

use std::time::Duration;

use freshwire::{Answer, Call, Command, CommandError, Outgoing, SendError};

use super::peer::PeerId;
use super::{Router, Token};
use crate::Error;
use crate::error::no_such_member;
use crate::hooks::Happening;
use crate::name::Name;

pub(super) struct Forwarded {
    command: Box<Command>,
    call: Call,
}

impl Forwarded {
    /// Dropping it then cancels the next hop too.
    pub(super) fn is_cancelled(&self) -> bool {
        self.command.is_cancelled()
    }
}

impl Router {
    pub(super) fn route_command(
        &mut self,
        origin: PeerId,
        from: Option<Name>,
        to: Option<Name>,
        command: Box<Command>,
    ) {
        let is_from_below = Some(origin) != self.upstream_peer();
        if is_from_below && self.quota.check_event(command.data().len()).is_err() {
            return command.decline();
        }
        if let (true, Some(from), None) = (self.is_hub, &from, &to) {
            return self.happen(Happening::Command(from.clone(), command));
        }
        let below = to.as_ref().and_then(|to| self.members.get(to)).map(|guest| guest.peer);
        let above = self.upstream_for(from.as_ref()).filter(|_| is_from_below);
        let Some(next) = below.or(above).filter(|&next| self.peers.contains(next)) else {
            return command.decline();
        };
        let request = Outgoing::new(command.data()).age(command.age());
        match self.call(next, (from, to), request, command.remaining()) {
            Ok(mut call) => {
                self.waits.insert(Token::Call(self.calls.vacant_key()).into(), &mut call);
                self.calls.insert(Forwarded { command, call });
            }
            Err(_) => command.decline(),
        }
    }

    pub(crate) fn call_member(
        &mut self,
        to: &str,
        data: &[u8],
        timeout: Duration,
    ) -> Result<Call, Error> {
        let next = self.members.get(to).map(|guest| guest.peer).or(self.upstream_peer());
        let (next, to) = (next.ok_or_else(|| no_such_member(to))?, Name::of_member(to)?);
        crate::Quota::check_command(data.len())?;
        let call = self.call(next, (None, Some(to)), Outgoing::new(data), timeout);
        call.map_err(Error::unsent)
    }

    fn call(
        &mut self,
        id: PeerId,
        parties: (Option<Name>, Option<Name>),
        request: Outgoing,
        timeout: Duration,
    ) -> Result<Call, SendError> {
        let from = parties.0.clone();
        self.pinning(from.as_ref(), &[id], |router| {
            router.peers[id].link.call(parties, request, timeout, None)
        })
    }

    pub(super) fn pass_outcome_back(&mut self, id: usize) {
        let Some(outcome) = self.calls.get_mut(id).and_then(|open| open.call.try_wait()) else {
            return;
        };
        // A command that is dropped unanswered ends as unknown, also if its caller has no room.
        let Forwarded { command, .. } = self.calls.remove(id);
        match outcome {
            Ok(reply) => _ = command.try_reply(reply.data()),
            Err(CommandError::Failed(error)) => _ = command.try_reply(Answer::error(&error)),
            Err(CommandError::NotRun(_)) => command.decline(),
            Err(_) => {}
        }
    }
}
