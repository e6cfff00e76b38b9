// The child of a fork opens channels of its own, and leaves its parent's alone.

#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

static void a_child_dials_its_parent(pair ends) {
    freshwire_listen_options listen = {.size = sizeof listen, .network = "127.0.0.1:0"};
    freshwire_channel_info info = {.size = sizeof info};
    freshwire_listener* listener;
    freshwire_channel* channel;
    char ticket[TICKET_BYTES];
    int status;
    OK(freshwire_channel_get_info(ends.client, &info));
    OK(freshwire_listener_bind("parent", &listen, &listener));
    OK(freshwire_ticket(listener, ticket, sizeof ticket, NULL));

    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        freshwire_connect_options connect = {
            .size = sizeof connect, .path = info.path, .timeout_ns = PATIENCE};
        EXPECT(BAD_HANDLE, send_text(ends.client, "inherited"));
        OK(freshwire_channel_connect(ticket, &connect, &channel));
        OK(send_text(channel, "from the child"));
        NEXT(channel, EVENT, "from the parent");
        _exit(0);
    }
    OK(freshwire_listener_accept(listener, &channel, PATIENCE));
    NEXT(channel, EVENT, "from the child");
    OK(send_text(channel, "from the parent"));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    OK(send_text(ends.client, "unharmed"));
    NEXT(ends.server, EVENT, "unharmed");
    OK(freshwire_abort(channel, "the child has gone"));
    OK(freshwire_free(channel));
    OK(freshwire_free(listener));
}

int main(void) {
    on_both_paths(a_child_dials_its_parent);
    OK(freshwire_shutdown());
}
