// A channel between two tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "endpoint.hpp"
#include "stats.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// What the two ends have agreed on.
struct Limits {
    std::size_t max_message_bytes, max_keys, max_state_bytes, max_lanes, max_events,
        max_event_bytes;
};

/// Joins two tasks, both ways: through shared memory on one host, and encrypted UDP between hosts.
class Channel : public detail::Endpoint<detail::SendingToOne, Lane,
                                        detail::Messages<Message, detail::message_of>> {
public:
    explicit Channel(freshwire_channel* owned) noexcept : Endpoint(owned) {}

    /// Connects to a service on this host by its name, or to any service by its ticket.
    static Channel connect(const std::string& target, const ConnectOptions& options = {}) {
        freshwire_channel* channel = nullptr;
        detail::check(dial(freshwire_channel_connect, target, options, &channel));
        return Channel(channel);
    }

    /// Nothing, at once, if a service on this host is not listening yet.
    static std::optional<Channel> try_connect(const std::string& target,
                                              const ConnectOptions& options = {}) {
        freshwire_channel* channel = nullptr;
        const auto status = dial(freshwire_channel_try_connect, target, options, &channel);
        if (!detail::succeeded(status, FRESHWIRE_NOT_FOUND)) return std::nullopt;
        return Channel(channel);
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
    static freshwire_status dial(decltype(freshwire_channel_connect) function,
                                 const std::string& target, const ConnectOptions& options,
                                 freshwire_channel** channel) {
        const auto common = detail::to_c(options);
        auto choices = detail::sized<freshwire_connect_options>();
        choices.options = &common;
        choices.service_type = detail::c_string_or_null(options.service_type);
        choices.timeout_ns = detail::or_default(options.timeout);
        if (options.path) choices.path = static_cast<std::uint32_t>(*options.path);
        choices.redial = options.redial;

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
        return function(detail::c_string(target), &choices, channel);
    }

    freshwire_channel_info info() const {
        return detail::struct_of<freshwire_channel_info>(freshwire_channel_get_info, raw());
    }
};

FRESHWIRE_END_NAMESPACE
