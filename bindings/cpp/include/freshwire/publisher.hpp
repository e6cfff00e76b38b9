// One to many.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "endpoint.hpp"
#include "server.hpp"
#include "stats.hpp"

namespace freshwire {

/// Counts up from 1, and is never used again.
using SubscriberId = std::uint64_t;

/// What a subscriber sent, or that it has Joined or Left.
struct Activity {
    SubscriberId subscriber;
    Message message;
};

namespace detail {

inline Activity activity_of(const freshwire_message& raw) {
    return {raw.subscriber, message_of(raw)};
}

using PublisherEndpoint = Endpoint<Activity, activity_of>;

} // namespace detail

/// Sends state, events and frames to any number of subscribers, which are ordinary channels. It
/// admits them by itself, and never waits for one.
class Publisher : public detail::Server<detail::PublisherEndpoint, freshwire_publisher> {
public:
    explicit Publisher(const std::string& name, const ListenOptions& options = {})
        : Server(freshwire_publisher_bind, name, options) {}

    /// Begins to admit subscribers, after ListenOptions::start_later.
    void start() { detail::check(freshwire_publisher_start(raw())); }

    /// Oldest first.
    std::vector<SubscriberId> subscribers() const {
        return detail::list_of<SubscriberId>(
            [&](auto... room) { return freshwire_publisher_subscribers(raw(), room...); });
    }

    /// Sends an event to one subscriber, in its place on lane 0.
    void send_to(SubscriberId subscriber, Bytes data, const SendOptions& options = {}) {
        const auto times = detail::to_c(options);
        detail::check(
            freshwire_publisher_send_to(raw(), subscriber, data.data(), data.size(), &times));
    }

    /// Closes its channel behind what has been published, in the background.
    void close_subscriber(SubscriberId subscriber) {
        detail::check(freshwire_publisher_close_subscriber(raw(), subscriber));
    }

    void abort_subscriber(SubscriberId subscriber, const std::string& reason) {
        detail::check(
            freshwire_publisher_abort_subscriber(raw(), subscriber, detail::c_string(reason)));
    }

    Stats stats(SubscriberId subscriber) const { return detail::stats_of(raw(), subscriber); }

    std::vector<LaneStats> lane_stats(SubscriberId subscriber) const {
        return detail::lane_stats_of(raw(), subscriber);
    }

private:
    using Server::command;
};

} // namespace freshwire
