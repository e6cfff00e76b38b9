//! Packets on their way, and the verdict on each.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::filters::Peak;
use crate::Time;
use crate::wire::Malformed;

/// So many packets are remembered after being called lost, to notice if they were only late.
const REMEMBERED_LOSSES: usize = 64;
/// A packet may be overtaken by this much more than any was lately, before it is called lost.
const REORDER_MARGIN: f64 = 1.25;
/// The least and the most that one overtaken packet counts for, in seconds.
const SPREAD: Range<f64> = 0.001..0.5;
/// After a burst, the list of packets shrinks back to this.
const IDLE_CAPACITY: usize = 64;

/// What became of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Arrived,
    /// Probably lost: it may yet arrive, or have arrived.
    Lost,
    /// It was called lost, and has arrived after all.
    Late,
}

/// What kept a packet from leaving sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bound {
    /// The controller's rate.
    Pacer,
    /// There was nothing to send, or the user's options held it back.
    Sender,
    /// The peer did not answer.
    Silence,
}

/// What an acknowledgement told that was not known.
#[derive(Debug, Default)]
pub(super) struct News {
    pub(super) acked_bytes: u64,
    /// A packet that was called lost has arrived after all.
    pub(super) lost_too_soon: bool,
}

/// What the controller needs to know of a packet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packet {
    pub(super) sent: Time,
    /// Its size on the wire.
    pub(super) bytes: u32,
    /// The bytes of this packet and all before it.
    pub(super) total_bytes: u64,
    pub(super) bound: Bound,
}

#[derive(Debug)]
struct Entry<Cargo> {
    packet: Packet,
    acked: bool,
    timed: bool,
    /// Its cargo was told to be lost, though it is still listened for.
    given_up: bool,
    /// Gone once it is acknowledged.
    cargo: Option<Cargo>,
}

/// The sender's record of packets, from the oldest that is neither acknowledged nor lost.
#[derive(Debug)]
pub(super) struct Sent<Cargo> {
    entries: VecDeque<Entry<Cargo>>,
    /// Every number used so far. The entries are the last of these.
    numbers: Range<u64>,
    total_bytes: u64,
    newest_acked: Option<(u64, Packet)>,
    called_lost: VecDeque<(u64, Time, Cargo)>,
    /// How much later a packet was sent than one that it overtook, in seconds.
    spread: Peak,
    fates: VecDeque<(Fate, Cargo)>,
}

impl<Cargo: Clone> Sent<Cargo> {
    pub(super) fn new(first_number: u64) -> Self {
        Self {
            entries: VecDeque::new(),
            numbers: first_number..first_number,
            total_bytes: 0,
            newest_acked: None,
            called_lost: VecDeque::new(),
            spread: Peak::default(),
            fates: VecDeque::new(),
        }
    }

    pub(super) fn next_number(&self) -> u64 {
        self.numbers.end
    }

    fn oldest_number(&self) -> u64 {
        self.numbers.end - self.entries.len() as u64
    }

    pub(super) fn push(&mut self, sent: Time, bytes: usize, bound: Bound, cargo: Cargo) {
        self.numbers.end += 1;
        self.total_bytes += bytes as u64;
        let packet = Packet { sent, bytes: bytes as u32, total_bytes: self.total_bytes, bound };
        let cargo = Some(cargo);
        self.entries.push_back(Entry {
            packet,
            acked: false,
            timed: false,
            given_up: false,
            cargo,
        });
    }

    /// The bytes sent after the newest packet that is known to have arrived.
    pub(super) fn bytes_ahead(&self) -> u64 {
        self.total_bytes - self.newest_acked.map_or(0, |(_, packet)| packet.total_bytes)
    }

    /// When the first of those packets left.
    pub(super) fn oldest_ahead(&self) -> Option<Time> {
        let next = self.newest_acked.map_or(0, |(number, _)| number + 1);
        let entry = self.entries.get(next.saturating_sub(self.oldest_number()) as usize);
        entry.map(|entry| entry.packet.sent)
    }

    /// When the oldest packet without a verdict left.
    pub(super) fn oldest(&self) -> Option<Time> {
        self.entries.front().map(|entry| entry.packet.sent)
    }

    /// How much later a packet was lately sent than one that it overtook, at most, in seconds.
    pub(super) fn spread(&self) -> f64 {
        self.spread.get()
    }

    pub(super) fn fade_spread(&mut self, elapsed: f64) {
        self.spread.fade(elapsed);
    }

    /// Takes in an acknowledgement's ranges, newest first.
    pub(super) fn acknowledge(&mut self, ranges: &[Range<u64>]) -> Result<News, Malformed> {
        let (newest, oldest) = (&ranges[0], &ranges[ranges.len() - 1]);
        if newest.end > self.numbers.end || oldest.start < self.numbers.start {
            return Err(Malformed("an acknowledgement names a packet that was never sent"));
        }
        let (first, overtaker) = (self.oldest_number(), self.newest_acked);
        let mut news = News::default();
        for range in ranges.iter().rev() {
            news.lost_too_soon |= self.notice_late(range);
            for number in range.start.max(first)..range.end {
                let entry = &mut self.entries[(number - first) as usize];
                if std::mem::replace(&mut entry.acked, true) {
                    continue;
                }
                let packet = entry.packet;
                news.acked_bytes += u64::from(packet.bytes);
                let fate = if entry.given_up { Fate::Late } else { Fate::Arrived };
                self.fates.extend(entry.cargo.take().map(|cargo| (fate, cargo)));
                match overtaker {
                    Some((newer, _)) if newer > number => self.notice_overtaken(packet.sent),
                    _ => self.newest_acked = Some((number, packet)),
                }
            }
        }
        Ok(news)
    }

    /// Whether packets in `range` were called lost too soon.
    fn notice_late(&mut self, range: &Range<u64>) -> bool {
        let before = self.called_lost.len();
        let at = self.called_lost.partition_point(|lost| lost.0 < range.start);
        while self.called_lost.get(at).is_some_and(|lost| lost.0 < range.end)
            && let Some((_, sent, cargo)) = self.called_lost.remove(at)
        {
            self.fates.push_back((Fate::Late, cargo));
            self.notice_overtaken(sent);
        }
        self.called_lost.len() < before
    }

    fn notice_overtaken(&mut self, sent: Time) {
        let lead = self.newest_acked.map_or(Duration::ZERO, |(_, newest)| newest.sent - sent);
        self.spread.raise(lead.as_secs_f64().clamp(SPREAD.start, SPREAD.end));
    }

    /// The acknowledged packet with this number, the first time that its arrival time is told.
    pub(super) fn take_timed(&mut self, number: u64) -> Option<Packet> {
        let index = usize::try_from(number.checked_sub(self.oldest_number())?).ok()?;
        let entry = self.entries.get_mut(index).filter(|entry| entry.acked && !entry.timed)?;
        entry.timed = true;
        Some(entry.packet)
    }

    /// Gives the verdict on the oldest packet, if there is one yet. It is lost if a later one has
    /// arrived, and either that one left much later or this one left before `overdue`.
    pub(super) fn settle(&mut self, overdue: Time) -> Option<(Fate, Packet)> {
        let (number, oldest) = (self.oldest_number(), self.entries.front()?);
        let packet = oldest.packet;
        if oldest.acked {
            self.entries.pop_front();
            return Some((Fate::Arrived, packet));
        }
        let (_, overtaker) = self.newest_acked.filter(|&(newest, _)| newest > number)?;
        let lead = (overtaker.sent - packet.sent).as_secs_f64();
        if lead < REORDER_MARGIN * self.spread() && packet.sent > overdue {
            return None;
        }
        if self.called_lost.len() == REMEMBERED_LOSSES {
            self.called_lost.pop_front();
        }
        self.called_lost.extend(oldest.cargo.clone().map(|cargo| (number, packet.sent, cargo)));
        self.forget_oldest();
        Some((Fate::Lost, packet))
    }

    /// Whether the oldest packet waits only for time to pass before it is called lost.
    pub(super) fn oldest_is_overtaken(&self) -> bool {
        self.newest_acked.is_some_and(|(newest, _)| newest > self.oldest_number())
    }

    pub(super) fn forget_oldest(&mut self) {
        let cargo = self.entries.pop_front().filter(|it| !it.given_up).and_then(|it| it.cargo);
        self.fates.extend(cargo.map(|cargo| (Fate::Lost, cargo)));
    }

    /// Hands back the cargo of the oldest `count` packets as lost, but still listens for them:
    /// silence may mean a stalled link as well as a lost packet.
    pub(super) fn give_up_on(&mut self, count: usize) {
        for entry in self.entries.iter_mut().filter(|it| !it.acked && !it.given_up).take(count) {
            entry.given_up = true;
            self.fates.extend(entry.cargo.clone().map(|cargo| (Fate::Lost, cargo)));
        }
    }

    pub(super) fn poll_fate(&mut self) -> Option<(Fate, Cargo)> {
        self.fates.pop_front()
    }

    /// Returns the memory that a burst took.
    pub(super) fn shrink(&mut self) {
        self.entries.shrink_to(IDLE_CAPACITY);
        self.fates.shrink_to(IDLE_CAPACITY);
    }
}
