// The C peer. test_interop.py describes the script that every peer follows.

#include <freshwire.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PATIENCE FRESHWIRE_SECONDS(60)

enum { ROUNDS = 50, STEPS = 10, FRAME_BYTES = 100000 };

static void check(freshwire_status status) {
    if (status == FRESHWIRE_OK) return;
    fprintf(stderr, "peer: %s\n", freshwire_last_error());
    exit(1);
}

static void set_text(freshwire_channel *channel, freshwire_key key, const char *text) {
    check(freshwire_set(channel, key, text, strlen(text), NULL));
}

static freshwire_writer *send_script(freshwire_channel *channel) {
    const freshwire_key x = freshwire_key_name("x"), seven = freshwire_key_number(7);
    char text[32];
    for (int round = 0; round < ROUNDS; round++) {
        for (int step = 0; step < STEPS; step++) {
            snprintf(text, sizeof text, "%d.%d", round, step);
            set_text(channel, x, text);
        }
        snprintf(text, sizeof text, "%d", round);
        set_text(channel, seven, text);
        check(freshwire_send(channel, text, strlen(text), NULL, PATIENCE));
    }
    set_text(channel, x, "last");
    check(freshwire_remove(channel, seven));

    static unsigned char ramp[FRAME_BYTES];
    for (size_t index = 0; index < FRAME_BYTES; index++) ramp[index] = (unsigned char)(index % 251);
    const freshwire_frame_options options = {
        .size = sizeof options, .metadata = "ramp", .metadata_len = 4};
    freshwire_writer *camera;
    check(freshwire_open_stream(channel, "camera", FRAME_BYTES, NULL, &camera));
    check(freshwire_writer_send(camera, ramp, sizeof ramp, 42, &options, PATIENCE));
    return camera;
}

static void print_keyed(const char *kind, const freshwire_message *message) {
    const freshwire_key key = message->key;
    if (key.name) {
        printf("%s %.*s", kind, (int)key.name_len, key.name);
    } else {
        printf("%s %" PRIu64, kind, key.number);
    }
    printf(" %.*s\n", (int)message->len, message->len ? (const char *)message->data : "");
}

static void print_frame(freshwire_reader *reader) {
    freshwire_item item = {.size = sizeof item};
    check(freshwire_reader_recv(reader, &item, PATIENCE));
    uint64_t sum = 0;
    for (size_t index = 0; index < item.len; index++) sum += ((const uint8_t *)item.data)[index];
    printf("frame %" PRIu64 " %.*s %zu %" PRIu64 "\n", item.time, (int)item.metadata_len,
           (const char *)item.metadata, item.len, sum);
    check(freshwire_free(item.frame));
}

static freshwire_command *print_received(freshwire_channel *channel) {
    freshwire_command *command = NULL;
    for (int has_frame = 0; !command || !has_frame;) {
        freshwire_message message = {.size = sizeof message};
        check(freshwire_recv(channel, &message, PATIENCE));
        const char *text = message.data;
        switch (message.kind) {
        case FRESHWIRE_KIND_STATE: print_keyed("state", &message); break;
        case FRESHWIRE_KIND_REMOVED: print_keyed("removed", &message); break;
        case FRESHWIRE_KIND_EVENT: printf("event %.*s\n", (int)message.len, text); break;
        case FRESHWIRE_KIND_COMMAND:
            printf("command %.*s\n", (int)message.len, text);
            command = message.command;
            check(freshwire_keep(command));
            break;
        case FRESHWIRE_KIND_STREAM:
            print_frame(message.reader);
            has_frame = 1;
            break;
        }
    }
    return command;
}

static void converse(freshwire_channel *channel) {
    freshwire_channel_info info = {.size = sizeof info};
    check(freshwire_channel_get_info(channel, &info));
    printf("path %s\n", info.path == FRESHWIRE_PATH_LOCAL ? "local" : "network");

    const char *ping = "ping from c", *pong = "pong from c";
    freshwire_writer *camera = send_script(channel);
    freshwire_call *call;
    check(freshwire_send_command(channel, ping, strlen(ping), NULL, &call, PATIENCE));
    check(freshwire_flush(channel, PATIENCE));
    puts("sent");
    getchar();

    const void *reply;
    size_t len;
    check(freshwire_command_reply(print_received(channel), pong, strlen(pong), PATIENCE));
    check(freshwire_call_wait(call, &reply, &len, FRESHWIRE_FOREVER));
    printf("reply %.*s\n", (int)len, (const char *)reply);
    check(freshwire_free(call));
    check(freshwire_free(camera));
}

static void dial(const char *ticket, const char *path) {
    const freshwire_connect_options options = {
        .size = sizeof options,
        .timeout_ns = PATIENCE,
        .path = strcmp(path, "local") == 0 ? FRESHWIRE_PATH_LOCAL : FRESHWIRE_PATH_NETWORK,
    };
    freshwire_channel *channel;
    check(freshwire_channel_connect(ticket, &options, &channel));
    converse(channel);
    check(freshwire_close(channel, PATIENCE));
    check(freshwire_free(channel));
}

static void serve(void) {
    const freshwire_listen_options options = {.size = sizeof options, .network = "127.0.0.1:0"};
    freshwire_listener *listener;
    freshwire_channel *channel;
    char ticket[1024];
    check(freshwire_listener_bind("interop", &options, &listener));
    check(freshwire_ticket(listener, ticket, sizeof ticket, NULL));
    puts(ticket);
    check(freshwire_listener_accept(listener, &channel, PATIENCE));
    converse(channel);
    freshwire_message message = {.size = sizeof message};
    while (freshwire_recv(channel, &message, PATIENCE) == FRESHWIRE_OK) {}
    check(freshwire_free(channel));
    check(freshwire_free(listener));
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 3) {
        dial(argv[1], argv[2]);
    } else {
        serve();
    }
}
