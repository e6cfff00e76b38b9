// The names of pieces of state.
#pragma once

#include <cstdint>
#include <freshwire.h>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "namespace.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// A key as a parameter: a name, which is not copied, or a number.
class KeyView {
public:
    KeyView(const char* name) noexcept : raw_(freshwire_key_name(name)) {}
    KeyView(std::string_view name) noexcept
        : raw_{name.empty() ? "" : name.data(), name.size(), 0} {}
    KeyView(const std::string& name) noexcept : KeyView(std::string_view(name)) {}
    explicit KeyView(freshwire_key raw) noexcept : raw_(raw) {}

    template <class Number,
              class = std::enable_if_t<std::is_integral_v<Number> || std::is_enum_v<Number>>>
    KeyView(Number number) noexcept
        : raw_(freshwire_key_number(static_cast<std::uint64_t>(number))) {}

    std::optional<std::string_view> name() const noexcept {
        if (!raw_.name) return std::nullopt;
        return std::string_view(raw_.name, raw_.name_len);
    }

    std::optional<std::uint64_t> number() const noexcept {
        if (raw_.name) return std::nullopt;
        return raw_.number;
    }

    freshwire_key native() const noexcept { return raw_; }

private:
    freshwire_key raw_;
};

/// A key that owns its name. It compares with names and numbers, and can index a map.
class Key {
public:
    explicit Key(KeyView key) : name_(key.name().value_or("")), number_(key.number()) {}

    std::optional<std::string_view> name() const noexcept { return KeyView(*this).name(); }
    std::optional<std::uint64_t> number() const noexcept { return number_; }
    std::string to_string() const { return number_ ? std::to_string(*number_) : name_; }

    operator KeyView() const noexcept { return number_ ? KeyView(*number_) : KeyView(name_); }

private:
    std::string name_;
    std::optional<std::uint64_t> number_;
};

inline bool operator==(KeyView left, KeyView right) noexcept {
    return left.number() == right.number() && left.name() == right.name();
}

inline bool operator!=(KeyView left, KeyView right) noexcept { return !(left == right); }

/// Numbers come before names.
inline bool operator<(KeyView left, KeyView right) noexcept {
    return left.name() != right.name() ? left.name() < right.name()
                                       : left.number() < right.number();
}

FRESHWIRE_END_NAMESPACE

template <>
struct std::hash<freshwire::Key> {
    std::size_t operator()(const freshwire::Key& key) const noexcept {
        if (auto number = key.number()) return std::hash<std::uint64_t>{}(*number);
        return std::hash<std::string_view>{}(*key.name());
    }
};
