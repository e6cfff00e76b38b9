//! What goes wrong, and how it heals.

use std::time::Duration;

use freshwire::sim::LinkConfig;
use rand::Rng;

use super::ledger::Witness;
use super::{Model, NAMES, RELAYS, ROOMS};
use crate::Quota;
use crate::tests::stage::{HUB, Party, corridor, down, ms};

impl Model {
    pub(super) fn link(&mut self) -> LinkConfig {
        let delay = ms(*self.pick(&[1, 1, 10, 40]));
        let link = LinkConfig::default().delay(delay).jitter(delay / 2).reorder(true);
        link.loss(*self.pick(&[0.0, 0.0, 0.05, 0.15])).duplicate(0.02)
    }

    pub(super) fn break_something(&mut self) {
        self.ledger.round.has_faults = true;
        let (relay, seat) = (*self.pick(&RELAYS), self.random.random_range(0..NAMES.len()));
        let member = self.actors[seat].as_ref().map(|actor| actor.party);
        match (self.random.random_range(0..20), member) {
            (0..4, _) => self.black_out(relay),
            (4..6, _) => self.stage.sever(relay),
            (6..8, Some(member)) => self.black_out(member),
            (8, Some(member)) => self.stage.sever(member),
            (9..11, Some(member)) => {
                self.stage.crash(member);
                self.actors[seat].take().into_iter().for_each(|actor| self.leave(actor));
            }
            (11..14, _) => self.end_router(relay),
            (14, _) => self.end_router(HUB),
            _ => self.restart_routers(),
        }
    }

    fn black_out(&mut self, party: Party) {
        self.stage.set_link(party, down());
        self.outages.push((party, self.stage.now() + ms(self.random.random_range(100..5000))));
    }

    pub(super) fn end_outages(&mut self, until: Duration) {
        let ended: Vec<_> = self.outages.extract_if(.., |(_, end)| *end <= until).collect();
        for (party, _) in ended {
            let link = self.link();
            self.stage.set_link(party, link);
        }
    }

    fn end_router(&mut self, router: Party) {
        if self.stage.is_running(router) && self.random.random() {
            self.stage.stop(router);
        } else {
            self.stage.crash(router);
        }
        if self.random.random() {
            self.restart_routers();
        }
    }

    pub(super) fn restart_routers(&mut self) {
        if !self.stage.is_running(HUB) {
            // So few that grants and claims compete for them.
            let quota = Quota::new().objects(4);
            self.stage.start_hub(corridor(ROOMS), quota, Witness(self.to_hub.clone()));
        }
        for relay in RELAYS {
            if !self.stage.is_running(relay) {
                self.stage.start_relay(relay);
            }
        }
    }
}
