// Settings. A field that is zero or empty takes its default, which freshwire.h gives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resources.hpp"

FRESHWIRE_BEGIN_NAMESPACE

enum class Priority : std::uint32_t {
    urgent = FRESHWIRE_PRIORITY_URGENT,
    high = FRESHWIRE_PRIORITY_HIGH,
    normal = FRESHWIRE_PRIORITY_NORMAL,
    bulk = FRESHWIRE_PRIORITY_BULK,
};

enum class Path : std::uint32_t { local = FRESHWIRE_PATH_LOCAL, network = FRESHWIRE_PATH_NETWORK };

/// The times that go with a message.
struct SendOptions {
    std::optional<Duration> lifetime{}; ///< It is never handed over later than this from now.
    Duration age{};                     ///< How old the data is already.
};

/// As in `channel.set("speed", bytes, lifetime(200ms))`.
inline SendOptions lifetime(Duration duration) noexcept { return {duration}; }

/// The settings of one end of a channel. Each end states its limits, and the lesser holds.
struct Options {
    std::size_t max_message_bytes = 0;
    std::size_t max_keys = 0;
    std::size_t max_state_bytes = 0;
    std::size_t max_lanes = 0;
    std::size_t max_events = 0;
    std::size_t max_event_bytes = 0;
    std::optional<Duration> max_backlog{};
    Duration spin{};
    std::optional<Duration> unreachable_after{};
    std::optional<Duration> closed_after{};
    std::optional<Duration> fixed_gap{};
    std::optional<Duration> delay_target{};
    std::uint64_t max_rate = 0; ///< In bits a second.
    std::uint32_t dscp = 0;
    std::uint32_t thread_priority = 0;
    const Driver* driver = nullptr;
    std::string authorities_pem{};
    std::size_t max_streams = 0;
    std::size_t max_stream_bytes = 0;
    const Memory* stream_memory = nullptr;
};

struct ConnectOptions : Options {
    std::string service_type{};        ///< Insists on a service of this type.
    std::optional<Duration> timeout{}; ///< How long to wait for the listener: 5 s.
    std::optional<Path> path{};        ///< Takes this path or fails.
    bool redial = false;               ///< Connects again whenever the connection ends.
    std::optional<std::vector<std::uint32_t>> lanes{}; ///< Asks a publisher for these only.
    std::optional<std::vector<std::string>> streams{}; ///< Likewise.
};

struct ListenOptions : Options {
    std::string service_type{};           ///< A client that asks for another is refused.
    std::string network{};                ///< Also listens on this UDP address, such as "[::]:0".
    std::string identity_file{};          ///< Keeps the ticket the same across restarts.
    std::vector<std::string> advertise{}; ///< Addresses for the ticket, in place of the bound one.
    std::size_t max_peers = 0;
    bool any_user = false;  ///< Lets other users of this host connect.
    bool is_public = false; ///< Lets in anyone who can reach the port.
    std::string certificate_pem{};
    std::string key_pem{};
    /// Says whether a network client gets in; an exception means no. It runs on the driver's
    /// thread, must be quick, and must not call the library.
    std::function<bool(std::string_view token)> check_token{};
};

namespace detail {

/// The handle of an optional argument. One that was moved from must not pass for none.
template <class Raw>
Raw* handle_or_null(const Handle* object) {
    if (object && !*object) throw Error(Status::bad_handle, "an option names a moved-from object");
    return object ? static_cast<Raw*>(object->native_handle()) : nullptr;
}

/// Its `data()` is never null, even for no texts.
inline std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
    std::vector<const char*> pointers;
    for (const std::string& text : texts) pointers.push_back(c_string(text));
    pointers.push_back(nullptr);
    return pointers;
}

inline freshwire_send_options to_c(const SendOptions& options) noexcept {
    auto raw = sized<freshwire_send_options>();
    raw.lifetime_ns = options.lifetime.value_or(forever).count();
    raw.age_ns = options.age.count();
    return raw;
}

inline freshwire_options to_c(const Options& options) {
    auto raw = sized<freshwire_options>();
    raw.max_message_bytes = options.max_message_bytes;
    raw.max_keys = options.max_keys;
    raw.max_state_bytes = options.max_state_bytes;
    raw.max_lanes = options.max_lanes;
    raw.max_events = options.max_events;
    raw.max_event_bytes = options.max_event_bytes;
    raw.max_backlog_ns = or_default(options.max_backlog);
    raw.spin_ns = options.spin.count();
    raw.unreachable_after_ns = or_default(options.unreachable_after);
    raw.closed_after_ns = or_default(options.closed_after);
    raw.fixed_gap_ns = or_default(options.fixed_gap);
    raw.delay_target_ns = or_default(options.delay_target);
    raw.max_rate = options.max_rate;
    raw.dscp = options.dscp;
    raw.thread_priority = options.thread_priority;
    raw.driver = handle_or_null<freshwire_driver>(options.driver);
    raw.authorities_pem = c_string_or_null(options.authorities_pem);
    raw.max_streams = options.max_streams;
    raw.max_stream_bytes = options.max_stream_bytes;
    raw.stream_memory = handle_or_null<freshwire_memory>(options.stream_memory);
    return raw;
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
