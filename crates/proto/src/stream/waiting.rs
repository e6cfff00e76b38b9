//! The frames that a stream has taken and not begun, and the gaps between them.

use std::collections::VecDeque;
use std::time::Duration;

use super::item::Held;
use super::outlook::Outlook;
use super::{Gap, GapCause};
use crate::Time;

/// With this many gaps waiting, neighbours are joined even if their causes differ.
const MOST_GAPS: usize = 64;
/// A backlog that is no shorter after this long is an overload, and not a burst.
const BACKLOG_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Debug)]
enum Entry {
    Frame(Held),
    Gap(Gap),
}

/// No frame in here depends on one that was dropped.
#[derive(Debug, Default)]
pub(super) struct Waiting {
    entries: VecDeque<Entry>,
    frames: usize,
    /// Why the newest frame was dropped, if it was.
    broken: Option<GapCause>,
    /// A frame was dropped, and no independent one has come since, nor has the source been told.
    needs_independent: bool,
    /// Since when frames have queued behind each other, and how many they were then.
    backlog: Option<(Time, usize)>,
}

impl Waiting {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn frame_count(&self) -> usize {
        self.frames
    }

    pub(super) fn frames(&self) -> impl DoubleEndedIterator<Item = &Held> {
        self.entries.iter().filter_map(Entry::frame)
    }

    #[inline]
    pub(super) fn front_frame(&self) -> Option<&Held> {
        self.entries.front()?.frame()
    }

    #[inline]
    pub(super) fn starts_with_gap(&self) -> bool {
        matches!(self.entries.front(), Some(Entry::Gap(_)))
    }

    pub(super) fn push_frame(&mut self, frame: Held) {
        match self.broken {
            Some(cause) if frame.head.is_dependent => self.push_gap(Gap::of(&frame.head, cause)),
            _ => {
                (self.broken, self.needs_independent) = (None, false);
                self.frames += 1;
                self.entries.push_back(Entry::Frame(frame));
            }
        }
    }

    pub(super) fn push_gap(&mut self, gap: Gap) {
        self.needs_independent |= self.broken.replace(gap.cause).is_none();
        let is_crowded = self.entries.len() - self.frames >= MOST_GAPS;
        match self.entries.back_mut() {
            Some(Entry::Gap(last)) if last.cause == gap.cause || is_crowded => {
                (last.last, last.frames) = (gap.last, last.frames.saturating_add(gap.frames));
            }
            _ => self.entries.push_back(Entry::Gap(gap)),
        }
    }

    pub(super) fn pop_frame(&mut self) -> Option<Held> {
        self.front_frame()?;
        self.frames -= 1;
        match self.entries.pop_front() {
            Some(Entry::Frame(frame)) => Some(frame),
            _ => None,
        }
    }

    pub(super) fn pop_gap(&mut self) -> Option<Gap> {
        let &Entry::Gap(gap) = self.entries.front()? else { return None };
        self.entries.pop_front();
        Some(gap)
    }

    /// Drops each frame for which `verdict`, given its place among the frames, has a cause, and
    /// those that depend on one. `before` is why the frame before them all was dropped, if it was.
    pub(super) fn drop_where(
        &mut self,
        before: Option<GapCause>,
        verdict: impl Fn(usize, &Held) -> Option<GapCause>,
    ) {
        if before.is_none() && self.frames().enumerate().all(|(at, it)| verdict(at, it).is_none()) {
            return;
        }
        let old = std::mem::take(self);
        (self.broken, self.backlog) = (before, old.backlog);
        let mut places = 0..;
        for entry in old.entries {
            match entry {
                Entry::Gap(gap) => self.push_gap(gap),
                Entry::Frame(frame) => match places.next().and_then(|at| verdict(at, &frame)) {
                    Some(cause) => self.push_gap(Gap::of(&frame.head, cause)),
                    None => self.push_frame(frame),
                },
            }
        }
        self.broken = self.broken.or(old.broken);
        self.needs_independent =
            old.needs_independent || (self.broken.is_some() && old.broken.is_none());
    }

    /// Whether the source should now be asked for an independent frame.
    pub(super) fn take_need_of_independent(&mut self) -> bool {
        std::mem::take(&mut self.needs_independent)
    }

    /// Drops the oldest frames until all the rest can be expected in time, or until no later one
    /// can be decoded by itself. A burst is thus sent whole, and an overload skipped.
    pub(super) fn catch_up(&mut self, now: Time, outlook: &Outlook) {
        let is_overloaded = self.is_overloaded(now);
        let (mut start, mut latest_start) = (None, Time::NEVER);
        // Walks from the newest, and works out when each must begin for all after it to arrive.
        for (at, frame) in (0..self.frames).rev().zip(self.frames().rev()) {
            let own = frame.head.stamp.expires - outlook.safely(frame.size);
            latest_start = own.min(latest_start - outlook.in_turn(frame.size));
            if start.is_some() && (is_overloaded || latest_start < now) {
                break;
            }
            if at == 0 || !frame.head.is_dependent {
                start = Some(at);
            }
        }
        let start = start.unwrap_or(0);
        let cause = if is_overloaded { GapCause::Overrun } else { GapCause::Expired };
        self.drop_where(None, |at, _| (at < start).then_some(cause));
    }

    fn is_overloaded(&mut self, now: Time) -> bool {
        let is_old = self.backlog.is_some_and(|(since, _)| now >= since + BACKLOG_PATIENCE);
        self.backlog = match self.backlog {
            _ if self.frames <= 1 => None,
            // Any backlog at all keeps up an overload that was found.
            Some((since, frames)) if is_old && self.frames >= frames => Some((since, 0)),
            Some(backlog) if !is_old => Some(backlog),
            _ => Some((now, self.frames)),
        };
        matches!(self.backlog, Some((_, 0)))
    }
}

impl Entry {
    #[inline]
    fn frame(&self) -> Option<&Held> {
        match self {
            Self::Frame(frame) => Some(frame),
            Self::Gap(_) => None,
        }
    }
}
