//! What one end did between two snapshots.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Figures;
use super::reading::{Reading, WHOLE};
use crate::Path;

/// What an end is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// A [`Listener`](crate::Listener).
    Listener,
    /// A [`Publisher`](crate::Publisher). Each subscriber is an accepted channel as well.
    Publisher,
    /// A channel, on the side that connected.
    Connected,
    /// A channel, on the side that listens.
    Accepted,
    /// A stream's [`Writer`](crate::stream::Writer).
    Writer,
    /// A stream's [`Reader`](crate::stream::Reader).
    Reader,
}

impl Role {
    pub(super) fn named(name: &str) -> Option<Self> {
        use Role::*;
        let all = [Listener, Publisher, Connected, Accepted, Writer, Reader];
        all.into_iter().find(|role| role.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Listener => "listener",
            Self::Publisher => "publisher",
            Self::Connected => "connected",
            Self::Accepted => "accepted",
            Self::Writer => "writer",
            Self::Reader => "reader",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What one end did between two snapshots. What does not apply, or is not known yet, is `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The id of its process.
    pub pid: u32,
    /// The file name of that process's program.
    pub program: Option<String>,
    /// Its number within the process, which is never used again.
    pub id: u64,
    /// What it is.
    pub role: Role,
    /// The name of its service.
    pub name: Option<String>,
    /// The name of its stream.
    pub stream: Option<String>,
    /// What its program [calls](super::name_peer) the peer.
    pub peer: Option<String>,
    /// The path that it took.
    pub path: Option<Path>,
    /// Whether its peer has fallen silent.
    pub is_unreachable: bool,
    /// Whether it has ended, though the program still has a handle.
    pub is_closed: bool,
    /// A listener's channels, a publisher's subscribers, or a writer's readers.
    pub peers: Option<u64>,
    /// What the program gave it to send.
    pub sent: Option<Flow>,
    /// What the program took from it.
    pub received: Option<Flow>,
    /// The median age of that, when it was taken, to within 6.25%.
    pub age_p50: Option<Duration>,
    /// The age that 99% of it did not exceed.
    pub age_p99: Option<Duration>,
    /// The events, commands and lossy units, or the frames, that the peer has yet to take.
    pub waiting: Option<u64>,
    /// How full its fullest sending queue is, from 0 to 1.
    pub queue_fill: Option<f64>,
    /// The share of its recent packets that were lost, from 0 to 1.
    pub loss: Option<f64>,
    /// The smoothed round-trip time.
    pub rtt: Option<Duration>,
    /// The frames that a reader missed, or that a writer took back unread.
    pub gaps_per_second: Option<f64>,
}

/// The traffic of one direction.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Flow {
    /// Messages, or frames.
    pub messages_per_second: f64,
    /// Their bytes, or on a network channel those of its packets. A local sender counts none.
    pub bytes_per_second: Option<f64>,
    /// Values that a newer one replaced: on this side if sent, and anywhere on the way if received.
    pub replaced_per_second: Option<f64>,
}

/// Two readings of one end.
#[derive(Clone, Copy)]
struct Span<'a> {
    earlier: &'a Reading,
    now: &'a Reading,
}

impl Row {
    pub(super) fn new(now: &Reading, earlier: Option<&Reading>) -> Self {
        let span =
            earlier.filter(|it| it.read_at < now.read_at).map(|earlier| Span { earlier, now });
        let watched = span.filter(|span| span.earlier.read_at >= now.watched_since);
        let ages = watched.map(Span::ages).unwrap_or_default();
        let share = |millionths: u64| (millionths as f64 / WHOLE).min(1.0);
        let figures = now.figures;
        Self {
            pid: now.pid,
            program: now.program.clone(),
            id: now.id,
            role: now.role,
            name: now.name.clone(),
            stream: now.stream.clone(),
            peer: now.peer.clone(),
            path: figures.path,
            is_unreachable: figures.is_unreachable,
            is_closed: figures.is_closed,
            peers: figures.peers,
            sent: span.and_then(Span::sent),
            received: watched.and_then(Span::received),
            age_p50: percentile(&ages, 50),
            age_p99: percentile(&ages, 99),
            waiting: figures.waiting,
            queue_fill: figures.fill_millionths.map(share),
            loss: figures.loss_millionths.map(share),
            rtt: figures.rtt_nanos.map(Duration::from_nanos),
            gaps_per_second: span.and_then(|span| span.rate(|it| it.gaps)),
        }
    }
}

impl Span<'_> {
    fn sent(self) -> Option<Flow> {
        Some(Flow {
            messages_per_second: self.rate(|it| it.sent)?,
            bytes_per_second: self.rate(|it| it.sent_bytes),
            replaced_per_second: self.rate(|it| it.sent_replaced),
        })
    }

    fn received(self) -> Option<Flow> {
        Some(Flow {
            messages_per_second: self.rate(|it| it.received)?,
            bytes_per_second: self.rate(|it| it.received_bytes),
            replaced_per_second: self.rate(|it| it.received_replaced),
        })
    }

    fn rate(self, counter: fn(&Figures) -> Option<u64>) -> Option<f64> {
        let (before, after) = (counter(&self.earlier.figures)?, counter(&self.now.figures)?);
        // A redialling channel's counters begin again with each connection.
        let count = after.checked_sub(before).unwrap_or(after);
        let time = Duration::from_nanos(self.now.read_at - self.earlier.read_at);
        Some(count as f64 / time.as_secs_f64())
    }

    /// How many messages had each age.
    fn ages(self) -> BTreeMap<u64, u64> {
        let mut ages: BTreeMap<_, _> = self.now.ages.iter().copied().collect();
        for &(age, before) in &self.earlier.ages {
            ages.entry(age).and_modify(|count| *count = count.saturating_sub(before));
        }
        ages
    }
}

fn percentile(ages: &BTreeMap<u64, u64>, percent: u128) -> Option<Duration> {
    let total: u128 = ages.values().map(|&count| u128::from(count)).sum();
    let (rank, mut seen) = ((total * percent).div_ceil(100).max(1), 0);
    ages.iter().find_map(|(&age, &count)| {
        seen += u128::from(count);
        (seen >= rank).then_some(Duration::from_nanos(age))
    })
}
