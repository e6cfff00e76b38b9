// What a channel and a publisher have in common, beyond sending.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lane.hpp"
#include "message.hpp"
#include "writer.hpp"

namespace freshwire {

namespace detail {

/// Sends on lane 0, and receives `Received`, which `Convert` makes.
template <class Received, Received (*Convert)(const freshwire_message&)>
class Endpoint : public Sender {
public:
    /// Opens a lane with no round trip, or gives another handle on it.
    Lane lane(std::uint32_t number, Priority priority = Priority::normal) {
        return Lane(result_of<freshwire_lane*>(freshwire_lane_open, native_handle(), number,
                                               static_cast<std::uint32_t>(priority)));
    }

    /// Opens a stream of frames of up to `frame_bytes`, and reserves its memory.
    Writer open_stream(const std::string& name, std::size_t frame_bytes,
                       const StreamOptions& options = {}) {
        const auto choices = to_c(options);
        return Writer(result_of<freshwire_writer*>(freshwire_writer_open, native_handle(),
                                                   c_string(name), frame_bytes, &choices));
    }

    /// Throws ClosedError at the end, once all that had arrived has been received.
    Received recv() { return try_recv(forever).value(); }

    std::optional<Received> try_recv(Duration timeout = {}) {
        auto raw = sized<freshwire_message>();
        const auto status = freshwire_recv(native_handle(), &raw, timeout.count());
        if (!succeeded(status, FRESHWIRE_TIMED_OUT)) return std::nullopt;
        return Convert(raw);
    }

    /// Waits for a message, appends it and those behind it, up to `most`, and returns how many.
    /// Nothing in a batch is replaced or expires any more.
    std::size_t recv_batch(std::vector<Received>& batch, std::size_t most) {
        return try_recv_batch(batch, most, forever);
    }

    std::size_t try_recv_batch(std::vector<Received>& batch, std::size_t most,
                               Duration timeout = {}) {
        if (lent_.size() < most) lent_.resize(most, sized<freshwire_message>());
        std::size_t count = 0;
        const auto status =
            freshwire_recv_batch(native_handle(), lent_.data(), most, &count, timeout.count());
        if (!succeeded(status, FRESHWIRE_TIMED_OUT)) return 0;
        for (std::size_t index = 0; index < count; ++index) batch.push_back(Convert(lent_[index]));
        return count;
    }

    /// A range-for receives until the end, whatever its reason.
    auto begin() { return Incoming<Endpoint, Received, Status::closed>(*this); }
    End end() const noexcept { return {}; }

    /// Waits until the peers have everything sent so far.
    void flush(Duration timeout) { check(freshwire_flush(native_handle(), timeout.count())); }

    [[nodiscard]] bool try_flush(Duration timeout = {}) {
        return succeeded(freshwire_flush(native_handle(), timeout.count()), FRESHWIRE_TIMED_OUT);
    }

    /// Flushes, then ends it. The destructor does not wait, so call this before the program exits.
    void close(Duration timeout) { check(freshwire_close(native_handle(), timeout.count())); }

    /// Ends it now, and drops what has not been delivered.
    void abort(const std::string& reason) {
        check(freshwire_abort(native_handle(), c_string(reason)));
    }

protected:
    explicit Endpoint(freshwire_handle* owned = nullptr) noexcept : Sender(owned) {}

private:
    std::vector<freshwire_message> lent_;
};

} // namespace detail

} // namespace freshwire
