// What a receive gives. A message owns its bytes, and its times are as of the receive.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "command.hpp"
#include "key.hpp"
#include "reader.hpp"

FRESHWIRE_BEGIN_NAMESPACE

enum class CloseReason : std::uint32_t {
    by_peer = FRESHWIRE_CLOSE_BY_PEER,
    locally = FRESHWIRE_CLOSE_LOCALLY,
    peer_died = FRESHWIRE_CLOSE_PEER_DIED,
    timed_out = FRESHWIRE_CLOSE_TIMED_OUT,
    lagged = FRESHWIRE_CLOSE_LAGGED,
    aborted = FRESHWIRE_CLOSE_ABORTED,
    protocol = FRESHWIRE_CLOSE_PROTOCOL,
};

/// A key's newest value.
struct State {
    std::uint32_t lane;
    Priority priority;
    Key key;
    Payload data;
    Duration age;
    Duration remaining;     ///< What is left of its lifetime, or `forever`.
    std::uint64_t replaced; ///< How many earlier writes it replaced.
};

/// A key no longer has a value.
struct Removed {
    std::uint32_t lane;
    Priority priority;
    Key key;
    Duration age;
    std::uint64_t replaced;
};

/// A key's value has outlived its lifetime, and must not be acted on.
struct Stale {
    std::uint32_t lane;
    Key key;
    Duration age;
};

/// Its lane's state, as received so far, is what the sender had set when it sent this.
struct Event {
    std::uint32_t lane;
    Priority priority;
    Payload data;
    Duration age;
};

/// A unit that could have been lost, but was not.
struct Lossy {
    std::uint32_t lane;
    Priority priority;
    Payload data;
    Duration age;
    Duration remaining;
};

/// The peer closed a lane, and that lane's keys are gone.
struct LaneClosed {
    std::uint32_t lane;
    Priority priority;
    Duration age;
};

/// All the state that a publisher had when this side joined has been handed over.
struct Synced {};

/// The peer has fallen silent. Nothing is lost yet.
struct Unreachable {};

/// The peer has been heard again.
struct Reachable {};

/// A redialling channel has lost its connection, and the peer's keys.
struct Reset {
    CloseReason reason;
    std::string text;
};

/// Right after a Reset: one of this side's own events, which the peer may not have read.
struct Unacknowledged {
    std::uint32_t lane;
    Priority priority;
    Payload data;
};

/// A kind from a newer library than these headers. Ignore it.
struct Unknown {
    std::uint32_t kind;
};

/// Later releases may add kinds, so give a visitor a case for `auto&`. A Reader is a stream that
/// the peer has opened: move it out of the message to keep it.
using Message = std::variant<State, Removed, Stale, Event, Command, Lossy, LaneClosed, Reader,
                             Synced, Unreachable, Reachable, Reset, Unacknowledged, Unknown>;

namespace detail {

inline State state_of(const freshwire_message& raw) {
    return {raw.lane,
            Priority{raw.priority},
            Key(KeyView(raw.key)),
            Payload({raw.data, raw.len}),
            Duration{raw.age_ns},
            Duration{raw.remaining_ns},
            raw.replaced};
}

inline Message message_of(const freshwire_message& raw) {
    const Bytes data(raw.data, raw.len);
    const KeyView key(raw.key);
    const Duration age{raw.age_ns};
    const Priority priority{raw.priority};
    const CloseReason reason{raw.close_reason};
    switch (raw.kind) {
    case FRESHWIRE_KIND_STATE: return state_of(raw);
    case FRESHWIRE_KIND_REMOVED: return Removed{raw.lane, priority, Key(key), age, raw.replaced};
    case FRESHWIRE_KIND_STALE: return Stale{raw.lane, Key(key), age};
    case FRESHWIRE_KIND_EVENT: return Event{raw.lane, priority, Payload(data), age};
    case FRESHWIRE_KIND_COMMAND: return Command(raw);
    case FRESHWIRE_KIND_LOSSY:
        return Lossy{raw.lane, priority, Payload(data), age, Duration{raw.remaining_ns}};
    case FRESHWIRE_KIND_LANE_CLOSED: return LaneClosed{raw.lane, priority, age};
    case FRESHWIRE_KIND_STREAM: check(freshwire_keep(raw.reader)); return Reader(raw.reader);
    case FRESHWIRE_KIND_SYNCED: return Synced{};
    case FRESHWIRE_KIND_UNREACHABLE: return Unreachable{};
    case FRESHWIRE_KIND_REACHABLE: return Reachable{};
    case FRESHWIRE_KIND_RESET: return Reset{reason, std::string(data.text())};
    case FRESHWIRE_KIND_UNACKNOWLEDGED: return Unacknowledged{raw.lane, priority, Payload(data)};
    default: return Unknown{raw.kind};
    }
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
