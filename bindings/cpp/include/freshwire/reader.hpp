// The receiving end of a frame stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "frame.hpp"
#include "iterator.hpp"
#include "stream.hpp"

FRESHWIRE_BEGIN_NAMESPACE

using Item = std::variant<Frame, Gap>;

/// Frames that became gaps, by cause.
struct Missed {
    std::uint64_t expired, overrun, retracted, skipped, lost;

    std::uint64_t total() const noexcept { return expired + overrun + retracted + skipped + lost; }
};

struct ReaderStats {
    std::uint64_t frames, bytes; ///< What has been handed over.
    Missed missed;
    std::size_t held; ///< Frames that are held now.
};

/// Reads a stream that the peer has opened. Destroying it ends the stream.
class Reader : public detail::StreamEnd {
public:
    explicit Reader(freshwire_reader* owned) noexcept : StreamEnd(owned) {}

    /// The next frame or gap. Holding more frames than the stream allows throws Status::limit.
    Item recv() { return try_recv(forever).value(); }

    std::optional<Item> try_recv(Duration timeout = {}) {
        auto item = detail::sized<freshwire_item>();
        const auto status = freshwire_reader_recv(raw(), &item, timeout.count());
        if (!detail::succeeded(status, FRESHWIRE_TIMED_OUT)) return std::nullopt;
        if (item.frame) return Frame(item);
        return gap_of(item.gap);
    }

    /// Skips to the newest independent frame.
    Frame newest() { return try_newest(forever).value(); }

    std::optional<Frame> try_newest(Duration timeout = {}) {
        auto item = detail::sized<freshwire_item>();
        const auto status = freshwire_reader_newest(raw(), &item, timeout.count());
        if (!detail::succeeded(status, FRESHWIRE_TIMED_OUT)) return std::nullopt;
        return Frame(item);
    }

    /// The gaps before the frame that `newest` last gave.
    std::vector<Gap> passed_over() const {
        const auto fill = [&](auto... room) {
            return freshwire_reader_passed_over(raw(), room...);
        };
        std::vector<Gap> gaps;
        for (const auto& gap : detail::list_of<freshwire_gap>(fill)) gaps.push_back(gap_of(gap));
        return gaps;
    }

    /// Makes a gap of every frame before this virtual time. The producer sees that.
    void skip_to(std::uint64_t time) { detail::check(freshwire_reader_skip_to(raw(), time)); }

    /// As after a decoder's error. A gap asks by itself.
    void ask_for_independent() { detail::check(freshwire_reader_ask_for_independent(raw())); }

    ReaderStats stats() const {
        const auto it =
            detail::struct_of<freshwire_reader_stats>(freshwire_reader_get_stats, raw());
        return {it.frames,
                it.bytes,
                {it.expired, it.overrun, it.retracted, it.skipped, it.lost},
                it.held};
    }

    /// A range-for ends when the producer closes the stream. Any other end throws ClosedError.
    auto begin() { return detail::Incoming<Reader, Item, Status::stream_finished>(*this); }
    detail::End end() const noexcept { return {}; }

private:
    freshwire_reader* raw() const noexcept { return raw_as<freshwire_reader>(); }

    static Gap gap_of(const freshwire_gap& gap) noexcept {
        return {gap.first, gap.last, gap.frames, GapCause{gap.cause}};
    }
};

FRESHWIRE_END_NAMESPACE
