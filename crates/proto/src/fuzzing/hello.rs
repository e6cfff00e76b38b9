//! The engine's hello. A step is a first packet.

use crate::{Config, Engine, Hello, Time};

/// Whatever is taken for a hello is written and read back the same, and an engine can work by it.
pub fn run(steps: &[Vec<u8>]) {
    for packet in steps {
        let Some(Ok(hello)) = Hello::find(packet) else { continue };
        if hello.to_bytes().len() < 1000 {
            assert_eq!(Hello::find(&first_packet(hello.clone())), Some(Ok(hello)));
        }
        let mut engine = Engine::new(Time::ZERO, Config::default());
        engine.handle_packet(Time::ZERO, packet);
        assert!(engine.is_established());
        engine.poll_transmit(Time::ZERO, &mut Vec::new());
    }
}

/// A plain hello, and one with every field.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let (service, service_type) = ("arm".into(), "poses".into());
    let mut full = Hello { service, service_type, token: vec![7; 16], ..Hello::default() };
    full.interest.set_lanes([1, 2, 9]);
    full.interest.set_streams(["left".into(), "right".into()]);
    [Hello::default(), full].map(|hello| vec![first_packet(hello)]).into()
}

fn first_packet(hello: Hello) -> Vec<u8> {
    let mut packet = Vec::new();
    Engine::new(Time::ZERO, Config { hello, ..Config::default() })
        .poll_transmit(Time::ZERO, &mut packet);
    packet
}

#[test]
fn the_seeds_are_hellos() {
    for seed in seeds() {
        assert!(matches!(Hello::find(&seed[0]), Some(Ok(_))));
        run(&seed);
    }
}
