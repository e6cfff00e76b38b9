// Mistakes give a status, and lose nothing.

#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

static void refuses(void* handle) {
    freshwire_message message = {.size = sizeof message};
    freshwire_item item = {.size = sizeof item};
    freshwire_channel* channel;
    EXPECT(BAD_HANDLE, send_text(handle, "x"));
    EXPECT(BAD_HANDLE, set_text(handle, "k", "x"));
    EXPECT(BAD_HANDLE, freshwire_recv(handle, &message, 0));
    EXPECT(BAD_HANDLE, freshwire_flush(handle, 0));
    EXPECT(BAD_HANDLE, freshwire_close(handle, 0));
    EXPECT(BAD_HANDLE, freshwire_listener_accept(handle, &channel, 0));
    EXPECT(BAD_HANDLE, freshwire_call_wait(handle, NULL, NULL, 0));
    EXPECT(BAD_HANDLE, freshwire_reader_recv(handle, &item, 0));
    EXPECT(BAD_HANDLE, freshwire_writer_publish(handle, handle, 0, 1, NULL));
    EXPECT(BAD_HANDLE, freshwire_wait_set_insert(handle, handle, 0));
    EXPECT(BAD_HANDLE, freshwire_filter_reset(handle));
}

static void bad_handles(void) {
    CHECK(!strcmp(freshwire_last_error(), ""));
    refuses(NULL);
    SAYS("null");
    OK(freshwire_free(NULL));

    // The second pair takes the slots of the first.
    pair old = join(FRESHWIRE_PATH_LOCAL, NULL);
    part(old);
    pair ends = join(FRESHWIRE_PATH_LOCAL, NULL);
    refuses(old.client);
    SAYS("freed");
    EXPECT(BAD_HANDLE, freshwire_free(old.server));
    refuses(&ends);
    freshwire_wait_set* set;
    OK(freshwire_wait_set_new(&set));
    refuses(set);
    SAYS("is a wait set");
    OK(freshwire_free(set));
    OK(freshwire_free(ends.server));
    for (int bit = 0; bit < 64; bit++) {
        void* damaged = (void*)((uintptr_t)ends.client ^ (uintptr_t)1 << bit);
        refuses(damaged);
        EXPECT(BAD_HANDLE, freshwire_free(damaged));
    }
    OK(freshwire_free(ends.client));
}

static void bad_arguments(pair ends) {
    freshwire_message message = {0};
    freshwire_channel* channel;
    freshwire_lane* lane;
    OK(send_text(ends.client, "still here"));
    EXPECT(BAD_ARGUMENT, freshwire_recv(ends.server, &message, PATIENCE));
    SAYS("sizeof");
    EXPECT(BAD_ARGUMENT, freshwire_recv(ends.server, NULL, PATIENCE));
    message.size = sizeof message;
    EXPECT(BAD_ARGUMENT, freshwire_recv(ends.server, &message, -1));
    EXPECT(BAD_ARGUMENT, freshwire_recv_into(ends.server, &message, NULL, 64, PATIENCE));
    EXPECT(BAD_ARGUMENT, freshwire_send(ends.client, NULL, 1, NULL, 0));
    EXPECT(BAD_ARGUMENT, freshwire_send(ends.client, "x", (size_t)-1, NULL, 0));
    EXPECT(BAD_ARGUMENT, set_text(ends.client, "\xff", "x"));
    EXPECT(BAD_ARGUMENT, set_text(ends.client, NULL, "x"));
    EXPECT(BAD_ARGUMENT, freshwire_open_lane(ends.client, 1, 5, &lane));
    EXPECT(BAD_ARGUMENT, freshwire_channel_connect(NULL, NULL, &channel));
    EXPECT(BAD_ARGUMENT, freshwire_channel_connect("x", NULL, NULL));
    freshwire_options options = {.size = sizeof options, .dscp = 64};
    freshwire_connect_options connect = {.size = sizeof connect, .options = &options};
    EXPECT(BAD_ARGUMENT, freshwire_channel_connect("x", &connect, &channel));
    SAYS("dscp");
    NEXT(ends.server, EVENT, "still here");
    OK(freshwire_send(ends.client, NULL, 0, NULL, 0));
    NEXT(ends.server, EVENT, "");
}

static void a_short_buffer_keeps_the_message(pair ends) {
    freshwire_message message = {.size = sizeof message};
    char buffer[9];
    OK(set_text(ends.client, "pose", "value"));
    OK(send_text(ends.client, "behind"));
    EXPECT(SHORT_BUFFER, freshwire_recv_into(ends.server, &message, NULL, 0, PATIENCE));
    EXPECT(SHORT_BUFFER, freshwire_recv_into(ends.server, &message, buffer, 8, 0));
    OK(freshwire_recv_into(ends.server, &message, buffer, message.len, 0));
    NEXT(ends.server, EVENT, "behind");
    CHECK(message.data == buffer && holds_text(buffer, message.len, "value"));
    CHECK(freshwire_key_is(message.key, "pose"));
}

// The heap puts guards right behind the older structs.
static void older_and_newer_structs(pair ends) {
    size_t old_size = offsetof(freshwire_message, key), count;
    char* older = calloc(2, old_size);
    size_t* old_options = calloc(1, offsetof(freshwire_send_options, age_ns));
    memcpy(older, &old_size, sizeof old_size);
    *old_options = offsetof(freshwire_send_options, age_ns);
    OK(freshwire_send(ends.client, "one", 3, (void*)old_options, 0));
    OK(send_text(ends.client, "two"));
    OK(freshwire_flush(ends.client, PATIENCE));
    OK(freshwire_recv_batch(ends.server, (void*)older, 2, &count, PATIENCE));
    freshwire_message second;
    memcpy(&second, older + old_size, old_size);
    CHECK(count == 2 && second.size == old_size && holds_text(second.data, second.len, "two"));
    free(older);
    free(old_options);

    struct {
        freshwire_send_options known;
        uint64_t later;
    } options = {{.size = sizeof options}, 1};
    struct {
        freshwire_message known;
        uint64_t later;
    } message = {{.size = sizeof message}, 1};
    EXPECT(BAD_ARGUMENT, freshwire_send(ends.client, "new", 3, &options.known, 0));
    options.later = 0;
    OK(freshwire_send(ends.client, "new", 3, &options.known, 0));
    OK(freshwire_recv(ends.server, &message.known, PATIENCE));
    CHECK(message.known.len == 3 && message.known.size == sizeof message && message.later == 0);
}

// The child starts no thread, which the sanitizer does not support after a fork.
static void a_child_has_no_old_handles(pair ends) {
    pid_t child = fork();
    if (child == 0) {
        refuses(ends.client);
        SAYS("forked");
        freshwire_wait_set* set;
        OK(freshwire_wait_set_new(&set));
        OK(freshwire_free(set));
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    OK(send_text(ends.client, "unharmed"));
    NEXT(ends.server, EVENT, "unharmed");
}

int main(void) {
    bad_handles();
    on_both_paths(bad_arguments);
    on_both_paths(a_short_buffer_keeps_the_message);
    on_both_paths(older_and_newer_structs);

    // With no thread at the fork, none can hold the sanitizer's allocator.
    pair ends = join(FRESHWIRE_PATH_LOCAL, NULL);
    OK(freshwire_shutdown());
    a_child_has_no_old_handles(ends);
    part(ends);
}
