// What both ends of a frame stream can tell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "options.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// The unit of virtual time: `ticks` pass in `per`.
struct TimeUnit {
    std::uint64_t ticks;
    Duration per;
};

struct StreamInfo {
    std::string name;
    std::size_t frame_bytes, depth, holds;
    Duration validity; ///< `forever` if frames do not expire.
    bool is_lossless;
    Priority priority;
    TimeUnit time_unit;
};

namespace detail {

/// A Reader or a Writer.
class StreamEnd : public Handle {
public:
    StreamInfo info() const {
        const auto raw = raw_info();
        return {raw.name,
                raw.frame_bytes,
                raw.depth,
                raw.holds,
                Duration{raw.validity_ns},
                raw.is_lossless != 0,
                Priority{raw.priority},
                {raw.ticks, Duration{raw.per_ns}}};
    }

    /// The virtual time now.
    std::uint64_t now() const { return raw_info().now; }

    /// How long it is until a virtual time; negative if that is past.
    Duration until(std::uint64_t time) const {
        return Duration{result_of<std::int64_t>(freshwire_stream_until, native_handle(), time)};
    }

protected:
    explicit StreamEnd(freshwire_handle* owned) noexcept : Handle(owned) {}

private:
    freshwire_stream_info raw_info() const {
        return struct_of<freshwire_stream_info>(freshwire_stream_get_info, native_handle());
    }
};

} // namespace detail

FRESHWIRE_END_NAMESPACE
