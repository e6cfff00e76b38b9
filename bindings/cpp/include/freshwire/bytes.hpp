// Bytes that are passed in, and bytes that were received.
#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "error.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

template <class T>
inline constexpr bool is_plain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>;

/// Ways to read a class that has `data` and `size`.
template <class Self>
class Readable {
public:
    bool empty() const noexcept { return self().size() == 0; }
    const std::byte* begin() const noexcept { return self().data(); }
    const std::byte* end() const noexcept { return self().data() + self().size(); }

    std::string_view text() const noexcept {
        return {reinterpret_cast<const char*>(self().data()), self().size()};
    }

    /// Copies the bytes into a `T`, and throws unless they are exactly its size.
    template <class T>
    T as() const {
        static_assert(is_plain<T>, "only plain values can be made from bytes");
        if (self().size() != sizeof(T)) {
            throw Error(Status::bad_argument, "expected a value of " + std::to_string(sizeof(T)) +
                                                  " bytes, but got " +
                                                  std::to_string(self().size()));
        }
        T value;
        std::memcpy(&value, self().data(), sizeof value);
        return value;
    }

private:
    const Self& self() const noexcept { return static_cast<const Self&>(*this); }
};

} // namespace detail

/// A view of bytes. Text, arrays and contiguous containers of plain values convert to it.
class Bytes : public detail::Readable<Bytes> {
public:
    Bytes() noexcept = default;
    Bytes(const void* data, std::size_t size) noexcept : data_(data), size_(size) {}

    /// Up to the NUL.
    Bytes(const char* string) noexcept : Bytes(string, std::strlen(string)) {}
    Bytes(std::nullptr_t) = delete;

    template <class T, std::size_t Count,
              class = std::enable_if_t<detail::is_plain<T> && !std::is_same_v<T, char>>>
    Bytes(const T (&items)[Count]) noexcept : Bytes(items, sizeof items) {}

    template <class Range,
              class T = std::remove_pointer_t<decltype(std::declval<const Range&>().data())>,
              class = std::enable_if_t<detail::is_plain<T>>>
    Bytes(const Range& items)
        : Bytes(items.data(), static_cast<std::size_t>(items.size()) * sizeof(T)) {}

    /// The bytes of one plain value, in this host's layout.
    template <class T>
    static Bytes of(const T& value) noexcept {
        static_assert(detail::is_plain<T>, "only plain values can be sent as they are");
        return {&value, sizeof value};
    }

    const std::byte* data() const noexcept { return static_cast<const std::byte*>(data_); }
    std::size_t size() const noexcept { return size_; }

private:
    const void* data_ = nullptr;
    std::size_t size_ = 0;
};

/// The bytes of a message or reply, which it owns.
class Payload : public detail::Readable<Payload> {
public:
    Payload() = default;
    explicit Payload(Bytes bytes) : bytes_(bytes.text()) {}

    const std::byte* data() const noexcept {
        return reinterpret_cast<const std::byte*>(bytes_.data());
    }
    std::size_t size() const noexcept { return bytes_.size(); }

private:
    std::string bytes_; // keeps small payloads off the heap
};

FRESHWIRE_END_NAMESPACE
