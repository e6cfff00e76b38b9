// What channels can be given to run on: a driver, and an account of memory.
#pragma once

#include <cstddef>

#include "handle.hpp"
#include "time.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Runs channels on the caller's thread, in place of the library's. See Options::driver.
class Driver : public Handle {
public:
    Driver() : Handle(detail::result_of<freshwire_driver*>(freshwire_driver_new)) {}

    /// Serves its channels for this long, in place of sleeping.
    void run_for(Duration duration) {
        detail::check(freshwire_driver_run_for(raw_as<freshwire_driver>(), duration.count()));
    }

    /// Does the work that is due.
    void poll() { run_for({}); }
};

/// An account that frame streams reserve from. See Options::stream_memory.
class Memory : public Handle {
public:
    explicit Memory(std::size_t bytes)
        : Handle(detail::result_of<freshwire_memory*>(freshwire_memory_new, bytes)) {}

    /// The account of channels that name none: half of what was free when it was first needed.
    static Memory of_process() {
        Memory account;
        account.reset(detail::result_of<freshwire_memory*>(freshwire_memory_of_process));
        return account;
    }

    /// In bytes.
    std::size_t limit() const { return stats().limit; }
    std::size_t used() const { return stats().used; }

    /// Makes its streams give back their optional memory, and returns how much that was.
    std::size_t reclaim() {
        return detail::result_of<std::size_t>(freshwire_memory_reclaim, raw());
    }

private:
    Memory() = default;

    freshwire_memory* raw() const noexcept { return raw_as<freshwire_memory>(); }

    freshwire_memory_stats stats() const {
        return detail::struct_of<freshwire_memory_stats>(freshwire_memory_get_stats, raw());
    }
};

FRESHWIRE_END_NAMESPACE
