//! What only the network does to frame streams, on virtual time.

use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation, Wire};
use freshwire::stream::{
    Config, Ended, FlushError, GapCause, Item, Memory, Reader, RecvError, Writer,
};
use freshwire::{Channel, Message, Options};

const MS: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

struct Rig {
    robot: Channel,
    viewer: Channel,
    wire: Wire,
    simulation: Simulation,
}

fn link() -> LinkConfig {
    LinkConfig::default().rate(10_000_000).delay(10 * MS)
}

impl Rig {
    fn new(link: LinkConfig, viewer: Options) -> Self {
        let mut simulation = Simulation::new(1);
        let (robot, viewer, wire) =
            simulation.pair_with([link.clone(), link], [Options::new(), viewer]).unwrap();
        Self { robot, viewer, wire, simulation }
    }

    fn open(&mut self, config: &Config) -> (Writer, Reader) {
        let writer = self.robot.open_stream(config).unwrap();
        let Message::Stream(reader) = self.viewer.recv().unwrap() else { panic!("no stream came") };
        (writer, reader)
    }
}

fn publish(writer: &mut Writer, time: u64, is_dependent: bool) {
    let mut buffer = writer.buffer().unwrap();
    buffer.fill(time as u8);
    buffer.set_dependent(is_dependent);
    writer.publish(buffer, time).unwrap();
}

/// What waits for the reader: the times of frames, and gaps as `from-to cause`.
fn drain(reader: &mut Reader) -> Vec<String> {
    let describe = |item| match item {
        Item::Frame(frame) => frame.time().to_string(),
        Item::Gap(gap) => format!("{}-{} {}", gap.first, gap.last, gap.cause),
    };
    std::iter::from_fn(|| reader.try_recv().ok()?).map(describe).collect()
}

#[test]
fn a_frame_crosses_a_lossy_link_with_its_pieces_metadata_age_and_timebase() {
    let mut rig = Rig::new(link().loss(0.1), Options::new());
    rig.simulation.run_for(SECOND);
    let (mut writer, mut reader) = rig.open(&Config::new("camera", 30_000).validity(5 * SECOND));
    let (mut buffer, born) = (writer.buffer().unwrap(), rig.simulation.elapsed());
    buffer.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8);
    let expected = [&buffer[20_000..], &buffer[..7]].concat();
    buffer.set_metadata(&[7; 512]).unwrap();
    writer.publish_pieces(buffer, 42, &[20_000..30_000, 0..7]).unwrap();

    let frame = reader.newest().unwrap();
    assert!(*frame.data() == expected && frame.metadata() == [7; 512] && frame.time() == 42);
    assert!(frame.age().abs_diff(rig.simulation.elapsed() - born) < MS);
    let [here, there] = [writer.info(), reader.info()].map(|info| info.timebase().now());
    assert!(here.abs_diff(there) < 1_000_000);
}

#[test]
fn frames_arrive_and_flush_with_no_help_from_the_receiving_application() {
    let mut rig = Rig::new(link(), Options::new());
    let mut writer = rig.robot.open_stream(&Config::new("scans", 20_000).lossless(true)).unwrap();
    (0..4).for_each(|time| publish(&mut writer, time, false));
    assert_eq!(writer.try_flush(), Ok(false));
    writer.close(SECOND).unwrap();
    rig.robot.close(SECOND).unwrap();
    let Message::Stream(mut reader) = rig.viewer.recv().unwrap() else { panic!("no stream came") };
    assert_eq!(drain(&mut reader), ["0", "1", "2", "3"]);
    assert_eq!(reader.recv().unwrap_err(), RecvError::Ended(Ended::Finished));
}

#[test]
fn closing_the_channel_delivers_frames_that_still_wait_in_the_pool() {
    let mut rig = Rig::new(link(), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("scans", 20_000).lossless(true).depth(2));
    (0..4).for_each(|time| publish(&mut writer, time, false));
    assert!(rig.robot.flush(SECOND).is_err());
    assert_eq!(drain(&mut reader), ["0", "1"]);
    rig.robot.close(SECOND).unwrap();
    assert_eq!(drain(&mut reader), ["2", "3"]);
    assert!(matches!(reader.recv(), Err(RecvError::Ended(Ended::Channel(it))) if it.is_clean()));
}

#[test]
fn a_black_out_never_stalls_the_producer_and_ends_with_an_independent_frame() {
    let mut rig = Rig::new(link(), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("video", 2000).validity(200 * MS));
    let (mut times, mut missed) = (Vec::new(), 0);
    for time in 0..300 {
        match time {
            100 => rig.wire.reconfigure(link().loss(1.0)),
            200 => rig.wire.reconfigure(link()),
            _ => {}
        }
        let is_dependent = !writer.needs_independent();
        publish(&mut writer, time, is_dependent);
        rig.simulation.run_for(30 * MS);
        while let Some(item) = reader.try_recv().unwrap() {
            match item {
                Item::Gap(gap) => missed += gap.frames,
                Item::Frame(frame) => {
                    assert!(!frame.is_dependent() || times.last() == Some(&(frame.time() - 1)));
                    times.push(frame.time());
                }
            }
        }
    }
    assert_eq!(times.len() as u64 + missed, 300);
    assert!(times.ends_with(&Vec::from_iter(220..300)) && missed >= 90, "{times:?}");
}

#[test]
fn skips_wishes_and_retractions_cross_the_link() {
    let mut rig = Rig::new(link(), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("video", 2000));
    publish(&mut writer, 0, false);
    reader.newest().unwrap();
    reader.skip_to(5);
    reader.ask_for_independent();
    rig.simulation.run_for(100 * MS);
    assert_eq!((writer.wanted_from(), writer.needs_independent()), (5, true));

    publish(&mut writer, 5, false);
    writer.flush(SECOND).unwrap();
    publish(&mut writer, 6, false);
    writer.retract();
    publish(&mut writer, 7, false);
    writer.flush(SECOND).unwrap();
    assert_eq!(drain(&mut reader), [format!("5-6 {}", GapCause::Retracted), "7".into()]);
}

#[test]
fn small_frames_are_not_held_to_one_depth_a_round_trip() {
    let mut rig = Rig::new(link().delay(100 * MS), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("sound", 200).validity(SECOND));
    rig.simulation.run_for(SECOND);
    for time in 0..200 {
        publish(&mut writer, time, false);
        rig.simulation.run_for(10 * MS);
        drain(&mut reader);
    }
    assert!(reader.stats().frames >= 185 && reader.stats().missed.total() == 0);
}

#[test]
fn the_budget_follows_the_link() {
    let mut rig = Rig::new(link(), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("video", 1 << 20).validity(200 * MS));
    for time in 0..200 {
        let size = writer.budget(40 * MS);
        assert!(time < 100 || (25_000..60_000).contains(&size), "{size} of 50,000 at {time}");
        writer.send(&vec![0; size], time).unwrap();
        rig.simulation.run_for(40 * MS);
        drain(&mut reader);
    }
    assert_eq!(reader.stats().missed.total(), 0);
}

#[test]
fn a_stream_beyond_the_receivers_limits_is_refused_with_the_numbers_until_there_is_room() {
    let memory = Memory::new(15 << 20);
    for (options, words) in [
        (Options::new().max_streams(1), "it has 1 open already"),
        (Options::new().max_stream_bytes(15 << 20), "bytes at the receiver, which has 5"),
        (Options::new().stream_memory(&memory), "bytes at the receiver, which has 5"),
    ] {
        let (mut rig, config) = (Rig::new(link(), options), Config::new("camera", 1 << 20));
        let (mut first, mut reader) = rig.open(&config);
        let mut second = rig.robot.open_stream(&config).unwrap();
        second.send(b"lost", 0).unwrap();
        let refusal = second.flush(SECOND).unwrap_err();
        assert!(
            matches!(&refusal, FlushError::Ended(Ended::Refused(it)) if it.contains(words)),
            "{refusal}"
        );
        first.send(b"unharmed", 0).unwrap();
        assert_eq!(*reader.newest().unwrap().data(), *b"unharmed");

        drop(reader);
        rig.simulation.run_for(100 * MS);
        assert_eq!(first.ended(), Some(Ended::ReaderLeft));
        rig.open(&config);
    }
}

#[test]
fn a_frame_that_came_over_the_network_goes_back_over_the_same_channel_with_a_header() {
    let mut rig = Rig::new(link(), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("out", 5000).holds(8));
    let mut relay = rig.viewer.open_stream(&Config::new("back", 1).forwarding(&reader)).unwrap();
    let Message::Stream(mut echo) = rig.robot.recv().unwrap() else { panic!("no stream came") };
    for time in 0..20 {
        publish(&mut writer, time, false);
        let mut header = relay.buffer().unwrap();
        header.fill(time as u8);
        relay.forward(header, &reader.newest().unwrap()).unwrap();
        assert_eq!(*echo.newest().unwrap().data(), [time as u8; 5001]);
    }
    drop((reader, relay));
    rig.simulation.run_for(100 * MS);
    assert_eq!(writer.ended(), Some(Ended::ReaderLeft));
}

#[test]
fn a_channel_that_times_out_ends_both_sides_with_the_reason() {
    let mut rig = Rig::new(link(), Options::new());
    let (mut writer, mut reader) = rig.open(&Config::new("scans", 1000).lossless(true));
    rig.wire.reconfigure(link().loss(1.0));
    publish(&mut writer, 0, false);
    assert!(writer.close(Duration::MAX).unwrap_err().to_string().contains("silent for too long"));
    assert!(reader.recv().unwrap_err().to_string().contains("silent for too long"));
}
