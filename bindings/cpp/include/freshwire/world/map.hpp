// A world's rooms and doors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../handle.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace world {

/// x, y and z, where y is up.
using Position = std::array<float, 3>;

} // namespace world

namespace detail {

inline world::Position position_of(const float* raw) noexcept { return {raw[0], raw[1], raw[2]}; }

} // namespace detail

namespace world {

/// A box with a name.
struct Room {
    std::string name;
    Position min, max;
    std::vector<Position> spawns; ///< Where things appear that are put in the room by its name.
};

/// Joins the two rooms with these numbers, both ways.
struct Door {
    std::array<std::size_t, 2> between;
    Position position;
};

/// Rooms joined by doors. From each room one sees it and those within `reach` doors.
class Map : public Handle {
public:
    explicit Map(freshwire_map* owned) noexcept : Handle(owned) {}

    /// A room's index here is its number everywhere. Newcomers start in the first.
    std::vector<Room> rooms() const {
        const auto fill = [&](auto... space) { return freshwire_map_rooms(raw(), space...); };
        std::vector<Room> all;
        for (const auto& it : detail::list_of(fill, detail::sized<freshwire_room>())) {
            all.push_back({it.name, detail::position_of(it.min), detail::position_of(it.max), {}});
            for (std::size_t index = 0; index < it.spawn_count; ++index)
                all.back().spawns.push_back(detail::position_of(it.spawns + 3 * index));
        }
        return all;
    }

    std::vector<Door> doors() const {
        const auto fill = [&](auto... space) { return freshwire_map_doors(raw(), space...); };
        std::vector<Door> all;
        for (const auto& it : detail::list_of(fill, detail::sized<freshwire_door>()))
            all.push_back({{it.between[0], it.between[1]}, detail::position_of(it.position)});
        return all;
    }

    std::size_t reach() const { return detail::result_of<std::size_t>(freshwire_map_reach, raw()); }

    std::optional<std::size_t> room_named(const std::string& name) const {
        return find(freshwire_map_room_named, detail::c_string(name));
    }

    /// The first room that holds `position`.
    std::optional<std::size_t> room_at(Position position) const {
        return find(freshwire_map_room_at, position[0], position[1], position[2]);
    }

    /// The visibility rule: whether a member in the room `from` sees what is in the room `to`.
    bool sees(std::size_t from, std::size_t to) const {
        return detail::result_of<std::uint32_t>(freshwire_map_sees, raw(), from, to) != 0;
    }

private:
    freshwire_map* raw() const noexcept { return raw_as<freshwire_map>(); }

    template <class Function, class... Arguments>
    std::optional<std::size_t> find(Function function, Arguments... arguments) const {
        std::size_t room = 0;
        if (detail::succeeded(function(raw(), arguments..., &room), FRESHWIRE_NOT_FOUND))
            return room;
        return std::nullopt;
    }
};

} // namespace world

FRESHWIRE_END_NAMESPACE
