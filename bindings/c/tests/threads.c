// Handles shared between threads, and freed or closed under a call that waits.

#include "check.h"

#include <pthread.h>
#include <time.h>

enum { SENDERS = 3, EVENTS = 2000 };

typedef struct {
    freshwire_status (*call)(void*);
    void* handle;
    freshwire_status status;
    pthread_t thread;
} task;

static void* run(void* argument) {
    task* self = argument;
    self->status = self->call(self->handle);
    return NULL;
}

// The pause makes it likely that the call is inside. The outcome is the same if it is not.
static void start(task* self) {
    CHECK(pthread_create(&self->thread, NULL, run, self) == 0);
    nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

static freshwire_status finish(task* self) {
    CHECK(pthread_join(self->thread, NULL) == 0);
    return self->status;
}

static freshwire_status receive(void* receiver) {
    freshwire_message message = {.size = sizeof message};
    return freshwire_recv(receiver, &message, PATIENCE);
}

static freshwire_status flood(void* sender) {
    freshwire_status status;
    while ((status = send_text(sender, "more")) == FRESHWIRE_OK) {}
    return status;
}

static freshwire_status accept_peer(void* listener) {
    freshwire_channel* channel;
    return freshwire_listener_accept(listener, &channel, PATIENCE);
}

static freshwire_status wait_for_members(void* set) {
    uint64_t token;
    size_t count;
    return freshwire_wait_set_wait(set, &token, 1, &count, PATIENCE);
}

static freshwire_status drive(void* driver) { return freshwire_driver_run_for(driver, PATIENCE); }

static void free_under(freshwire_status (*call)(void*), void* handle) {
    task waiter = {.call = call, .handle = handle};
    start(&waiter);
    OK(freshwire_free(handle));
    EXPECT(BAD_HANDLE, finish(&waiter));
}

static void a_free_ends_every_wait(void) {
    freshwire_options tight = {.size = sizeof tight, .max_events = 4};
    pair ends = join(FRESHWIRE_PATH_LOCAL, &tight);
    freshwire_lane* keeps_open;
    freshwire_listener* listener;
    freshwire_publisher* publisher;
    freshwire_wait_set* set;
    freshwire_driver* driver;
    OK(freshwire_open_lane(ends.client, 1, FRESHWIRE_PRIORITY_DEFAULT, &keeps_open));
    free_under(receive, ends.client);
    free_under(flood, keeps_open);
    OK(freshwire_free(ends.server));
    OK(freshwire_listener_bind("name", NULL, &listener));
    free_under(accept_peer, listener);
    OK(freshwire_publisher_bind("name", NULL, &publisher));
    free_under(receive, publisher);
    OK(freshwire_wait_set_new(&set));
    free_under(wait_for_members, set);
    OK(freshwire_driver_new(&driver));
    free_under(drive, driver);
}

static void an_abort_ends_both_sides(pair ends) {
    task receiver = {.call = receive, .handle = ends.client};
    task sender = {.call = flood, .handle = ends.client};
    start(&receiver);
    start(&sender);
    OK(set_text(ends.client, "state", "gets past both"));
    OK(freshwire_abort(ends.client, "enough"));
    EXPECT(CLOSED, finish(&receiver));
    EXPECT(CLOSED, finish(&sender));
}

static freshwire_status count_up(void* sender) {
    freshwire_status status = FRESHWIRE_OK;
    for (uint32_t number = 1; number <= EVENTS && status == FRESHWIRE_OK; number++) {
        status = freshwire_send(sender, &number, sizeof number, NULL, PATIENCE);
    }
    return status;
}

static void senders_take_turns(pair ends) {
    task senders[SENDERS];
    for (int index = 0; index < SENDERS; index++) {
        senders[index] = (task){.call = count_up, .handle = ends.client};
        CHECK(pthread_create(&senders[index].thread, NULL, run, &senders[index]) == 0);
    }
    int seen[EVENTS + 1] = {SENDERS};
    for (int count = 0; count < SENDERS * EVENTS; count++) {
        uint32_t number;
        memcpy(&number, NEXT(ends.server, EVENT, NULL).data, sizeof number);
        CHECK(number >= 1 && number <= EVENTS && ++seen[number] <= seen[number - 1]);
    }
    for (int index = 0; index < SENDERS; index++) {
        OK(finish(&senders[index]));
    }
}

int main(void) {
    a_free_ends_every_wait();
    on_both_paths(an_abort_ends_both_sides);
    on_both_paths(senders_take_turns);
    OK(freshwire_shutdown());
}
