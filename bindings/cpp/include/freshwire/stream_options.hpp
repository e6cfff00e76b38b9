// The settings of a stream and of a frame. A field that is zero or empty takes its default.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "reader.hpp"

FRESHWIRE_BEGIN_NAMESPACE

struct StreamOptions {
    std::size_t depth = 0;              ///< Frames that can wait: 4.
    std::size_t optional_depth = 0;     ///< Further ones, while there is memory to spare.
    std::size_t holds = 0;              ///< Frames that the reader may hold at once: 2.
    std::size_t borrows = 0;            ///< Buffers that the producer may have at once: 1.
    std::optional<Duration> validity{}; ///< An older frame is never handed over.
    bool lossless = false;              ///< The producer waits for the reader.
    Priority priority = Priority::bulk;
    TimeUnit time_unit{}; ///< Nanoseconds.
    std::uint64_t starts_at = 0;
    /// In place of a depth: the least that suits the validity, at this rate and jitter.
    double frames_per_second = 0;
    Duration jitter{};
    const detail::StreamEnd* timebase_of = nullptr; ///< A Reader's or Writer's unit and start.
    const Reader* forwarding = nullptr;             ///< Whose frames it can forward with no copy.
};

/// A range of the buffer, or of the frame that is forwarded.
struct Piece {
    std::size_t offset, size;
    bool forwarded = false;
};

struct FrameOptions {
    Bytes metadata{};
    bool dependent = false;             ///< It is of no use without the frame before it.
    Duration age{};                     ///< How long ago it was captured.
    const Frame* inherit_age = nullptr; ///< It is as old as this frame, and expires no later.
    std::vector<Piece> pieces{};        ///< It consists of these, in place of the whole buffer.
};

namespace detail {

inline freshwire_stream_options to_c(const StreamOptions& options) {
    auto raw = sized<freshwire_stream_options>();
    raw.depth = options.depth;
    raw.optional_depth = options.optional_depth;
    raw.holds = options.holds;
    raw.borrows = options.borrows;
    raw.validity_ns = or_default(options.validity);
    raw.lossless = options.lossless;
    raw.priority = static_cast<std::uint32_t>(options.priority);
    raw.ticks = options.time_unit.ticks;
    raw.per_ns = options.time_unit.per.count();
    raw.starts_at = options.starts_at;
    raw.frames_per_second = options.frames_per_second;
    raw.jitter_ns = options.jitter.count();
    raw.timebase_of = handle_or_null<freshwire_handle>(options.timebase_of);
    raw.forwarding = handle_or_null<freshwire_reader>(options.forwarding);
    return raw;
}

/// Calls `use` with the options in their C form, which points into this call's frame.
template <class Use>
freshwire_status with_c(const FrameOptions& options, Use use) {
    std::vector<freshwire_piece> pieces;
    for (const Piece& piece : options.pieces)
        pieces.push_back({piece.offset, piece.size, piece.forwarded});
    auto raw = sized<freshwire_frame_options>();
    raw.metadata = options.metadata.data();
    raw.metadata_len = options.metadata.size();
    raw.dependent = options.dependent;
    raw.age_ns = options.age.count();
    raw.inherit_age = handle_or_null<freshwire_frame>(options.inherit_age);
    raw.pieces = pieces.data();
    raw.piece_count = pieces.size();
    return use(&raw);
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
