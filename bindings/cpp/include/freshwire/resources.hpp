// What channels can be given to run on: a driver, and an account of memory.
#pragma once

#include <cstddef>

#include "handle.hpp"
#include "time.hpp"

namespace freshwire {

/// Runs channels on the caller's thread, in place of the library's. See Options::driver.
class Driver : public Handle {
public:
    Driver() : Handle(detail::result_of<freshwire_driver*>(freshwire_driver_new)) {}

    /// Serves its channels for this long, in place of sleeping.
    void run_for(Duration duration) {
        detail::check(freshwire_driver_run(raw_as<freshwire_driver>(), duration.count()));
    }

    /// Does the work that is due.
    void poll() { run_for({}); }
};

/// An account that frame streams reserve from. See Options::stream_memory.
class Memory : public Handle {
public:
    /// With no limit given, it is the process's own account.
    explicit Memory(std::size_t limit_bytes = 0)
        : Handle(detail::result_of<freshwire_memory*>(freshwire_memory_new, limit_bytes)) {}

    std::size_t limit_bytes() const { return stats().limit_bytes; }
    std::size_t used_bytes() const { return stats().used_bytes; }

    /// Makes its streams give back their optional memory, and returns how much that was.
    std::size_t reclaim() {
        return detail::result_of<std::size_t>(freshwire_memory_reclaim, raw());
    }

private:
    freshwire_memory* raw() const noexcept { return raw_as<freshwire_memory>(); }

    freshwire_memory_stats stats() const {
        return detail::struct_of<freshwire_memory_stats>(freshwire_memory_get_stats, raw());
    }
};

} // namespace freshwire
