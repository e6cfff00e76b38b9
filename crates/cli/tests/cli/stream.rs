//! `stream send` and `stream recv` in pipelines.

use std::fs::{self, File};

use rustix::process::Signal;

use crate::host::{Host, PATHS, Process};

/// So long that nothing expires on a busy machine.
const PATIENT: &str = "--validity 100s";

/// A receiver that writes to the file `out`.
fn receiver(host: &Host, flags: &str) -> Process {
    let mut command = host.command(&receiving(flags));
    let mut receiver = Process::start(command.stdout(File::create(host.file("out")).unwrap()));
    receiver.wait_for_status("listening");
    receiver
}

fn receiving(flags: &str) -> String {
    format!("stream recv camera --bind 127.0.0.1:0 --ticket-file ticket {flags}")
}

fn sending(path: &str, flags: &str) -> String {
    format!("stream send @ticket --timeout 60s --path {path} {flags}")
}

fn output(host: &Host) -> Vec<u8> {
    fs::read(host.file("out")).unwrap()
}

fn pattern(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (index % 251) as u8).collect()
}

#[test]
fn a_lossless_stream_delivers_every_byte() {
    for path in PATHS {
        let (host, input) = (Host::new(), pattern(40 * 50_000));
        let receiver = receiver(&host, "");
        let sent = host.run(&sending(path, "--frame-bytes 50000 --lossless --depth 3"), &input);
        assert!(sent.succeeded().stderr.contains("sent 40 frames"));
        assert!(receiver.finish().succeeded().stderr.contains("received 40 frames, and missed 0"));
        assert!(output(&host) == input);
    }
}

#[test]
fn length_prefixed_frames_keep_their_sizes() {
    let frame = |size: u32| [&size.to_be_bytes()[..], &pattern(size as usize)].concat();
    for path in PATHS {
        let (host, input) = (Host::new(), [5000, 0, 1, 70_000].map(frame).concat());
        let receiver = receiver(&host, "--length-prefixed");
        host.run(&sending(path, &format!("--length-prefixed --fps 200 {PATIENT}")), &input)
            .succeeded();
        receiver.finish().succeeded();
        assert!(output(&host) == input);
    }
}

#[test]
fn h264_is_cut_at_pictures_and_begins_at_a_key_frame() {
    let (key, other) = (b"\0\0\0\x01\x67s\0\0\x01\x65\x88k", b"\0\0\0\x01\x41\x9ap");
    for path in PATHS {
        let host = Host::new();
        let receiver = receiver(&host, "--length-prefixed");
        let input = [&other[..], key, other].concat();
        host.run(&sending(path, &format!("--h264 {PATIENT}")), input).succeeded();
        assert!(receiver.finish().succeeded().stderr.contains("missed 1 in 1 gap"));
        assert_eq!(output(&host), [b"\0\0\0\x0c", &key[..], b"\0\0\0\x07", other].concat());
    }
}

#[test]
fn truncated_input_fails_both_sides_after_its_whole_frames() {
    for path in PATHS {
        let host = Host::new();
        let receiver = receiver(&host, "");
        let sent = host.run(&sending(path, "--frame-bytes 1000 --lossless"), pattern(2500));
        sent.failed_with("frame 3: the input ends after 500 of its 1000 bytes");
        receiver.finish().failed_with("the sender's input is broken");
        assert!(output(&host) == pattern(2000));
    }
}

#[test]
fn a_stopped_receiver_stalls_nothing_locally_and_gets_the_newest_frames() {
    let host = Host::new();
    let mut receiver = receiver(&host, "");
    let mut sender = host.start(&sending("local", &format!("--frame-bytes 1 --depth 3 {PATIENT}")));
    receiver.wait_for_status("connected");
    sender.wait_for_status("connected");
    receiver.signal(Signal::STOP);
    sender.write(pattern(200));
    sender.finish().succeeded();
    receiver.signal(Signal::CONT);
    assert!(receiver.finish().succeeded().stderr.contains("received 3 frames, and missed 197"));
    assert_eq!(output(&host), [197, 198, 199]);
}

#[test]
fn a_silent_receiver_is_given_up_once_the_last_frame_has_expired() {
    let host = Host::new();
    let receiver = receiver(&host, "");
    let flags = "--frame-bytes 100 --valid-ms 50 --unreachable-after 300ms --closed-after 1h";
    let mut sender = host.start(&sending("network", flags));
    sender.wait_for_status("connected");
    receiver.suspend();
    sender.write(pattern(300));
    sender.finish().failed_with("the receiver is silent, and the last frame has expired");
}

#[test]
fn both_sides_show_the_rate_age_and_gaps_and_hear_of_an_interrupt() {
    for path in PATHS {
        let host = Host::new();
        let mut receiver = receiver(&host, "--stats");
        let mut sender = host.start(&sending(path, &format!("--frame-bytes 10 --stats {PATIENT}")));
        sender.write(pattern(10));
        for side in [&mut receiver, &mut sender] {
            assert!(side.wait_for_status(" ms, 0 gaps (0 frames)").contains("frames/s"));
        }
        receiver.signal(Signal::INT);
        sender.wait_for_status("the peer was interrupted");
        assert_eq!(sender.wait().code(), Some(1));
    }
}

#[test]
fn a_receiver_whose_output_is_closed_ends_quietly_and_the_sender_fails() {
    for path in PATHS {
        let host = Host::new();
        let mut receiver = host.start(&receiving(""));
        receiver.close_output();
        let mut command = host.command(&sending(path, "--frame-bytes 1000 --lossless"));
        let sender = Process::start(command.stdin(File::open("/dev/zero").unwrap()));
        assert!(!receiver.finish().succeeded().stderr.contains("cannot"));
        sender.finish().failed_with("freshwire: the ");
    }
}

#[test]
fn a_stream_that_is_too_large_is_refused_with_the_numbers() {
    let host = Host::new();
    let receiver = receiver(&host, "--max-stream-bytes 100000");
    let sent = host.run(&sending("network", "--frame-bytes 50000 --lossless"), pattern(50_000));
    sent.failed_with("at the receiver, which has 100000 left");
    receiver.finish().failed_with("no stream was accepted").failed_with("has given up");
}

#[test]
fn flags_that_cannot_work_are_explained() {
    let host = Host::new();
    for flags in [
        "",
        "--h264 --frame-bytes 1",
        "--frame-bytes 0",
        "--h264 --fps 0",
        "--h264 --lossless --valid-ms 5",
    ] {
        assert_eq!(host.run(&sending("auto", flags), "").status.code(), Some(2), "{flags}");
    }
    host.write("in", "frames");
    let mut command = host.command(&sending("auto", "--frame-bytes 1"));
    let sender = Process::start(command.stdin(File::open(host.file("in")).unwrap()));
    sender.finish().failed_with("give --fps, or --lossless");
}
