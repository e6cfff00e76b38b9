//! What the public API cannot show. `tests/conformance/redial.rs` has the rest.

use std::time::Duration;

use crate::{Channel, Listener, Message, Path};

const PATIENCE: Duration = Duration::from_secs(30);

#[test]
fn each_connection_has_the_cadence_that_was_set_last() {
    let name = format!("redial-cadence-{}", std::process::id());
    let listener = Listener::builder(name).network("127.0.0.1:0").bind().unwrap();
    let builder = Channel::builder(listener.ticket()).path(Path::Network).redial(true);
    let mut client = builder.timeout(PATIENCE).connect().unwrap();

    for interval in [Duration::from_millis(10), Duration::ZERO] {
        client.set_cadence(interval);
        listener.accept_timeout(PATIENCE).unwrap().unwrap().abort("cut off");
        let mut messages = std::iter::from_fn(|| client.recv_timeout(PATIENCE).unwrap());
        assert!(messages.any(|message| matches!(message, Message::Reset(_))));
        assert!(matches!(messages.next(), Some(Message::Reachable)));
        assert_eq!(client.connection().unwrap().link.has_cadence(), !interval.is_zero());
    }
}
