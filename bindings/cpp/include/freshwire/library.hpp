// Functions that need no channel: tickets, finding services, and the library itself.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "handle.hpp"
#include "time.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// The release of the library that is loaded, in the form of FRESHWIRE_VERSION.
inline std::uint32_t version() noexcept { return freshwire_version(); }

/// Ends the library's thread, before the library is unloaded.
inline void shutdown() { detail::check(freshwire_shutdown()); }

/// Calls `sends`, and only then transmits what it has queued, in fewer packets.
template <class Sends>
void gather(Sends&& sends) {
    struct Context {
        Sends& run;
        std::exception_ptr thrown;
    } context{sends, nullptr};
    // An exception must not unwind through the library.
    const auto call = [](void* pointer) noexcept {
        auto& inner = *static_cast<Context*>(pointer);
        try {
            inner.run();
        } catch (...) {
            inner.thrown = std::current_exception();
        }
    };
    detail::check(freshwire_gather(call, &context));
    if (context.thrown) std::rethrow_exception(context.thrown);
}

struct ServiceInfo {
    std::string name;
    std::string service_type;          ///< Empty if it states none.
    std::optional<std::uint16_t> port; ///< None if it serves its own host only.
};

namespace detail {

inline ServiceInfo service_of(const freshwire_service_info& raw) {
    ServiceInfo service{raw.name, raw.service_type, std::nullopt};
    if (raw.port != 0) service.port = static_cast<std::uint16_t>(raw.port);
    return service;
}

inline std::vector<ServiceInfo> services_of(const char* host, Duration timeout) {
    const auto fill = [&](auto... room) {
        return freshwire_services(host, room..., timeout.count());
    };
    std::vector<ServiceInfo> all;
    for (const auto& raw : list_of(fill, sized<freshwire_service_info>()))
        all.push_back(service_of(raw));
    return all;
}

} // namespace detail

/// This user's services on this host.
inline std::vector<ServiceInfo> services() { return detail::services_of(nullptr, forever); }

/// Asks the name server at "HOST" or "HOST:PORT".
inline std::vector<ServiceInfo> services(const std::string& host, Duration timeout) {
    return detail::services_of(detail::c_string(host), timeout);
}

/// Checks a ticket, and gives its service's name and port.
inline ServiceInfo ticket_parse(const std::string& ticket) {
    return detail::service_of(detail::struct_of<freshwire_service_info>(freshwire_ticket_parse,
                                                                        detail::c_string(ticket)));
}

/// Writes a ticket to a file, which appears whole, and which only this user can read.
inline void ticket_save(const std::string& ticket, const std::string& path) {
    detail::check(freshwire_ticket_save(detail::c_string(ticket), detail::c_string(path)));
}

/// A ticket for the same service, reached at `address` alone: through a tunnel, say.
inline std::string ticket_via(const std::string& ticket, const std::string& address) {
    return detail::text_of(freshwire_ticket_via, detail::c_string(ticket),
                           detail::c_string(address));
}

/// Empty if it has none.
inline std::string ticket_token(const std::string& ticket) {
    return detail::text_of(freshwire_ticket_token, detail::c_string(ticket));
}

/// A ticket with another token, for a listener that has ListenOptions::check_token.
inline std::string ticket_with_token(const std::string& ticket, const std::string& token) {
    return detail::text_of(freshwire_ticket_with_token, detail::c_string(ticket),
                           detail::c_string(token));
}

FRESHWIRE_END_NAMESPACE
