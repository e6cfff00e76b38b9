use freshwire_sim::{Link, LinkConfig, Time, Trace};

use crate::{drain, ms, run};

fn traced(text: &str) -> LinkConfig {
    LinkConfig::default().trace(text.parse().unwrap()).buffer(ms(1_000))
}

fn arrivals_ms(config: LinkConfig, count: u32, gap_ms: u64, bytes: usize) -> Vec<u128> {
    run(config, count, ms(gap_ms), bytes).iter().map(|(_, at)| at.as_millis()).collect()
}

#[test]
fn each_line_passes_1500_bytes_and_the_trace_loops() {
    assert_eq!(arrivals_ms(traced("2\n2\n10"), 7, 0, 1_500), [2, 2, 10, 12, 12, 20, 22]);
    assert_eq!(arrivals_ms(traced("2\n5\n10"), 5, 0, 700), [2, 2, 5, 5, 10]);
    assert_eq!(arrivals_ms(traced("2\n5\n10"), 1, 0, 4_000), [10]);
    assert_eq!("2\n2\n10".parse::<Trace>().unwrap().mean_rate(), 3_600_000);
}

#[test]
fn unused_slots_are_not_saved_up() {
    assert_eq!(arrivals_ms(traced("2\n10"), 4, 25, 100), [2, 30, 50, 80]);
}

#[test]
fn the_buffer_holds_its_bytes_through_an_outage() {
    // 1500 bytes each 100 ms on average, so 200 ms of buffer is 3000 bytes.
    let config = traced(&"1000\n".repeat(10)).buffer(ms(200));
    assert_eq!(arrivals_ms(config, 10, 1, 1_500), [1_000; 3]);
}

#[test]
fn a_new_trace_takes_over_at_once() {
    let mut link = Link::new(traced("1"), 1);
    link.send(Time::ZERO + ms(500), 100, 0);
    link.reconfigure(Time::ZERO + ms(501), traced("100"));
    link.send(Time::ZERO + ms(501), 100, 1);
    assert_eq!(drain(&mut link), [(0, ms(500)), (1, ms(600))]);
}

#[test]
fn line_ends_comments_and_blanks_make_no_difference() {
    for text in ["\u{feff}1\r\n5\r\n", "1\r5", "# uplink\n\n 1\t\n5 # last\n\n"] {
        assert_eq!(text.parse::<Trace>().unwrap(), "1\n5".parse().unwrap());
    }
}

#[test]
fn a_bad_trace_is_refused_with_its_line() {
    for (text, expected) in [
        ("1\r\n\r\n2.5", "line 3: \"2.5\" is not a time"),
        ("-1", "line 1: \"-1\" is not a time"),
        ("1\n99999999999", "line 2: \"99999999999\" is not a time"),
        ("5\n4", "line 2: 4 comes after 5"),
        ("0\n0", "it has no time above 0"),
        ("", "it has no time above 0"),
    ] {
        let message = text.parse::<Trace>().unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
