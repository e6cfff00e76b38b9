// What a channel and a publisher have in common, beyond sending.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "lane.hpp"
#include "message.hpp"
#include "receiving.hpp"
#include "writer.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

template <class Made, Made (*Convert)(const freshwire_message&)>
struct Messages {
    using Owner = freshwire_handle;
    using Raw = freshwire_message;
    using Item = Made;
    static constexpr auto recv = freshwire_recv;
    static constexpr auto recv_batch = freshwire_recv_batch;
    static constexpr auto convert = Convert;
};

/// Sends on lane 0 as `LaneZero` does, and receives from `Source`.
template <class LaneZero, class OtherLane, class Source>
class Endpoint : public Receiving<LaneZero, Source> {
public:
    /// Opens a lane with no round trip, or gives another handle on it.
    OtherLane lane(std::uint32_t number, Priority priority = Priority::normal) {
        return OtherLane(result_of<freshwire_lane*>(freshwire_open_lane, this->native_handle(),
                                                    number, static_cast<std::uint32_t>(priority)));
    }

    /// Opens a stream of frames of up to `frame_bytes`, and reserves its memory.
    Writer open_stream(const std::string& name, std::size_t frame_bytes,
                       const StreamOptions& options = {}) {
        return detail::open_stream(*this, name, frame_bytes, options);
    }

    /// Waits until the peers have everything sent so far.
    void flush(Duration timeout) { check(freshwire_flush(this->native_handle(), timeout.count())); }

    [[nodiscard]] bool try_flush(Duration timeout = {}) {
        return succeeded(freshwire_flush(this->native_handle(), timeout.count()),
                         FRESHWIRE_TIMED_OUT);
    }

    /// Flushes, then ends it. The destructor does not wait, so call this before the program exits.
    void close(Duration timeout) { check(freshwire_close(this->native_handle(), timeout.count())); }

    /// Ends it now, and drops what has not been delivered.
    void abort(const std::string& reason) {
        check(freshwire_abort(this->native_handle(), c_string(reason)));
    }

protected:
    explicit Endpoint(freshwire_handle* owned = nullptr) noexcept
        : Receiving<LaneZero, Source>(owned) {}
};

} // namespace detail

FRESHWIRE_END_NAMESPACE
