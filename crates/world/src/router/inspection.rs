//! Answers an operator who looks into the router.

use std::sync::{Arc, Weak};
use std::thread;

use freshwire::inspect::Snapshot;
use freshwire::{Answer, Command};

use super::Router;
use super::peer::{PeerId, Role};
use crate::RefusalKind;
use crate::name::Name;
use crate::wire::{self, Inspection, Secret};

impl Router {
    pub(super) fn greet_inspector(&mut self, id: PeerId, token: Option<Secret<String>>) {
        let refusal = match self.pass(id, token.as_ref()) {
            Ok(pass) if pass.is_owner => return self.set_role(id, Role::Inspector(Weak::new())),
            Ok(_) => RefusalKind::BadToken
                .because("an invitation cannot inspect; use the ticket that the server wrote"),
            Err(refusal) => refusal,
        };
        let name = Name::of_member("inspector").expect("that is a good name");
        self.turn_away(id, name, None, refusal);
    }

    /// The snapshot visits every channel, so it is made on another thread, and one at a time.
    pub(super) fn answer_inspector(&mut self, id: PeerId, command: Command) {
        let stats = self.stats();
        let Role::Inspector(earlier) = &mut self.peers[id].role else { return };
        if earlier.strong_count() > 0 {
            let _ = command.try_reply(Answer::error("an earlier look is under way; try again"));
            return;
        }
        let working = Arc::new(());
        *earlier = Arc::downgrade(&working);
        let _ = thread::Builder::new().name("freshwire-inspect".into()).spawn(move || {
            let (counters, snapshot) = (stats.counters(), Snapshot::of_process().to_string());
            let answer = wire::encode(&Inspection { counters, relays: stats.relays, snapshot });
            drop(working);
            let _ = command.try_reply(&answer);
        });
    }
}
