// Times, and their form in C.
#pragma once

#include <chrono>
#include <cstdint>
#include <freshwire.h>
#include <optional>

#include "namespace.hpp"

FRESHWIRE_BEGIN_NAMESPACE

using Duration = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;

/// A timeout or lifetime with no end.
inline constexpr Duration forever{FRESHWIRE_FOREVER};

namespace detail {

/// In C zero asks for the default, so a stated zero becomes the shortest time there is.
inline std::int64_t or_default(std::optional<Duration> time) noexcept {
    if (!time) return 0;
    return time->count() == 0 ? 1 : time->count();
}

inline std::int64_t since_epoch(Clock::time_point time) noexcept {
    return std::chrono::duration_cast<Duration>(time.time_since_epoch()).count();
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
