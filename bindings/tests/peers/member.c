// A member for test_world.py, which says what it does. The argument is a ticket.

#include <freshwire.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 50, STEPS = 10, BATCH = 16 };

static void check(freshwire_status status) {
    if (status == FRESHWIRE_OK) return;
    fprintf(stderr, "%s\n", freshwire_last_error());
    exit(1);
}

static void walk(freshwire_member* member) {
    const freshwire_audience everyone = {.kind = FRESHWIRE_AUDIENCE_EVERYONE};
    for (uint8_t round = 0; round < ROUNDS; round++) {
        for (uint8_t step = 0; step < STEPS; step++) {
            const uint8_t payload[] = {round, step};
            check(freshwire_member_move_with(member, freshwire_place_at(10.0f + step, 1, 30),
                                             payload, 2));
        }
        check(freshwire_member_send(member, everyone, "round", &round, 1, FRESHWIRE_FOREVER));
    }
    check(freshwire_member_set_payload(member, "on", 2));
}

static void listen_to(freshwire_member* member, const char* avatar) {
    freshwire_update batch[BATCH] = {{.size = sizeof batch[0]}};
    uint8_t payload[2] = {0};
    float x = 0;
    for (int events = 0; events < ROUNDS;) {
        size_t count;
        check(freshwire_member_recv_batch(member, batch, BATCH, &count, FRESHWIRE_FOREVER));
        for (freshwire_update* it = batch; it < batch + count; it++) {
            if (it->object && !strcmp(it->object->id, avatar) && it->object->payload_len == 2) {
                memcpy(payload, it->object->payload, 2);
                x = it->object->position[0];
            } else if (it->kind == FRESHWIRE_UPDATE_EVENT) {
                printf("%s %d: %d.%d at %g\n", it->sender, *(const uint8_t*)it->data, payload[0],
                       payload[1], x);
                events++;
            }
        }
    }
}

int main(int count, char** arguments) {
    freshwire_join_options options = {.size = sizeof options,
                                      .path = FRESHWIRE_PATH_NETWORK,
                                      .timeout_ns = FRESHWIRE_SECONDS(60)};
    freshwire_update update = {.size = sizeof update};
    freshwire_member* member;
    if (count != 2) return 2;
    check(freshwire_member_join(arguments[1], "c", &options, &member));
    while (update.kind != FRESHWIRE_UPDATE_SYNCED) {
        check(freshwire_member_recv(member, &update, FRESHWIRE_FOREVER));
    }
    walk(member);
    puts("sent");
    fflush(stdout);
    getchar();
    listen_to(member, "@python");
    check(freshwire_close(member, FRESHWIRE_SECONDS(60)));
}
