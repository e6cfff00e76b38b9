// A channel between two tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "endpoint.hpp"
#include "stats.hpp"

namespace freshwire {

/// What the two ends have agreed on.
struct Limits {
    std::size_t max_message_bytes, max_keys, max_state_bytes, max_lanes, max_events,
        max_event_bytes;
};

/// Joins two tasks, both ways: through shared memory on one host, and encrypted UDP between hosts.
class Channel : public detail::Endpoint<Message, detail::message_of> {
public:
    explicit Channel(freshwire_channel* owned) noexcept : Endpoint(owned) {}

    /// Connects to a service on this host by its name, or to any service by its ticket.
    static Channel connect(const std::string& target, const ConnectOptions& options = {}) {
        const auto common = detail::to_c(options);
        auto choices = detail::sized<freshwire_connect_options>();
        choices.options = &common;
        choices.service_type = detail::c_string_or_null(options.service_type);
        choices.timeout_ns = detail::or_default(options.timeout);
        if (options.path) choices.path = static_cast<std::uint32_t>(*options.path);
        choices.redial = options.redial;
        choices.must_exist = options.must_exist;

        const std::uint32_t no_lanes = 0; // null would mean all of them
        if (options.lanes) {
            choices.lanes = options.lanes->empty() ? &no_lanes : options.lanes->data();
            choices.lane_count = options.lanes->size();
        }
        std::vector<const char*> streams;
        if (options.streams) {
            streams = detail::c_strings(*options.streams);
            choices.streams = streams.data();
            choices.stream_count = options.streams->size();
        }
        return Channel(detail::result_of<freshwire_channel*>(freshwire_channel_connect,
                                                             detail::c_string(target), &choices));
    }

    Path path() const { return Path{info().path}; }

    /// Why it has ended, if it has. Messages that had arrived may still be there to receive.
    std::optional<CloseReason> close_reason() const {
        const auto reason = info().close_reason;
        if (reason == FRESHWIRE_CLOSE_NONE) return std::nullopt;
        return CloseReason{reason};
    }

    Limits limits() const {
        const auto agreed = info();
        return {agreed.max_message_bytes, agreed.max_keys,   agreed.max_state_bytes,
                agreed.max_lanes,         agreed.max_events, agreed.max_event_bytes};
    }

    Stats stats() const { return detail::stats_of(raw(), 0); }
    std::vector<LaneStats> lane_stats() const { return detail::lane_stats_of(raw(), 0); }

    /// The peer gets Synced once it has the state as it is now.
    void mark_synced() { detail::check(freshwire_channel_mark_synced(raw())); }

protected:
    freshwire_channel* raw() const noexcept { return raw_as<freshwire_channel>(); }

private:
    freshwire_channel_info info() const {
        return detail::struct_of<freshwire_channel_info>(freshwire_channel_get_info, raw());
    }
};

} // namespace freshwire
