// A one-axis arm with a dead-man switch. It moves at the operator's velocity, and brakes when that
// is not refreshed within its lifetime. drive_arm.py is the operator.

#include <freshwire.h>

#include <stdio.h>
#include <stdlib.h>

#define TICK FRESHWIRE_MILLISECONDS(5)

typedef struct {
    float position, velocity; // in metres, and metres a second
    int dead_man_stops;
} Arm;

static void check(freshwire_status status) {
    if (status == FRESHWIRE_OK) return;
    fprintf(stderr, "arm: %s\n", freshwire_last_error());
    exit(1);
}

static void report(const Arm *arm, freshwire_command *command) {
    const float values[] = {arm->position, arm->velocity};
    unsigned char bytes[sizeof values];
    check(freshwire_vector_encode(values, 2, bytes, sizeof bytes));
    freshwire_command_reply(command, bytes, sizeof bytes, 0); // the loop never waits for a reader
}

static void handle(Arm *arm, const freshwire_message *message) {
    const int is_velocity = freshwire_key_is(message->key, "velocity");
    if (message->kind == FRESHWIRE_KIND_COMMAND) {
        report(arm, message->command);
    } else if (is_velocity && message->kind == FRESHWIRE_KIND_STATE) {
        // Decoding refuses a wrong size and a NaN. A value that never expires is refused too.
        const freshwire_status decoded =
            freshwire_vector_decode(message->data, message->len, &arm->velocity, 1);
        if (decoded != FRESHWIRE_OK || message->remaining_ns == FRESHWIRE_FOREVER)
            arm->velocity = 0;
    } else if (is_velocity) { // stale, or removed
        arm->velocity = 0;
        arm->dead_man_stops += message->kind == FRESHWIRE_KIND_STALE;
        printf("no word from the operator: braking at %.3f m\n", arm->position);
    } else if (message->kind == FRESHWIRE_KIND_LANE_CLOSED) { // its keys are gone, with no notice
        arm->velocity = 0;
    }
}

// With an address as its argument, such as [::]:7400, it also listens on the network.
int main(int argc, char **argv) {
    const freshwire_listen_options options = {
        .size = sizeof options, .service_type = "arm/1", .network = argc > 1 ? argv[1] : NULL};
    freshwire_listener *listener;
    freshwire_channel *channel;
    char ticket[1024];
    check(freshwire_listener_bind("example-arm", &options, &listener));
    check(freshwire_ticket(listener, ticket, sizeof ticket, NULL));
    fprintf(stderr, "waiting at %s\n", ticket);
    check(freshwire_listener_accept(listener, &channel, FRESHWIRE_FOREVER));

    Arm arm = {0};
    freshwire_status status;
    int64_t before = freshwire_now();
    do {
        freshwire_message message = {.size = sizeof message};
        status = freshwire_recv(channel, &message, TICK);
        const int64_t now = freshwire_now();
        arm.position += arm.velocity * (float)(now - before) / 1e9f;
        before = now;
        if (status == FRESHWIRE_OK) handle(&arm, &message);
    } while (status == FRESHWIRE_OK || status == FRESHWIRE_TIMED_OUT);

    // No stale notice follows the end of a channel, so a real arm brakes here too.
    if (status != FRESHWIRE_CLOSED) check(status);
    freshwire_free(channel);
    freshwire_free(listener);
    return arm.position > 0 && arm.velocity == 0 && arm.dead_man_stops > 0 ? 0 : 1;
}
