// Members of a world. The argument is its hub's ticket.

#include "check.h"

#include <math.h>
#include <poll.h>

#define UNTIL(member, kind) until(member, FRESHWIRE_UPDATE_##kind)
#define TO(audience, ...)                                                                          \
    (freshwire_audience) { .kind = FRESHWIRE_AUDIENCE_##audience, __VA_ARGS__ }

static const char* hub;

static int is(const char* text, const char* expected) { return text && !strcmp(text, expected); }

static freshwire_update until(freshwire_member* member, uint32_t kind) {
    freshwire_update update = {.size = sizeof update};
    while (update.kind != kind) OK(freshwire_member_recv(member, &update, PATIENCE));
    return update;
}

static void settle(freshwire_member* member) {
    OK(freshwire_member_sync(member));
    UNTIL(member, SYNCED);
}

static freshwire_member* enter(const char* name, freshwire_join_options options) {
    freshwire_member* member;
    options.size = sizeof options;
    options.timeout_ns = PATIENCE;
    OK(freshwire_member_join(hub, name, &options, &member));
    UNTIL(member, SYNCED);
    return member;
}

static void leave(freshwire_member* member) {
    OK(freshwire_close(member, PATIENCE));
    OK(freshwire_free(member));
}

static freshwire_status say(freshwire_member* member, freshwire_audience to, const char* text) {
    return freshwire_member_send(member, to, "chat", text, strlen(text), PATIENCE);
}

static freshwire_object look_up(freshwire_member* member, const char* id) {
    freshwire_object object = {.size = sizeof object};
    OK(freshwire_member_get_object(member, id, &object));
    return object;
}

static void the_map_has_rooms_and_doors(freshwire_member* member) {
    freshwire_map* map;
    freshwire_room rooms[32] = {{.size = sizeof rooms[0]}};
    freshwire_door doors[32] = {{.size = sizeof doors[0]}};
    size_t count, reach, studio, found;
    uint32_t sees;
    OK(freshwire_member_map(member, &map));
    EXPECT(SHORT_BUFFER, freshwire_map_rooms(map, rooms, 1, &count));
    OK(freshwire_map_rooms(map, rooms, count, &count));
    OK(freshwire_map_room_named(map, "studio", &studio));
    CHECK(is(rooms[0].name, "lobby") && is(rooms[studio].name, "studio"));
    const float* spawn = rooms[studio].spawns;
    OK(freshwire_map_room_at(map, spawn[0], spawn[1], spawn[2], &found));
    CHECK(found == studio && rooms[studio].min[0] < spawn[0] && spawn[0] < rooms[studio].max[0]);
    EXPECT(NOT_FOUND, freshwire_map_room_at(map, 0, -99, 0, &found));
    EXPECT(NOT_FOUND, freshwire_map_room_named(map, "attic", &found));
    OK(freshwire_map_reach(map, &reach));
    OK(freshwire_map_doors(map, doors, 32, &count));
    OK(freshwire_map_sees(map, doors[0].between[0], doors[0].between[1], &sees));
    CHECK(reach == 2 && sees);
    OK(freshwire_map_sees(map, 0, studio, &sees));
    CHECK(!sees);
    OK(freshwire_free(map));
}

static void objects_move_and_change_hands(freshwire_member* ada, freshwire_member* bob) {
    OK(freshwire_member_put(ada, "torch", freshwire_place_carried(), "lit", 3));
    OK(freshwire_member_move_with(ada, freshwire_place_at(20, 1, 30), "old", 3));
    OK(freshwire_member_set_payload(ada, "waving", 6));
    OK(say(ada, TO(EVERYONE, ), "look"));
    UNTIL(bob, EVENT);
    freshwire_object seen = look_up(bob, "@ada");
    CHECK(seen.is_avatar && is(seen.owner, "ada") && is(seen.payload, "waving") && seen.room == 0);
    CHECK(look_up(bob, "torch").position[0] == 20);
    EXPECT(NOT_OWNER, freshwire_member_put(bob, "torch", freshwire_place_carried(), NULL, 0));

    freshwire_object objects[2] = {{.size = sizeof objects[0]}};
    size_t count;
    OK(freshwire_member_visible(bob, objects, 2, &count));
    CHECK(count == 2 && is(objects[0].owner, "ada") && is(objects[1].owner, "ada"));
    OK(freshwire_member_set_stays(ada, "torch", 1));
    OK(freshwire_member_hand_over(ada, "torch", "nobody"));
    freshwire_update refused = UNTIL(ada, REFUSED);
    CHECK(refused.refusal == FRESHWIRE_NOT_FOUND && strstr(refused.data, "nobody"));
    OK(freshwire_member_hand_over(ada, "torch", "bob"));
    CHECK(is(UNTIL(ada, REVOKED).object->id, "torch"));
    CHECK(UNTIL(bob, GRANTED).object->stays);
    OK(freshwire_member_remove(bob, "torch"));
    OK(freshwire_member_owned(bob, objects, 2, &count));
    CHECK(count == 1 && is(objects[0].id, "@bob"));

    OK(freshwire_member_move_to(ada, freshwire_place_in("studio")));
    CHECK(is(UNTIL(bob, LEFT).object->id, "@ada"));
    EXPECT(NOT_FOUND, freshwire_member_get_object(bob, "@ada", objects));
    OK(freshwire_member_move_to(ada, freshwire_place_in("lobby")));
    CHECK(is(UNTIL(bob, ENTERED).object->id, "@ada"));
}

static void events_reach_their_audience(freshwire_member* ada, freshwire_member* bob) {
    const char* both[] = {"ada", "bob"};
    OK(freshwire_member_join_group(bob, "red"));
    OK(freshwire_member_join_group(bob, "blue"));
    OK(freshwire_member_leave_group(bob, "blue"));
    settle(bob);
    OK(say(ada, TO(GROUP, .name = "blue"), "unheard"));
    OK(say(ada, TO(ROOM, .name = "studio"), "unheard"));
    OK(say(ada, TO(HUB, ), "unheard"));
    OK(say(ada, TO(GROUP, .name = "red"), "team"));
    OK(say(ada, TO(MEMBERS, .members = both, .member_count = 2), "us"));
    freshwire_update event = UNTIL(bob, EVENT);
    CHECK(is(event.sender, "ada") && is(event.topic, "chat") && is(event.data, "team"));
    CHECK(event.audience->kind == FRESHWIRE_AUDIENCE_GROUP && is(event.audience->name, "red"));
    event = UNTIL(bob, EVENT);
    CHECK(is(event.data, "us") && event.audience->kind == FRESHWIRE_AUDIENCE_MEMBERS);
    CHECK(is(event.audience->members[event.audience->member_count - 1], "bob"));

    freshwire_call* call;
    const void* reply;
    size_t len;
    OK(freshwire_member_command(ada, "bob", "ping", 4, &call, PATIENCE));
    freshwire_update asked = UNTIL(bob, COMMAND);
    CHECK(is(asked.sender, "ada") && is(asked.data, "ping"));
    OK(freshwire_command_reply(asked.command, "pong", 4, PATIENCE));
    OK(freshwire_call_wait(call, &reply, &len, PATIENCE));
    CHECK(holds_text(reply, len, "pong"));
    OK(freshwire_free(call));
    OK(freshwire_member_command(ada, "nobody", NULL, 0, &call, PATIENCE));
    EXPECT(COMMAND_NOT_RUN, freshwire_call_wait(call, NULL, NULL, PATIENCE));
    OK(freshwire_free(call));
}

// The events outgrow the first chunk of what is lent, so earlier ones must not move.
static void a_descriptor_wakes_a_loop_of_batches(freshwire_member* ada, freshwire_member* bob) {
    enum { EVENTS = 12 };
    freshwire_update batch[8] = {{.size = sizeof batch[0]}};
    freshwire_wait_set* set;
    struct pollfd watched = {.events = POLLIN};
    uint64_t token, words[500] = {0}, heard = 0;
    size_t count;
    OK(freshwire_wait_set_new(&set));
    OK(freshwire_wait_set_descriptor(set, &watched.fd));
    OK(freshwire_wait_set_insert(set, bob, 7));
    while (poll(&watched, 1, 0) == 1) freshwire_member_recv_batch(bob, batch, 8, &count, 0);

    for (; words[0] < EVENTS; words[0]++) {
        OK(freshwire_member_send(ada, TO(MEMBERS, .name = "bob"), "n", words, sizeof words,
                                 PATIENCE));
    }
    settle(ada);
    while (heard < EVENTS) {
        CHECK(poll(&watched, 1, 60000) == 1);
        OK(freshwire_wait_set_wait(set, &token, 1, &count, 0));
        CHECK(token == 7 && poll(&watched, 1, 0) == 1);
        freshwire_member_recv_batch(bob, batch, 8, &count, 0);
        for (freshwire_update* it = batch; it < batch + count; it++) {
            if (it->kind == FRESHWIRE_UPDATE_EVENT) CHECK(*(const uint64_t*)it->data == heard++);
        }
    }
    OK(freshwire_free(set));
}

static void a_file_arrives(freshwire_member* ada, freshwire_member* bob) {
    FILE* file = fopen("source", "w");
    CHECK(file && fputs("abc", file) >= 0 && fclose(file) == 0);
    uint64_t id;
    EXPECT(BAD_NAME, freshwire_member_send_file(ada, "bob", "../notes", "source", &id));
    EXPECT(SYSTEM, freshwire_member_send_file(ada, "bob", "notes", "absent", &id));
    OK(freshwire_member_send_file(ada, "bob", "unwanted", "source", NULL));
    OK(freshwire_member_cancel_file(bob, UNTIL(bob, FILE).transfer->id));
    CHECK(UNTIL(bob, FILE).transfer->state == FRESHWIRE_TRANSFER_FAILED);
    CHECK(strstr(UNTIL(ada, FILE).transfer->failure, "cancelled"));

    OK(freshwire_member_send_file(ada, "bob", "notes", "source", &id));
    const freshwire_transfer* transfer = UNTIL(bob, FILE).transfer;
    CHECK(transfer->id == id && transfer->state == FRESHWIRE_TRANSFER_OFFERED);
    CHECK(transfer->is_incoming && transfer->bytes == 3 && is(transfer->member, "ada"));
    OK(freshwire_member_accept_file(bob, id, "."));
    CHECK(UNTIL(ada, FILE).transfer->state == FRESHWIRE_TRANSFER_MOVING);
    while (transfer->state != FRESHWIRE_TRANSFER_DONE) transfer = UNTIL(bob, FILE).transfer;
    CHECK(!memcmp(transfer->sha256, "\xba\x78\x16\xbf", 4) && remove("notes") == 0);
}

static void a_stream_reaches_a_subscriber(freshwire_member* ada, freshwire_member* bob) {
    freshwire_writer* voice;
    freshwire_item item = {.size = sizeof item};
    OK(freshwire_open_stream(ada, "voice", 64, NULL, &voice));
    OK(freshwire_member_subscribe(bob, "ada", "voice"));
    freshwire_update stream = UNTIL(bob, STREAM);
    CHECK(is(stream.sender, "ada") && is(stream.topic, "voice"));
    OK(freshwire_keep(stream.reader));
    settle(bob);
    for (uint64_t time = 1; !item.frame; time++) {
        CHECK(time < 1000);
        OK(freshwire_writer_send(voice, "hum", 3, time, NULL, 0));
        freshwire_reader_recv(stream.reader, &item, FRESHWIRE_MILLISECONDS(50));
    }
    OK(freshwire_frame_data(item.frame, &item.data, &item.len));
    CHECK(holds_text(item.data, item.len, "hum"));
    OK(freshwire_free(item.frame));
    OK(freshwire_member_unsubscribe(bob, "ada", "voice"));
    freshwire_status status;
    while (!(status = freshwire_reader_recv(stream.reader, &item, PATIENCE))) {
        OK(freshwire_free(item.frame));
    }
    CHECK(status == FRESHWIRE_STREAM_FINISHED || status == FRESHWIRE_STREAM_ENDED);
    OK(freshwire_free(stream.reader));
    OK(freshwire_free(voice));
}

static void mistakes_are_refused(freshwire_member* ada) {
    EXPECT(BAD_PLACE, freshwire_member_move_to(ada, freshwire_place_at(NAN, 0, 0)));
    EXPECT(BAD_PLACE, freshwire_member_move_to(ada, freshwire_place_in(NULL)));
    EXPECT(BAD_PLACE, freshwire_member_watch(ada, NULL, 0));
    EXPECT(BAD_NAME, freshwire_member_put(ada, "@bob", freshwire_place_carried(), NULL, 0));
    EXPECT(BAD_ARGUMENT, freshwire_member_remove(ada, NULL));
    EXPECT(BAD_ARGUMENT, say(ada, (freshwire_audience){0}, "to whom?"));
    EXPECT(BAD_ARGUMENT, say(ada, TO(ROOM, ), "to which?"));
    EXPECT(BAD_HANDLE, send_text(ada, "a member is no channel"));
}

static void an_observer_joins_by_a_fallback_on_its_own_driver(void) {
    const char* rooms[] = {"studio"};
    freshwire_place studio = freshwire_place_in("studio");
    freshwire_options driven = {.size = sizeof driven};
    OK(freshwire_driver_new(&driven.driver));
    freshwire_join_options options = {.size = sizeof options,
                                      .options = &driven,
                                      .fallbacks = &hub,
                                      .fallback_count = 1,
                                      .path = FRESHWIRE_PATH_NETWORK,
                                      .timeout_ns = PATIENCE,
                                      .observer = 1};
    freshwire_member* eve;
    freshwire_member* painter = enter(
        "painter", (freshwire_join_options){.at = &studio, .payload = "hi", .payload_len = 2});
    OK(freshwire_member_start("absent", "eve", &options, &eve));
    EXPECT(DISCONNECTED, freshwire_member_watch(eve, rooms, 1));
    UNTIL(eve, CONNECTED);
    OK(freshwire_member_watch(eve, rooms, 1));
    CHECK(is(UNTIL(eve, ENTERED).object->payload, "hi"));
    leave(eve);
    leave(painter);
    OK(freshwire_free(driven.driver));
}

static void a_join_that_has_failed_is_no_mere_timeout(void) {
    freshwire_listen_options listen = {.size = sizeof listen, .network = "127.0.0.1:0"};
    freshwire_join_options hasty = {
        .size = sizeof hasty, .path = FRESHWIRE_PATH_NETWORK, .timeout_ns = 1};
    freshwire_options undriven = {.size = sizeof undriven};
    freshwire_update update = {.size = sizeof update};
    freshwire_listener* silent;
    freshwire_member* member;
    char ticket[TICKET_BYTES];
    OK(freshwire_driver_new(&undriven.driver));
    listen.options = &undriven;
    OK(freshwire_listener_bind("silent", &listen, &silent));
    OK(freshwire_ticket(silent, ticket, sizeof ticket, NULL));
    OK(freshwire_member_start(ticket, "hasty", &hasty, &member));
    EXPECT(NOT_FOUND, freshwire_member_recv(member, &update, PATIENCE));
    OK(freshwire_free(member));
    OK(freshwire_free(silent));
    OK(freshwire_free(undriven.driver));
}

static void an_invitation_admits_one_name(void) {
    freshwire_invite_options only = {.size = sizeof only, .name = "guest"};
    freshwire_join_options network = {
        .size = sizeof network, .path = FRESHWIRE_PATH_NETWORK, .timeout_ns = PATIENCE};
    freshwire_update update = {.size = sizeof update};
    freshwire_member *first, *second;
    freshwire_status status;
    char ticket[TICKET_BYTES];
    OK(freshwire_ticket_invite(hub, FRESHWIRE_SECONDS(3600), &only, ticket, sizeof ticket, NULL));
    EXPECT(BAD_TOKEN, freshwire_ticket_invite(ticket, PATIENCE, NULL, NULL, 0, NULL));
    EXPECT(BAD_TOKEN, freshwire_member_join(ticket, "other", &network, &first));
    OK(freshwire_member_join(ticket, "guest", &network, &first));
    OK(freshwire_member_join(ticket, "guest", &network, &second));
    while (!(status = freshwire_member_recv(first, &update, PATIENCE))) {}
    CHECK(status == FRESHWIRE_REPLACED);
    OK(freshwire_free(first));
    OK(freshwire_close(second, PATIENCE));
    while (!(status = freshwire_member_recv(second, &update, PATIENCE))) {}
    CHECK(status == FRESHWIRE_CLOSED);
    OK(freshwire_free(second));
}

int main(int count, char** arguments) {
    CHECK(count == 2);
    hub = arguments[1];
    freshwire_join_options network = {.path = FRESHWIRE_PATH_NETWORK};
    freshwire_member *ada = enter("ada", network), *bob = enter("bob", network);
    freshwire_stats stats = {.size = sizeof stats};
    OK(freshwire_get_stats(ada, 0, &stats));
    CHECK(stats.path == FRESHWIRE_PATH_NETWORK && stats.packets_sent > 0);
    the_map_has_rooms_and_doors(ada);
    objects_move_and_change_hands(ada, bob);
    events_reach_their_audience(ada, bob);
    a_descriptor_wakes_a_loop_of_batches(ada, bob);
    a_file_arrives(ada, bob);
    a_stream_reaches_a_subscriber(ada, bob);
    mistakes_are_refused(ada);
    leave(ada);
    leave(bob);
    an_observer_joins_by_a_fallback_on_its_own_driver();
    a_join_that_has_failed_is_no_mere_timeout();
    an_invitation_admits_one_name();
    OK(freshwire_shutdown());
}
