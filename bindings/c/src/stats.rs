//! What a channel knows about its link and its lanes.

use crate::boundary::*;
use crate::channel::Channel;
use crate::library::Handle;
use crate::options::{path_number, priority_number};
use crate::publisher::{self, Publisher};
use crate::status::Status;
use crate::world;

/// A snapshot of a link. Figures about packets are zero on the local path.
#[repr(C)]
pub struct Stats {
    size: usize,
    /// FRESHWIRE_PATH_LOCAL or FRESHWIRE_PATH_NETWORK.
    path: u32,
    /// How many lanes this side has open.
    lanes: u32,
    /// The smoothed round-trip time.
    rtt_ns: i64,
    /// How much the delay varies.
    jitter_ns: i64,
    /// How long our packets wait in the link's buffers.
    queuing_delay_ns: i64,
    /// The most by which a message's age can be wrong.
    clock_error_ns: i64,
    /// The share of recent packets that were lost, from 0 to 1.
    loss: f64,
    /// What the link is thought to carry, to steer an encoder by.
    estimated_bits_per_second: u64,
    packets_sent: u64,
    packets_received: u64,
    packets_lost: u64,
    bytes_sent: u64,
    bytes_received: u64,
    /// Bytes sent again early, in case the first copy was lost.
    repeated_bytes: u64,
    /// Values that a newer one replaced while they waited on this side.
    replaced: u64,
}

/// A snapshot of one sending lane.
#[repr(C)]
pub struct LaneStats {
    size: usize,
    number: u32,
    priority: u32,
    /// The age of its oldest event, command or lossy unit that the reader has not taken.
    backlog_ns: i64,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for Stats {}
// SAFETY: as above.
unsafe impl Record for LaneStats {}

fn snapshot(id: Id, subscriber: u64) -> Result<(freshwire::Stats, freshwire::Path)> {
    if id.is(Type::Channel) {
        let sender = &id.lock::<Channel>()?.0;
        if subscriber != 0 {
            return Err(bad_argument("a channel has no subscribers; pass 0"));
        }
        Ok((sender.stats(), sender.path()))
    } else if id.is(Type::Publisher) {
        let handle = id.lock::<Publisher>()?;
        let publisher = handle.shared.read();
        let found = publisher::find(&publisher, subscriber)?;
        publisher
            .stats(found)
            .zip(publisher.path(found))
            .ok_or_else(|| publisher::has_left(subscriber))
    } else if id.is(Type::Member) {
        let member = world::member(id.pointer::<Handle>())?;
        if subscriber != 0 {
            return Err(bad_argument("a member has no subscribers; pass 0"));
        }
        let stats = member.stats().ok_or(freshwire_world::Error::Disconnected)?;
        let is_local = stats.estimated_bits_per_second.is_none();
        Ok((stats, if is_local { freshwire::Path::Local } else { freshwire::Path::Network }))
    } else {
        Err(id.refuse(&[Type::Channel, Type::Publisher, Type::Member]))
    }
}

/// Describes the link of a channel or member, with `subscriber` 0, or of a publisher's subscriber.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_get_stats(
    owner: *mut Handle,
    subscriber: u64,
    stats: *mut Stats,
) -> Status {
    entry(|| {
        let out = Records::one(stats, "stats")?;
        let (stats, path) = snapshot(Id::of(owner), subscriber)?;
        out.put(Stats {
            size: 0,
            path: path_number(path),
            lanes: stats.lanes.len() as u32,
            rtt_ns: nanos(stats.rtt),
            jitter_ns: nanos(stats.jitter),
            queuing_delay_ns: nanos(stats.queuing_delay),
            clock_error_ns: nanos(stats.clock_error),
            loss: stats.loss,
            estimated_bits_per_second: stats.estimated_bits_per_second.unwrap_or(0),
            packets_sent: stats.packets_sent,
            packets_received: stats.packets_received,
            packets_lost: stats.packets_lost,
            bytes_sent: stats.bytes_sent,
            bytes_received: stats.bytes_received,
            repeated_bytes: stats.repeated_bytes,
            replaced: stats.replaced,
        });
        Ok(())
    })
}

/// Like freshwire_get_stats, for each lane that this side has open, by number.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_get_lane_stats(
    owner: *mut Handle,
    subscriber: u64,
    lanes: *mut LaneStats,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| {
        let (out, count) = (Records::many(lanes, capacity, "lanes")?, Out::new(count, "count")?);
        let (stats, _) = snapshot(Id::of(owner), subscriber)?;
        let lanes = stats.lanes.iter().map(|lane| LaneStats {
            size: 0,
            number: lane.number,
            priority: priority_number(lane.priority),
            backlog_ns: nanos(lane.backlog),
        });
        out.put_all(lanes.collect(), count)
    })
}
