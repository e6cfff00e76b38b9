// Every kind of message, on both paths.

#include "check.h"

static void an_event_pins_state(pair ends) {
    OK(set_text(ends.client, "pose", "old"));
    OK(set_text(ends.client, "pose", "pinned"));
    OK(send_text(ends.client, "grip"));
    OK(set_text(ends.client, "pose", "later"));
    OK(freshwire_flush(ends.client, PATIENCE));
    freshwire_message pose = NEXT(ends.server, STATE, "pinned");
    CHECK(freshwire_key_is(pose.key, "pose") && pose.replaced == 1);
    CHECK(pose.remaining_ns == FRESHWIRE_FOREVER);
    NEXT(ends.server, EVENT, "grip");
    NEXT(ends.server, STATE, "later");
    OK(freshwire_remove(ends.client, freshwire_key_name("pose")));
    CHECK(freshwire_key_is(NEXT(ends.server, REMOVED, "").key, "pose"));
    OK(freshwire_channel_mark_synced(ends.client));
    NEXT(ends.server, SYNCED, "");
}

static void times_travel_with_a_value(pair ends) {
    freshwire_send_options times = {sizeof times, FRESHWIRE_SECONDS(900), FRESHWIRE_SECONDS(500)};
    OK(freshwire_set(ends.client, freshwire_key_number(7), "v", 1, &times));
    freshwire_message value = NEXT(ends.server, STATE, "v");
    CHECK(!value.key.name && value.key.number == 7 && value.age_ns > FRESHWIRE_SECONDS(490));
    CHECK(value.remaining_ns > FRESHWIRE_SECONDS(800) &&
          value.remaining_ns < FRESHWIRE_SECONDS(910));
    EXPECT(BAD_ARGUMENT, freshwire_send(ends.client, "e", 1, &times, 0));
    times.lifetime_ns = FRESHWIRE_FOREVER;
    OK(freshwire_set(ends.client, freshwire_key_number(7), "lasting", 7, &times));
    CHECK(NEXT(ends.server, STATE, "lasting").remaining_ns == FRESHWIRE_FOREVER);
    // A time that has run out is over at once. It must never turn into one with no end.
    times.lifetime_ns = 0;
    OK(freshwire_send(ends.client, "aged", 4, &times, 0));
    NEXT(ends.server, EVENT, "aged");
    OK(freshwire_set(ends.client, freshwire_key_number(7), "w", 1, &times));
    value = next(ends.server);
    value = value.kind == FRESHWIRE_KIND_STATE ? next(ends.server) : value;
    CHECK(value.kind == FRESHWIRE_KIND_STALE && value.key.number == 7);
}

static void a_lane_opens_and_closes(pair ends) {
    freshwire_lane* lane;
    OK(freshwire_open_lane(ends.client, 3, FRESHWIRE_PRIORITY_URGENT, &lane));
    freshwire_lane_stats lanes[2] = {{.size = sizeof lanes[0]}};
    size_t count;
    EXPECT(SHORT_BUFFER, freshwire_get_lane_stats(ends.client, 0, lanes, 1, &count));
    OK(freshwire_get_lane_stats(ends.client, 0, lanes, count, &count));
    CHECK(count == 2 && lanes[1].number == 3 && lanes[1].priority == FRESHWIRE_PRIORITY_URGENT);
    OK(send_text(lane, "stop"));
    OK(freshwire_close(lane, 0));
    EXPECT(CLOSED, send_text(lane, "late"));
    freshwire_message stop = NEXT(ends.server, EVENT, "stop");
    freshwire_message end = NEXT(ends.server, LANE_CLOSED, "");
    CHECK(stop.lane == 3 && stop.priority == FRESHWIRE_PRIORITY_URGENT);
    CHECK(end.lane == 3 && end.priority == FRESHWIRE_PRIORITY_URGENT);
    OK(freshwire_free(lane));
    freshwire_stats stats = {.size = sizeof stats};
    OK(freshwire_get_stats(ends.client, 0, &stats));
    CHECK((stats.packets_sent > 0) == (stats.path == FRESHWIRE_PATH_NETWORK));
}

static void send_three(void* sender) {
    OK(send_text(sender, "a"));
    OK(send_text(sender, "b"));
    OK(send_text(sender, "c"));
}

static void a_batch_then_the_end(pair ends) {
    OK(freshwire_gather(send_three, ends.client));
    OK(freshwire_close(ends.client, PATIENCE));
    EXPECT(CLOSED, send_text(ends.client, "d"));
    freshwire_message batch[2] = {{.size = sizeof batch[0]}};
    size_t count;
    OK(freshwire_recv_batch(ends.server, batch, 2, &count, PATIENCE));
    CHECK(count == 2 && holds_text(batch[0].data, 1, "a") && holds_text(batch[1].data, 1, "b"));
    OK(freshwire_recv_batch(ends.server, batch, 2, &count, PATIENCE));
    CHECK(count == 1 && holds_text(batch[0].data, batch[0].len, "c"));
    EXPECT(CLOSED, freshwire_recv_batch(ends.server, batch, 2, &count, PATIENCE));
    freshwire_channel_info info = {.size = sizeof info};
    OK(freshwire_channel_get_info(ends.server, &info));
    CHECK(count == 0 && info.close_reason == FRESHWIRE_CLOSE_BY_PEER);
}

static void the_mirror_stops_at_events(pair ends) {
    freshwire_message message = {.size = sizeof message};
    freshwire_key pose = freshwire_key_name("pose");
    EXPECT(BAD_ARGUMENT, freshwire_mirror_drain(ends.server, &message));
    OK(freshwire_mirror_start(ends.server));
    EXPECT(NOT_FOUND, freshwire_mirror_get(ends.server, 0, pose, &message));
    OK(set_text(ends.client, "pose", "pinned"));
    OK(send_text(ends.client, "grip"));
    OK(set_text(ends.client, "pose", "later"));
    OK(freshwire_flush(ends.client, PATIENCE));
    OK(freshwire_mirror_drain(ends.server, &message));
    CHECK(message.kind == FRESHWIRE_KIND_EVENT);
    OK(freshwire_mirror_get(ends.server, 0, pose, &message));
    CHECK(holds_text(message.data, message.len, "pinned"));
    EXPECT(TIMED_OUT, freshwire_mirror_drain(ends.server, &message));
    size_t count;
    OK(freshwire_mirror_values(ends.server, &message, 1, &count));
    CHECK(count == 1 && holds_text(message.data, message.len, "later"));
    freshwire_send_options brief = {.size = sizeof brief, .lifetime_ns = 1};
    OK(freshwire_set(ends.client, pose, "x", 1, &brief));
    while (next(ends.server).kind != FRESHWIRE_KIND_STALE) {}
    EXPECT(STALE, freshwire_mirror_get(ends.server, 0, pose, &message));
    freshwire_mirror_info info = {.size = sizeof info};
    OK(freshwire_mirror_get_info(ends.server, &info));
    CHECK(info.is_reachable && !info.is_synced);
}

static freshwire_call* start(pair ends, const char* request) {
    freshwire_call* call;
    OK(freshwire_send_command(ends.client, request, strlen(request), NULL, &call, PATIENCE));
    return call;
}

static void commands_have_one_outcome(pair ends) {
    freshwire_call* calls[] = {start(ends, "kept"), start(ends, "ignored"), start(ends, "echo"),
                               start(ends, "declined"), start(ends, "cancelled")};
    const void* data;
    size_t len;
    freshwire_command* kept = NEXT(ends.server, COMMAND, "kept").command;
    OK(freshwire_keep(kept));
    freshwire_command* ignored = NEXT(ends.server, COMMAND, "ignored").command;
    freshwire_message echo = NEXT(ends.server, COMMAND, "echo");
    EXPECT(BAD_HANDLE, freshwire_command_reply(ignored, "", 0, 0));
    SAYS("freshwire_keep");
    EXPECT(COMMAND_UNKNOWN, freshwire_call_wait(calls[1], NULL, NULL, PATIENCE));

    OK(freshwire_command_reply(echo.command, echo.data, echo.len, PATIENCE));
    CHECK(holds_text(echo.data, echo.len, "echo"));
    EXPECT(BAD_HANDLE, freshwire_command_reply(echo.command, "", 0, 0));
    OK(freshwire_call_wait(calls[2], &data, &len, PATIENCE));
    CHECK(holds_text(data, len, "echo"));

    EXPECT(TIMED_OUT, freshwire_call_wait(calls[0], &data, &len, 0));
    OK(freshwire_command_fail(kept, "no", 2, PATIENCE));
    EXPECT(COMMAND_FAILED, freshwire_call_wait(calls[0], &data, &len, PATIENCE));
    CHECK(holds_text(data, len, "no"));

    OK(freshwire_command_decline(NEXT(ends.server, COMMAND, "declined").command));
    EXPECT(COMMAND_NOT_RUN, freshwire_call_wait(calls[3], NULL, NULL, PATIENCE));

    freshwire_command* cancelled = NEXT(ends.server, COMMAND, "cancelled").command;
    OK(freshwire_call_cancel(calls[4]));
    EXPECT(COMMAND_UNKNOWN, freshwire_call_wait(calls[4], NULL, NULL, 0));
    freshwire_command_info info = {.size = sizeof info};
    while (!info.is_cancelled) {
        OK(freshwire_command_get_info(cancelled, &info));
    }
    CHECK(info.remaining_ns > 0);
    for (size_t index = 0; index < sizeof calls / sizeof calls[0]; index++) {
        OK(freshwire_free(calls[index]));
    }
}

static void a_full_queue_refuses_and_loses_nothing(void) {
    freshwire_options tight = {.size = sizeof tight, .max_events = 1, .max_message_bytes = 4};
    pair ends = join(FRESHWIRE_PATH_LOCAL, &tight);
    freshwire_call* call;
    EXPECT(TOO_LARGE, send_text(ends.client, "large"));
    OK(freshwire_send_lossy(ends.client, "one", 3, NULL, 0));
    EXPECT(FULL, freshwire_send(ends.client, "two", 3, NULL, 0));
    int64_t start_ns = freshwire_now(), timeout_ns = FRESHWIRE_MILLISECONDS(20);
    EXPECT(FULL, freshwire_send(ends.client, "two", 3, NULL, timeout_ns));
    CHECK(freshwire_now() - start_ns > timeout_ns * 9 / 10);
    EXPECT(FULL,
           freshwire_send_command(ends.client, "c", 1, NULL, &call, FRESHWIRE_MILLISECONDS(2)));
    NEXT(ends.server, LOSSY, "one");
    OK(send_text(ends.client, "two"));
    NEXT(ends.server, EVENT, "two");
    part(ends);
}

int main(void) {
    CHECK(freshwire_version() == FRESHWIRE_VERSION);
    on_both_paths(an_event_pins_state);
    on_both_paths(times_travel_with_a_value);
    on_both_paths(a_lane_opens_and_closes);
    on_both_paths(a_batch_then_the_end);
    on_both_paths(the_mirror_stops_at_events);
    on_both_paths(commands_have_one_outcome);
    a_full_queue_refuses_and_loses_nothing();
    OK(freshwire_shutdown());
}
