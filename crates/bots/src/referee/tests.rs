//! Each kind of fault is found, and only an outage at the right time excuses one.

use super::*;

const LOBBY: Position = [20.0, 1.5, 30.0];
const STUDIO: Position = [80.0, 1.5, 0.0];

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Two bots in the lobby, who see each other.
fn pair() -> Referee {
    let mut referee = Referee::new(Map::building().into(), at(8));
    for bot in 0..2 {
        referee.add_bot(LOBBY);
        referee.restored(bot, Cut::Disconnected, true, at(0));
        referee.entered(bot, 1 - bot as u32, 0, at(0));
    }
    assert!(referee.is_settled());
    referee
}

fn send(referee: &mut Referee, seconds: u64) -> Note {
    let note = referee.next_note(1);
    referee.sent(note, at(seconds));
    note
}

#[track_caller]
fn assert_fault(referee: &Referee, words: &str) {
    let verdict = referee.verdict(at(100));
    assert!(verdict.faults == 1 && verdict.examples[0].contains(words), "{verdict:?}");
}

#[test]
fn a_view_must_end_exactly_right() {
    let mut referee = pair();
    assert_eq!(referee.moved(1, LOBBY), (1, 1));
    assert_fault(&referee, "bot 0 did not get the latest moves of bot 1");
    referee.left(0, 1, at(1));
    assert_fault(&referee, "bot 0 did not see bot 1");
    assert_eq!(referee.moved(1, STUDIO), (2, 0));
    assert_fault(&referee, "bot 1 saw bot 0, who was beyond");
    referee.left(1, 0, at(2));
    assert!(referee.is_settled());
    referee.cut_off(1, Cut::Isolated, at(3));
    assert_fault(&referee, "bot 1 was still cut off");
}

#[test]
fn a_wrong_view_is_a_fault_once_it_lasts_with_no_outage() {
    for (seconds, outage, faults) in [(7, false, 0), (8, false, 1), (12, true, 0)] {
        let mut referee = pair();
        referee.left(0, 1, at(0));
        for now in 0..=seconds {
            if outage && now == 5 {
                referee.cut_off(1, Cut::Unreachable, at(now));
            }
            referee.audit(0, 20, at(now));
            referee.restored(1, Cut::Unreachable, false, at(now));
        }
        referee.entered(0, 1, 0, at(seconds));
        assert_eq!(referee.verdict(at(20)).faults, faults);
    }
}

#[test]
fn moves_come_in_order_and_while_in_view() {
    let mut referee = pair();
    (0..2).for_each(|_| _ = referee.moved(1, LOBBY));
    let news = [2, 1, 2].map(|step| referee.changed(0, 1, step, at(5)));
    assert!(news[0] && !news[1]);
    assert_fault(&referee, "after a later one");

    let mut referee = pair();
    referee.entered(0, 1, 0, at(5));
    assert_fault(&referee, "enter twice");
}

#[test]
fn events_come_once_with_their_position() {
    let mut referee = pair();
    let note = send(&mut referee, 5);
    assert_fault(&referee, "missed 1 of the events");
    (0..2).for_each(|_| referee.heard(0, note, at(5)));
    assert_fault(&referee, "twice");

    let mut referee = pair();
    let note = send(&mut referee, 5);
    referee.moved(1, LOBBY);
    referee.changed(0, 1, 1, at(5));
    referee.heard(0, note, at(5));
    assert_fault(&referee, "wrong position");
}

#[test]
fn only_a_lossy_outage_at_the_time_excuses_a_lost_event() {
    let outcome = |cut, may_have_lost, began, ended| {
        let mut referee = pair();
        send(&mut referee, 20);
        referee.cut_off(0, cut, at(began));
        referee.restored(0, cut, may_have_lost, at(ended));
        let note = send(&mut referee, 50);
        referee.heard(0, note, at(50));
        let verdict = referee.verdict(at(60));
        (verdict.faults, verdict.events_excused)
    };
    assert_eq!(outcome(Cut::Disconnected, true, 22, 25), (0, 1));
    assert_eq!(outcome(Cut::Isolated, true, 18, 25), (0, 1));
    assert_eq!(outcome(Cut::Isolated, false, 18, 25), (1, 0));
    assert_eq!(outcome(Cut::Unreachable, false, 18, 25), (1, 0));
    assert_eq!(outcome(Cut::Disconnected, true, 10, 15), (1, 0));
    assert_eq!(outcome(Cut::Disconnected, true, 40, 45), (1, 0));
}
