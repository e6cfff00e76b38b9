//! A random producer of frame streams and their readers, for the seeded simulation.

use freshwire_proto::{Ending, Priority, Refusal, Terms};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::camera::{Camera, timed};
use crate::pair::{End, MS};

const MOST_OPEN: usize = 4;
const REFUSAL: Refusal = Refusal::TooMuchMemory { needed: 2, available: 1 };

pub(crate) struct StreamProgram {
    cameras: Vec<Camera>,
    activity: f64,
    dependent_share: f64,
    read_share: f64,
}

impl StreamProgram {
    pub(crate) fn new(rng: &mut impl Rng) -> Self {
        Self {
            cameras: Vec::new(),
            activity: *[0.0, 0.0, 0.2, 1.0].choose(rng).unwrap(),
            dependent_share: *[0.0, 0.8].choose(rng).unwrap(),
            read_share: *[0.01, 1.0].choose(rng).unwrap(),
        }
    }

    pub(crate) fn step(&mut self, rng: &mut impl Rng, sender: &mut End, reader: &mut End) {
        if !rng.random_bool(self.activity) {
            return;
        }
        self.answer_offers(reader, || rng.random_bool(0.9));
        if let Some(camera) = self.cameras.choose(rng).filter(|_| rng.random_bool(self.read_share))
        {
            camera.read(reader, rng.random_range(1..5));
        }
        let is_open = |camera: &&Camera| !camera.is_closed() && camera.made().ending.is_none();
        let open: Vec<_> = self.cameras.iter().filter(is_open).cloned().collect();
        match open.choose(rng) {
            Some(camera) if open.len() == MOST_OPEN || rng.random_bool(0.98) => {
                self.act(rng, camera, sender, reader);
            }
            _ => self.open(rng, sender),
        }
    }

    fn open(&mut self, rng: &mut impl Rng, sender: &mut End) {
        let frame_bytes = *[50, 3000, 20_000].choose(rng).unwrap();
        let terms = Terms {
            is_lossless: rng.random_bool(0.3),
            ..timed(frame_bytes, rng.random_range(1..9))
        };
        self.cameras.push(Camera::offer(sender, *Priority::ALL.choose(rng).unwrap(), terms));
    }

    fn act(&self, rng: &mut impl Rng, camera: &Camera, sender: &mut End, reader: &mut End) {
        let (terms, near_now) = (camera.terms(), camera.published() + 2);
        let time = rng.random_range(near_now.saturating_sub(6)..near_now);
        match rng.random_range(0..200) {
            0 => camera.close(sender),
            // The engine hears of this at some later look, and packets may come first.
            1 if rng.random_bool(0.3) => camera.seen().wishes.has_left = true,
            2..5 => camera.wish(reader, |seen| seen.wishes.skip_to = time),
            5..8 => camera.wish(reader, |seen| seen.wishes.needs_independent = true),
            8..11 => camera.retract(sender, time),
            _ if camera.untaken() >= terms.window => {}
            11..15 if !terms.is_lossless => camera.overrun(sender, rng.random_range(1..4)),
            _ => {
                let size = rng.random_range(0..=terms.frame_bytes);
                let is_dependent =
                    !camera.made().needs_independent && rng.random_bool(self.dependent_share);
                camera.publish(sender, size, MS * rng.random_range(1..600), is_dependent);
            }
        }
    }

    fn answer_offers(&self, reader: &mut End, mut accepts: impl FnMut() -> bool) {
        while let Some((id, terms)) = reader.engine.take_offer() {
            match accepts() {
                true => self.cameras.iter().find(|it| it.id == id).unwrap().accept(reader, &terms),
                false => reader.engine.refuse_stream(id, REFUSAL),
            }
        }
    }

    pub(crate) fn read_all(&self, reader: &mut End) {
        self.answer_offers(reader, || true);
        self.cameras.iter().for_each(|camera| camera.read(reader, usize::MAX));
    }

    /// After a flush: each frame has arrived or is in a gap, unless its receiver would not have it.
    pub(crate) fn check_delivered(&self) {
        for camera in &self.cameras {
            assert_eq!(camera.held(), 0);
            let (published, ending) = (camera.published(), camera.made().ending.clone());
            match ending {
                Some(Ending::Refused(Refusal::ReaderLeft)) => {
                    assert!(camera.seen().wishes.has_left)
                }
                Some(Ending::Refused(refusal)) => {
                    assert_eq!((refusal, camera.seen().covered), (REFUSAL, 0))
                }
                _ if camera.seen().wishes.has_left => {}
                ending => {
                    assert_eq!(camera.seen().covered, published);
                    assert!(camera.made().is_delivered || published == 0);
                    assert_eq!(
                        camera.seen().ending,
                        camera.is_closed().then_some(Ending::Complete)
                    );
                    assert!(ending.is_none_or(|ending| ending == Ending::Complete));
                }
            }
        }
    }

    /// After the close: both owners of every stream were told of its end.
    pub(crate) fn check_ended(&self) {
        for camera in &self.cameras {
            assert!(camera.made().ending.is_some());
            let seen = camera.seen();
            assert_eq!(seen.ending.is_some(), seen.is_accepted);
        }
    }
}
