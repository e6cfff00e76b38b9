// A channel that remembers the peer's state.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "channel.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Keeps each key's value as of the last message taken, so that a loop drains, then looks up.
/// Looking up counts as receiving: one thread at a time.
class Mirror : public Channel {
public:
    /// Values that the channel has already handed over are not known to it.
    explicit Mirror(Channel channel) : Channel(std::move(channel)) {
        detail::check(freshwire_mirror_start(raw()));
    }

    /// Takes in values, and stops at any other message, so that an event is seen with the state
    /// that it pins. It never waits, and returns nothing once the mirror is up to date.
    std::optional<Message> drain() {
        auto message = detail::sized<freshwire_message>();
        const auto status = freshwire_mirror_drain(raw(), &message);
        if (!detail::succeeded(status, FRESHWIRE_TIMED_OUT)) return std::nullopt;
        return detail::message_of(message);
    }

    /// Never gives an expired value.
    std::optional<State> get(KeyView key, std::uint32_t lane_number = 0) const {
        auto value = detail::sized<freshwire_message>();
        if (look_up(key, lane_number, value) != FRESHWIRE_OK) return std::nullopt;
        return detail::state_of(value);
    }

    /// Tells a key whose value has expired from one that has none.
    bool is_stale(KeyView key, std::uint32_t lane_number = 0) const {
        auto value = detail::sized<freshwire_message>();
        return look_up(key, lane_number, value) == FRESHWIRE_STALE;
    }

    /// Every value that is not stale, in no particular order.
    std::vector<State> values() const {
        const auto fill = [&](auto... room) { return freshwire_mirror_values(raw(), room...); };
        std::vector<State> all;
        for (const auto& value : detail::list_of(fill, detail::sized<freshwire_message>())) {
            all.push_back(detail::state_of(value));
        }
        return all;
    }

    bool is_reachable() const { return peer().is_reachable != 0; }
    bool is_synced() const { return peer().is_synced != 0; }

private:
    freshwire_status look_up(KeyView key, std::uint32_t lane_number,
                             freshwire_message& value) const {
        const auto status = freshwire_mirror_get(raw(), lane_number, key.native(), &value);
        if (status != FRESHWIRE_NOT_FOUND && status != FRESHWIRE_STALE) detail::check(status);
        return status;
    }

    freshwire_mirror_info peer() const {
        return detail::struct_of<freshwire_mirror_info>(freshwire_mirror_get_info, raw());
    }
};

FRESHWIRE_END_NAMESPACE
