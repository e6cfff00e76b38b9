// Waiting on many things from one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "handle.hpp"
#include "time.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Waits on channels, publishers, listeners, calls, readers, writers and members of worlds.
class WaitSet : public Handle {
public:
    WaitSet() : Handle(detail::result_of<freshwire_wait_set*>(freshwire_wait_set_new)) {}

    /// `member` is reported as `token` until one of its try methods finds nothing. It stays in the
    /// set when it is moved, and leaves when it is destroyed.
    void insert(std::uint64_t token, const Handle& member) {
        detail::check(freshwire_wait_set_insert(raw(), member.native_handle(), token));
    }

    void remove(const Handle& member) {
        detail::check(freshwire_wait_set_remove(raw(), member.native_handle()));
    }

    /// The tokens of members that are ready. If there are very many, they take turns.
    std::vector<std::uint64_t> wait() { return try_wait(forever); }

    std::vector<std::uint64_t> try_wait(Duration timeout = {}) {
        constexpr std::size_t most = 256;
        std::uint64_t tokens[most];
        std::size_t count = 0;
        const auto status = freshwire_wait_set_wait(raw(), tokens, most, &count, timeout.count());
        if (!detail::succeeded(status, FRESHWIRE_TIMED_OUT)) return {};
        return std::vector<std::uint64_t>(tokens, tokens + count);
    }

    /// Readable while any member is ready, for another event loop. Only poll it, then `try_wait`.
    int descriptor() { return detail::result_of<int>(freshwire_wait_set_descriptor, raw()); }

private:
    freshwire_wait_set* raw() const noexcept { return raw_as<freshwire_wait_set>(); }
};

FRESHWIRE_END_NAMESPACE
