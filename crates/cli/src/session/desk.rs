//! The open commands of both sides, where the threads for input and output meet.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use freshwire::{Call, Cause, Command, CommandError, SendError, WaitSet};
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde_json::Value;

use super::print;

/// The receiver's token in the wait set. Calls count up from it.
pub(super) const RECEIVER: usize = 0;
/// The peer's unanswered commands are not looked over while there are fewer than this.
const FEW_COMMANDS: usize = 1024;

#[derive(Default)]
pub(super) struct Desk {
    pub(super) wait_set: WaitSet,
    ours: Mutex<Calls>,
    call_ended: Condvar,
    /// Held from before a command is sent until its call is filed.
    calling: Mutex<()>,
    theirs: Mutex<Commands>,
}

#[derive(Default)]
struct Calls {
    open: HashMap<usize, (Request, Call)>,
    last_token: usize,
    unanswered: u64,
}

#[derive(Default)]
struct Commands {
    open: HashMap<u64, Command>,
    left_by_last_purge: usize,
    last_id: u64,
}

/// What the line of a command's outcome says about the command.
pub(super) struct Request {
    pub(super) id: Value,
    pub(super) lane: u32,
    pub(super) sent: Instant,
}

impl Desk {
    /// While this is held, the session does not end, and so no command is left without a line.
    pub(super) fn begin_call(&self) -> MutexGuard<'_, ()> {
        self.calling.lock()
    }

    pub(super) fn open_call(&self, request: Request, mut call: Call) {
        let mut calls = self.ours.lock();
        calls.last_token += 1;
        let token = calls.last_token;
        self.wait_set.insert(token, &mut call);
        calls.open.insert(token, (request, call));
    }

    /// Appends the call's outcome to `out`, if it has one yet.
    pub(super) fn print_outcome(&self, token: usize, out: &mut Vec<u8>) {
        let mut calls = self.ours.lock();
        let Some((request, call)) = calls.open.get_mut(&token) else { return };
        let Some(outcome) = call.try_wait() else { return };
        print::outcome(out, &request.id, request.lane, request.sent.elapsed(), &outcome);
        calls.unanswered += u64::from(!matches!(outcome, Ok(_) | Err(CommandError::Failed(_))));
        calls.open.remove(&token);
        self.call_ended.notify_all();
    }

    /// The same for a command that found no room before its deadline.
    pub(super) fn print_refusal(&self, request: &Request, out: &mut Vec<u8>) {
        let outcome = Err(CommandError::NotRun(Cause::Deadline));
        print::outcome(out, &request.id, request.lane, request.sent.elapsed(), &outcome);
        self.ours.lock().unanswered += 1;
    }

    /// For when the channel has ended, so that no call can be added.
    pub(super) fn last_calls(&self) -> Vec<usize> {
        drop(self.calling.lock());
        let mut tokens: Vec<_> = self.ours.lock().open.keys().copied().collect();
        tokens.sort_unstable();
        tokens
    }

    pub(super) fn wait_for_replies(&self) {
        self.call_ended.wait_while(&mut self.ours.lock(), |calls| !calls.open.is_empty());
    }

    /// How many of our commands ended without the handler's answer.
    pub(super) fn unanswered(&self) -> u64 {
        self.ours.lock().unanswered
    }

    /// The highest id that a command has been kept under.
    pub(super) fn last_command_id(&self) -> u64 {
        self.theirs.lock().last_id
    }

    /// Keeps the peer's command for its reply, and forgets those that nobody waits for any more.
    pub(super) fn keep_command(&self, id: u64, command: Command) {
        let mut commands = self.theirs.lock();
        commands.last_id = commands.last_id.max(id);
        if commands.open.len() >= FEW_COMMANDS + 2 * commands.left_by_last_purge {
            commands.open.retain(|_, command| !command.is_cancelled());
            commands.left_by_last_purge = commands.open.len();
        }
        commands.open.insert(id, command);
    }

    pub(super) fn answer(&self, id: u64, is_error: bool, data: &[u8]) -> Result<()> {
        let command = self.theirs.lock().open.remove(&id).with_context(|| {
            format!("no command {id} is open; answer each once, after it has been printed")
        })?;
        match if is_error { command.fail(data) } else { command.reply(data) } {
            // The caller has gone, but other subscribers, or the next connection, have not.
            Err(SendError::Closed(_)) => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}
