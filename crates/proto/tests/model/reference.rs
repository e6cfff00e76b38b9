//! The promises of a channel, stated as simply as possible: keep all that was ever sent, and
//! check each received record against that history.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use freshwire_proto::{Key, Kind, Record, Time};

/// One accepted call at the sender.
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub(crate) kind: Kind,
    pub(crate) key: Key,
    /// Unlike any other, unless it is a removal or a close.
    pub(crate) data: Vec<u8>,
    /// On the reader's clock.
    pub(crate) expires: Time,
}

impl Sent {
    fn is_barrier(&self) -> bool {
        matches!(self.kind, Kind::Event | Kind::Command | Kind::LaneClosed | Kind::Mark)
    }

    fn writes(&self, key: &Key) -> bool {
        matches!(self.kind, Kind::State | Kind::Removal) && self.key == *key
    }

    /// Only what has expired may arrive without its bytes.
    fn could_be(&self, record: &Record, now: Time) -> bool {
        let is_void = record.payload.is_empty() && self.expires <= now;
        (self.kind, &self.key) == (record.kind, &record.key)
            && (self.data == *record.payload || is_void)
    }
}

/// What the reader last heard of a key.
#[derive(Debug)]
struct Heard {
    /// The first write in the history that it could have been.
    at: usize,
    record: Record,
}

/// One opening of a lane.
#[derive(Debug, Default)]
struct Lane {
    history: Vec<Sent>,
    /// Just past the last barrier that was received.
    cursor: usize,
    heard: BTreeMap<Key, Heard>,
    lossy_heard: BTreeSet<usize>,
    /// The write that gave each key its value, as of the cursor.
    state: BTreeMap<Key, usize>,
}

impl Lane {
    /// The end of the stretch of history that the reader is in.
    fn next_barrier(&self) -> usize {
        let ahead = self.history[self.cursor..].iter().position(Sent::is_barrier);
        ahead.map_or(self.history.len(), |ahead| self.cursor + ahead)
    }

    /// Returns the place in the history of what `record` is.
    fn receive(&mut self, record: Record, now: Time) -> usize {
        let barrier = self.next_barrier();
        let find =
            |from: usize| (from..barrier).find(|&at| self.history[at].could_be(&record, now));
        match record.kind {
            Kind::State | Kind::Removal => {
                let last = self.heard.get(&record.key);
                let from = last.map_or(0, |last| last.at + 1).max(self.cursor);
                let at = find(from).expect("a value is old, repeated, made up, or across an event");
                let had_value = last.is_some_and(|last| last.record.kind == Kind::State);
                assert!(had_value || record.kind == Kind::State, "an absent key is removed");
                self.check_replaced(&record, at);
                self.heard.insert(record.key.clone(), Heard { at, record });
                at
            }
            Kind::Lossy => {
                let is_new = |at: &usize| !self.lossy_heard.contains(at);
                let at = (self.cursor..barrier)
                    .filter(is_new)
                    .find(|&at| self.history[at].could_be(&record, now))
                    .expect("a lossy unit is repeated, made up, or across an event");
                if !record.payload.is_empty() {
                    self.lossy_heard.insert(at);
                }
                at
            }
            Kind::Event | Kind::Command | Kind::LaneClosed | Kind::Mark => {
                let sent = self.history.get(barrier).expect("an event is repeated or made up");
                assert!(sent.could_be(&record, now), "events are lost or out of order");
                self.check_state(barrier, now);
                self.cursor = barrier + 1;
                barrier
            }
        }
    }

    /// The count is exact unless a removal, or a value without its bytes, blurs the history.
    fn check_replaced(&self, record: &Record, at: usize) {
        let last = self.heard.get(&record.key);
        let writes =
            || self.history[..=at].iter().enumerate().filter(|(_, it)| it.writes(&record.key));
        let is_blurred = record.payload.is_empty()
            || last.is_some_and(|last| last.record.payload.is_empty())
            || writes().any(|(_, it)| it.kind == Kind::Removal);
        if !is_blurred {
            let unseen = writes().filter(|&(index, _)| last.is_none_or(|last| index > last.at));
            assert_eq!(record.replaced, unseen.count() as u64 - 1, "the count of replaced values");
        }
    }

    /// The reader must hold exactly what the sender had at `end`.
    fn check_state(&mut self, end: usize, now: Time) {
        for (at, sent) in self.history.iter().enumerate().take(end).skip(self.cursor) {
            match sent.kind {
                Kind::State => _ = self.state.insert(sent.key.clone(), at),
                Kind::Removal => _ = self.state.remove(&sent.key),
                _ => {}
            }
        }
        let held = self.heard.iter().filter(|(_, heard)| heard.record.kind == Kind::State);
        let keys: Vec<_> = held.clone().map(|(key, _)| key).collect();
        assert_eq!(keys, self.state.keys().collect::<Vec<_>>(), "the reader holds the wrong keys");
        for ((key, heard), &at) in held.zip(self.state.values()) {
            assert!(self.history[at].could_be(&heard.record, now), "{key} has the wrong value");
        }
    }
}

/// One direction of a channel.
#[derive(Debug, Default)]
pub(crate) struct Reference {
    /// Each number's openings, from the one that the reader is in to the one that the sender is in.
    lanes: BTreeMap<u32, VecDeque<Lane>>,
    notes: VecDeque<Vec<u8>>,
}

impl Reference {
    pub(crate) fn send(&mut self, lane: u32, sent: Sent) {
        let openings = self.lanes.entry(lane).or_insert_with(|| [Lane::default()].into());
        let closes = sent.kind == Kind::LaneClosed;
        openings.back_mut().unwrap().history.push(sent);
        if closes {
            openings.push_back(Lane::default());
        }
    }

    pub(crate) fn receive(&mut self, record: Record, now: Time) {
        let openings = self.lanes.get_mut(&record.lane).expect("a record is on an unused lane");
        let (kind, stamp, is_empty) = (record.kind, record.stamp, record.payload.is_empty());
        let at = openings[0].receive(record, now);
        let expires = openings[0].history[at].expires;
        let latest = if is_empty { expires.max(now) } else { expires };
        assert!(stamp.expires <= latest, "a lifetime has grown on the way");
        assert_eq!(stamp.expires == Time::NEVER, expires == Time::NEVER, "a lifetime is made up");
        if kind == Kind::LaneClosed {
            openings.pop_front();
        }
    }

    pub(crate) fn send_note(&mut self, note: Vec<u8>) {
        self.notes.push_back(note);
    }

    pub(crate) fn receive_note(&mut self, note: &[u8]) {
        assert_eq!(self.notes.pop_front().as_deref(), Some(note), "notes are lost or out of order");
    }

    /// A command was taken back, so it must arrive expired.
    pub(crate) fn withdraw(&mut self, lane: u32, id: u64, now: Time) {
        let sent = self.lanes.get_mut(&lane).unwrap().iter_mut().flat_map(|it| &mut it.history);
        sent.filter(|it| it.kind == Kind::Command && it.key == id).for_each(|it| {
            (it.expires, it.data) = (it.expires.min(now), Vec::new());
        });
    }

    /// Everything has arrived, the lossy units too if the link was perfect.
    pub(crate) fn check_converged(&mut self, now: Time, is_perfect: bool) {
        assert!(self.notes.is_empty(), "a note never arrived");
        for lane in self.lanes.values_mut().flatten() {
            assert_eq!(lane.next_barrier(), lane.history.len(), "an event never arrived");
            lane.check_state(lane.history.len(), now);
            let mut lossy =
                lane.history.iter().enumerate().filter(|(_, it)| it.kind == Kind::Lossy);
            let is_lost =
                |(at, it): (_, &Sent)| it.expires > now && !lane.lossy_heard.contains(&at);
            assert!(!(is_perfect && lossy.any(is_lost)), "a perfect link lost a lossy unit");
        }
    }
}
