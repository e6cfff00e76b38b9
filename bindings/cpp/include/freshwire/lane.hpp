// Sending: the lanes of a channel and of a publisher.
#pragma once

#include <cstdint>

#include "command.hpp"
#include "key.hpp"
#include "options.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

/// What every lane can send. A channel and a publisher are their own lane 0.
class Sending : public Handle {
public:
    /// Replaces the key's waiting value, so it never waits.
    void set(KeyView key, Bytes data, const SendOptions& options = {}) {
        const auto times = to_c(options);
        check(freshwire_set(native_handle(), key.native(), data.data(), data.size(), &times));
    }

    void remove(KeyView key) { check(freshwire_remove(native_handle(), key.native())); }

    /// Sends an event: received once, in order, and with the lane's state as it is now.
    void send(Bytes data, const SendOptions& options = {}) {
        check(queue(freshwire_send, data, forever, options));
    }

    /// Sends up to 1,024 bytes that are never resent.
    void send_lossy(Bytes data, const SendOptions& options = {}) {
        check(queue(freshwire_send_lossy, data, forever, options));
    }

protected:
    explicit Sending(freshwire_handle* owned = nullptr) noexcept : Handle(owned) {}

    freshwire_status queue(decltype(freshwire_send) function, Bytes data, Duration timeout,
                           const SendOptions& options) {
        const auto times = to_c(options);
        return function(native_handle(), data.data(), data.size(), &times, timeout.count());
    }
};

/// What a lane with one reader adds: its queue can be full, and its reader can reply.
class SendingToOne : public Sending {
public:
    /// False if the queue stays full, and then nothing was sent.
    [[nodiscard]] bool try_send(Bytes data, Duration timeout = {},
                                const SendOptions& options = {}) {
        return succeeded(queue(freshwire_send, data, timeout, options), FRESHWIRE_FULL);
    }

    bool try_send_lossy(Bytes data, Duration timeout = {}, const SendOptions& options = {}) {
        return succeeded(queue(freshwire_send_lossy, data, timeout, options), FRESHWIRE_FULL);
    }

    /// Sends an event that wants a reply within `timeout`, and runs at most once.
    Call command(Bytes data, Duration timeout, const SendOptions& options = {}) {
        const auto times = to_c(options);
        freshwire_call* call = nullptr;
        check(freshwire_send_command(native_handle(), data.data(), data.size(), &times, &call,
                                     timeout.count()));
        return Call(call);
    }

protected:
    explicit SendingToOne(freshwire_handle* owned = nullptr) noexcept : Sending(owned) {}
};

} // namespace detail

/// Order and pinning hold within a lane. Destroying this leaves the lane open.
class Lane : public detail::SendingToOne {
public:
    explicit Lane(freshwire_lane* owned) noexcept : SendingToOne(owned) {}

    /// The reader gets all that was sent, then LaneClosed.
    void close() { detail::check(freshwire_close(native_handle(), 0)); }
};

/// A lane of a publisher. It never waits.
class PublisherLane : public detail::Sending {
public:
    explicit PublisherLane(freshwire_lane* owned) noexcept : Sending(owned) {}

    /// Subscribers get all that was sent, then LaneClosed.
    void close() { detail::check(freshwire_close(native_handle(), 0)); }
};

FRESHWIRE_END_NAMESPACE
