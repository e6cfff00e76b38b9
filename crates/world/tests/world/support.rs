//! Starts hubs, relays and members on loopback, and waits for what they see.

use std::time::Duration;

use freshwire::Path;
use freshwire_world::{Hub, Map, Member, Relay, Running, Update};

/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn hub() -> Running {
    Hub::builder(Map::building()).bind().unwrap().spawn().unwrap()
}

pub(crate) fn relay(above: &Running) -> Running {
    Relay::builder(above.ticket()).path(Path::Network).bind().unwrap().spawn().unwrap()
}

/// Joins over the network, and takes the snapshot.
pub(crate) fn join(world: &Running, name: &str) -> Member {
    let builder = Member::builder(world.ticket(), name).path(Path::Network).timeout(PATIENCE);
    let member = builder.join().unwrap();
    until(&member, |update| matches!(update, Update::Synced).then_some(()));
    member
}

/// Receives until `wanted` finds something.
#[track_caller]
pub(crate) fn until<T>(member: &Member, mut wanted: impl FnMut(Update) -> Option<T>) -> T {
    loop {
        let update = member.recv_timeout(PATIENCE).unwrap().expect("no further update came");
        if let Some(found) = wanted(update) {
            return found;
        }
    }
}

/// Runs `test` for members on the hub, on one relay, on either side of it, and across a chain.
pub(crate) fn everywhere(test: impl Fn(&Member, &Member)) {
    for (first, second) in [(0, 0), (1, 1), (0, 1), (1, 0), (2, 3)] {
        let hub = hub();
        let (site, other_site) = (relay(&hub), relay(&hub));
        let annex = relay(&site);
        let ways = [&hub, &site, &annex, &other_site];
        test(&join(ways[first], "ada"), &join(ways[second], "bob"));
    }
}
