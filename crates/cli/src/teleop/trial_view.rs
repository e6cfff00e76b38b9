//! The arm's run in words, tables and charts.

use super::MILLIMETRES_A_METRE;
use super::arm::{Frame, WALL_M};
use super::operator::{REACH_M, hand};
use super::trial::{Direction, Figures};
use crate::figures::time;
use crate::report::{Block, Chart, Report, Series, Table, Tone, bar, marker};

const TRACK_COLUMNS: usize = 48;
const FULL_BAR_NEWTONS: f64 = 20.0;
/// The charts show the end of the run, with the cut, at a scale on which the lag can be seen.
const CHARTED_SECONDS: f64 = 7.0;

pub(super) fn lines(frame: &Frame, is_cut: bool) -> Vec<String> {
    let wall_column = (WALL_M / REACH_M * TRACK_COLUMNS as f64) as usize;
    let track = |position: f64| {
        let track = marker(position / REACH_M, TRACK_COLUMNS);
        let with_wall =
            |(column, dot)| if column >= wall_column && dot == '·' { '▒' } else { dot };
        track.chars().enumerate().map(with_wall).collect::<String>()
    };
    let (tone, state) = match frame.is_stopped {
        true => (Tone::Orange, "stale: stopped"),
        false => (Tone::Green, "following"),
    };
    let clock = format!("{:.1} s", frame.elapsed.as_secs_f64());
    let mut table = Table::new(&["", &clock, if is_cut { "LINK CUT" } else { "" }], &[""; 0]);
    table.row(Tone::Plain, ["hand".into(), track(hand(frame.elapsed).0)]);
    table.row(tone, ["arm".into(), track(frame.position), state.into()]);
    let force = bar(frame.force / FULL_BAR_NEWTONS, TRACK_COLUMNS);
    table.row(Tone::Blue, ["force".into(), force, format!("{:.1} N", frame.force)]);
    table.lines()
}

pub(super) fn report(figures: &Figures) -> Report {
    let error = figures.tracking_error_mm;
    let blocks = vec![
        Block::Paragraph(format!(
            "A hand moves to and fro by {:.0} mm and presses an arm into a spring wall. Motion goes \
             out and force comes back, both sampled at 1 kHz, for {} s over {}. The arm predicts the hand from its last motion.",
            REACH_M * MILLIMETRES_A_METRE,
            figures.seconds,
            figures.link,
        )),
        Block::Charts(charts(figures)),
        Block::Table(table(figures)),
        Block::Paragraph(format!(
            "Tracking error, clear of the wall: {:.2} mm on average, {:.2} mm at worst. Stops before \
             the cut: {}.",
            error.mean, error.max, figures.stops_before_cut,
        )),
        Block::Paragraph(cut(figures)),
        Block::Notes(vec![
            "Delay is that of each value received. Age is that of the newest value held, at every \
             millisecond; with a filter, an old value can still be a right one."
                .into(),
            "Every figure was measured in this run, between two processes of this host, on a link \
             that is emulated on loopback. The hand follows a script, whatever it feels."
                .into(),
        ]),
    ];
    Report { title: "Teleoperation over Freshwire".into(), blocks }
}

fn table(figures: &Figures) -> Table {
    let mut table = Table::new(&[""], &["motion out", "force back"]);
    let mut row = |name: &str, figure: fn(&Direction) -> String| {
        table.row(Tone::Plain, [name.into(), figure(&figures.motion), figure(&figures.force)]);
    };
    row("sent a second", |way| format!("{:.0}", way.sent_per_second));
    row("received a second", |way| format!("{:.0}", way.flow.received_per_second));
    row("delay, mean", |way| way.flow.delay_ms.time(|delay| delay.mean));
    row("delay, min", |way| way.flow.delay_ms.time(|delay| delay.min));
    row("delay, max", |way| way.flow.delay_ms.time(|delay| delay.max));
    row("delay, deviation", |way| way.flow.delay_ms.time(|delay| delay.deviation));
    row("age p50", |way| way.flow.age_ms.time(|age| age.p50));
    row("age p99", |way| way.flow.age_ms.time(|age| age.p99));
    row("longest silence", |way| time(way.flow.longest_silence_ms));
    table
}

fn cut(figures: &Figures) -> String {
    let Some(cut) = &figures.cut else {
        return "Then the link was cut, and the arm did not stop.".into();
    };
    let recovery = match cut.resumed_after_ms {
        Some(after) => format!("It followed again {} after the link came back", time(after)),
        None => "It had not moved again when the run ended".into(),
    };
    format!(
        "Then the link was cut for {}. A motion lives for {}, so the arm ran on its prediction \
         until the stale notice, {} after the cut, and then stopped within {:.2} mm. {recovery}.",
        time(cut.length_ms),
        time(figures.lifetime_ms),
        time(cut.stale_after_ms),
        cut.travel_after_stale_mm,
    )
}

fn charts(figures: &Figures) -> Vec<Chart> {
    let end = figures.frames.last().map_or(0.0, |frame| frame.elapsed.as_secs_f64());
    let from = (end - CHARTED_SECONDS).max(0.0);
    let series = |name, tone, points: &mut dyn Iterator<Item = (f64, f64)>| {
        Series::new(name, tone, points.filter(|point| point.0 >= from).map(|(t, y)| (t - from, y)))
    };
    let of_frames = |name, tone, figure: fn(&Frame) -> f64| {
        let point = |frame: &Frame| (frame.elapsed.as_secs_f64(), figure(frame));
        series(name, tone, &mut figures.frames.iter().map(point))
    };
    let positions = vec![
        of_frames("arm", Tone::Green, |frame| frame.position * MILLIMETRES_A_METRE),
        of_frames("hand", Tone::Plain, |frame| hand(frame.elapsed).0 * MILLIMETRES_A_METRE)
            .dashed(true),
        of_frames("wall", Tone::Orange, |_| WALL_M * MILLIMETRES_A_METRE),
    ];
    let forces = vec![
        series("at the hand", Tone::Blue, &mut figures.felt.iter().copied()),
        of_frames("at the wall", Tone::Plain, |frame| frame.force).dashed(true),
    ];
    let x_label = "the end of the run, with the cut (s)";
    let chart =
        |title: &str, series| Chart { title: title.into(), x_label, logarithmic: false, series };
    vec![chart("Position (mm)", positions), chart("Force (N)", forces)]
}
