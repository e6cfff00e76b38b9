//! Recordings that exist already, are cut short, are damaged or are someone else's.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::Signal;
use serde_json::json;

use super::{FIRST_CHANNEL, PATIENCE, SERVE, serve, summary, written_with};
use crate::host::{Ending, Host, Process, event};

/// The command, under a limit of the shell's `ulimit`.
fn limited(host: &Host, limit: &str, arguments: &str) -> Process {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit} && exec \"$0\" {arguments}")]);
    Process::start(host.prepare(shell.arg(env!("CARGO_BIN_EXE_freshwire"))))
}

/// The events that a recording which is cut short still holds.
fn rescue(host: &Host, file: &str) -> Vec<String> {
    let listener = host.listen("");
    let replay = host.start(&format!("replay {file} @ticket --speed max --timeout 60s --json"));
    let heard = listener.finish().succeeded().data();
    let ending = replay.finish().succeeded();
    assert!(ending.stderr.contains("was cut short") && ending.lines()[0]["cut_short"] == true);
    heard
}

#[test]
fn a_file_is_replaced_only_on_request_and_only_once_there_is_a_peer() {
    let host = Host::new();
    host.write("old.mcap", FIRST_CHANNEL);
    host.run("record old.mcap arm", "").failed_with("add --overwrite");
    host.run("record old.mcap arm --overwrite --timeout 0", "").failed_with("arm");
    host.run("record arm old.mcap --overwrite", "").failed_with("the file comes first");
    host.run("replay old.mcap --publish arm --ticket-file old.mcap", "").failed_with("overwrite");
    assert_eq!(fs::read(host.file("old.mcap")).unwrap(), FIRST_CHANNEL);
    let _listener = host.listen("");
    host.run("record old.mcap arm --overwrite --duration 0 --timeout 60s", "").succeeded();
    assert_eq!(summary(&host, "old.mcap")["entries"], json!({"end": 1}));
}

#[test]
fn a_ticket_file_never_takes_the_place_of_a_new_recording() {
    Host::new()
        .run("record new.mcap --listen arm --ticket-file ./new.mcap", "")
        .failed_with("would overwrite the recording");
}

#[test]
fn a_pipe_that_breaks_under_a_recording_is_an_error() {
    let host = Host::new();
    assert!(Command::new("mkfifo").arg(host.file("pipe")).status().unwrap().success());
    let _listener = host.listen("");
    let mut recorder = host.start("record pipe arm --overwrite --timeout 60s");
    let reader = fs::File::open(host.file("pipe")).unwrap();
    recorder.wait_for_status("recording to");
    drop(reader);
    recorder.signal(Signal::INT);
    recorder.finish().failed_with("Broken pipe");
}

#[test]
fn a_kill_leaves_what_came_a_moment_before_it() {
    let host = Host::new();
    let (recorder, _) = serve(&host, "record run.mcap --listen quiet");
    let mut client = host.start("connect quiet");
    client.write(event("too small to fill a chunk"));
    let began = Instant::now();
    while !host.run("replay run.mcap --check", "").stdout.contains("1 event") {
        assert!(began.elapsed() < PATIENCE, "no chunk was closed");
        thread::sleep(Duration::from_millis(100));
    }
    recorder.signal(Signal::KILL);
    assert!(recorder.finish().status.code().is_none());
    assert_eq!(rescue(&host, "run.mcap"), ["too small to fill a chunk"]);
}

#[test]
fn a_full_disk_is_told_to_both_sides_and_leaves_the_whole_chunks() {
    let host = Host::new();
    let events = Vec::from_iter((0..400).map(|number| format!("{number:1000}")));
    let recorder = limited(&host, "-f 200", &format!("record run.mcap --listen full {SERVE}"));
    // The limit holds for shared memory too.
    let mut client = host.start("connect @ticket --path network");
    client.write(events.iter().map(|data| event(data)).collect::<String>());
    recorder.finish().failed_with("opens up to its last whole chunk");
    client.wait();
    client.finish().failed_with("the recorder cannot write its file");
    let rescued = rescue(&host, "run.mcap");
    assert!(rescued.len() >= 50 && events.starts_with(&rescued), "{}", rescued.len());
}

fn check(host: &Host, bytes: &[u8]) -> Ending {
    host.write("odd.mcap", bytes);
    host.run("replay odd.mcap --check --json", "")
}

/// The recording of a channel, as another writer makes it.
fn written(profile: &str, version: &str, entries: &[serde_json::Value]) -> Vec<u8> {
    written_with(profile, &[("version", version), ("source", "channel")], entries)
}

#[test]
fn other_files_are_refused_by_name() {
    let host = Host::new();
    host.run("replay none.mcap --check", "").failed_with("cannot read none.mcap");
    host.run("replay . --check", "").failed_with("not a plain file");
    check(&host, b"").failed_with("nothing was recorded");
    check(&host, event("a line").as_bytes()).failed_with("not an MCAP file");
    check(&host, &written("ros2", "1", &[])).failed_with("no recording of Freshwire's");
    check(&host, &written("freshwire", "2", &[])).failed_with("use a newer freshwire");
    check(&host, &written("freshwire", "1", &[json!({"kind": "event"})]))
        .failed_with("a bad entry");
}

#[test]
fn the_kinds_and_fields_of_a_later_release_are_skipped() {
    let entries =
        [json!({"kind": "hologram", "hue": 3}), json!({"kind": "synced", "mood": "calm"})];
    let ending = check(&Host::new(), &written("freshwire", "1", &entries)).succeeded();
    assert_eq!(ending.lines()[0]["entries"], json!({"synced": 1, "unknown": 1}));
    assert!(ending.stderr.contains("a newer freshwire"));
}

#[test]
fn a_claimed_size_reserves_nothing() {
    let host = Host::new();
    let refused = |bytes: &[u8], flags, words| {
        host.write("odd.mcap", bytes);
        limited(&host, "-v 1500000", &format!("replay odd.mcap {flags}"))
            .finish()
            .failed_with(words);
    };
    // The lengths of the header, and of its first string.
    for (place, words) in [(9..17, "overruns the file"), (17..21, "no recording of Freshwire's")] {
        let mut bytes = FIRST_CHANNEL.to_vec();
        bytes[place].fill(0xff);
        refused(&bytes, "--check", words);
    }
    let opening = json!({"kind": "stream_opened", "stream": 1, "name": "vast", "lossless": true,
        "frame_bytes": 1 << 28, "depth": 1000, "holds": 1, "priority": "bulk",
        "ticks": 1, "per_ns": 1, "starts_at": 0});
    let flags = "--publish arm --subscribers 0";
    refused(&written("freshwire", "1", &[opening]), flags, "--max-stream-bytes");
}

#[test]
fn a_number_at_either_extreme_is_played_or_explained() {
    let entries = [
        json!({"kind": "state", "key": 1, "data": "a", "lifetime_ms": 1, "replaced": 0,
            "lane": 1, "priority": "bulk"}),
        json!({"kind": "stream_opened", "stream": 1, "name": "camera", "lossless": false,
            "frame_bytes": 8, "depth": 2, "holds": 1, "validity_ms": 100, "priority": "bulk",
            "ticks": 1, "per_ns": 1, "starts_at": 0}),
        json!({"kind": "gap", "stream": 1, "first": 1, "last": 2, "frames": 2, "cause": "lost"}),
        json!({"kind": "frame", "stream": 1, "time": 3, "bytes": 0, "dependent": false,
            "metadata_base64": ""}),
    ];
    let host = Host::new();
    let play = |entries: &[serde_json::Value]| {
        host.write("odd.mcap", written("freshwire", "1", entries));
        host.run("replay odd.mcap --publish arm --subscribers 0", "")
    };
    play(&entries).succeeded();
    for (index, entry) in entries.iter().enumerate() {
        for (field, _) in entry.as_object().unwrap().iter().filter(|(_, value)| value.is_number()) {
            for extreme in [0, u64::MAX] {
                let mut odd = entries.clone();
                odd[index][field] = extreme.into();
                let ending = play(&odd);
                let is_orderly = matches!(ending.status.code(), Some(0 | 1));
                assert!(
                    is_orderly && !ending.stderr.contains("panicked"),
                    "{}: {ending:?}",
                    odd[index]
                );
            }
        }
    }
}
