// Sending: what a lane, a channel and a publisher have in common.
#pragma once

#include <cstdint>

#include "command.hpp"
#include "key.hpp"
#include "options.hpp"

namespace freshwire {

/// Sends on one lane.
class Sender : public Handle {
public:
    /// Replaces the key's waiting value, so it never waits.
    void set(KeyView key, Bytes data, const SendOptions& options = {}) {
        const auto times = detail::to_c(options);
        detail::check(
            freshwire_set(native_handle(), key.native(), data.data(), data.size(), &times));
    }

    void remove(KeyView key) { detail::check(freshwire_remove(native_handle(), key.native())); }

    /// Sends an event: received once, in order, and with the lane's state as it is now.
    void send(Bytes data, const SendOptions& options = {}) {
        detail::check(queue(freshwire_send, data, forever, options));
    }

    /// False if the queue stays full, and then nothing was sent.
    [[nodiscard]] bool try_send(Bytes data, Duration timeout = {},
                                const SendOptions& options = {}) {
        return detail::succeeded(queue(freshwire_send, data, timeout, options), FRESHWIRE_FULL);
    }

    /// Sends up to 1,024 bytes that are never resent.
    void send_lossy(Bytes data, const SendOptions& options = {}) {
        detail::check(queue(freshwire_send_lossy, data, forever, options));
    }

    bool try_send_lossy(Bytes data, Duration timeout = {}, const SendOptions& options = {}) {
        return detail::succeeded(queue(freshwire_send_lossy, data, timeout, options),
                                 FRESHWIRE_FULL);
    }

    /// Sends an event that wants a reply within `timeout`, and runs at most once. A publisher and
    /// its lanes cannot.
    Call command(Bytes data, Duration timeout, const SendOptions& options = {}) {
        const auto times = detail::to_c(options);
        freshwire_call* call = nullptr;
        detail::check(freshwire_call_start(native_handle(), data.data(), data.size(), &times, &call,
                                           timeout.count()));
        return Call(call);
    }

protected:
    explicit Sender(freshwire_handle* owned = nullptr) noexcept : Handle(owned) {}

private:
    freshwire_status queue(decltype(freshwire_send) function, Bytes data, Duration timeout,
                           const SendOptions& options) {
        const auto times = detail::to_c(options);
        return function(native_handle(), data.data(), data.size(), &times, timeout.count());
    }
};

/// Order and pinning hold within a lane. Destroying this leaves the lane open.
class Lane : public Sender {
public:
    explicit Lane(freshwire_lane* owned) noexcept : Sender(owned) {}

    /// The reader gets all that was sent, then LaneClosed.
    void close() { detail::check(freshwire_close(native_handle(), 0)); }
};

} // namespace freshwire
