// The ways to receive from a channel, a publisher or a member of a world.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "handle.hpp"
#include "iterator.hpp"
#include "time.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

/// `Source` names the C functions, the `Raw` struct that they fill, and the `Item` made from it.
template <class Base, class Source>
class Receiving : public Base {
    using Item = typename Source::Item;
    using Raw = typename Source::Raw;

public:
    /// Throws ClosedError at the end, once all that had arrived has been received.
    Item recv() { return try_recv(forever).value(); }

    std::optional<Item> try_recv(Duration timeout = {}) {
        auto lent = sized<Raw>();
        if (!succeeded(Source::recv(owner(), &lent, timeout.count()), FRESHWIRE_TIMED_OUT))
            return std::nullopt;
        return Source::convert(lent);
    }

    /// Waits for one, appends it and those behind it, up to `max`, and returns how many.
    /// Nothing in a batch is replaced or expires any more.
    std::size_t recv_batch(std::vector<Item>& batch, std::size_t max) {
        return try_recv_batch(batch, max, forever);
    }

    std::size_t try_recv_batch(std::vector<Item>& batch, std::size_t max, Duration timeout = {}) {
        if (lent_.size() < max) lent_.resize(max, sized<Raw>());
        std::size_t count = 0;
        const auto status = Source::recv_batch(owner(), lent_.data(), max, &count, timeout.count());
        if (!succeeded(status, FRESHWIRE_TIMED_OUT)) return 0;
        for (std::size_t index = 0; index < count; ++index)
            batch.push_back(Source::convert(lent_[index]));
        return count;
    }

    /// A range-for receives until `recv` would throw ClosedError, whatever the reason.
    auto begin() { return Incoming<Receiving, Item, Status::closed>(*this); }
    End end() const noexcept { return {}; }

protected:
    explicit Receiving(freshwire_handle* owned = nullptr) noexcept : Base(owned) {}

private:
    auto* owner() const noexcept { return this->template raw_as<typename Source::Owner>(); }

    std::vector<Raw> lent_;
};

} // namespace detail

FRESHWIRE_END_NAMESPACE
