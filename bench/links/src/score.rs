//! Judges a receiver's log against the sender's script. The same code judges every peer.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use links_workload::{EVENT, Entry};
use serde::{Deserialize, Serialize};

use crate::times::Times;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(1);
/// Moves each sample within its interval, so that none is in step with a 1 kHz sender.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Score {
    /// For every key in every millisecond: now, minus the making of the newest value held.
    pub(crate) ages: Times,
    /// From making to receipt, for the state values and for the events that arrived.
    pub(crate) state_delays: Times,
    pub(crate) event_delays: Times,
    pub(crate) events: u64,
    /// Not there by the end of the run.
    pub(crate) events_missing: u64,
    /// Received when some key was not exactly as it had been when the event was sent.
    pub(crate) events_inconsistent: u64,
    /// Received twice, or after a later one. Counted over the whole run.
    pub(crate) events_disordered: u64,
    /// Keys that did not end on their last value.
    pub(crate) finals_wrong: u64,
}

/// The serial of each key's newest value. As a careful program would, it ignores older ones.
#[derive(Clone, PartialEq)]
struct State(Vec<Option<u32>>);

impl State {
    fn apply(&mut self, entry: &Entry) {
        if let Some(held) = self.0.get_mut(entry.key as usize) {
            *held = (*held).max(Some(entry.serial));
        }
    }

    fn after(mut self, entries: &[Entry]) -> Self {
        entries.iter().for_each(|entry| self.apply(entry));
        self
    }
}

/// Counts what was made within `measured`.
pub(crate) fn score(
    script: &[Entry],
    log: &[Entry],
    keys: u32,
    measured: &Range<Duration>,
) -> Result<Score> {
    let was_sent =
        |got: &Entry| script.get(got.serial as usize).is_some_and(|sent| sent.key == got.key);
    ensure!(log.iter().all(was_sent), "the receiver got a message that was never sent");
    let empty = State(vec![None; keys as usize]);
    let mut score =
        Score { ages: sample_ages(script, log, empty.clone(), measured), ..Score::default() };
    for got in log.iter().filter(|got| got.key != EVENT) {
        let made = script[got.serial as usize].time;
        if measured.contains(&made) {
            score.state_delays.record(got.time.saturating_sub(made));
        }
    }
    score.judge_events(script, log, &empty, measured);
    let (sent, held) = (empty.clone().after(script), empty.after(log));
    score.finals_wrong =
        sent.0.iter().zip(held.0).filter(|&(sent, held)| *sent != held).count() as u64;
    Ok(score)
}

fn sample_ages(
    script: &[Entry],
    log: &[Entry],
    mut held: State,
    measured: &Range<Duration>,
) -> Times {
    let (mut ages, mut log) = (Times::default(), log.iter().peekable());
    let offset = |index| {
        SAMPLE_INTERVAL * index + SAMPLE_INTERVAL.mul_f64((f64::from(index) * GOLDEN_RATIO).fract())
    };
    for now in
        (0..).map(|index| measured.start + offset(index)).take_while(|now| *now < measured.end)
    {
        while let Some(got) = log.next_if(|got| got.time <= now) {
            held.apply(got);
        }
        for serial in &held.0 {
            let made = serial.map_or(Duration::ZERO, |serial| script[serial as usize].time);
            ages.record(now.saturating_sub(made));
        }
    }
    ages
}

/// Each event, with the state at that point of `entries`.
fn events_with_state(entries: &[Entry], empty: &State) -> Vec<(Entry, State)> {
    let mut state = empty.clone();
    let at_event = |entry: &Entry| {
        state.apply(entry);
        (entry.key == EVENT).then(|| (*entry, state.clone()))
    };
    entries.iter().filter_map(at_event).collect()
}

impl Score {
    fn judge_events(
        &mut self,
        script: &[Entry],
        log: &[Entry],
        empty: &State,
        measured: &Range<Duration>,
    ) {
        let received = events_with_state(log, empty);
        self.events_disordered =
            received.windows(2).filter(|pair| pair[0].0.serial >= pair[1].0.serial).count() as u64;
        for (sent, state) in events_with_state(script, empty) {
            if !measured.contains(&sent.time) {
                continue;
            }
            self.events += 1;
            match received.iter().find(|(got, _)| got.serial == sent.serial) {
                Some((got, seen)) => {
                    self.event_delays.record(got.time.saturating_sub(sent.time));
                    self.events_inconsistent += u64::from(*seen != state);
                }
                None => self.events_missing += 1,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::Stream;

    const MEASURED: Range<Duration> = Duration::from_secs(1)..Duration::from_secs(3);

    /// Scores a link that takes 20 ms, after `spoil` has changed its log.
    fn scored(spoil: impl FnOnce(&mut Vec<Entry>, usize)) -> Score {
        let script = Stream::new(2, 8, 100, 10.0).script(MEASURED.end, 1);
        let delayed = |sent: &Entry| Entry { time: sent.time + Duration::from_millis(20), ..*sent };
        let mut log: Vec<Entry> = script.iter().map(delayed).collect();
        let event =
            script.iter().position(|sent| sent.key == EVENT && MEASURED.contains(&sent.time));
        spoil(&mut log, event.unwrap());
        score(&script, &log, 2, &MEASURED).unwrap()
    }

    fn faults(score: &Score) -> [u64; 4] {
        [
            score.events_missing,
            score.events_inconsistent,
            score.events_disordered,
            score.finals_wrong,
        ]
    }

    #[test]
    fn age_is_the_delay_plus_the_time_since_the_tick() {
        let score = scored(|_, _| {});
        assert_eq!((faults(&score), score.ages.count()), ([0; 4], 4_000));
        for (share, expected) in [(0.0, 20.0), (0.5, 25.0), (1.0, 30.0)] {
            assert!((score.ages.quantile(share).unwrap() - expected).abs() < 0.1);
        }
        assert_eq!(score.event_delays.quantile(1.0).map(f64::round), Some(20.0));
    }

    #[test]
    fn each_kind_of_fault_is_noticed() {
        assert_eq!(faults(&scored(|log, event| _ = log.remove(event))), [1, 0, 0, 0]);
        assert_eq!(faults(&scored(|log, event| log.swap(event - 1, event))), [0, 1, 0, 0]);
        assert_eq!(faults(&scored(|log, event| log.insert(event, log[event]))), [0, 0, 1, 0]);
        let lose_last_value = |log: &mut Vec<Entry>, _| {
            log.remove(log.iter().rposition(|got| got.key == 0).unwrap());
        };
        assert_eq!(scored(lose_last_value).finals_wrong, 1);
    }
}
