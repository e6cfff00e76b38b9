//! A picture, and a rogue painter on virtual time. A step is a message of the painter's. Its first
//! byte says of which kind.

use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation};
use freshwire::{Channel, Listener, Message};

use super::drawing::Sketch;
use super::wire::{Holes, Order, Progress};
use crate::screen::fuzzing::Checker;
use crate::{Attributes, Mode, Picture, Splitter, Vertex};

const EVENT: u8 = 0;
const LOSSY: u8 = 1;
/// The rest of the step is compressed, and sent as script.
const SCRIPT: u8 = 2;
/// The picture is served for long enough to ask for a repair.
const PAUSE: u8 = 3;

/// The picture never panics, and gives its canvas only what a driver may see. Each step is also read
/// as a painter would read it.
pub fn run(steps: &[Vec<u8>]) {
    for step in steps {
        if let Some(order) = step.get(1..).and_then(Order::decode) {
            assert_eq!(Order::decode(&order.encode()), Some(order));
        }
        _ = (Holes::decode(step), Progress::decode(step));
    }
    vertices_drawn(steps);
}

fn vertices_drawn(steps: &[Vec<u8>]) -> usize {
    let mut simulation = Simulation::new(0);
    let mut picture = Picture::new(simulation.listen(Listener::builder("picture")).unwrap());
    let (mut painter, _) =
        simulation.connect(Channel::builder("picture"), LinkConfig::default()).unwrap();
    let mut canvas = Checker::default();
    let mut serve = |painter: &mut Channel| {
        while picture.show(&mut canvas, Duration::from_millis(150)).unwrap().is_some() {}
        while let Ok(Some(message)) = painter.try_recv() {
            assert!(!matches!(message, Message::Event(it) if Holes::decode(it.data()).is_none()));
        }
    };
    for (kind, rest) in steps.iter().filter_map(|step| step.split_first()) {
        match kind % (PAUSE + 1) {
            EVENT => _ = painter.try_send(rest),
            LOSSY => _ = painter.try_send_lossy(rest),
            SCRIPT => {
                let block = &lz4_flex::block::compress(rest);
                _ = painter.try_send(&Order::Script { size: rest.len(), block }.encode());
            }
            _ => serve(&mut painter),
        }
    }
    serve(&mut painter);
    canvas.vertices
}

/// For each mode, a frame that arrives whole and one that is repaired.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let vertices =
        [0.0, 1.0, 2.0, 1.0].map(|x| Vertex { color: [x / 2.0; 4], ..Vertex::at([x; 3]) });
    let event = |order: Order| [vec![EVENT], order.encode()].concat();
    let forms = |mode| {
        let mut sketch = Sketch::default();
        sketch.state = crate::screen::fuzzing::seeds()[0].concat();
        (0..2).for_each(|_| sketch.draw(Splitter::new(mode, Attributes::ALL, &vertices)));
        let drawing = sketch.take();
        let (size, parcel) = (drawing.script.len(), &drawing.parcels[0][..]);
        let swap = event(Order::Swap { parcels: 1, primitives: drawing.primitives });
        let packed =
            event(Order::Script { size, block: &lz4_flex::block::compress(&drawing.script) });
        let repair = event(Order::Parcels { drawing: 1, parcels: vec![parcel] });
        [
            vec![packed, [&[LOSSY], parcel].concat(), swap.clone(), event(Order::Again)],
            vec![[&[SCRIPT], &drawing.script[..]].concat(), swap, vec![PAUSE], repair],
        ]
    };
    Mode::ALL.into_iter().flat_map(forms).collect()
}

#[test]
fn the_seeds_are_drawn() {
    for seed in seeds() {
        assert!(vertices_drawn(&seed) > 0);
        run(&seed);
    }
}
