// One participant in a shared world.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../receiving.hpp"
#include "../stats.hpp"
#include "../writer.hpp"
#include "update.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace world {

struct JoinOptions : Options {
    std::vector<std::string> fallbacks{}; ///< For when the hubs or relays before do not answer.
    std::optional<Place> at{};            ///< Where the avatar starts: in the first room.
    Payload payload{};                    ///< The avatar's first.
    std::string credential{};             ///< Up to 4 KiB for the hub's application to check.
    std::optional<Duration> timeout{};    ///< For the first connection: 10 s.
    std::optional<Path> path{};           ///< Takes this path or fails.
    bool observer = false;                ///< Joins with no avatar, to watch rooms.
};

struct InviteOptions {
    std::optional<std::string> name{}; ///< Admits only this name.
    bool relay = false;                ///< Also lets its holder run a relay.
};

/// A ticket that admits members for a while, signed with a hub's or relay's `own` ticket.
inline std::string invite(const std::string& own, Duration valid_for,
                          const InviteOptions& options = {}) {
    auto terms = detail::sized<freshwire_invite_options>();
    terms.name = detail::optional_c_string(options.name);
    terms.relay = options.relay;
    return detail::text_of(freshwire_ticket_invite, detail::c_string(own), valid_for.count(),
                           &terms);
}

/// Owns objects, and sees those near its avatar. A broken rule throws Error, with a status such as
/// Status::not_owner.
///
/// It receives Updates as a channel does messages. Keep receiving: that is also what reconnects it
/// and moves its files. A receive throws Error if the member is dismissed or cannot come back.
/// After a batch, `object` shows its end, so apply it in order to see what an event pins.
class Member : public detail::Receiving<Handle, detail::Updates> {
public:
    explicit Member(freshwire_member* owned) noexcept : Receiving(owned) {}

    /// Joins through a ticket, or the name of a hub or relay on this host.
    static Member join(const std::string& world, const std::string& name,
                       const JoinOptions& options = {}) {
        return enter(freshwire_member_join, world, name, options);
    }

    /// Begins to `join`, and returns at once. Receiving then gives Connected, or throws.
    static Member start(const std::string& world, const std::string& name,
                        const JoinOptions& options = {}) {
        return enter(freshwire_member_start, world, name, options);
    }

    Map map() const { return Map(detail::result_of<freshwire_map*>(freshwire_member_map, raw())); }

    /// Of its present connection. Between two, this throws Status::disconnected.
    Stats stats() const { return detail::stats_of(raw(), 0); }

    /// An object that it owns, or one in view as of the last update received. Only one thread at a
    /// time may use `object`, `visible` and `owned`.
    std::optional<Object> object(const std::string& id) {
        auto found = detail::sized<freshwire_object>();
        const auto status = freshwire_member_get_object(raw(), detail::c_string(id), &found);
        if (!detail::succeeded(status, FRESHWIRE_NOT_FOUND)) return std::nullopt;
        return detail::object_of(found);
    }

    /// The others' objects in view.
    std::vector<Object> visible() { return objects(freshwire_member_visible); }
    /// Its own objects, with its avatar.
    std::vector<Object> owned() { return objects(freshwire_member_owned); }

    /// Moves the avatar, and the view with it. A newer value replaces one that still waits.
    void move_to(const Place& place) { call(freshwire_member_move_to, place.native()); }

    /// Also sets its payload, as one value.
    void move_with(const Place& place, Bytes payload) {
        call(freshwire_member_move_with, place.native(), payload.data(), payload.size());
    }

    void set_payload(Bytes payload) {
        call(freshwire_member_set_payload, payload.data(), payload.size());
    }

    /// Makes an object, or changes one that it owns.
    void put(const std::string& id, const Place& place, Bytes payload = {}) {
        call(freshwire_member_put, id, place.native(), payload.data(), payload.size());
    }

    /// The hub keeps an object that stays when this member leaves.
    void set_stays(const std::string& id, bool stays = true) {
        call(freshwire_member_set_stays, id, stays);
    }

    /// Gives an object to a member, or with none to the hub. The answer is Revoked or Refused.
    void hand_over(const std::string& id, const std::optional<std::string>& to) {
        call(freshwire_member_hand_over, id, detail::optional_c_string(to));
    }

    void remove(const std::string& id) { call(freshwire_member_remove, id); }

    /// Sets the rooms that an observer sees. Synced follows their snapshot.
    void watch(const std::vector<std::string>& rooms) {
        call(freshwire_member_watch, detail::c_strings(rooms).data(), rooms.size());
    }

    void join_group(const std::string& group) { call(freshwire_member_join_group, group); }
    void leave_group(const std::string& group) { call(freshwire_member_leave_group, group); }

    /// Asks for Synced once the hub has taken all that this member has done so far.
    void sync() { call(freshwire_member_sync); }

    /// Sends an event. It is received once and in order, with this member's objects as they are
    /// now.
    void send(const Audience& to, const std::string& topic, Bytes data = {}) {
        if (!try_send(to, topic, data, forever)) detail::fail(FRESHWIRE_FULL);
    }

    [[nodiscard]] bool try_send(const Audience& to, const std::string& topic, Bytes data = {},
                                Duration timeout = {}) {
        const auto names = detail::c_strings(to.names);
        const freshwire_audience audience{static_cast<std::uint32_t>(to.kind),
                                          static_cast<std::uint32_t>(to.names.size()),
                                          to.names.size() == 1 ? names[0] : nullptr, names.data()};
        const auto status = freshwire_member_send(raw(), audience, detail::c_string(topic),
                                                  data.data(), data.size(), timeout.count());
        return detail::succeeded(status, FRESHWIRE_FULL);
    }

    /// Sends a command to a member, or with none to the hub's application.
    Call command(const std::optional<std::string>& to, Bytes data, Duration timeout) {
        freshwire_call* started = nullptr;
        call(freshwire_member_command, detail::optional_c_string(to), data.data(), data.size(),
             &started, timeout.count());
        return Call(started);
    }

    /// Offers a member the file at `path` under `name`, and returns the id of its Transfer.
    std::uint64_t send_file(const std::string& to, const std::string& name,
                            const std::string& path) {
        std::uint64_t id = 0;
        call(freshwire_member_send_file, to, name, path, &id);
        return id;
    }

    /// Accepts an offered file into a folder, or under a path of its own. It never replaces a file.
    void accept_file(std::uint64_t id, const std::string& path) {
        call(freshwire_member_accept_file, id, path);
    }

    /// Declines an offered file, or ends a transfer in either direction.
    void cancel_file(std::uint64_t id) { call(freshwire_member_cancel_file, id); }

    /// A stream for those who see this member and subscribe. It ends with the connection.
    Writer open_stream(const std::string& name, std::size_t frame_bytes,
                       const StreamOptions& options = {}) {
        return detail::open_stream(*this, name, frame_bytes, options);
    }

    /// A Stream then comes whenever that stream is open and its sender is in view.
    void subscribe(const std::string& sender, const std::string& stream) {
        call(freshwire_member_subscribe, sender, stream);
    }

    void unsubscribe(const std::string& sender, const std::string& stream) {
        call(freshwire_member_unsubscribe, sender, stream);
    }

    /// Logs out, and throws unless the hub or relay has all that was sent. The destructor does not
    /// wait, so call this before the program exits.
    void close(Duration timeout) { call(freshwire_close, timeout.count()); }

private:
    static Member enter(decltype(freshwire_member_join) function, const std::string& world,
                        const std::string& name, const JoinOptions& options) {
        const auto common = detail::to_c(options);
        const auto fallbacks = detail::c_strings(options.fallbacks);
        const auto at = options.at ? options.at->native() : freshwire_place{};
        auto choices = detail::sized<freshwire_join_options>();
        choices.options = &common;
        choices.fallbacks = fallbacks.data();
        choices.fallback_count = options.fallbacks.size();
        choices.at = options.at ? &at : nullptr;
        choices.payload = options.payload.data();
        choices.payload_len = options.payload.size();
        choices.credential = options.credential.data();
        choices.credential_len = options.credential.size();
        choices.timeout_ns = detail::or_default(options.timeout);
        if (options.path) choices.path = static_cast<std::uint32_t>(*options.path);
        choices.observer = options.observer;
        return Member(detail::result_of<freshwire_member*>(function, detail::c_string(world),
                                                           detail::c_string(name), &choices));
    }

    freshwire_member* raw() const noexcept { return raw_as<freshwire_member>(); }

    static const char* to_c(const std::string& text) { return detail::c_string(text); }

    template <class Plain>
    static Plain to_c(Plain value) noexcept {
        return value;
    }

    template <class Function, class... Arguments>
    void call(Function function, const Arguments&... arguments) {
        detail::check(function(raw(), to_c(arguments)...));
    }

    template <class Function>
    std::vector<Object> objects(Function function) {
        const auto fill = [&](auto... space) { return function(raw(), space...); };
        std::vector<Object> all;
        for (const auto& it : detail::list_of(fill, detail::sized<freshwire_object>()))
            all.push_back(detail::object_of(it));
        return all;
    }
};

} // namespace world

FRESHWIRE_END_NAMESPACE
