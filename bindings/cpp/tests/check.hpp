// A test runner small enough to add nothing to the time that these tests take to compile.
#pragma once

#include <freshwire.hpp>

#include <cstdio>
#include <cstdlib>

namespace fw = freshwire;
using namespace std::chrono_literals;

inline constexpr fw::Duration patience = 60s;

/// The ticket of a running hub.
inline std::string hub;

/// A test runs once with each path.
struct Test {
    const char* name;
    void (*run)(fw::Path);
};

inline std::vector<Test> tests;

#define TEST(name)                                                                                 \
    static void name(fw::Path);                                                                    \
    static const Test& name##_entry [[maybe_unused]] = tests.emplace_back(Test{#name, name});      \
    static void name([[maybe_unused]] fw::Path path)

inline void require(bool holds, const char* claim, const char* file, int line) {
    if (holds) return;
    std::fprintf(stderr, "%s:%d: %s\n", file, line, claim);
    std::_Exit(1);
}

#define CHECK(...) require(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

#define CHECK_THROWS(expected, ...)                                                                \
    try {                                                                                          \
        static_cast<void>(__VA_ARGS__);                                                            \
        require(false, "nothing was thrown", __FILE__, __LINE__);                                  \
    } catch (const fw::Error& error) {                                                             \
        require(error.status() == fw::Status::expected && *error.what(), error.what(), __FILE__,   \
                __LINE__);                                                                         \
    }

template <class Kind>
Kind next(fw::Channel& channel) {
    return std::get<Kind>(channel.try_recv(patience).value());
}

inline fw::ListenOptions on_loopback(const fw::Options& common = {}) {
    fw::ListenOptions options{common};
    options.network = "127.0.0.1:0";
    options.unreachable_after = 50s; // a loaded machine must add no notices
    return options;
}

inline fw::ConnectOptions by(fw::Path path, const fw::Options& common = {}) {
    fw::ConnectOptions options{common};
    options.path = path;
    options.timeout = patience;
    options.unreachable_after = 50s;
    return options;
}

struct Pair {
    fw::Channel client, server;
};

inline Pair connected(fw::Path path, const fw::Options& options = {}) {
    fw::Listener listener("pair", on_loopback(options));
    return {fw::Channel::connect(listener.ticket(), by(path, options)), listener.accept()};
}
