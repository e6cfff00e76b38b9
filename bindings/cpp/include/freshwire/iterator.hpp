// Range-for over whatever receives.
#pragma once

#include <optional>

#include "error.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

struct End {};

/// Receives from `Source` until that says `Last`. Other failures pass through.
template <class Source, class Item, Status Last>
class Incoming {
public:
    explicit Incoming(Source& source) : source_(source) { ++*this; }

    Item& operator*() noexcept { return *item_; }
    bool operator!=(End) const noexcept { return item_.has_value(); }

    Incoming& operator++() {
        item_.reset(); // a frame would count among the reader's holds
        try {
            item_.emplace(source_.recv());
        } catch (const ClosedError& error) {
            if (error.status() != Last) throw;
        }
        return *this;
    }

private:
    Source& source_;
    std::optional<Item> item_;
};

} // namespace detail

FRESHWIRE_END_NAMESPACE
