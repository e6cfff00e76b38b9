//! A peer that has gone, before this side's driver has noticed.

use freshwire_proto::CloseReason;

use crate::stream::{Config, Ended, OpenError};
use crate::{Channel, Driver, Listener, Options};

#[test]
fn opening_a_stream_to_it_tells_how_the_channel_ended() {
    let listener = Listener::bind(format!("hang-up-{}", std::process::id())).unwrap();
    let options = Options::new().driver(&Driver::new().unwrap());
    let channel = Channel::builder(listener.ticket()).options(options).connect().unwrap();
    listener.accept().unwrap().abort("gone");

    let error = channel.open_stream(&Config::new("camera", 1)).unwrap_err();
    let OpenError::Ended(Ended::Channel(closed)) = error else { panic!("{error}") };
    assert_eq!(closed.reason(), &CloseReason::Aborted("gone".into()));
}
