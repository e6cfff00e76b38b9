//! What must hold once the network has healed.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use freshwire::CommandError;

use super::actor::Actor;
use super::ledger::{Look, Round, is_shared, looks, moment_in};
use super::{Model, RELAYS};
use crate::tests::stage::{HUB, ms};
use crate::{Audience, Object};

const PATIENCE: Duration = Duration::from_secs(30);

/// What is still wrong.
type Verdict = Result<(), String>;

impl Model {
    pub(super) fn come_to_rest(&mut self) {
        self.end_outages(Duration::MAX);
        self.restart_routers();
        self.run_until(|model| {
            model.check_links()?;
            model.check_ownership()?;
            model.actors.iter().flatten().try_for_each(|actor| model.check_view(actor))?;
            model.check_messages().map(drop)
        });
        self.ledger.checked.owed += self.check_messages().unwrap();
        self.ledger.messages.clear();
        self.ledger.round = Round::default();
        for actor in self.actors.iter_mut().flatten() {
            actor.audiences.clear();
            actor.note_audiences();
        }
    }

    /// Once all have left, no router may hold anything.
    pub(super) fn wind_up(&mut self) {
        self.actors.clear();
        self.run_until(|model| {
            let mut world = model.stage.world();
            let kept = world.objects().filter(|object| object.owner().is_none());
            for id in kept.map(|object| object.id().to_owned()).collect::<Vec<_>>() {
                world.remove(&id).unwrap();
            }
            [HUB].into_iter().chain(RELAYS).try_for_each(|router| {
                same(model.stage.router(router).leftovers(), vec![], format!("router {router}"))
            })
        });
    }

    /// Runs until `check` has held for longer than anything is on its way.
    fn run_until(&mut self, check: impl Fn(&mut Self) -> Verdict) {
        let (deadline, mut streak) = (self.stage.now() + PATIENCE, 0);
        self.stage.step = ms(50);
        while streak < 6 {
            (0..5).for_each(|_| self.tick());
            self.collect_outcomes();
            streak = match check(self) {
                Ok(()) => streak + 1,
                Err(problem) if self.stage.now() > deadline => panic!("{problem}"),
                Err(_) => 0,
            };
        }
    }

    fn check_links(&self) -> Verdict {
        for actor in self.actors.iter().flatten() {
            let state = (actor.is_connected, actor.is_unreachable, actor.is_isolated, actor.syncs);
            same(state, (true, false, false, 0), actor.name())?;
        }
        for router in [HUB].into_iter().chain(RELAYS) {
            same(self.stage.router(router).unfinished(), vec![], format!("router {router}"))?;
        }
        let at_hub = self.stage.router(HUB).member_names().map(|name| &**name);
        let names = self.actors.iter().flatten().map(Actor::name);
        same(BTreeSet::from_iter(at_hub), names.collect(), "the hub's members")
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.stage.router(HUB).all_objects()
    }

    /// The hub has exactly what the members own, and beyond that only what it is to keep.
    fn check_ownership(&self) -> Verdict {
        for actor in self.actors.iter().flatten() {
            let at_hub = self.objects().filter(|object| object.owner() == Some(actor.name()));
            same(looks(at_hub), looks(&actor.member.owned()), format!("{} owns", actor.name()))?;
        }
        for (id, owner) in self.objects().map(|object| (object.id(), object.owner())) {
            let is_right = match owner {
                Some(owner) => self.stage.router(HUB).has_member(owner),
                None => is_shared(id) || id.starts_with("hub") || self.ledger.may_stay.contains(id),
            };
            same(is_right, true, format!("the hub may have {id}"))?;
        }
        for (id, look) in self.ledger.round.kept.iter().filter(|_| !self.ledger.round.has_faults) {
            let kept = self.stage.router(HUB).object(id).map(Look::of);
            same(kept.as_ref(), Some(look), format!("the hub keeps {id}"))?;
        }
        Ok(())
    }

    fn check_view(&self, actor: &Actor) -> Verdict {
        let describe = |objects: Vec<&Object>| {
            let owners = objects.iter().map(|o| (o.id().to_owned(), o.owner().map(str::to_owned)));
            (BTreeSet::from_iter(owners), looks(objects))
        };
        let is_seen = |o: &&Object| o.owner() != Some(actor.name()) && actor.sees(o.room());
        let rule = describe(self.objects().filter(is_seen).collect());
        let what = format!("{} sees", actor.name());
        same(&describe(actor.seen.values().collect()), &rule, &what)?;
        same(describe(actor.member.visible().iter().collect()), rule, what)
    }

    /// Every message has arrived, unless an end of it was told of a loss. Returns their number.
    fn check_messages(&self) -> Result<usize, String> {
        same(self.ledger.calls.len(), 0, "open commands")?;
        let actor = |run| self.actors.iter().flatten().find(|actor| actor.run == run);
        let mut owed = 0;
        for (&sent, message) in self.ledger.messages.iter().filter(|(_, m)| !m.is_denied) {
            let was_told = |run| self.ledger.notices.get(&run).is_some_and(|&told| told > sent);
            let is_gone = message.sender != 0 && actor(message.sender).is_none();
            if was_told(message.sender) || is_gone && self.ledger.round.has_faults {
                continue;
            }
            let is_by_place = matches!(message.to, Audience::Room(_) | Audience::Group(_));
            for &run in message.owed_to.iter().filter(|&&run| !was_told(run)) {
                if run == 0 || actor(run).is_some_and(|to| !is_by_place || to.changed < sent) {
                    let what = format!("{sent} from {} to {:?}", message.sender, message.to);
                    same(message.received_by.contains(&run), true, format!("{run} has {what}"))?;
                    owed += 1;
                }
            }
        }
        Ok(owed)
    }

    /// A command's outcome tells the truth.
    fn collect_outcomes(&mut self) {
        let ledger = &mut self.ledger;
        ledger.calls.retain_mut(|(sent, call)| {
            let Some(outcome) = call.try_wait() else { return true };
            let message = ledger.messages.get_mut(sent).unwrap();
            match outcome {
                Ok(reply) => {
                    assert_eq!((moment_in(reply.data()), message.received_by.len()), (*sent, 1));
                }
                Err(CommandError::NotRun(_)) => {
                    assert!(message.received_by.is_empty(), "command {sent} has run");
                    message.is_denied = ledger.round.has_faults || message.owed_to.is_empty();
                }
                Err(_) => message.owed_to.retain(|_| !ledger.round.has_faults),
            }
            false
        });
    }
}

fn same<T: PartialEq + Debug>(found: T, wanted: T, what: impl AsRef<str>) -> Verdict {
    if found == wanted {
        return Ok(());
    }
    Err(format!("{}:\n found {found:?}\nwanted {wanted:?}", what.as_ref()))
}
