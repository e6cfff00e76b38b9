/* ENet as a peer of the bad-link benchmark. It takes the same arguments, script and log as the
 * peers in Rust: see ../workload/src.
 *
 * State is unreliable and sequenced on one channel, and events are reliable on another, so that a
 * lost event holds up no state. Each batch is flushed at once. */
#define _GNU_SOURCE
#include <enet/enet.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#define EVENT UINT32_MAX
#define SECOND INT64_C(1000000000)
#define SERVICE_INTERVAL (SECOND / 1000) /* ENet's timers count milliseconds */
#define SHARE_OF_TOLD_RATE 0.9           /* leaves room for IP and UDP headers */

enum { STATE_CHANNEL, EVENT_CHANNEL, CHANNELS };
enum { ROLE = 1, SETUP, ADDRESS, START, END, STATE_BYTES, EVENT_BYTES, PINNED, TOLD_RATE, ARGS };

typedef struct {
    int64_t time;
    uint32_t key, serial;
} Entry;

/* The sender's script, or the receiver's log. */
static Entry *entries;
static size_t count, capacity;
static int64_t start;

static void require(int holds, const char *problem) {
    if (holds) return;
    fprintf(stderr, "ENet: %s\n", problem);
    exit(1);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void append(Entry entry) {
    if (count == capacity) {
        capacity = 2 * capacity + 1024;
        entries = reallocarray(entries, capacity, sizeof *entries);
        require(entries != NULL, "out of memory");
    }
    entries[count++] = entry;
}

static void record(ENetPacket *packet) {
    uint32_t header[2];
    require(packet->dataLength >= sizeof header, "a message is too short");
    memcpy(header, packet->data, sizeof header);
    append((Entry){now() - start, le32toh(header[0]), le32toh(header[1])});
    enet_packet_destroy(packet);
}

static void service_until(ENetHost *host, int64_t deadline) {
    for (int64_t left; (left = deadline - now()) > 0;) {
        struct pollfd socket = {host->socket, POLLIN, 0};
        struct timespec wait = {0, left < SERVICE_INTERVAL ? left : SERVICE_INTERVAL};
        ppoll(&socket, 1, &wait, NULL);
        for (ENetEvent event; enet_host_service(host, &event, 0) > 0;)
            if (event.type == ENET_EVENT_TYPE_RECEIVE) record(event.packet);
    }
}

static void send_entry(ENetPeer *peer, Entry entry, size_t bytes) {
    int is_event = entry.key == EVENT;
    uint32_t header[2] = {htole32(entry.key), htole32(entry.serial)};
    ENetPacket *packet = enet_packet_create(NULL, bytes, is_event ? ENET_PACKET_FLAG_RELIABLE : 0);
    require(packet != NULL, "out of memory");
    memset(packet->data, 0, bytes);
    memcpy(packet->data, header, sizeof header);
    /* If ENet has given the connection up, the rest of the script counts as lost. */
    if (enet_peer_send(peer, is_event ? EVENT_CHANNEL : STATE_CHANNEL, packet) < 0)
        enet_packet_destroy(packet);
}

static void play(ENetHost *host, const ENetAddress *address, char **args) {
    for (Entry e; scanf("%" SCNd64 " %" SCNu32 " %" SCNu32, &e.time, &e.key, &e.serial) == 3;)
        append(e);
    ENetPeer *peer = enet_host_connect(host, address, CHANNELS, 0);
    service_until(host, start);
    require(peer && peer->state == ENET_PEER_STATE_CONNECTED, "the connection was not up in time");
    for (size_t i = 0; i < count; i++) {
        service_until(host, start + entries[i].time);
        size_t bytes = atol(args[entries[i].key == EVENT ? EVENT_BYTES : STATE_BYTES]);
        send_entry(peer, entries[i], bytes);
        if (i + 1 == count || entries[i + 1].time != entries[i].time) enet_host_flush(host);
    }
    service_until(host, atoll(args[END]));
}

static void receive(ENetHost *host, char **args) {
    puts(args[ADDRESS]);
    fflush(stdout);
    service_until(host, atoll(args[END]));
    for (Entry *e = entries; e < entries + count; e++)
        printf("%" PRId64 " %" PRIu32 " %" PRIu32 "\n", e->time, e->key, e->serial);
}

int main(int argc, char **args) {
    require(argc == ARGS, "this program is started by the bad-link benchmark, not by hand");
    require(enet_initialize() == 0, "cannot initialise");
    prctl(PR_SET_TIMERSLACK, 1UL);
    start = atoll(args[START]);

    char ip[16];
    ENetAddress address;
    require(sscanf(args[ADDRESS], "%15[^:]:%" SCNu16, ip, &address.port) == 2 &&
                enet_address_set_host_ip(&address, ip) == 0,
            "bad address");
    int is_receiver = strcmp(args[ROLE], "receive") == 0;
    enet_uint32 rate = atof(args[TOLD_RATE]) / 8 * SHARE_OF_TOLD_RATE;
    ENetHost *host = enet_host_create(is_receiver ? &address : NULL, 1, CHANNELS, rate, rate);
    require(host != NULL, "cannot make a host");

    if (is_receiver)
        receive(host, args);
    else
        play(host, &address, args);
    return 0;
}
