// Where an object goes, and whom an event is for.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "map.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace world {

/// A position or a room's name converts to this.
class Place {
public:
    Place(float x, float y, float z) noexcept : raw_(freshwire_place_at(x, y, z)) {}
    Place(Position position) noexcept : Place(position[0], position[1], position[2]) {}

    /// At one of the room's spawn points.
    Place(std::string room) : raw_(freshwire_place_in("")), room_(std::move(room)) {}
    Place(const char* room) : Place(std::string(room)) {}

    /// With its owner's avatar, wherever that goes.
    static Place carried() noexcept { return Place(freshwire_place_carried()); }

    /// For calls to the C library. It points into this object.
    freshwire_place native() const {
        return raw_.room ? freshwire_place_in(detail::c_string(room_)) : raw_;
    }

private:
    explicit Place(freshwire_place raw) noexcept : raw_(raw) {}

    freshwire_place raw_;
    std::string room_;
};

/// Whom an event is for. Its sender never gets it.
struct Audience {
    enum class Kind : std::uint32_t {
        everyone = FRESHWIRE_AUDIENCE_EVERYONE,
        room = FRESHWIRE_AUDIENCE_ROOM,
        group = FRESHWIRE_AUDIENCE_GROUP,
        members = FRESHWIRE_AUDIENCE_MEMBERS,
        hub = FRESHWIRE_AUDIENCE_HUB,
    };

    Kind kind;
    std::vector<std::string> names; ///< The room, the group or the members.

    static Audience everyone() { return {Kind::everyone, {}}; }
    /// The members in the room, and the observers who watch it.
    static Audience room(const std::string& name) { return {Kind::room, {name}}; }
    static Audience group(const std::string& name) { return {Kind::group, {name}}; }
    static Audience member(const std::string& name) { return {Kind::members, {name}}; }
    static Audience members(std::vector<std::string> all) {
        return {Kind::members, std::move(all)};
    }
    /// The hub's application.
    static Audience hub() { return {Kind::hub, {}}; }
};

} // namespace world

FRESHWIRE_END_NAMESPACE
