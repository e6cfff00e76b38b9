// One end of the round trip, as a C program would write it.

#include <freshwire.h>

// As in mod.rs.
enum { MESSAGE_BYTES = 76 };

static freshwire_listener* listener;
static freshwire_channel* channel;

freshwire_status pipe_open(const char* name, int leads, int64_t spin_ns) {
    freshwire_options options = {.size = sizeof options, .spin_ns = spin_ns};
    freshwire_listen_options listen = {.size = sizeof listen, .options = &options};
    freshwire_connect_options connect = {.size = sizeof connect, .options = &options};
    return leads ? freshwire_listener_bind(name, &listen, &listener)
                 : freshwire_channel_connect(name, &connect, &channel);
}

freshwire_status pipe_send(const void* bytes, size_t len) {
    return freshwire_send(channel, bytes, len, NULL, FRESHWIRE_FOREVER);
}

// The lead accepts at its first use, which is a receive.
freshwire_status pipe_recv(void* bytes, size_t len) {
    static freshwire_message message = {.size = sizeof message};
    freshwire_status status = FRESHWIRE_OK;
    if (!channel) {
        status = freshwire_listener_accept(listener, &channel, FRESHWIRE_FOREVER);
    }
    if (status == FRESHWIRE_OK) {
        status = freshwire_recv(channel, &message, FRESHWIRE_FOREVER);
    }
    if (status != FRESHWIRE_OK) {
        return status;
    }
    if (message.kind != FRESHWIRE_KIND_EVENT || message.len != len || len != MESSAGE_BYTES) {
        return FRESHWIRE_BAD_ARGUMENT;
    }
    memcpy(bytes, message.data, MESSAGE_BYTES);
    return FRESHWIRE_OK;
}

void pipe_close(void) {
    freshwire_free(channel);
    freshwire_free(listener);
    channel = NULL;
    listener = NULL;
}
