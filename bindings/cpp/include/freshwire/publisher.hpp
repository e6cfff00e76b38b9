// One to many.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "endpoint.hpp"
#include "server.hpp"
#include "stats.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Counts up from 1, and is never used again.
using SubscriberId = std::uint64_t;

/// A subscriber has been admitted.
struct Joined {
    SubscriberId subscriber;
};

/// A subscriber sent something, fell silent, or was heard again.
struct Received {
    SubscriberId subscriber;
    Message message;
};

/// A subscriber's channel has ended, and all that it sent has been handed over.
struct Left {
    SubscriberId subscriber;
    CloseReason reason;
    std::string text;
};

/// What a publisher hears of its subscribers. Later releases may add kinds.
using Activity = std::variant<Joined, Received, Left>;

namespace detail {

inline Activity activity_of(const freshwire_message& raw) {
    switch (raw.kind) {
    case FRESHWIRE_KIND_JOINED: return Joined{raw.subscriber};
    case FRESHWIRE_KIND_LEFT:
        return Left{raw.subscriber, CloseReason{raw.close_reason},
                    std::string(Bytes(raw.data, raw.len).text())};
    default: return Received{raw.subscriber, message_of(raw)};
    }
}

using PublisherEndpoint = Endpoint<Sending, PublisherLane, Messages<Activity, activity_of>>;

} // namespace detail

/// Sends state, events and frames to any number of subscribers, which are ordinary channels. It
/// admits them by itself, and never waits for one.
class Publisher : public detail::Server<detail::PublisherEndpoint, freshwire_publisher> {
public:
    explicit Publisher(const std::string& name, const ListenOptions& options = {})
        : Server(freshwire_publisher_bind, name, options) {}

    /// Its subscribers wait until `start`, so that the first state can be set whole.
    static Publisher prepare(const std::string& name, const ListenOptions& options = {}) {
        return Publisher(freshwire_publisher_prepare, name, options);
    }

    /// Begins to admit subscribers, after `prepare`.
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
    Publisher(decltype(freshwire_publisher_bind) bind, const std::string& name,
              const ListenOptions& options)
        : Server(bind, name, options) {}
};

FRESHWIRE_END_NAMESPACE
