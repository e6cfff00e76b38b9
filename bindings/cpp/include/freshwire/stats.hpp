// Snapshots of a link.
#pragma once

#include <cstdint>
#include <vector>

#include "options.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Figures about packets are zero on the local path.
struct Stats {
    Path path;
    Duration rtt, jitter, queuing_delay;
    Duration clock_error; ///< The most by which a message's age can be wrong.
    double loss;          ///< The share of recent packets, from 0 to 1.
    std::uint64_t estimated_bits_per_second;
    std::uint64_t packets_sent, packets_received, packets_lost;
    std::uint64_t bytes_sent, bytes_received, repeated_bytes;
    std::uint64_t replaced; ///< Values that a newer one replaced while they waited on this side.
};

struct LaneStats {
    std::uint32_t number;
    Priority priority;
    Duration backlog; ///< The age of its oldest unread event, command or lossy unit.
};

namespace detail {

inline Stats stats_of(freshwire_handle* owner, std::uint64_t subscriber) {
    const auto raw = struct_of<freshwire_stats>(freshwire_get_stats, owner, subscriber);
    return {Path{raw.path},
            Duration{raw.rtt_ns},
            Duration{raw.jitter_ns},
            Duration{raw.queuing_delay_ns},
            Duration{raw.clock_error_ns},
            raw.loss,
            raw.estimated_bits_per_second,
            raw.packets_sent,
            raw.packets_received,
            raw.packets_lost,
            raw.bytes_sent,
            raw.bytes_received,
            raw.repeated_bytes,
            raw.replaced};
}

inline std::vector<LaneStats> lane_stats_of(freshwire_handle* owner, std::uint64_t subscriber) {
    const auto fill = [&](auto... room) {
        return freshwire_get_lane_stats(owner, subscriber, room...);
    };
    std::vector<LaneStats> lanes;
    for (const auto& raw : list_of(fill, sized<freshwire_lane_stats>())) {
        lanes.push_back({raw.number, Priority{raw.priority}, Duration{raw.backlog_ns}});
    }
    return lanes;
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
