//! Short runs of `demo` and `teleop`. They check what must hold on however slow a machine.

use serde_json::Value;

use crate::host::Host;

fn figures(host: &Host, arguments: &str) -> (Value, String) {
    let ending = host.run(&format!("{arguments} --json --report page.html"), "").succeeded();
    assert!(!ending.stderr.contains('\x1b'), "a pipe gets no escape codes");
    let page = host.read("page.html");
    assert!(page.contains("<polyline") && page.contains("<table>"));
    assert!(!["NaN", "src=", "href="].iter().any(|word| page.contains(word)), "{page}");
    (serde_json::from_str(&ending.stdout).unwrap(), ending.stderr)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn the_demo_replays_a_trace_and_measures_every_case() {
    let host = Host::new();
    host.write("walk.csv", "time,x,y,z\r\n0,0,0,0\r\n1,oops,0,0\r\n2,1,0,0\r\n4,1,3,0");
    let (figures, stderr) = figures(&host, "demo --quick --trace walk.csv");
    assert!(stderr.contains("walk.csv: skipped line 3"), "{stderr}");
    assert!(figures["motion"].as_str().unwrap().starts_with("3 poses over 4.0 s"));

    let runs = figures["slow_reader"]["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 24);
    for run in runs {
        let read = number(&run["messages_read"]);
        assert!(number(&run["lag_ms"]) > 0.0 && number(&run["send_ms"]) > 0.0, "{run}");
        assert!(if run["carrier"] == "state" { read <= 100.0 } else { read == 100.0 }, "{run}");
    }
    let mut paused_state =
        runs.iter().filter(|run| run["carrier"] == "state" && run["pause_ms"] != 0);
    assert!(paused_state.any(|run| number(&run["messages_read"]) < 100.0));

    // No run can beat the link: 20 ms of delay, and a quarter of the rate that TCP needs.
    let crowd = &figures["crowd"]["runs"];
    assert_eq!((&crowd[0]["carrier"], &crowd[1]["carrier"]), (&"state".into(), &"tcp".into()));
    assert!(number(&crowd[0]["age_ms"]["min"]) >= 20.0, "{crowd}");
    assert!(number(&crowd[1]["age_ms"]["max"]) >= 1500.0, "{crowd}");
}

#[test]
fn bad_files_are_refused_before_anything_runs() {
    let host = Host::new();
    host.write("matrices.txt", "1 0 0 0 0 1 0 0 0 0 1 0\n".repeat(3));
    host.write("page.html", "an earlier report");
    host.run("demo --trace matrices.txt --report page.html", "")
        .failed_with("line 1: it has 12 columns")
        .failed_with("does not look like a pose file");
    assert_eq!(host.read("page.html"), "an earlier report");
    host.run("demo --trace absent.txt", "").failed_with("cannot read absent.txt");
    host.run("teleop --report no/such/page.html", "").failed_with("cannot write no/such");
}

#[test]
fn the_arm_stops_when_the_link_is_cut() {
    let (figures, _) = figures(&Host::new(), "teleop --duration 1s --deadband 10%");
    let (motion, force) = (&figures["motion"], &figures["force"]);
    assert_eq!(motion["sent_per_second"], 1000.0);
    assert!(number(&force["sent_per_second"]) < 500.0, "{force}");
    assert!(motion["delay_ms"]["samples"] == 0 || number(&motion["delay_ms"]["min"]) >= 25.0);
    assert!(number(&figures["cut"]["travel_after_stale_mm"]) < 5.0, "{figures}");
}

#[test]
fn the_sweep_tries_every_gap_and_a_wide_one_delivers_less() {
    let (figures, _) = figures(&Host::new(), "teleop --sweep-gap --duration 1s");
    let runs = figures["runs"].as_array().unwrap();
    let freshwire = || runs.iter().filter(|run| run["carrier"] == "freshwire");
    let gaps: Vec<_> = freshwire().map(|run| run["gap_ms"].as_u64()).collect();
    assert_eq!(gaps, [Some(0), Some(1), Some(2), Some(4), Some(8), Some(32), None]);
    let received = |index| number(&freshwire().nth(index).unwrap()["received_per_second"]);
    assert!(received(5) < 64.0 && (0..7).map(received).sum::<f64>() > 0.0, "{figures}");
}

#[test]
fn the_tables_are_plain_text_in_a_pipe() {
    let table =
        Host::new().run("teleop --duration 1s --preset lan --reckon 1", "").succeeded().stdout;
    assert!(table.contains("longest silence") && table.contains("stale notice"), "{table}");
    assert!(!table.contains('\x1b') && table.lines().all(|line| line.chars().count() <= 80));
}
