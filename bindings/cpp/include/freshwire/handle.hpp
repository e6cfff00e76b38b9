// Ownership of the C library's handles, and its ways of returning structs, lists and text.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "error.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Owns a handle. Using an object after it was moved from throws Status::bad_handle.
class Handle {
public:
    Handle(Handle&& other) noexcept : raw_(other.release()) {}

    Handle& operator=(Handle&& other) noexcept {
        reset(other.release());
        return *this;
    }

    /// For calls to the C library. It stays this object's.
    freshwire_handle* native_handle() const noexcept { return raw_; }

    /// False once it has been moved from or used up.
    explicit operator bool() const noexcept { return raw_ != nullptr; }

protected:
    explicit Handle(freshwire_handle* owned = nullptr) noexcept : raw_(owned) {}
    ~Handle() { reset(); }

    template <class Raw>
    Raw* raw_as() const noexcept {
        return static_cast<Raw*>(raw_);
    }

    freshwire_handle* release() noexcept { return std::exchange(raw_, nullptr); }

    void reset(freshwire_handle* owned = nullptr) noexcept {
        if (freshwire_handle* old = std::exchange(raw_, owned)) freshwire_free(old);
    }

private:
    freshwire_handle* raw_;
};

namespace detail {

template <class Struct>
Struct sized() noexcept {
    Struct value{};
    value.size = sizeof value;
    return value;
}

/// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
    Result result{};
    check(function(arguments..., &result));
    return result;
}

/// The same, for a struct that begins with its size.
template <class Struct, class Function, class... Arguments>
Struct struct_of(Function function, Arguments... arguments) {
    auto result = sized<Struct>();
    check(function(arguments..., &result));
    return result;
}

/// Calls `fill(items, capacity, &count)` with more room until the list fits.
template <class Item, class Fill>
std::vector<Item> list_of(Fill fill, Item blank = {}) {
    std::vector<Item> items(16, blank);
    std::size_t count = 0;
    while (!succeeded(fill(items.data(), items.size(), &count), FRESHWIRE_SHORT_BUFFER)) {
        items.assign(count, blank);
    }
    items.resize(count);
    return items;
}

template <class Function, class... Arguments>
std::string text_of(Function function, Arguments... arguments) {
    return list_of<char>([&](auto... room) { return function(arguments..., room...); }).data();
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
