// The producing end of a frame stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "stream_options.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// A borrowed buffer, to fill and publish. It starts on a page boundary at the stream's frame
/// size, and may still hold an earlier frame. Destroying it gives it back.
class Buffer : public Handle {
public:
    std::byte* data() const noexcept { return *this ? data_ : nullptr; }
    std::size_t size() const noexcept { return *this ? size_ : 0; }
    std::byte* begin() const noexcept { return data(); }
    std::byte* end() const noexcept { return data() + size(); }

    /// Sets how much of it is published.
    void resize(std::size_t bytes) {
        if (bytes > capacity_) {
            throw Error(Status::too_large, "the stream's frames hold " + std::to_string(capacity_) +
                                               " bytes, not " + std::to_string(bytes));
        }
        size_ = bytes;
    }

private:
    friend class Writer;

    Buffer(freshwire_buffer* owned, void* start, std::size_t capacity) noexcept
        : Handle(owned), data_(static_cast<std::byte*>(start)), size_(capacity),
          capacity_(capacity) {}

    freshwire_buffer* raw() const noexcept { return raw_as<freshwire_buffer>(); }

    std::byte* data_;
    std::size_t size_, capacity_;
};

struct WriterStats {
    std::uint64_t frames, bytes;
    std::uint64_t taken_back; ///< Frames taken back unread, counted once for each reader.
    std::size_t readers;
    std::size_t waiting; ///< Frames that wait for the slowest reader.
    std::size_t depth;   ///< How many can wait, with the optional memory that the stream has now.
    std::size_t buffers, free_buffers, memory_bytes;
};

/// Produces a stream. Destroying it ends the stream after the frames that were published.
class Writer : public detail::StreamEnd {
public:
    explicit Writer(freshwire_writer* owned) noexcept : StreamEnd(owned) {}

    /// Borrows a buffer. Only a lossless stream waits for one.
    Buffer buffer() { return try_buffer(forever).value(); }

    std::optional<Buffer> try_buffer(Duration timeout = {}) {
        freshwire_buffer* owned = nullptr;
        void* start = nullptr;
        std::size_t capacity = 0;
        const auto status =
            freshwire_writer_buffer(raw(), &owned, &start, &capacity, timeout.count());
        if (!detail::succeeded(status, FRESHWIRE_FULL)) return std::nullopt;
        return Buffer(owned, start, capacity);
    }

    /// `time` must be later than the last frame's. If this throws, the buffer is still yours.
    void publish(Buffer&& filled, std::uint64_t time, const FrameOptions& options = {}) {
        detail::check(detail::with_c(options, [&](auto* choices) {
            return freshwire_writer_publish(raw(), filled.raw(), filled.size(), time, choices);
        }));
        filled.release();
    }

    /// Publishes `frame` behind `header`, with no copy. See StreamOptions::forwarding.
    void forward(Buffer&& header, const Frame& frame, const FrameOptions& options = {}) {
        auto* source = static_cast<freshwire_frame*>(frame.native_handle());
        detail::check(detail::with_c(options, [&](auto* choices) {
            return freshwire_writer_forward(raw(), header.raw(), header.size(), source, choices);
        }));
        header.release();
    }

    /// Borrows a buffer, copies `data` into it, and publishes it.
    void send(Bytes data, std::uint64_t time, const FrameOptions& options = {}) {
        if (!try_send(data, time, forever, options)) detail::fail(FRESHWIRE_FULL);
    }

    [[nodiscard]] bool try_send(Bytes data, std::uint64_t time, Duration timeout = {},
                                const FrameOptions& options = {}) {
        const auto status = detail::with_c(options, [&](auto* choices) {
            return freshwire_writer_send(raw(), data.data(), data.size(), time, choices,
                                         timeout.count());
        });
        return detail::succeeded(status, FRESHWIRE_FULL);
    }

    /// Tells readers of frames that never got to this stream.
    void report_gap(const Gap& gap) {
        const freshwire_gap missed{gap.first, gap.last, gap.frames,
                                   static_cast<std::uint32_t>(gap.cause), 0};
        detail::check(freshwire_writer_report_gap(raw(), &missed));
    }

    /// The virtual time that readers have skipped to. Earlier frames are not worth making.
    std::uint64_t wanted_from() const { return demand({}).wanted_from; }
    bool needs_independent() const { return demand({}).needs_independent != 0; }
    bool has_ended() const { return demand({}).has_ended != 0; }

    /// The most bytes that the path carries in time, if a frame comes every `interval`.
    std::size_t budget(Duration interval) const { return demand(interval).budget_bytes; }

    /// Takes back every unread frame, and returns how many there were.
    std::size_t retract() {
        return detail::result_of<std::size_t>(freshwire_writer_retract, raw());
    }

    /// Returns the bytes given back.
    std::size_t give_back_optional() {
        return detail::result_of<std::size_t>(freshwire_writer_give_back_optional, raw());
    }

    /// Returns the optional depth that the stream now has.
    std::size_t take_optional() {
        return detail::result_of<std::size_t>(freshwire_writer_take_optional, raw());
    }

    WriterStats stats() const {
        const auto it =
            detail::struct_of<freshwire_writer_stats>(freshwire_writer_get_stats, raw());
        return {it.frames, it.bytes,   it.taken_back,   it.readers,     it.waiting,
                it.depth,  it.buffers, it.free_buffers, it.memory_bytes};
    }

    /// Waits until each frame or its gap has reached the readers' side.
    void flush(Duration timeout) { detail::check(freshwire_flush(raw(), timeout.count())); }

    [[nodiscard]] bool try_flush(Duration timeout = {}) {
        return detail::succeeded(freshwire_flush(raw(), timeout.count()), FRESHWIRE_TIMED_OUT);
    }

    void close(Duration timeout) { detail::check(freshwire_close(raw(), timeout.count())); }

private:
    freshwire_writer* raw() const noexcept { return raw_as<freshwire_writer>(); }

    freshwire_demand demand(Duration interval) const {
        return detail::struct_of<freshwire_demand>(freshwire_writer_get_demand, raw(),
                                                   interval.count());
    }
};

namespace detail {

inline Writer open_stream(const Handle& owner, const std::string& name, std::size_t frame_bytes,
                          const StreamOptions& options) {
    const auto choices = to_c(options);
    return Writer(result_of<freshwire_writer*>(freshwire_open_stream, owner.native_handle(),
                                               c_string(name), frame_bytes, &choices));
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
