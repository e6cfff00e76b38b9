// Frames as arrays with a shape and an element type, in the form that Python uses for NumPy.
//
// The metadata begins with a line such as "fwarray1 <u2 480x640". The order is row-major.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "frame.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// NumPy's name for an element type, such as "<u2".
template <class T>
std::string dtype_of() {
    static_assert(std::is_arithmetic_v<T>, "elements are numbers or bool");
    const char order = sizeof(T) == 1 ? '|' : __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<';
    char kind = std::is_signed_v<T> ? 'i' : 'u';
    if (std::is_floating_point_v<T>) kind = 'f';
    if (std::is_same_v<T, bool>) kind = 'b';
    return std::string{order, kind} + std::to_string(sizeof(T));
}

/// The metadata that makes a frame an array of `T`, with any of your own behind it.
template <class T>
std::string array_metadata(const std::vector<std::size_t>& shape, Bytes own = {}) {
    std::string line = "fwarray1 " + dtype_of<T>() + ' ';
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (axis > 0) line += 'x';
        line += std::to_string(shape[axis]);
    }
    return line.append(1, '\n').append(own.text());
}

/// A frame's elements, in place. It is valid for as long as the frame is.
template <class T>
class ArrayView {
public:
    /// Throws unless the frame is an array of `T` with as many bytes as its shape needs.
    explicit ArrayView(const Frame& frame) {
        const std::string expected = "fwarray1 " + dtype_of<T>() + ' ';
        const std::string_view metadata = frame.metadata().text();
        const std::size_t line_end = metadata.find('\n');
        const std::string_view line = metadata.substr(0, line_end);
        if (line_end == metadata.npos || line.substr(0, expected.size()) != expected) {
            refuse("its metadata begins \"" + std::string(line) + '"');
        }
        parse_shape(line.substr(expected.size()));
        metadata_ = metadata.substr(line_end + 1);

        const Bytes bytes = frame.bytes();
        if (bytes.size() % sizeof(T) != 0 || bytes.size() / sizeof(T) != size_) {
            refuse("its " + std::to_string(bytes.size()) + " bytes do not match its shape");
        }
        if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(T) != 0)
            refuse("its bytes are not aligned");
        data_ = reinterpret_cast<const T*>(bytes.data());
    }

    explicit ArrayView(const Frame&&) = delete;

    const std::vector<std::size_t>& shape() const noexcept { return shape_; }
    const T* data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }
    const T* begin() const noexcept { return data_; }
    const T* end() const noexcept { return data_ + size_; }
    const T& operator[](std::size_t index) const noexcept { return data_[index]; }

    /// The application's own, behind the array's line.
    Bytes metadata() const noexcept { return metadata_; }

private:
    [[noreturn]] static void refuse(const std::string& why) {
        throw Error(Status::bad_argument, "the frame is no array of " + dtype_of<T>() + ": " + why);
    }

    void parse_shape(std::string_view text) {
        const char* const last = text.data() + text.size();
        for (const char* next = text.data(); next != last;) {
            if (!shape_.empty() && *next++ != 'x') refuse("its shape is malformed");
            std::size_t length = 0;
            const auto parsed = std::from_chars(next, last, length);
            if (parsed.ec != std::errc()) refuse("its shape is malformed");
            if (length != 0 && size_ > SIZE_MAX / length) refuse("its shape is too large");
            shape_.push_back(length);
            size_ *= length;
            next = parsed.ptr;
        }
    }

    const T* data_ = nullptr;
    std::size_t size_ = 1;
    std::vector<std::size_t> shape_;
    Bytes metadata_;
};

FRESHWIRE_END_NAMESPACE
