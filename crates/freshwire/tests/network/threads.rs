//! Who does the work: the companion, a blocked caller, or the application's own loop.

use std::thread;

use freshwire::{Channel, Driver, Message, Options};

use crate::support::*;

#[test]
fn one_thread_can_drive_both_ends() {
    let options = Options::new().driver(&Driver::new().unwrap());
    let listener = listen().options(options.clone()).bind().unwrap();
    let client = dial(listener.ticket()).options(options).connect().unwrap();
    let mut pair = (client, accept(&listener));
    assert_talks(&mut pair);
    pair.0.close(PATIENCE).unwrap();
    assert!(await_close(&mut pair.1).is_clean());
}

#[test]
fn channels_outlive_their_listener() {
    let listener = listen().bind().unwrap();
    let mut pair = connect(&listener, listener.ticket());
    drop(listener);
    assert_talks(&mut pair);
}

/// Each server thread may find another reading the socket for it, or leaving it just then.
#[test]
fn blocked_readers_of_one_port_miss_no_wake_up() {
    const ROUND_TRIPS: usize = 300;
    let echo = |mut server: Channel| {
        while let Ok(message) = server.recv() {
            if let Message::Event(event) = message {
                server.send(event.data()).unwrap();
            }
        }
    };
    for options in [Options::new(), Options::new().driver(&Driver::new().unwrap())] {
        let listener = listen().options(options).bind().unwrap();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| echo(accept(&listener)));
                scope.spawn(|| {
                    let mut client = dial(listener.ticket()).connect().unwrap();
                    for number in 0..ROUND_TRIPS {
                        client.send(&number.to_be_bytes()).unwrap();
                        assert_eq!(next_event(&mut client), number.to_be_bytes());
                    }
                });
            }
        });
    }
}
