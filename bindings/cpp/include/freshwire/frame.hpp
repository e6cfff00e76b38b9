// What a stream carries: frames, and gaps in place of missed ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bytes.hpp"
#include "handle.hpp"
#include "time.hpp"

FRESHWIRE_BEGIN_NAMESPACE

enum class GapCause : std::uint32_t {
    expired = FRESHWIRE_GAP_EXPIRED,
    overrun = FRESHWIRE_GAP_OVERRUN,
    retracted = FRESHWIRE_GAP_RETRACTED,
    skipped = FRESHWIRE_GAP_SKIPPED,
    lost = FRESHWIRE_GAP_LOST,
};

/// A run of frames that the reader will never get.
struct Gap {
    std::uint64_t first, last; ///< The virtual times of the first and the last.
    std::uint64_t frames;
    GapCause cause;
};

/// A frame, read in place. Its bytes stay as they are for as long as it exists: past its expiry,
/// and after its stream, its channel and its producer have gone.
class Frame : public Handle {
public:
    explicit Frame(const freshwire_item& owned) noexcept : Handle(owned.frame), item_(owned) {}

    std::uint64_t time() const noexcept { return item_.time; }
    std::size_t size() const noexcept { return item_.len; }
    bool is_dependent() const noexcept { return item_.is_dependent != 0; }

    /// In place if the frame has one piece. Otherwise they are joined in a copy, made once.
    Bytes bytes() const {
        if (*this && item_.data) return {item_.data, item_.len};
        return lent(freshwire_frame_data);
    }

    std::vector<Bytes> pieces() const {
        std::vector<Bytes> all;
        for (std::size_t index = 0; index < item_.piece_count; ++index) {
            all.push_back(lent(freshwire_frame_piece, index));
        }
        return all;
    }

    Bytes metadata() const noexcept {
        return *this ? Bytes(item_.metadata, item_.metadata_len) : Bytes();
    }

    Duration age() const { return Duration{now().age_ns}; }
    Duration remaining() const { return Duration{now().remaining_ns}; }
    bool is_retracted() const { return now().is_retracted != 0; }

private:
    freshwire_frame* raw() const noexcept { return raw_as<freshwire_frame>(); }
    freshwire_item now() const {
        return detail::struct_of<freshwire_item>(freshwire_frame_get_item, raw());
    }

    template <class Function, class... Arguments>
    Bytes lent(Function function, Arguments... arguments) const {
        const void* start = nullptr;
        std::size_t length = 0;
        detail::check(function(raw(), arguments..., &start, &length));
        return {start, length};
    }

    freshwire_item item_;
};

FRESHWIRE_END_NAMESPACE
