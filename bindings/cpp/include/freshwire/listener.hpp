// Offering a service, with a channel for each peer.
#pragma once

#include <optional>
#include <string>

#include "channel.hpp"
#include "server.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Destroying it frees the name. Channels that it accepted live on.
class Listener : public detail::Server<Handle, freshwire_listener> {
public:
    /// Listens for this user on this host, and on the network if the options say so.
    explicit Listener(const std::string& name, const ListenOptions& options = {})
        : Server(freshwire_listener_bind, name, options) {}

    Channel accept() { return try_accept(forever).value(); }

    std::optional<Channel> try_accept(Duration timeout = {}) {
        freshwire_channel* channel = nullptr;
        const auto status = freshwire_listener_accept(raw(), &channel, timeout.count());
        if (!detail::succeeded(status, FRESHWIRE_TIMED_OUT)) return std::nullopt;
        return Channel(channel);
    }
};

FRESHWIRE_END_NAMESPACE
