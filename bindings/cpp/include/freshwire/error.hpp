// Status codes, and the exceptions that carry them.
#pragma once

#include <cstdint>
#include <freshwire.h>
#include <optional>
#include <stdexcept>
#include <string>

#include "namespace.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// Why a call failed; freshwire.h describes each. Later releases may add more.
enum class Status : std::int32_t {
    timed_out = FRESHWIRE_TIMED_OUT,
    full = FRESHWIRE_FULL,
    closed = FRESHWIRE_CLOSED,
    not_found = FRESHWIRE_NOT_FOUND,
    stale = FRESHWIRE_STALE,
    bad_handle = FRESHWIRE_BAD_HANDLE,
    bad_argument = FRESHWIRE_BAD_ARGUMENT,
    short_buffer = FRESHWIRE_SHORT_BUFFER,
    too_large = FRESHWIRE_TOO_LARGE,
    limit = FRESHWIRE_LIMIT,
    system = FRESHWIRE_SYSTEM,
    internal = FRESHWIRE_INTERNAL,
    in_use = FRESHWIRE_IN_USE,
    bad_ticket = FRESHWIRE_BAD_TICKET,
    wrong_type = FRESHWIRE_WRONG_TYPE,
    untrusted = FRESHWIRE_UNTRUSTED,
    refused = FRESHWIRE_REFUSED,
    busy = FRESHWIRE_BUSY,
    bad_identity = FRESHWIRE_BAD_IDENTITY,
    command_failed = FRESHWIRE_COMMAND_FAILED,
    command_not_run = FRESHWIRE_COMMAND_NOT_RUN,
    command_unknown = FRESHWIRE_COMMAND_UNKNOWN,
    stream_finished = FRESHWIRE_STREAM_FINISHED,
    stream_ended = FRESHWIRE_STREAM_ENDED,
    bad_sample = FRESHWIRE_BAD_SAMPLE,
    disconnected = FRESHWIRE_DISCONNECTED,
    bad_token = FRESHWIRE_BAD_TOKEN,
    bad_name = FRESHWIRE_BAD_NAME,
    bad_place = FRESHWIRE_BAD_PLACE,
    name_taken = FRESHWIRE_NAME_TAKEN,
    replaced = FRESHWIRE_REPLACED,
    not_owner = FRESHWIRE_NOT_OWNER,
    over_quota = FRESHWIRE_OVER_QUOTA,
    denied = FRESHWIRE_DENIED,
    isolated = FRESHWIRE_ISOLATED,
};

/// Any failure: a status to act on, and words to show.
class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& text) : std::runtime_error(text), status_(status) {}

    Status status() const noexcept { return status_; }

private:
    Status status_;
};

/// The channel, lane, listener, publisher, stream or member has ended.
class ClosedError : public Error {
public:
    using Error::Error;
};

namespace detail {

[[noreturn]] inline void fail(freshwire_status code) {
    const auto status = static_cast<Status>(code);
    if (status == Status::closed || status == Status::stream_finished ||
        status == Status::stream_ended) {
        throw ClosedError(status, freshwire_last_error());
    }
    throw Error(status, freshwire_last_error());
}

inline void check(freshwire_status status) {
    if (status != FRESHWIRE_OK) fail(status);
}

/// Like `check`, but `ordinary` is no failure, and gives false.
inline bool succeeded(freshwire_status status, freshwire_status ordinary) {
    if (status == ordinary) return false;
    check(status);
    return true;
}

/// A NUL would silently cut the text short.
inline const char* c_string(const std::string& text) {
    if (text.find('\0') != std::string::npos) {
        throw Error(Status::bad_argument,
                    "a name, address or other text contains a NUL; remove it");
    }
    return text.c_str();
}

inline const char* c_string_or_null(const std::string& text) {
    return text.empty() ? nullptr : c_string(text);
}

inline const char* optional_c_string(const std::optional<std::string>& text) {
    return text ? c_string(*text) : nullptr;
}

} // namespace detail

FRESHWIRE_END_NAMESPACE
