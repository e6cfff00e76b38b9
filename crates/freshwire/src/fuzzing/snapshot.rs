//! Snapshots, as another process or a hub writes them. A step is one's text.

use crate::inspect::Snapshot;

/// Whatever is taken for a snapshot is written and read back the same, and makes rows with any other.
pub fn run(steps: &[Vec<u8>]) {
    let texts = steps.iter().take(3).map(|step| String::from_utf8_lossy(step));
    let snapshots: Vec<Snapshot> = texts.flat_map(|text| text.parse()).collect();
    for snapshot in &snapshots {
        assert_eq!(snapshot.to_string().parse().as_ref(), Ok(snapshot));
        snapshots.iter().for_each(|earlier| _ = std::hint::black_box(snapshot.since(earlier)));
    }
}

/// Two snapshots of one channel, which has every field.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let text = |count: u32| {
        let text = format!(
            "freshwire snapshot 1\nend pid=7 id=2 role=connected opened_ns=5 read_ns={count}000 \
             watched_ns=9 program=my%20robot name=arm stream=camera peer=ada path=network \
             unreachable=1 closed=1 peers=3 sent={count} sent_bytes={count} sent_replaced={count} \
             received={count} received_bytes={count} received_replaced={count} gaps={count} \
             waiting=9 fill_ppm=250000 loss_ppm=500 rtt_ns=200 ages_ns=100:{count},2000:98\n\
             silent pid=9\n"
        );
        text.into_bytes()
    };
    vec![vec![text(1), text(20)]]
}

#[test]
fn the_seeds_are_snapshots() {
    let seed = &seeds()[0];
    assert!(seed.iter().all(|text| str::from_utf8(text).unwrap().parse::<Snapshot>().is_ok()));
    run(seed);
}
