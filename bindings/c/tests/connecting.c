// Tickets, refusals, redialling, wait sets and a caller's driver.

#include "check.h"

#include <poll.h>

static uint32_t is_password(void* password, const char* token) {
    return strcmp(password, token) == 0;
}

static void tickets_admit_and_refuse(void) {
    freshwire_listen_options listen = {.size = sizeof listen,
                                       .network = "127.0.0.1:0",
                                       .service_type = "arm/2",
                                       .check_token = is_password,
                                       .check_token_context = "sesame"};
    freshwire_connect_options connect = {
        .size = sizeof connect, .path = FRESHWIRE_PATH_NETWORK, .timeout_ns = PATIENCE};
    freshwire_listener *listener, *second;
    freshwire_channel* channel;
    char ticket[TICKET_BYTES], own[TICKET_BYTES], address[32];
    size_t needed, count;
    OK(freshwire_listener_bind("arm", &listen, &listener));
    EXPECT(IN_USE, freshwire_listener_bind("arm", NULL, &second));
    EXPECT(SHORT_BUFFER, freshwire_ticket(listener, NULL, 0, &needed));
    OK(freshwire_ticket(listener, ticket, needed, NULL));
    CHECK(strlen(ticket) + 1 == needed);

    freshwire_service_info parsed = {.size = sizeof parsed}, listed = {.size = sizeof listed};
    OK(freshwire_ticket_parse(ticket, &parsed));
    OK(freshwire_services(NULL, &listed, 1, &count, 0));
    CHECK(count == 1 && !strcmp(parsed.name, "arm") && !strcmp(listed.service_type, "arm/2"));
    CHECK(parsed.port != 0 && parsed.port == listed.port);

    OK(freshwire_ticket_with_token(ticket, "wrong", own, sizeof own, NULL));
    EXPECT(REFUSED, freshwire_channel_connect(own, &connect, &channel));
    OK(freshwire_ticket_with_token(ticket, "sesame", own, sizeof own, NULL));
    OK(freshwire_ticket_token(own, address, sizeof address, NULL));
    CHECK(!strcmp(address, "sesame"));
    snprintf(address, sizeof address, "127.0.0.1:%u", parsed.port);
    OK(freshwire_ticket_via(own, address, ticket, sizeof ticket, NULL));
    OK(freshwire_channel_connect(ticket, &connect, &channel));
    OK(freshwire_free(channel));
    connect.service_type = "arm/1";
    EXPECT(WRONG_TYPE, freshwire_channel_connect(ticket, &connect, &channel));
    EXPECT(BAD_TICKET, freshwire_ticket_parse("arm", &parsed));

    OK(freshwire_ticket_save(ticket, "ticket"));
    FILE* saved = fopen("ticket", "r");
    CHECK(saved && fscanf(saved, "%1023s", own) == 1 && !fclose(saved) && !strcmp(own, ticket));
    EXPECT(SYSTEM, freshwire_ticket_save(ticket, "absent/ticket"));
    SAYS("absent/ticket");

    connect = (freshwire_connect_options){.size = sizeof connect, .timeout_ns = FRESHWIRE_FOREVER};
    OK(freshwire_channel_try_connect("arm", &connect, &channel));
    OK(freshwire_free(channel));
    OK(freshwire_free(listener));
    EXPECT(NOT_FOUND, freshwire_channel_try_connect("arm", &connect, &channel));
}

static void a_redialling_channel_tells_what_was_not_read(void) {
    freshwire_connect_options redial = {.size = sizeof redial, .redial = 1, .timeout_ns = PATIENCE};
    freshwire_listener* listener;
    pair ends;
    OK(freshwire_listener_bind("hub", NULL, &listener));
    OK(freshwire_channel_connect("hub", &redial, &ends.client));
    OK(freshwire_listener_accept(listener, &ends.server, PATIENCE));
    OK(set_text(ends.client, "pose", "here"));
    OK(send_text(ends.client, "unread"));
    OK(freshwire_abort(ends.server, "restarting"));
    OK(freshwire_free(ends.server));
    CHECK(NEXT(ends.client, RESET, NULL).close_reason == FRESHWIRE_CLOSE_ABORTED);
    NEXT(ends.client, UNACKNOWLEDGED, "unread");
    OK(freshwire_listener_accept(listener, &ends.server, PATIENCE));
    NEXT(ends.server, STATE, "here");
    part(ends);
    OK(freshwire_free(listener));
}

static void a_wait_set_has_a_descriptor(void) {
    pair ends = join(FRESHWIRE_PATH_LOCAL, NULL);
    freshwire_message message = {.size = sizeof message};
    freshwire_wait_set* set;
    struct pollfd watched = {.events = POLLIN};
    uint64_t tokens[2];
    size_t count;
    OK(freshwire_wait_set_new(&set));
    OK(freshwire_wait_set_descriptor(set, &watched.fd));
    OK(freshwire_wait_set_insert(set, ends.client, 1));
    OK(freshwire_wait_set_insert(set, ends.server, UINT64_MAX));
    OK(freshwire_wait_set_wait(set, &tokens[0], 1, &count, 0));
    OK(freshwire_wait_set_wait(set, &tokens[1], 1, &count, 0));
    CHECK(count == 1 && tokens[0] == 1 && tokens[1] == UINT64_MAX);

    OK(freshwire_wait_set_remove(set, ends.client));
    do {
        EXPECT(TIMED_OUT, freshwire_recv(ends.server, &message, 0));
    } while (poll(&watched, 1, 0) == 1);
    OK(send_text(ends.client, "wake"));
    CHECK(poll(&watched, 1, 60000) == 1);
    OK(freshwire_wait_set_wait(set, tokens, 2, &count, 0));
    CHECK(count == 1 && tokens[0] == UINT64_MAX);
    OK(freshwire_free(set));
    NEXT(ends.server, EVENT, "wake");
    part(ends);
}

static void a_callers_driver_serves_channels(void) {
    freshwire_options options = {.size = sizeof options};
    OK(freshwire_driver_new(&options.driver));
    pair ends = join(FRESHWIRE_PATH_NETWORK, &options);
    OK(send_text(ends.client, "driven"));
    freshwire_stats before = {.size = sizeof before}, after = before;
    OK(freshwire_get_stats(ends.server, 0, &before));
    while (after.packets_received <= before.packets_received) {
        OK(freshwire_driver_run_for(options.driver, FRESHWIRE_MILLISECONDS(1)));
        OK(freshwire_get_stats(ends.server, 0, &after));
    }
    OK(freshwire_free(options.driver));
    NEXT(ends.server, EVENT, "driven");
    OK(freshwire_close(ends.client, PATIENCE));
    part(ends);
}

int main(void) {
    tickets_admit_and_refuse();
    a_redialling_channel_tells_what_was_not_read();
    a_wait_set_has_a_descriptor();
    a_callers_driver_serves_channels();
    OK(freshwire_shutdown());
}
