//! The processes that serve: channels with a publisher, a hub, and a relay.

use std::fs::File;
use std::{hint, mem, thread};

use anyhow::{Result, ensure};
use freshwire::CloseReason::{Aborted, PeerDied, TimedOut};
use freshwire::{Activity, Listener, ListenerBuilder, Path, Publisher};
use freshwire_world::{Hub, Map, Relay};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::conversation::Conversation;
use crate::frames::Camera;
use crate::lanes::Talker;
use crate::role::{self, Fault, PATIENCE, SILENCE, TICK};

/// The server that is killed and restarted.
pub(crate) const PHOENIX: &str = "phoenix";

fn listener(name: &str) -> ListenerBuilder {
    Listener::builder(name).network("127.0.0.1:0").options(role::options())
}

/// Serves conversations, and subscribers too unless it is the phoenix.
pub(crate) fn serve(name: &str, seed: u64) -> Result<()> {
    let (random, is_mortal) = (&mut Pcg64Mcg::seed_from_u64(seed), name == PHOENIX);
    let door = listener(name).identity_file(format!("{name}.identity")).bind()?;
    println!("ticket {}", door.ticket());
    let publisher = (!is_mortal).then(|| listener("feed").bind()).transpose()?.map(Publisher::new);
    publisher.iter().for_each(|publisher| println!("ticket {}", publisher.ticket()));

    let (mut conversations, mut talker, mut camera) =
        (Vec::new(), Talker::new(), Camera::default());
    while !role::is_ending() {
        while let Some(channel) = door.try_accept()? {
            conversations.push(Conversation::new(channel, is_mortal));
            leak_if_asked()?;
        }
        for mut conversation in mem::take(&mut conversations) {
            match conversation.listen(random)? {
                None => {
                    // The client closes once it has our farewell, so that waits for all its events.
                    if conversation.is_complete() || !conversation.has_heard_farewell() {
                        conversation.speak(conversation.is_complete(), random)?;
                    }
                    conversations.push(conversation);
                }
                Some(closed) if closed.is_clean() => {}
                // Redialling channels are dropped, perhaps in mid-dial or with data on its way.
                Some(closed) if is_mortal && matches!(closed.reason(), Aborted(_)) => {}
                Some(closed) => {
                    ensure!(is_death(&closed), "a client's channel ended: {closed}");
                    role::count("deaths noticed");
                }
            }
        }
        if let Some(publisher) = &publisher {
            // Subscribers have links like those of the conversations.
            if !conversations.iter().any(Conversation::is_congested) {
                talker.talk(random, |number, priority| Ok(publisher.lane(number, priority)?))?;
                camera.film(false, random, |config| publisher.open_stream(config))?;
            }
            while let Some(activity) = publisher.try_recv()? {
                if let Activity::Left(_, closed) = activity {
                    ensure!(closed.is_clean() || is_death(&closed), "a subscriber left: {closed}");
                }
            }
        }
        thread::sleep(TICK);
    }
    Ok(())
}

fn is_death(closed: &freshwire::Closed) -> bool {
    matches!(closed.reason(), PeerDied | TimedOut)
}

fn leak_if_asked() -> Result<()> {
    if role::has_fault(Fault::LeakMemory) {
        mem::forget(hint::black_box(vec![1_u8; 256]));
    }
    if role::has_fault(Fault::LeakDescriptors) {
        mem::forget(File::open("/dev/null")?);
    }
    Ok(())
}

pub(crate) fn hub() -> Result<()> {
    let mut hub =
        Hub::builder(Map::building()).options(role::options()).member_timeout(SILENCE).bind()?;
    println!("ticket {}", hub.ticket());
    while !role::is_ending() {
        hub.turn(TICK)?;
    }
    Ok(())
}

pub(crate) fn relay(hub: &str) -> Result<()> {
    let relay = Relay::builder(hub).path(Path::Network).timeout(PATIENCE);
    let mut relay = relay.options(role::options()).member_timeout(SILENCE).bind()?;
    println!("ticket {}", relay.ticket());
    while !role::is_ending() {
        relay.turn(TICK)?;
    }
    Ok(())
}
