// The two ends of a command: the caller's Call and the handler's Command.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "bytes.hpp"
#include "options.hpp"

FRESHWIRE_BEGIN_NAMESPACE

/// A command ended with no reply: Status::command_failed, command_not_run or command_unknown.
class CommandError : public Error {
public:
    CommandError(Status status, const std::string& text, Payload data)
        : Error(status, text), data_(std::move(data)) {}

    /// What the handler gave to Command::fail.
    const Payload& data() const noexcept { return data_; }

private:
    Payload data_;
};

/// A command on its way. Destroying it cancels the command.
class [[nodiscard]] Call : public Handle {
public:
    explicit Call(freshwire_call* owned) noexcept : Handle(owned) {}

    /// Returns the reply or throws CommandError, by the command's deadline.
    Payload wait() { return try_wait(forever).value(); }

    std::optional<Payload> try_wait(Duration timeout = {}) {
        const void* data = nullptr;
        std::size_t size = 0;
        switch (const auto status = freshwire_call_wait(raw(), &data, &size, timeout.count())) {
        case FRESHWIRE_OK: return Payload({data, size});
        case FRESHWIRE_TIMED_OUT: return std::nullopt;
        case FRESHWIRE_COMMAND_FAILED:
        case FRESHWIRE_COMMAND_NOT_RUN:
        case FRESHWIRE_COMMAND_UNKNOWN:
            throw CommandError(Status{status}, freshwire_last_error(), Payload({data, size}));
        default: detail::fail(status);
        }
    }

    /// Gives up. `wait` then tells at once what became of the command.
    void cancel() { detail::check(freshwire_call_cancel(raw())); }

private:
    freshwire_call* raw() const noexcept { return raw_as<freshwire_call>(); }
};

/// A received command. If it is destroyed unanswered, the caller gets Status::command_unknown.
class Command : public Handle {
public:
    std::uint32_t lane;
    Priority priority;
    Payload data;
    Duration age; ///< As of the receive.

    explicit Command(const freshwire_message& message)
        : lane(message.lane), priority(Priority{message.priority}),
          data({message.data, message.len}), age(message.age_ns) {
        detail::check(freshwire_keep(message.command));
        reset(message.command);
    }

    void reply(Bytes answer = {}) {
        if (!try_reply(answer, forever)) detail::fail(FRESHWIRE_FULL);
    }

    void fail(Bytes error) {
        if (!try_fail(error, forever)) detail::fail(FRESHWIRE_FULL);
    }

    /// False if earlier replies leave no room. The command can then still be answered.
    [[nodiscard]] bool try_reply(Bytes answer = {}, Duration timeout = {}) {
        return answered(
            freshwire_command_reply(raw(), answer.data(), answer.size(), timeout.count()));
    }

    [[nodiscard]] bool try_fail(Bytes error, Duration timeout = {}) {
        return answered(freshwire_command_fail(raw(), error.data(), error.size(), timeout.count()));
    }

    /// Tells the caller that it was not run.
    void decline() {
        detail::check(freshwire_command_decline(static_cast<freshwire_command*>(release())));
    }

    /// Whether the caller has given up. A long task asks now and then.
    bool is_cancelled() const { return info().is_cancelled != 0; }
    Duration remaining() const { return Duration{info().remaining_ns}; }
    std::uint64_t id() const { return info().id; }

private:
    freshwire_command* raw() const noexcept { return raw_as<freshwire_command>(); }

    freshwire_command_info info() const {
        return detail::struct_of<freshwire_command_info>(freshwire_command_get_info, raw());
    }

    bool answered(freshwire_status status) {
        if (status != FRESHWIRE_FULL && status != FRESHWIRE_BAD_ARGUMENT) release();
        return detail::succeeded(status, FRESHWIRE_FULL);
    }
};

FRESHWIRE_END_NAMESPACE
