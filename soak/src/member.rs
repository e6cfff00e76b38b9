//! A member's visit to the world. It walks, makes and removes objects, and sends numbered events.
//!
//! Each event repeats its sender's payload, so whoever sees the sender can check the pin.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use freshwire_world::{Audience, Error, Event, Map, Member, Place, Update};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::client::{Visit, Watchdog};
use crate::role::{self, PATIENCE};
use crate::stamp;

/// The number of each sender's next event, and when it was last heard.
type Senders = HashMap<String, (u64, Instant)>;

pub(crate) fn visit(visit: &mut Visit) -> Result<()> {
    let name = format!("{:x}", visit.random.random::<u64>());
    let builder = Member::builder(&visit.to.world, &name).path(visit.path).timeout(PATIENCE);
    let (me, map) = (builder.options(role::options()).join()?, Map::building());
    let (mut senders, mut watchdog) = (Senders::new(), Watchdog::new());
    let (mut sent, mut heard, mut souvenir) = (0, 0, None::<String>);
    while !visit.is_over() {
        while let Some(update) = me.try_recv()? {
            match update {
                Update::Event(event) => {
                    check(&me, &event, &mut senders)?;
                    heard += 1;
                }
                Update::Disconnected
                | Update::Refused(_)
                | Update::Rejoined { missed_events: true, .. } => bail!("it was told {update:?}"),
                _ => {}
            }
        }
        senders.retain(|_, (_, last_heard)| last_heard.elapsed() < PATIENCE);

        let payload = stamp::write([sent, visit.random.random()], 20);
        me.set_payload(&payload)?;
        match visit.random.random_range(0..20) {
            0..4 => match me.try_send(Audience::Everyone, "count", &payload) {
                Err(Error::Full) => {}
                outcome => sent += outcome.map(|()| 1)?,
            },
            4 => me.move_to(map.rooms().choose(visit.random).unwrap().name())?,
            5 => {
                // An object and a group, both with a name that the world has never seen.
                let new = format!("{:x}", visit.random.random::<u64>());
                me.put(&new, Place::Carried, &payload)?;
                me.join_group(&new)?;
                if let Some(old) = souvenir.replace(new) {
                    me.remove(&old)?;
                    me.leave_group(&old)?;
                }
            }
            _ => {}
        }
        watchdog.tick(heard)?;
    }
    Ok(me.close(PATIENCE)?)
}

fn check(me: &Member, event: &Event, senders: &mut Senders) -> Result<()> {
    let sender = event.sender().context("the hub sends no events")?;
    let [number, _] = stamp::read(event.data())?;
    let known = senders.insert(sender.into(), (number + 1, Instant::now()));
    let due = known.map_or(number, |(due, _)| due);
    ensure!(number == due, "event {number} of {sender} came where {due} was due");
    if let Some(avatar) = me.object(&format!("@{sender}")) {
        ensure!(avatar.payload() == event.data(), "the pin of event {number} of {sender} broke");
    }
    role::count("world events");
    Ok(())
}
