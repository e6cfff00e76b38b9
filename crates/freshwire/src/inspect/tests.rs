//! The text of snapshots, which every later release must read, and the sums that make rows of it.

use std::time::Duration;

use super::{Flow, Role, Snapshot, SnapshotError, format};
use crate::Path;

const EARLIER: &str = "freshwire snapshot 1
end pid=7 id=2 role=connected opened_ns=5 read_ns=1000000000 watched_ns=9 path=network sent=10 \
sent_bytes=100 sent_replaced=1 received=500 received_bytes=0 received_replaced=4 ages_ns=100:500
end pid=7 id=3 role=reader opened_ns=6 read_ns=1000000000 watched_ns=9 gaps=1
";

const GOLDEN: &str = "freshwire snapshot 1
end pid=7 id=2 role=connected opened_ns=5 read_ns=3000000000 watched_ns=9 program=my%20robot \
name=arm%25%C3%A9 path=network unreachable=1 sent=210 sent_bytes=4100 sent_replaced=21 \
received=600 received_bytes=800 received_replaced=10 waiting=1024 fill_ppm=250000 loss_ppm=50000 \
rtt_ns=20000000 ages_ns=100:500,2000:98,30000:1,400000:1
end pid=7 id=3 role=reader opened_ns=6 read_ns=3000000000 watched_ns=9 stream=camera path=local gaps=7
end pid=8 id=1 role=listener opened_ns=1 read_ns=2 watched_ns=2 peers=3
end pid=8 id=2 role=publisher opened_ns=1 read_ns=2 watched_ns=2
end pid=8 id=3 role=accepted opened_ns=1 read_ns=2 watched_ns=2 peer=Ada closed=1
end pid=8 id=4 role=writer opened_ns=1 read_ns=2 watched_ns=2
silent pid=9
";

fn parse(text: &str) -> Snapshot {
    text.parse().unwrap()
}

fn flow(messages_per_second: f64, bytes: f64, replaced: f64) -> Option<Flow> {
    let (bytes_per_second, replaced_per_second) = (Some(bytes), Some(replaced));
    Some(Flow { messages_per_second, bytes_per_second, replaced_per_second })
}

#[test]
fn the_first_format_is_read_and_written_unchanged() {
    let snapshot = parse(GOLDEN);
    assert_eq!(snapshot.to_string(), GOLDEN);
    assert_eq!(snapshot.silent(), [9]);

    let rows = snapshot.since(&parse(EARLIER));
    let arm = &rows[0];
    assert_eq!((arm.program.as_deref(), arm.name.as_deref()), (Some("my robot"), Some("arm%é")));
    assert_eq!((arm.role, arm.path), (Role::Connected, Some(Path::Network)));
    assert_eq!((arm.is_unreachable, arm.is_closed), (true, false));
    assert_eq!((arm.sent, arm.received), (flow(100.0, 2000.0, 10.0), flow(50.0, 400.0, 3.0)));
    assert_eq!([arm.age_p50, arm.age_p99], [2, 30].map(|it| Some(Duration::from_micros(it))));
    assert_eq!((arm.waiting, arm.queue_fill, arm.loss), (Some(1024), Some(0.25), Some(0.05)));
    assert_eq!(arm.rtt, Some(Duration::from_millis(20)));
    assert_eq!((rows[1].gaps_per_second, rows[1].age_p50), (Some(3.0), None));
    assert_eq!((rows[2].peers, rows[4].peer.as_deref()), (Some(3), Some("Ada")));
}

#[test]
fn pages_are_asked_for_as_in_the_first_format() {
    assert_eq!(format::request(64), "snapshot after=64");
    assert_eq!(format::parse_request("snapshot colour=red after=64"), Some(64));
    assert_eq!(format::heading() + &format::more_line(64), "freshwire snapshot 1\nmore after=64\n");
    assert_eq!(
        format::parse("freshwire snapshot 1\nmore after=64\n").unwrap().more_after,
        Some(64)
    );
}

#[test]
fn what_a_later_release_adds_is_skipped() {
    let later = GOLDEN.replace(" id=", " sent_twice=x flag id=") + "end role=bridge\nweather a=b\n";
    assert_eq!(parse(&later), parse(GOLDEN));
    assert_eq!(parse(&GOLDEN.replace('\n', "\r\n")), parse(GOLDEN));
}

#[test]
fn text_that_is_no_snapshot_is_refused_with_the_reason() {
    let refusal = |text: &str| text.parse::<Snapshot>().unwrap_err();
    assert_eq!(refusal("<html>"), SnapshotError::NotASnapshot);
    assert_eq!(refusal("freshwire snapshot 2\n"), SnapshotError::Version(2));
    assert_eq!(refusal(&GOLDEN.replace("gaps=7", "gaps=-7")), SnapshotError::Damaged(3));
    assert_eq!(refusal(GOLDEN.trim_end()), SnapshotError::Damaged(8));
}

#[test]
fn no_rate_is_made_up_across_a_pause_a_restart_or_a_new_connection() {
    let arm = |later: String| parse(&later).since(&parse(EARLIER)).remove(0);
    let paused = arm(GOLDEN.replace("watched_ns=9", "watched_ns=2000000000"));
    assert_eq!((paused.sent.is_some(), paused.received, paused.age_p50), (true, None, None));
    assert_eq!(arm(GOLDEN.replace("opened_ns=5", "opened_ns=55")).sent, None);
    assert_eq!(arm(EARLIER.into()).sent, None);
    assert_eq!(arm(GOLDEN.replace("sent=210", "sent=4")).sent.unwrap().messages_per_second, 2.0);
}
