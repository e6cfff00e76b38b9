//! A chain of three stages under seeded schedules, in which any stage pauses or leaves at any step.

use std::collections::VecDeque;
use std::time::Duration;

use freshwire::stream::WriteError;

use super::stages::location;
use super::*;

const SEEDS: u64 = 60;
const STEPS: u64 = 600;
pub(super) const VALIDITY: Duration = secs(1000);

/// The first stage. It publishes at the times 0, 1, 2 and so on.
pub(super) struct Grabber {
    pub(super) writer: Writer,
    pub(super) published: u64,
}

impl Grabber {
    pub(super) fn config() -> Config {
        config().depth(2).optional_depth(2).holds(5).validity(VALIDITY)
    }

    pub(super) fn step(&mut self, dice: &mut Dice) -> Result<(), Ended> {
        self.act(dice).map_err(ending_of)
    }

    fn act(&mut self, dice: &mut Dice) -> Result<(), WriteError> {
        match dice.below(40) {
            0 => _ = self.writer.retract(),
            1 => _ = self.writer.give_back_optional(),
            2 => _ = self.writer.take_optional(),
            3 => drop(self.writer.buffer()?),
            roll => {
                let mut buffer = self.writer.try_buffer()?.expect("the producer is never stalled");
                buffer.copy_from(&content(self.published))?;
                buffer.set_dependent(roll < 10 && !self.writer.needs_independent());
                buffer.set_age(if roll % 10 == 0 { VALIDITY } else { ms(0) });
                if self.published.is_multiple_of(64) {
                    let (inode, offset) = location(&buffer);
                    buffer.set_metadata(format!("{inode} {offset}").as_bytes())?;
                }
                self.writer.publish(buffer, self.published)?;
                self.published += 1;
            }
        }
        Ok(())
    }
}

/// The second stage. It puts the time's low byte before each frame, and passes gaps on.
pub(super) struct Relay {
    pub(super) reader: Reader,
    pub(super) writer: Writer,
}

impl Relay {
    pub(super) fn config(from: &Reader) -> Config {
        Config::new("relay", 1).forwarding(from).depth(2).holds(2)
    }

    /// Returns whether there was anything to do.
    pub(super) fn step(&mut self, wait: Duration) -> Result<bool, Ended> {
        let outcome = match self.reader.recv_timeout(wait) {
            Ok(None) => return Ok(false),
            Ok(Some(Item::Gap(gap))) => self.writer.report_gap(gap),
            Ok(Some(Item::Frame(frame))) => self.writer.buffer().and_then(|mut header| {
                header[0] = frame.time() as u8;
                Ok(self.writer.forward(header, &frame)?)
            }),
            Err(RecvError::Ended(ended)) => return Err(ended),
            Err(error) => panic!("{error}"),
        };
        outcome.map(|()| true).map_err(ending_of)
    }
}

/// No stage is ever refused for another reason.
fn ending_of(error: WriteError) -> Ended {
    let WriteError::Ended(ended) = error else { panic!("{error}") };
    ended
}

/// The last stage. It checks that each time is covered once, and that no frame changes.
pub(super) struct Viewer {
    reader: Reader,
    held: VecDeque<Frame>,
    /// The first time that nothing has covered yet.
    pub(super) covered: u64,
    last_frame: Option<u64>,
    /// How many frames were found to be in the very memory that the grabber wrote.
    pub(super) in_place: u64,
}

impl Viewer {
    pub(super) fn new(reader: Reader) -> Self {
        Self { reader, held: VecDeque::new(), covered: 0, last_frame: None, in_place: 0 }
    }

    /// Returns whether anything came.
    pub(super) fn step(&mut self, dice: &mut Dice, wait: Duration) -> Result<bool, Ended> {
        self.check_held();
        if self.held.len() == self.reader.info().holds() || dice.below(4) == 0 {
            self.held.remove(dice.below(self.held.len().max(1) as u64) as usize);
        }
        let outcome = match dice.below(30) {
            0..8 => self.newest(wait),
            8 => {
                self.reader.skip_to(self.covered + dice.below(4));
                self.reader.recv_timeout(wait)
            }
            _ => self.reader.recv_timeout(wait),
        };
        match outcome {
            Ok(item) => Ok(item.map(|item| self.cover(item)).is_some()),
            Err(RecvError::Ended(ended)) => Err(ended),
            Err(error) => panic!("{error}"),
        }
    }

    fn newest(&mut self, wait: Duration) -> Result<Option<Item>, RecvError> {
        let outcome = self.reader.newest_timeout(wait);
        if !matches!(outcome, Ok(None)) {
            let gaps = self.reader.passed_over().to_vec();
            gaps.into_iter().for_each(|gap| self.cover(Item::Gap(gap)));
        }
        outcome.map(|frame| frame.map(Item::Frame))
    }

    fn cover(&mut self, item: Item) {
        let frame = match item {
            Item::Frame(frame) => frame,
            Item::Gap(gap) => {
                assert_eq!((gap.first, gap.frames), (self.covered, gap.last - gap.first + 1));
                return self.covered = gap.last + 1;
            }
        };
        assert_eq!(frame.time(), self.covered);
        assert!(frame.age() < VALIDITY);
        assert!(!frame.is_dependent() || self.last_frame == Some(frame.time() - 1));
        if !frame.metadata().is_empty() {
            let (inode, offset) = location(frame.pieces().last().unwrap());
            assert_eq!(frame.metadata(), format!("{inode} {offset}").as_bytes());
            self.in_place += 1;
        }
        (self.covered, self.last_frame) = (frame.time() + 1, Some(frame.time()));
        self.held.push_back(frame);
    }

    pub(super) fn check_held(&self) {
        for frame in &self.held {
            let expected = [&[frame.time() as u8][..], &content(frame.time())];
            assert!(frame.pieces().eq(expected), "frame {} has changed", frame.time());
        }
    }
}

#[test]
fn every_frame_is_intact_or_in_one_gap_and_every_buffer_comes_back() {
    let first = seed() * SEEDS;
    let frames: u64 = (first..first + SEEDS).map(run).sum();
    assert!(frames > SEEDS * 10, "only {frames} frames came through");
}

/// Returns how many frames the viewer got.
fn run(seed: u64) -> u64 {
    println!("schedule {seed}");
    let (rig, dice) = (Rig::new(Setup::LocalThreadless), &mut Dice::new(seed));
    let (writer, reader) = open(&rig, &Grabber::config());
    let (relay_writer, last) = open(&rig, &Relay::config(&reader));
    let mut grabber = Some(Grabber { writer, published: 0 });
    let mut relay = Some(Relay { reader, writer: relay_writer });
    let mut viewer = Some(Viewer::new(last));
    let (leaver, leaves_at) = (dice.below(6), dice.below(STEPS));
    let (mut stopped, mut published, mut frames) = (0, 0, 0);
    for step in 0..STEPS {
        match leaver {
            0 if step == leaves_at => grabber = None,
            1 if step == leaves_at => relay = None,
            2 if step == leaves_at => viewer = None,
            _ if dice.below(25) == 0 => stopped = dice.below(6),
            _ => {}
        }
        match dice.below(3) {
            stage if stage == stopped => {}
            0 => grabber.iter_mut().for_each(|it| _ = it.step(dice)),
            1 => relay.iter_mut().for_each(|it| _ = it.step(ms(0))),
            _ => viewer.iter_mut().for_each(|it| _ = it.step(dice, ms(0))),
        }
        published = grabber.as_ref().map_or(published, |grabber| grabber.published);
    }

    let is_whole = relay.is_some() && viewer.is_some();
    grabber.iter_mut().for_each(|grabber| grabber.writer.finish());
    if let Some(relay) = &mut relay {
        while relay.step(PATIENCE).is_ok() {}
        relay.writer.finish();
    }
    if let Some(mut viewer) = viewer {
        while viewer.step(dice, PATIENCE).is_ok() {}
        grabber.iter_mut().for_each(|grabber| _ = grabber.writer.give_back_optional());
        viewer.check_held();
        assert!(viewer.covered == published || !is_whole && viewer.covered < published);
        frames = viewer.reader.stats().frames;
    }
    if let Some(mut relay) = relay {
        rig.eventually("the relay's buffers come back", || all_free(&mut relay.writer));
    }
    if let Some(mut grabber) = grabber {
        rig.eventually("the grabber's buffers come back", || all_free(&mut grabber.writer));
    }
    frames
}
