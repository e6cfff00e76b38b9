//! A channel's round trip.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use freshwire::stream::{Config, Gap, GapCause, Item, Reader};
use freshwire::{Channel, CommandError, Message, Outgoing, Path, Priority, Ticket};
use rustix::process::Signal;
use serde_json::json;

use super::{FIRST_CHANNEL, PATIENCE, serve, summary};
use crate::host::{Host, PATHS, ageless, event};

const HOUR: Duration = Duration::from_secs(3600);

fn connect(ticket: &Ticket) -> Channel {
    let builder = Channel::builder(ticket).service_type("arm/2").path(Path::Network);
    builder.timeout(PATIENCE).connect().unwrap()
}

/// An event follows each value, so that none is replaced.
fn send_every_kind(mut channel: Channel) -> anyhow::Result<()> {
    channel.set("map", Outgoing::new("lab").age(HOUR))?;
    channel.mark_synced()?;
    let outcome = channel.command("home", PATIENCE)?.wait();
    assert!(matches!(outcome, Err(CommandError::NotRun(_))), "{outcome:?}");
    channel.send_lossy("tick")?;

    let mut safety = channel.lane(1, Priority::Urgent)?;
    safety.set("speed", Outgoing::new("0.5").lifetime(HOUR))?;
    safety.send("moving")?;
    safety.set("speed", Outgoing::new("0.7").lifetime(Duration::ZERO))?;
    safety.send("stopped")?;

    let mut files = channel.lane(3, Priority::Bulk)?;
    files.set(u64::MAX, &[0, 255])?;
    files.send("stored")?;
    files.remove(u64::MAX)?;
    files.close()?;

    let config = Config::new("camera", 64).lossless(true).time_unit(30, Duration::from_secs(1));
    let mut camera = channel.open_stream(&config.priority(Priority::High))?;
    camera.report_gap(Gap::new(1, 2, 2, GapCause::Retracted))?;
    camera.send(b"key", 3)?;
    let mut buffer = camera.buffer()?;
    buffer.copy_from(b"delta")?;
    buffer.set_metadata(b"4x4")?;
    buffer.set_dependent(true);
    camera.publish(buffer, 4)?;
    camera.close(PATIENCE)?;
    Ok(channel.close(PATIENCE)?)
}

/// All that a channel hands over, by lane or stream.
fn hear(mut channel: Channel) -> BTreeMap<String, Vec<String>> {
    let mut heard = BTreeMap::<_, Vec<_>>::new();
    while let Ok(message) = channel.recv() {
        let lane = format!("lane {}", message.lane().unwrap_or(0));
        let priority = message.priority().map(|it| format!("{it} ")).unwrap_or_default();
        let text = match message {
            Message::State(state) => {
                let age = if state.age() > HOUR - PATIENCE { ", old" } else { "" };
                let lifetime = if state.remaining().is_some() { ", expiring" } else { "" };
                let (key, data) = (state.key(), state.data().escape_ascii());
                format!("{key} = {data}{age}{lifetime}")
            }
            Message::Removed(gone) => format!("no {}", gone.key()),
            Message::Stale(stale) => format!("stale {}", stale.key()),
            Message::Event(event) => format!("event {}", event.data().escape_ascii()),
            Message::Lossy(unit) => format!("lossy {}", unit.data().escape_ascii()),
            Message::LaneClosed(_) => "closed".into(),
            Message::Synced => "synced".into(),
            Message::Stream(reader) => {
                heard.insert(reader.name().into(), read(reader));
                continue;
            }
            Message::Unreachable | Message::Reachable => continue,
            other => panic!("{other:?}"),
        };
        heard.entry(lane).or_default().push(priority + &text);
    }
    assert!(channel.closed().unwrap().is_clean());
    heard
}

fn read(mut reader: Reader) -> Vec<String> {
    let (info, unit) = (reader.info(), reader.info().timebase().unit());
    let opening = format!("{} bytes, {}, {unit:?}", info.frame_bytes(), info.priority());
    let items = std::iter::from_fn(|| reader.recv().ok()).map(|item| match item {
        Item::Gap(gap) => format!("{} to {} {}", gap.first, gap.last, gap.cause),
        Item::Frame(frame) => {
            let (data, metadata) = (frame.data(), frame.metadata().escape_ascii());
            let dependent = frame.is_dependent();
            format!("{}: {} [{metadata}] {dependent}", frame.time(), data.escape_ascii())
        }
    });
    [opening].into_iter().chain(items).collect()
}

fn expect_every_kind(host: &Host, file: &str) {
    let (replay, ticket) = serve(host, &format!("replay {file} --publish arm --json"));
    let heard = hear(connect(&ticket));
    let expected = json!({
        "lane 0": ["normal map = lab, old", "synced", "normal lossy tick"],
        "lane 1": ["urgent speed = 0.5, expiring", "urgent event moving", "stale speed",
            "urgent event stopped"],
        "lane 3": ["bulk 18446744073709551615 = \\x00\\xff", "bulk event stored",
            "bulk no 18446744073709551615", "bulk closed"],
        "camera": ["64 bytes, high, (30, 1s)", "1 to 2 retracted", "3: key [] false",
            "4: delta [4x4] true"],
    });
    assert_eq!(json!(heard), expected);
    let ending = replay.finish().succeeded();
    assert!(ending.stderr.contains("commands are never replayed; the recording has 1"));
    assert_eq!(ending.lines()[0]["cut_short"], false);
}

#[test]
fn every_kind_survives_the_round_trip() {
    let host = Host::new();
    let (recorder, ticket) = serve(&host, "record all.mcap --listen arm --type arm/2 --json");
    send_every_kind(connect(&ticket)).unwrap();
    assert_eq!(recorder.finish().succeeded().lines(), [summary(&host, "all.mcap")]);
    expect_every_kind(&host, "all.mcap");
}

#[test]
fn the_first_release_s_recording_plays_whole() {
    let host = Host::new();
    host.write("first.mcap", FIRST_CHANNEL);
    expect_every_kind(&host, "first.mcap");
}

#[test]
fn a_flood_is_replayed_with_no_gap_and_each_event_pins_its_value() {
    const ROUNDS: usize = 1500;
    let host = Host::new();
    let (recorder, _) = serve(&host, "record flood.mcap --listen arm");
    // More keys than there are topics.
    let state =
        |round: usize| json!({"kind": "state", "key": round % 1100, "data": round.to_string()});
    let lines = (0..ROUNDS).map(|round| format!("{}\n{}", state(round), event(&round.to_string())));
    host.run("connect arm", lines.collect::<String>()).succeeded();
    recorder.finish().succeeded();
    let expected = Vec::from_iter((0..2 * ROUNDS).map(|line| (line / 2).to_string()));

    let listener = host.listen("--max-events 64");
    let replay = host.start("replay flood.mcap arm --speed max --timeout 60s");
    assert_eq!(listener.finish().succeeded().data(), expected);
    replay.finish().succeeded();

    let (replay, _) = serve(&host, "replay flood.mcap --publish arm --speed max --max-events 64");
    let lines = host.run("connect arm --receive-only", "").succeeded().lines();
    assert_eq!(lines[0]["kind"], "synced");
    assert_eq!(
        Vec::from_iter(lines[1..].iter().map(|line| line["data"].as_str().unwrap())),
        expected
    );
    replay.finish().succeeded();
}

#[test]
fn a_replay_takes_the_recording_s_time_over_its_speed() {
    let host = Host::new();
    let (mut publisher, _) = serve(&host, "publish tracker");
    let mut recorder = host.start("record run.mcap tracker --duration 200ms --timeout 60s --json");
    let recorded = Duration::from_secs_f64(recorder.hear()["duration_ms"].as_f64().unwrap() / 1e3);
    publisher.wait_for_status(" left");
    let began = Instant::now();
    host.run("replay run.mcap --publish copy --subscribers 0 --speed 0.25", "").succeeded();
    assert!(began.elapsed() >= 4 * recorded, "{recorded:?}");
}

#[test]
fn a_reset_is_replayed_as_the_removal_of_the_peer_s_keys() {
    for path in PATHS {
        let host = Host::new();
        let start = |key: &str| {
            let (mut publisher, _) = serve(&host, "publish tracker --identity-file identity");
            publisher.say(json!({"kind": "state", "key": key, "data": "1"}));
            publisher
        };
        let mut first = start("old");
        let mut recorder =
            host.start(&format!("record run.mcap @ticket --redial --path {path} --timeout 60s"));
        first.wait_for_status("joined");
        first.write(event("before"));
        first.finish().succeeded();
        recorder.wait_for_status("redialling");
        let mut second = start("new");
        second.wait_for_status("joined");
        second.write(event("after"));
        second.finish().succeeded();
        recorder.wait_for_status("redialling");
        recorder.signal(Signal::INT);
        recorder.finish().succeeded();

        let listener = host.listen("");
        host.run(&format!("replay run.mcap @ticket --path {path} --speed max --timeout 60s"), "")
            .succeeded();
        let lines = listener.finish().succeeded().lines().into_iter().map(ageless);
        let heard = lines.filter(|line| line["kind"] != "synced").map(|line| {
            let what = line.get("key").unwrap_or(&line["data"]);
            format!("{} {}", line["kind"].as_str().unwrap(), what.as_str().unwrap())
        });
        let expected =
            ["state old", "event before", "remove old", "state new", "event after", "remove new"];
        assert_eq!(Vec::from_iter(heard), expected);
    }
}

#[test]
fn an_interrupted_replay_tells_its_peer_and_an_unclean_end_is_still_recorded_whole() {
    let host = Host::new();
    host.write("first.mcap", FIRST_CHANNEL);
    let (recorder, _) = serve(&host, "record copy.mcap --listen arm --type arm/2");
    let mut replay = host.start("replay first.mcap arm --speed 0.001 --timeout 60s");
    replay.wait_for_status("replaying");
    replay.signal(Signal::INT);
    replay.finish().failed_with("interrupted");
    recorder.finish().failed_with("the replay has ended early");
    assert_eq!(summary(&host, "copy.mcap")["cut_short"], false);
}
