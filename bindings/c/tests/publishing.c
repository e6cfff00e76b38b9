// A publisher with a subscriber on each path.

#include "check.h"

static freshwire_channel* subscribe(freshwire_publisher* publisher, uint32_t path, size_t lanes) {
    static const uint32_t wanted[] = {0, 1};
    freshwire_connect_options connect = {.size = sizeof connect,
                                         .path = path,
                                         .timeout_ns = PATIENCE,
                                         .lanes = wanted,
                                         .lane_count = lanes};
    char ticket[TICKET_BYTES];
    freshwire_channel* channel;
    OK(freshwire_ticket(publisher, ticket, sizeof ticket, NULL));
    OK(freshwire_channel_connect(ticket, &connect, &channel));
    return channel;
}

int main(void) {
    freshwire_listen_options listen = {.size = sizeof listen, .network = "127.0.0.1:0"};
    freshwire_publisher* publisher;
    OK(freshwire_publisher_prepare("tracker", &listen, &publisher));
    freshwire_channel* near = subscribe(publisher, FRESHWIRE_PATH_LOCAL, 1);
    OK(set_text(publisher, "pose", "first"));
    OK(freshwire_publisher_start(publisher));
    NEXT(near, STATE, "first");
    NEXT(near, SYNCED, "");
    CHECK(NEXT(publisher, JOINED, "").subscriber == 1);
    freshwire_channel* far = subscribe(publisher, FRESHWIRE_PATH_NETWORK, 2);
    NEXT(far, STATE, "first");
    NEXT(far, SYNCED, "");
    CHECK(NEXT(publisher, JOINED, "").subscriber == 2);

    uint64_t ids[2];
    size_t count;
    EXPECT(SHORT_BUFFER, freshwire_publisher_subscribers(publisher, ids, 1, &count));
    OK(freshwire_publisher_subscribers(publisher, ids, count, &count));
    CHECK(count == 2 && ids[0] == 1 && ids[1] == 2);
    freshwire_stats stats = {.size = sizeof stats};
    OK(freshwire_get_stats(publisher, 2, &stats));
    CHECK(stats.path == FRESHWIRE_PATH_NETWORK);
    EXPECT(NOT_FOUND, freshwire_get_stats(publisher, 3, &stats));

    freshwire_lane* lane;
    OK(freshwire_open_lane(publisher, 1, FRESHWIRE_PRIORITY_DEFAULT, &lane));
    OK(send_text(lane, "only far asked for this"));
    OK(freshwire_publisher_send_to(publisher, 1, "near", 4, NULL));
    OK(freshwire_flush(publisher, PATIENCE));
    NEXT(near, EVENT, "near");
    NEXT(far, EVENT, "only far asked for this");
    OK(send_text(far, "back"));
    CHECK(NEXT(publisher, EVENT, "back").subscriber == 2);

    freshwire_message message = {.size = sizeof message};
    OK(freshwire_publisher_abort_subscriber(publisher, 1, "go away"));
    EXPECT(CLOSED, freshwire_recv(near, &message, PATIENCE));
    SAYS("go away");
    CHECK(NEXT(publisher, LEFT, NULL).close_reason == FRESHWIRE_CLOSE_ABORTED);
    OK(freshwire_publisher_close_subscriber(publisher, 2));
    CHECK(NEXT(publisher, LEFT, NULL).subscriber == 2);
    OK(freshwire_close(publisher, PATIENCE));
    EXPECT(CLOSED, send_text(lane, "late"));
    EXPECT(CLOSED, freshwire_recv(publisher, &message, PATIENCE));
    part((pair){near, far});
    OK(freshwire_free(publisher));
    OK(freshwire_free(lane));
    OK(freshwire_shutdown());
}
