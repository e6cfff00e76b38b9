// Identity files and certificates. The arguments are PEM: an authority, a certificate from it, that
// certificate's key, and another authority.

#include "check.h"

static freshwire_status greet(freshwire_listener* listener, const char* ticket,
                              const char* authority) {
    freshwire_options trust = {.size = sizeof trust, .authorities_pem = authority};
    freshwire_connect_options connect = {.size = sizeof connect,
                                         .options = &trust,
                                         .path = FRESHWIRE_PATH_NETWORK,
                                         .timeout_ns = PATIENCE};
    pair ends;
    freshwire_status status = freshwire_channel_connect(ticket, &connect, &ends.client);
    if (status) return status;
    OK(freshwire_listener_accept(listener, &ends.server, PATIENCE));
    OK(send_text(ends.client, "hello"));
    NEXT(ends.server, EVENT, "hello");
    OK(freshwire_close(ends.client, PATIENCE));
    part(ends);
    return FRESHWIRE_OK;
}

static void a_ticket_outlives_a_restart(void) {
    freshwire_listen_options listen = {
        .size = sizeof listen, .network = "127.0.0.1:0", .identity_file = "identity"};
    freshwire_listener* listener;
    char before[TICKET_BYTES], after[TICKET_BYTES];
    OK(freshwire_listener_bind("arm", &listen, &listener));
    OK(freshwire_ticket(listener, before, sizeof before, NULL));
    OK(freshwire_free(listener));
    OK(freshwire_shutdown());

    OK(freshwire_listener_bind("arm", &listen, &listener));
    OK(freshwire_ticket(listener, after, sizeof after, NULL));
    CHECK(!strcmp(before, after));
    OK(greet(listener, before, NULL));
    OK(freshwire_free(listener));

    FILE* file = fopen("identity", "w");
    CHECK(file && fputs("damaged", file) >= 0 && fclose(file) == 0);
    EXPECT(BAD_IDENTITY, freshwire_listener_bind("other", &listen, &listener));
}

static void a_certificate_needs_its_authority(char** pem) {
    freshwire_listen_options listen = {.size = sizeof listen,
                                       .network = "127.0.0.1:0",
                                       .certificate_pem = pem[1],
                                       .key_pem = pem[2]};
    freshwire_listener* listener;
    char ticket[TICKET_BYTES];
    OK(freshwire_listener_bind("certified", &listen, &listener));
    OK(freshwire_ticket(listener, ticket, sizeof ticket, NULL));
    OK(greet(listener, ticket, pem[0]));
    EXPECT(UNTRUSTED, greet(listener, ticket, pem[3]));
    EXPECT(BAD_TICKET, greet(listener, ticket, NULL));
    EXPECT(BAD_IDENTITY, greet(listener, ticket, "no PEM"));
    OK(freshwire_free(listener));
    listen.key_pem = "no PEM";
    EXPECT(BAD_IDENTITY, freshwire_listener_bind("other", &listen, &listener));
}

int main(int count, char** arguments) {
    CHECK(count == 5);
    a_ticket_outlives_a_restart();
    a_certificate_needs_its_authority(arguments + 1);
    OK(freshwire_shutdown());
}
