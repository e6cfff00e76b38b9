// What a member is handed. An update owns its bytes, and its times are as of the receive.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "../message.hpp"
#include "addressing.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace world {

/// An object as it was at one moment. Every member but an observer has one for itself, its avatar.
struct Object {
    std::string id;                   ///< An avatar's is "@" and its member's name.
    std::optional<std::string> owner; ///< None for the hub.
    std::size_t room;                 ///< Its index in Map::rooms.
    Position position;
    Payload payload;
    Duration age;
    bool is_avatar;
    bool stays;                          ///< Whether it stays when its owner leaves.
    std::optional<std::string> kept_for; ///< Who left it with the hub, and may take it back.
};

/// An object has come into view.
struct Entered : Object {};

/// An object in view has a newer value, or a new owner.
struct Changed : Object {};

/// An object has gone out of view, or out of the world. This is how it was last seen.
struct Left : Object {};

/// An object has been handed over to this member, which can now change it.
struct Granted : Object {};

/// An object is no longer this member's: it was handed over, removed by the hub, or refused.
struct Revoked : Object {};

/// Its sender's objects, as received so far, are as they were when it was sent.
struct Event {
    std::optional<std::string> sender; ///< It cannot be forged. None for the hub.
    Audience audience;
    std::string topic;
    Payload data;
    Duration age;
};

/// A command from a member, or with no sender from the hub.
struct Command : freshwire::Command {
    std::optional<std::string> sender;
};

/// A file has been offered, has moved on, or has ended.
struct Transfer {
    enum class State : std::uint32_t {
        offered = FRESHWIRE_TRANSFER_OFFERED, ///< It waits for accept_file or cancel_file.
        moving = FRESHWIRE_TRANSFER_MOVING,
        done = FRESHWIRE_TRANSFER_DONE,
        failed = FRESHWIRE_TRANSFER_FAILED,
    };

    std::uint64_t id;   ///< The same at both ends.
    std::string member; ///< The other member.
    bool is_incoming;
    std::string name; ///< It has no path in it.
    std::uint64_t size, received;
    State state;
    std::string failure;                 ///< Once it has failed.
    std::array<std::uint8_t, 32> sha256; ///< Once it is done.
};

/// A frame stream that this member has subscribed to. Move the reader out to keep it.
struct Stream {
    std::string sender, name;
    Reader reader;
};

/// The hub or relay has refused something that this member sent.
struct Refused {
    Status status;
    std::string text;
};

/// The member is logged in, for the first time or again. Its objects and groups are back.
struct Connected {};

/// The member is looking for another connection. Events sent or due around now may be lost.
struct Disconnected {};

/// This member's site is cut off from the rest of the world. Its members still see each other.
struct Isolated {};

/// The site is part of the world again.
struct Rejoined {
    bool missed_events;
};

using freshwire::Reachable, freshwire::Synced, freshwire::Unknown, freshwire::Unreachable;

/// Later releases may add kinds, so give a visitor a case for `auto&`.
using Update = std::variant<Entered, Changed, Left, Synced, Event, Command, Transfer, Stream,
                            Granted, Revoked, Refused, Connected, Disconnected, Unreachable,
                            Reachable, Isolated, Rejoined, Unknown>;

} // namespace world

namespace detail {

inline std::optional<std::string> member_of(const char* name) {
    return name ? std::optional<std::string>(name) : std::nullopt;
}

inline world::Object object_of(const freshwire_object& raw) {
    return {raw.id,
            member_of(raw.owner),
            raw.room,
            position_of(raw.position),
            Payload({raw.payload, raw.payload_len}),
            Duration{raw.age_ns},
            raw.is_avatar != 0,
            raw.stays != 0,
            member_of(raw.kept_for)};
}

inline world::Audience audience_of(const freshwire_audience& raw) {
    world::Audience audience{world::Audience::Kind{raw.kind}, {}};
    audience.names.assign(raw.members, raw.members + raw.member_count);
    if (raw.name) audience.names.emplace_back(raw.name);
    return audience;
}

inline world::Transfer transfer_of(const freshwire_transfer& raw) {
    world::Transfer transfer{raw.id,
                             raw.member,
                             raw.is_incoming != 0,
                             raw.name,
                             raw.bytes,
                             raw.received,
                             world::Transfer::State{raw.state},
                             raw.failure ? raw.failure : "",
                             {}};
    std::copy_n(raw.sha256, transfer.sha256.size(), transfer.sha256.begin());
    return transfer;
}

inline world::Command command_of(const freshwire_update& raw) {
    freshwire_message message{};
    message.priority = FRESHWIRE_PRIORITY_NORMAL;
    message.data = raw.data;
    message.len = raw.len;
    message.age_ns = raw.age_ns;
    message.command = raw.command;
    return {Command(message), member_of(raw.sender)};
}

inline world::Update update_of(const freshwire_update& raw) {
    const Bytes data(raw.data, raw.len);
    switch (raw.kind) {
    case FRESHWIRE_UPDATE_ENTERED: return world::Entered{object_of(*raw.object)};
    case FRESHWIRE_UPDATE_CHANGED: return world::Changed{object_of(*raw.object)};
    case FRESHWIRE_UPDATE_LEFT: return world::Left{object_of(*raw.object)};
    case FRESHWIRE_UPDATE_GRANTED: return world::Granted{object_of(*raw.object)};
    case FRESHWIRE_UPDATE_REVOKED: return world::Revoked{object_of(*raw.object)};
    case FRESHWIRE_UPDATE_EVENT:
        return world::Event{member_of(raw.sender), audience_of(*raw.audience), raw.topic,
                            Payload(data), Duration{raw.age_ns}};
    case FRESHWIRE_UPDATE_COMMAND: return command_of(raw);
    case FRESHWIRE_UPDATE_FILE: return transfer_of(*raw.transfer);
    case FRESHWIRE_UPDATE_STREAM:
        check(freshwire_keep(raw.reader));
        return world::Stream{raw.sender, raw.topic, Reader(raw.reader)};
    case FRESHWIRE_UPDATE_REFUSED:
        return world::Refused{Status{raw.refusal}, std::string(data.text())};
    case FRESHWIRE_UPDATE_SYNCED: return Synced{};
    case FRESHWIRE_UPDATE_CONNECTED: return world::Connected{};
    case FRESHWIRE_UPDATE_DISCONNECTED: return world::Disconnected{};
    case FRESHWIRE_UPDATE_UNREACHABLE: return Unreachable{};
    case FRESHWIRE_UPDATE_REACHABLE: return Reachable{};
    case FRESHWIRE_UPDATE_ISOLATED: return world::Isolated{};
    case FRESHWIRE_UPDATE_REJOINED: return world::Rejoined{raw.missed_events != 0};
    default: return Unknown{raw.kind};
    }
}

struct Updates {
    using Owner = freshwire_member;
    using Raw = freshwire_update;
    using Item = world::Update;
    static constexpr auto recv = freshwire_member_recv;
    static constexpr auto recv_batch = freshwire_member_recv_batch;
    static constexpr auto convert = update_of;
};

} // namespace detail

FRESHWIRE_END_NAMESPACE
