//! The bounds on a listener's unfinished handshakes, the same on both paths.

use std::cmp::Reverse;
use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;
use freshwire_proto::Time;

/// Bounds the memory and the descriptors that strangers can take.
pub(crate) const MAX_HANDSHAKES: usize = 256;
/// The longest that a handshake may take, the client's hello or request included.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Among sources with equal shares, a handshake this old gives way to a new one.
const GRACE: Duration = Duration::from_secs(1);

/// A handshake under way. Its `source` is the host or the user that it comes from.
pub(crate) struct Pending<Id, Source> {
    pub(crate) id: Id,
    pub(crate) source: Source,
    pub(crate) began: Time,
}

/// Which handshake of a full listener gives way to one from `newcomer`, if any.
///
/// It is the oldest of the source that has the most. So however fast one source begins them, it
/// neither keeps another out nor cuts another's slow handshake short.
pub(crate) fn giving_way<Id: Copy, Source: Eq + Hash>(
    now: Time,
    newcomer: &Source,
    pending: impl Iterator<Item = Pending<Id, Source>>,
) -> Option<Id> {
    let mut shares = HashMap::default();
    for Pending { id, source, began } in pending {
        let share = shares.entry(source).or_insert(Share { count: 0, oldest: id, began });
        share.count += 1;
        if began < share.began {
            (share.oldest, share.began) = (id, began);
        }
    }
    let own_count = shares.get(newcomer).map_or(0, |share| share.count);
    let largest = shares.values().max_by_key(|share| (share.count, Reverse(share.began)))?;
    (largest.count > own_count + 1 || now - largest.began >= GRACE).then_some(largest.oldest)
}

/// The handshakes of one source.
struct Share<Id> {
    count: usize,
    oldest: Id,
    began: Time,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The handshakes are from `sources`, and began a millisecond apart in that order.
    fn loser(sources: &str, newcomer: char, after: Duration) -> Option<usize> {
        let began = |id| Time::ZERO + Duration::from_millis(id as u64);
        let pending = sources.chars().enumerate();
        let pending = pending.map(|(id, source)| Pending { id, source, began: began(id) });
        giving_way(began(sources.len()) + after, &newcomer, pending)
    }

    #[test]
    fn the_largest_share_gives_way_to_a_stranger_at_once() {
        assert_eq!(loser("abbb", 'c', Duration::ZERO), Some(1));
        assert_eq!(loser("abbb", 'a', Duration::ZERO), Some(1));
    }

    #[test]
    fn the_largest_share_displaces_only_itself() {
        assert_eq!(loser("abbb", 'b', Duration::ZERO), None);
        assert_eq!(loser("abbb", 'b', GRACE), Some(1));
    }

    #[test]
    fn among_equals_the_oldest_gives_way_after_its_grace() {
        assert_eq!(loser("abcd", 'e', Duration::ZERO), None);
        assert_eq!(loser("abcd", 'e', GRACE), Some(0));
    }
}
