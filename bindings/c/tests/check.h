// What the C tests share.

#ifndef CHECK_H
#define CHECK_H

#define _POSIX_C_SOURCE 200809L

#include <freshwire.h>
#include <stdio.h>
#include <stdlib.h>

// Long enough for a loaded machine; a test that passes never waits that long.
#define PATIENCE FRESHWIRE_SECONDS(60)
#define TICKET_BYTES 1024

#define CHECK(condition) check(!!(condition), #condition, __FILE__, __LINE__)
#define EXPECT(status, call) CHECK((call) == FRESHWIRE_##status)
#define OK(call) EXPECT(OK, call)
#define SAYS(words) CHECK(strstr(freshwire_last_error(), words) != NULL)

static inline void check(int holds, const char* what, const char* file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: %s\nlast error: %s\n", file, line, what, freshwire_last_error());
        abort();
    }
}

static inline int holds_text(const void* data, size_t len, const char* text) {
    return len == strlen(text) && memcmp(data, text, len) == 0;
}

static inline freshwire_status set_text(void* sender, const char* key, const char* text) {
    return freshwire_set(sender, freshwire_key_name(key), text, strlen(text), NULL);
}

static inline freshwire_status send_text(void* sender, const char* text) {
    return freshwire_send(sender, text, strlen(text), NULL, PATIENCE);
}

// The next message but for notices of silence, which a loaded machine can cause.
static inline freshwire_message next(void* receiver) {
    freshwire_message message = {.size = sizeof message};
    do {
        OK(freshwire_recv(receiver, &message, PATIENCE));
    } while (message.kind == FRESHWIRE_KIND_UNREACHABLE ||
             message.kind == FRESHWIRE_KIND_REACHABLE);
    return message;
}

// It must be of this kind and, unless that is null, hold `text`.
#define NEXT(receiver, kind, text)                                                                 \
    next_is(receiver, FRESHWIRE_KIND_##kind, text, __FILE__, __LINE__)

static inline freshwire_message next_is(void* receiver, uint32_t kind, const char* text,
                                        const char* file, int line) {
    freshwire_message message = next(receiver);
    check(message.kind == kind, "the message's kind", file, line);
    check(!text || holds_text(message.data, message.len, text), "the message's data", file, line);
    return message;
}

typedef struct {
    freshwire_channel* client;
    freshwire_channel* server;
} pair;

static inline pair join(uint32_t path, const freshwire_options* options) {
    freshwire_listen_options listen = {
        .size = sizeof listen, .options = options, .network = "127.0.0.1:0"};
    freshwire_connect_options connect = {
        .size = sizeof connect, .options = options, .path = path, .timeout_ns = PATIENCE};
    freshwire_listener* listener;
    char ticket[TICKET_BYTES];
    pair ends;
    OK(freshwire_listener_bind("pair", &listen, &listener));
    OK(freshwire_ticket(listener, ticket, sizeof ticket, NULL));
    OK(freshwire_channel_connect(ticket, &connect, &ends.client));
    OK(freshwire_listener_accept(listener, &ends.server, PATIENCE));
    OK(freshwire_free(listener));
    return ends;
}

static inline void part(pair ends) {
    OK(freshwire_free(ends.client));
    OK(freshwire_free(ends.server));
}

static inline void on_both_paths(void (*test)(pair)) {
    for (uint32_t path = FRESHWIRE_PATH_LOCAL; path <= FRESHWIRE_PATH_NETWORK; path++) {
        pair ends = join(path, NULL);
        freshwire_channel_info info = {.size = sizeof info};
        OK(freshwire_channel_get_info(ends.client, &info));
        CHECK(info.path == path && info.close_reason == FRESHWIRE_CLOSE_NONE);
        test(ends);
        part(ends);
    }
}

#endif
