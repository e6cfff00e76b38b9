//! A reliable stream of notes between two hubs, over messages that NATS may drop.
//!
//! NATS keeps the order of one publisher's messages on one subject. So a status that tells of more
//! bytes than have come proves a loss, and the sender goes back only then. With no timer to misfire,
//! a slow link never gets anything twice.

use std::collections::VecDeque;

use super::wire::TrunkStatus;
use crate::wire;

/// What may be on its way, and so wait in a NATS server.
const WINDOW_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Trunk {
    /// All from the offset `acknowledged` on. Each note is its birth, its length and its bytes.
    unacknowledged: VecDeque<u8>,
    acknowledged: u64,
    sent: u64,
    round: u64,

    /// What has been received, from the offset `dropped` on.
    inbox: Vec<u8>,
    dropped: u64,
    read: usize,
    missing_in: Option<u64>,
}

impl Trunk {
    pub(super) fn push(&mut self, note: &[u8], born: i64) {
        self.unacknowledged.extend(wire::encode(&(born, note.len())));
        self.unacknowledged.extend(note);
    }

    /// The offset behind the last note pushed.
    pub(super) fn written(&self) -> u64 {
        self.acknowledged + self.unacknowledged.len() as u64
    }

    pub(super) fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    pub(super) fn backlog_bytes(&self) -> usize {
        self.unacknowledged.len()
    }

    /// The next piece to send, of at most `max_bytes`, with its offset.
    pub(super) fn next_piece(
        &mut self,
        max_bytes: usize,
    ) -> Option<(u64, impl Iterator<Item = &u8>)> {
        let end =
            self.written().min(self.acknowledged + WINDOW_BYTES).min(self.sent + max_bytes as u64);
        let index = |offset: u64| (offset - self.acknowledged) as usize;
        let (offset, range) = (self.sent, index(self.sent)..index(end.max(self.sent)));
        self.sent += range.len() as u64;
        (!range.is_empty()).then(|| (offset, self.unacknowledged.range(range)))
    }

    /// A piece that follows a lost one is dropped: the next status brings both again.
    pub(super) fn take_piece(&mut self, offset: u64, piece: &[u8]) {
        let known =
            self.received().checked_sub(offset).and_then(|known| usize::try_from(known).ok());
        if let Some(new) = known.and_then(|known| piece.get(known..)).filter(|new| !new.is_empty())
        {
            self.dropped += self.inbox.drain(..self.read).len() as u64;
            self.inbox.extend_from_slice(new);
            (self.read, self.missing_in) = (0, None);
        }
    }

    /// The next whole note, with its birth.
    pub(super) fn next_note(&mut self) -> Option<(i64, &[u8])> {
        let (note, rest) = postcard::take_from_bytes(&self.inbox[self.read..]).ok()?;
        self.read = self.inbox.len() - rest.len();
        Some(note)
    }

    /// The offset behind the last note read.
    pub(super) fn read(&self) -> u64 {
        self.dropped + self.read as u64
    }

    /// The bytes of a note that is not yet whole.
    pub(super) fn unread_bytes(&self) -> usize {
        self.inbox.len() - self.read
    }

    fn received(&self) -> u64 {
        self.dropped + self.inbox.len() as u64
    }

    pub(super) fn status(&self) -> TrunkStatus {
        let Self { sent, round, missing_in, .. } = *self;
        TrunkStatus { sent, round, received: self.received(), missing_in }
    }

    /// Returns whether the other side must be told of a loss.
    pub(super) fn take_status(&mut self, theirs: TrunkStatus) -> bool {
        let acknowledged = theirs.received.clamp(self.acknowledged, self.written());
        self.unacknowledged.drain(..(acknowledged - self.acknowledged) as usize);
        (self.acknowledged, self.sent) = (acknowledged, self.sent.max(acknowledged));
        if theirs.missing_in == Some(self.round) {
            (self.sent, self.round) = (acknowledged, self.round + 1);
        }
        let missing_in = (theirs.sent > self.received()).then_some(theirs.round);
        std::mem::replace(&mut self.missing_in, missing_in) != missing_in && missing_in.is_some()
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn notes_of_any_size_arrive_once_and_in_order_under_loss() {
        for seed in 0..50 {
            let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
            let (mut sender, mut receiver) = (Trunk::default(), Trunk::default());
            let notes: Vec<_> =
                (0..40).map(|n| (n, vec![n as u8; random.random_range(0..3000)])).collect();
            let (mut waiting, mut received) = (notes.iter(), Vec::new());
            for _ in 0..2000 {
                waiting.next().into_iter().for_each(|(born, note)| sender.push(note, *born));
                while let Some((offset, piece)) = sender.next_piece(500) {
                    if random.random_bool(0.8) {
                        receiver.take_piece(offset, &piece.copied().collect::<Vec<_>>());
                    }
                    while let Some((born, note)) = receiver.next_note() {
                        received.push((born, note.to_vec()));
                    }
                }
                if random.random_bool(0.8) {
                    receiver.take_status(sender.status());
                }
                if random.random_bool(0.8) {
                    sender.take_status(receiver.status());
                }
            }
            assert!(received == notes && sender.backlog_bytes() == 0, "seed {seed}");
        }
    }
}
