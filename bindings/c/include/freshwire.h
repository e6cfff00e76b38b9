// Freshwire: messaging for programs that must act on the present.
// Generated from bindings/c/src; do not edit.
//
// Status   A call returns FRESHWIRE_OK or says why not; freshwire_last_error has the words. Results
//          are written only on success, unless the function says otherwise.
// Handles  are opaque, and all are freed by freshwire_free. One that is null, freed or of the wrong
//          type gives FRESHWIRE_BAD_HANDLE.
// Pointers that are not handles must be null or valid for their stated length. Text is UTF-8.
// Structs  that begin with `size` may grow: set it to the struct's sizeof, and the rest to zero,
//          which means the default, except that a `lifetime_ns` of zero is over at once. Options may
//          be null. In an array, the first size stands for all.
//          A flag is an integer, and anything but zero is true.
// Lists    take an array, its capacity and a count, which is also written on FRESHWIRE_SHORT_BUFFER.
// Times    are nanoseconds. A timeout of 0 does not wait, and FRESHWIRE_FOREVER has no end.
// Threads  Any thread may make any call. Calls on one handle take turns, except that a channel,
//          publisher, listener, member or wait set has a sending and a receiving side, which do not
//          wait for each other. A call that waits lets others in every 2 ms if it waits to send, and
//          every 100 ms if it waits to receive. No function is safe in a signal handler.
// Fork     In the child every old handle is bad, and what it had lent is gone. New ones work.

#ifndef FRESHWIRE_H
#define FRESHWIRE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if SIZE_MAX != UINT64_MAX
#error "Freshwire's structs are laid out for 64-bit targets only"
#endif

// A timeout, lifetime or interval with no end.
#define FRESHWIRE_FOREVER 9223372036854775807

// This header's release, as major * 1000000 + minor * 1000 + patch.
#define FRESHWIRE_VERSION 1000000

// The longest name of a key, service, service type or stream.
#define FRESHWIRE_MAX_NAME_BYTES 255

// Room for the longest name and its NUL.
#define FRESHWIRE_NAME_CAPACITY 256

// The largest lossy unit.
#define FRESHWIRE_MAX_LOSSY_BYTES 1024

// Normal for a lane, and bulk for a stream.
#define FRESHWIRE_PRIORITY_DEFAULT 0

// Overtakes everything: an emergency stop.
#define FRESHWIRE_PRIORITY_URGENT 1

// Overtakes normal traffic: a control signal.
#define FRESHWIRE_PRIORITY_HIGH 2

// The priority of lane 0.
#define FRESHWIRE_PRIORITY_NORMAL 3

// Takes what the others leave: files, maps, logs.
#define FRESHWIRE_PRIORITY_BULK 4

// The local path if it can be had, and otherwise the network.
#define FRESHWIRE_PATH_AUTO 0

// Shared memory, on one host.
#define FRESHWIRE_PATH_LOCAL 1

// Encrypted UDP.
#define FRESHWIRE_PATH_NETWORK 2

// It has not ended.
#define FRESHWIRE_CLOSE_NONE 0

// The peer closed it, and all that it sent has arrived.
#define FRESHWIRE_CLOSE_BY_PEER 1

// This side closed it.
#define FRESHWIRE_CLOSE_LOCALLY 2

// The peer's process ended without closing it.
#define FRESHWIRE_CLOSE_PEER_DIED 3

// The peer was silent for too long.
#define FRESHWIRE_CLOSE_TIMED_OUT 4

// A subscriber fell so far behind that an event had no room.
#define FRESHWIRE_CLOSE_LAGGED 5

// It was cut short, by either side or by the system.
#define FRESHWIRE_CLOSE_ABORTED 6

// The peer broke the protocol.
#define FRESHWIRE_CLOSE_PROTOCOL 7

// A key's newest value.
#define FRESHWIRE_KIND_STATE 1

// A key no longer has a value.
#define FRESHWIRE_KIND_REMOVED 2

// A key's value has outlived its lifetime, and must not be acted on.
#define FRESHWIRE_KIND_STALE 3

// An event. Its lane's state, as received so far, is what the sender had set when it sent it.
#define FRESHWIRE_KIND_EVENT 4

// An event that wants a reply, through `command`.
#define FRESHWIRE_KIND_COMMAND 5

// A unit that could have been lost, but was not.
#define FRESHWIRE_KIND_LOSSY 6

// The peer closed a lane, and that lane's keys are gone.
#define FRESHWIRE_KIND_LANE_CLOSED 7

// The peer has opened a frame stream, named in `data`. Keep `reader`, or the stream is refused.
#define FRESHWIRE_KIND_STREAM 8

// All the state that a publisher had when this side joined has been handed over.
#define FRESHWIRE_KIND_SYNCED 9

// The peer has fallen silent. Nothing is lost yet.
#define FRESHWIRE_KIND_UNREACHABLE 10

// The peer has been heard again, or a redialling channel has its next connection.
#define FRESHWIRE_KIND_REACHABLE 11

// A redialling channel has lost its connection, and the peer's keys. `data` says why, in words.
#define FRESHWIRE_KIND_RESET 12

// Right after a reset: one of this side's own events, which the peer may not have read.
#define FRESHWIRE_KIND_UNACKNOWLEDGED 13

// A publisher has admitted a subscriber.
#define FRESHWIRE_KIND_JOINED 14

// A subscriber's channel has ended. `data` says why, in words.
#define FRESHWIRE_KIND_LEFT 15

// The most metadata that a frame can have.
#define FRESHWIRE_MAX_METADATA_BYTES 512

// The most pieces that a frame can have.
#define FRESHWIRE_MAX_PIECES 16

// The frames' validity ended before they were read.
#define FRESHWIRE_GAP_EXPIRED 1

// The producer needed their room for newer ones.
#define FRESHWIRE_GAP_OVERRUN 2

// The producer took them back.
#define FRESHWIRE_GAP_RETRACTED 3

// The reader passed over them.
#define FRESHWIRE_GAP_SKIPPED 4

// They did not come through the network whole.
#define FRESHWIRE_GAP_LOST 5

// The most axes that a filter's vector can have.
#define FRESHWIRE_MAX_AXES 32

// The size of an encoded motion.
#define FRESHWIRE_MOTION_BYTES 53

// In place of a number of axes: the interpolator blends poses.
#define FRESHWIRE_AXES_POSE 0

// Every member.
#define FRESHWIRE_AUDIENCE_EVERYONE 1

// The members in a room, and the observers who watch it.
#define FRESHWIRE_AUDIENCE_ROOM 2

// The members who have joined a group.
#define FRESHWIRE_AUDIENCE_GROUP 3

// One member, or several.
#define FRESHWIRE_AUDIENCE_MEMBERS 4

// The hub's application.
#define FRESHWIRE_AUDIENCE_HUB 5

// `object` has come into view.
#define FRESHWIRE_UPDATE_ENTERED 1

// `object`, which is in view, has a newer value or a new owner.
#define FRESHWIRE_UPDATE_CHANGED 2

// `object` has gone out of view, or out of the world. This is how it was last seen.
#define FRESHWIRE_UPDATE_LEFT 3

// Everything in view has been handed over. It follows each login, watch and sync.
#define FRESHWIRE_UPDATE_SYNCED 4

// An event. Its sender's objects, as received so far, are as they were when it was sent.
#define FRESHWIRE_UPDATE_EVENT 5

// An event that wants a reply, through `command`.
#define FRESHWIRE_UPDATE_COMMAND 6

// A file has been offered, has moved on, or has ended: see `transfer`.
#define FRESHWIRE_UPDATE_FILE 7

// A frame stream that the member has subscribed to, named in `topic`. Keep `reader` to read it.
#define FRESHWIRE_UPDATE_STREAM 8

// `object` has been handed over to this member, which can now change it.
#define FRESHWIRE_UPDATE_GRANTED 9

// `object` is no longer this member's: it was handed over, removed by the hub, or refused.
#define FRESHWIRE_UPDATE_REVOKED 10

// The hub or relay has refused something: `refusal` is the rule, and `data` has the words.
#define FRESHWIRE_UPDATE_REFUSED 11

// The member is logged in, for the first time or again. Its objects and groups are back.
#define FRESHWIRE_UPDATE_CONNECTED 12

// The connection has ended, and the member is looking for another. Everything leaves its view.
// Events sent or due around now may be lost.
#define FRESHWIRE_UPDATE_DISCONNECTED 13

// The hub or relay has fallen silent. Nothing is lost yet.
#define FRESHWIRE_UPDATE_UNREACHABLE 14

// It has been heard again, with nothing lost.
#define FRESHWIRE_UPDATE_REACHABLE 15

// The member's site is cut off from the rest of the world. Its members still see each other.
#define FRESHWIRE_UPDATE_ISOLATED 16

// The site is part of the world again: see `missed_events`.
#define FRESHWIRE_UPDATE_REJOINED 17

// It waits for freshwire_member_accept_file or freshwire_member_cancel_file.
#define FRESHWIRE_TRANSFER_OFFERED 1

// It is on its way.
#define FRESHWIRE_TRANSFER_MOVING 2

// Its receiver has stored it.
#define FRESHWIRE_TRANSFER_DONE 3

// It has ended, and no part of it is left at its receiver.
#define FRESHWIRE_TRANSFER_FAILED 4

// A borrowed buffer, to fill and publish. Freeing it gives it back.
typedef struct freshwire_buffer freshwire_buffer;

// A command on its way, which ends in one outcome by its deadline. Freeing it cancels the command.
typedef struct freshwire_call freshwire_call;

// Joins two tasks, both ways. It sends on lane 0.
typedef struct freshwire_channel freshwire_channel;

// A received command. If it is freed unanswered, the caller gets FRESHWIRE_COMMAND_UNKNOWN.
typedef struct freshwire_command freshwire_command;

// Sends a force or a velocity only when a person could feel the change.
typedef struct freshwire_deadband freshwire_deadband;

// Runs channels on the caller's thread, in place of the library's. They then work only inside
// freshwire_driver_run_for, their calls that wait, and a receive that finds nothing.
typedef struct freshwire_driver freshwire_driver;

// A frame, read in place. Its bytes stay as they are until it is freed: past its expiry, and after
// its stream, its channel and its producer have gone.
typedef struct freshwire_frame freshwire_frame;

// Plays a signal back a fixed delay after it was made, blending between its samples.
typedef struct freshwire_interpolator freshwire_interpolator;

// One lane of a channel or a publisher. Freeing it leaves the lane open: see freshwire_close.
typedef struct freshwire_lane freshwire_lane;

// Offers a service under a name. Freeing it frees the name; accepted channels live on.
typedef struct freshwire_listener freshwire_listener;

// Rooms joined by doors. It never changes, but a later login may bring another.
typedef struct freshwire_map freshwire_map;

// One participant in a world, through a hub or a relay. Keep receiving: that is also what
// reconnects it and moves its files. freshwire_close logs it out, and freshwire_open_stream opens
// a frame stream for those who see it, which ends with the connection.
typedef struct freshwire_member freshwire_member;

// An account that frame streams reserve their memory from.
typedef struct freshwire_memory freshwire_memory;

// Carries the newest motion forward to the present, and eases each correction in.
typedef struct freshwire_predictor freshwire_predictor;

// Sends state, events and frames to any number of subscribers, which are ordinary channels.
// It sends on lane 0, and never waits for a subscriber.
typedef struct freshwire_publisher freshwire_publisher;

// Reads a stream that the peer has opened. Freeing it ends the stream; its frames stay intact.
typedef struct freshwire_reader freshwire_reader;

// Sends a pose only when the receiver's prediction of it has gone too far wrong.
typedef struct freshwire_reckoner freshwire_reckoner;

// Lets one thread wait on many channels, publishers, listeners, calls, readers, writers and
// members of worlds.
typedef struct freshwire_wait_set freshwire_wait_set;

// Produces a frame stream. Freeing it ends the stream after the frames that were published.
typedef struct freshwire_writer freshwire_writer;

// What a call returns. Treat a code that you do not know as a failure.
typedef int32_t freshwire_status;

// A handle of one of several types. Each function says which.
typedef void freshwire_handle;

// The settings of one end of a channel. Each end states its limits, and the lesser holds.
typedef struct freshwire_options {
    size_t size;
    // The largest value, event, command or reply. Default: 16 MiB.
    size_t max_message_bytes;
    // How many keys may have a value. Default: 65,536.
    size_t max_keys;
    // The sum of the keys' values. Default: 32 MiB.
    size_t max_state_bytes;
    // How many lanes may be open. Default: 4,096.
    size_t max_lanes;
    // How many events of one priority may wait, and commands be open. Default: 4,096.
    size_t max_events;
    // The bytes of those events, with the state that they pin. Default: 32 MiB.
    size_t max_event_bytes;
    // A lane counts as full while its oldest unread event is older. Default: no limit.
    int64_t max_backlog_ns;
    // How long a call polls before it sleeps, anew in each 100 ms that it waits. Default: never.
    int64_t spin_ns;
    // The silence after which the peer is unreachable. Default: 2 s.
    int64_t unreachable_after_ns;
    // The silence after which the channel closes. Default: 60 s.
    int64_t closed_after_ns;
    // Sends packets this far apart. Default: adapts to the link.
    int64_t fixed_gap_ns;
    // The queuing delay to stay under. Default: set from the link.
    int64_t delay_target_ns;
    // Never sends more bits a second. Default: no cap.
    uint64_t max_rate;
    // Marks packets with this code point, up to 63. Default: unmarked.
    uint32_t dscp;
    // The real-time priority of the library's thread, up to 99. Default: an ordinary thread.
    uint32_t thread_priority;
    // Serves the channel in place of the library's thread.
    struct freshwire_driver *driver;
    // Whom a client trusts to vouch for a listener whose ticket has no pin, as PEM text.
    const char *authorities_pem;
    // How many frame streams the peer may have open. Default: 64.
    size_t max_streams;
    // How much a peer on the network may make this side reserve for them. Default: 2 GiB.
    size_t max_stream_bytes;
    // The account that frame streams reserve from. Default: the process's.
    struct freshwire_memory *stream_memory;
} freshwire_options;

// The choices for connecting.
typedef struct freshwire_connect_options {
    size_t size;
    // The settings of this end.
    const struct freshwire_options *options;
    // Insists on a service of this type. Default: any.
    const char *service_type;
    // How long to wait for the listener to appear and answer. Default: 5 s.
    int64_t timeout_ns;
    // Takes this FRESHWIRE_PATH_ or fails.
    uint32_t path;
    // Connects again whenever the connection ends, and says FRESHWIRE_KIND_RESET.
    uint32_t redial;
    // Unless null, asks a publisher for these lanes only.
    const uint32_t *lanes;
    size_t lane_count;
    // Unless null, asks a publisher for the streams of these names only.
    const char *const *streams;
    size_t stream_count;
} freshwire_connect_options;

// A channel's path, ending and agreed limits.
typedef struct freshwire_channel_info {
    size_t size;
    // FRESHWIRE_PATH_LOCAL or FRESHWIRE_PATH_NETWORK.
    uint32_t path;
    // A FRESHWIRE_CLOSE_ constant. Messages that had arrived may still be there to read.
    uint32_t close_reason;
    size_t max_message_bytes;
    size_t max_keys;
    size_t max_state_bytes;
    size_t max_lanes;
    size_t max_events;
    size_t max_event_bytes;
} freshwire_channel_info;

// The choices for a listener or a publisher.
typedef struct freshwire_listen_options {
    size_t size;
    // The settings of every peer's channel.
    const struct freshwire_options *options;
    // What the service speaks. A client that asks for another type is refused.
    const char *service_type;
    // Also listens on this UDP address; "[::]:0" means every interface. Default: this host only.
    const char *network;
    // Keeps the key, token and port in this file, so that the ticket outlives a restart.
    const char *identity_file;
    // Addresses for the ticket in place of the bound one, each "HOST" or "HOST:PORT".
    const char *const *advertise;
    size_t advertise_count;
    // Refuses peers beyond this many. Default: 16,384.
    size_t max_peers;
    // Lets other users of this host connect by name, if they share FRESHWIRE_DIR.
    uint32_t any_user;
    // Lets in anyone who can reach the port, with no token.
    uint32_t is_public;
    // A certificate chain and its key as PEM text, in place of a key that the ticket pins.
    const char *certificate_pem;
    const char *key_pem;
    // Lets in the network clients for whose token this returns non-zero. It runs on the driver's
    // thread, must be quick, and must not call the library. It is not called after the free.
    uint32_t (*check_token)(void *context, const char *token);
    void *check_token_context;
} freshwire_listen_options;

// The times that go with a message. Null options mean no lifetime and no age.
typedef struct freshwire_send_options {
    size_t size;
    // State, a lossy unit or a command is never handed over later than this from now. For state
    // the receiver gets FRESHWIRE_KIND_STALE, also if it holds the value by then.
    // It has no default: 0 is over at once, so that a time that has run out can be passed on, and
    // FRESHWIRE_FOREVER has no end. An event has no lifetime, and takes either of those.
    int64_t lifetime_ns;
    // How old the data is already: it was measured earlier, or is being passed on.
    int64_t age_ns;
} freshwire_send_options;

// Names a piece of state: by UTF-8 text, or by a number if `name` is null. This struct never grows.
// The name needs no NUL, and a received one has none.
typedef struct freshwire_key {
    const char *name;
    size_t name_len;
    uint64_t number;
} freshwire_key;

// Something that the peer sent, or a notice about it. Fields that its kind lacks are zero.
// Its pointers and handles are lent until the next receive on the same handle, or its free.
typedef struct freshwire_message {
    size_t size;
    // A FRESHWIRE_KIND_ constant. Ignore kinds that you do not know.
    uint32_t kind;
    uint32_t lane;
    // The bytes, with no alignment and no NUL. Never null.
    const void *data;
    size_t len;
    struct freshwire_key key;
    // The time since the sender made it, as of the receive.
    int64_t age_ns;
    // What was left of its lifetime or deadline then, or FRESHWIRE_FOREVER.
    int64_t remaining_ns;
    // How many earlier writes to its key it replaced.
    uint64_t replaced;
    // At a publisher, whom it is from or about.
    uint64_t subscriber;
    // For FRESHWIRE_KIND_COMMAND. See freshwire_keep.
    struct freshwire_command *command;
    // For FRESHWIRE_KIND_STREAM. See freshwire_keep.
    struct freshwire_reader *reader;
    // For a reset or a subscriber that left: a FRESHWIRE_CLOSE_ constant.
    uint32_t close_reason;
    // The FRESHWIRE_PRIORITY_ of its lane. A stale notice has none.
    uint32_t priority;
} freshwire_message;

// What a mirror has been told of its peer.
typedef struct freshwire_mirror_info {
    size_t size;
    // Zero from FRESHWIRE_KIND_UNREACHABLE or a reset until the peer is heard again.
    uint32_t is_reachable;
    // Whether it has taken in a publisher's whole state.
    uint32_t is_synced;
} freshwire_mirror_info;

// What a handler can learn of a command that it has yet to answer.
typedef struct freshwire_command_info {
    size_t size;
    // Whether the caller has given up: it cancelled, the deadline passed or the channel ended.
    uint32_t is_cancelled;
    uint32_t lane;
    // A number that no other command from this peer has.
    uint64_t id;
    int64_t age_ns;
    // The time left until its deadline.
    int64_t remaining_ns;
} freshwire_command_info;

// A snapshot of a link. Figures about packets are zero on the local path.
typedef struct freshwire_stats {
    size_t size;
    // FRESHWIRE_PATH_LOCAL or FRESHWIRE_PATH_NETWORK.
    uint32_t path;
    // How many lanes this side has open.
    uint32_t lanes;
    // The smoothed round-trip time.
    int64_t rtt_ns;
    // How much the delay varies.
    int64_t jitter_ns;
    // How long our packets wait in the link's buffers.
    int64_t queuing_delay_ns;
    // The most by which a message's age can be wrong.
    int64_t clock_error_ns;
    // The share of recent packets that were lost, from 0 to 1.
    double loss;
    // What the link is thought to carry, to steer an encoder by.
    uint64_t estimated_bits_per_second;
    uint64_t packets_sent;
    uint64_t packets_received;
    uint64_t packets_lost;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    // Bytes sent again early, in case the first copy was lost.
    uint64_t repeated_bytes;
    // Values that a newer one replaced while they waited on this side.
    uint64_t replaced;
} freshwire_stats;

// A snapshot of one sending lane.
typedef struct freshwire_lane_stats {
    size_t size;
    uint32_t number;
    uint32_t priority;
    // The age of its oldest event, command or lossy unit that the reader has not taken.
    int64_t backlog_ns;
} freshwire_lane_stats;

// A stream's settings, as both sides see them.
typedef struct freshwire_stream_info {
    size_t size;
    // The size of its largest frame.
    size_t frame_bytes;
    size_t depth;
    size_t holds;
    // FRESHWIRE_FOREVER if frames do not expire.
    int64_t validity_ns;
    uint32_t is_lossless;
    uint32_t priority;
    // The unit of virtual time: `ticks` pass in `per_ns`.
    uint64_t ticks;
    int64_t per_ns;
    // The virtual time now.
    uint64_t now;
    char name[FRESHWIRE_NAME_CAPACITY];
} freshwire_stream_info;

// The choices for a stream. It reserves a buffer for each frame that can wait, be held or be
// borrowed, so a reader that stops never stalls its producer.
typedef struct freshwire_stream_options {
    size_t size;
    // How many frames can wait. One more takes the place of the oldest. Default: 4.
    size_t depth;
    // How many more can wait while there is memory to spare.
    size_t optional_depth;
    // How many frames the reader may hold at once. Default: 2.
    size_t holds;
    // How many buffers the producer may have borrowed at once. Default: 1.
    size_t borrows;
    // An older frame is never handed over. Default: frames do not expire.
    int64_t validity_ns;
    // Makes the producer wait for the reader. Frames then neither expire nor are overrun.
    uint32_t lossless;
    // Its FRESHWIRE_PRIORITY_ on a network. Default: bulk.
    uint32_t priority;
    // The unit of virtual time: `ticks` pass in `per_ns`. Default: nanoseconds.
    uint64_t ticks;
    int64_t per_ns;
    // The virtual time at the moment when the stream opens.
    uint64_t starts_at;
    // In place of `depth`: the least at which no frame is overrun within `validity_ns`, if frames
    // come at this rate, each up to `jitter_ns` early or late.
    double frames_per_second;
    int64_t jitter_ns;
    // In place of a unit and a start: those of this reader or writer.
    freshwire_handle *timebase_of;
    // Lets the stream forward this reader's frames with no copy, on its timebase. Its own frame
    // size then covers only what it adds. That stream needs as many holds as this has buffers.
    struct freshwire_reader *forwarding;
} freshwire_stream_options;

// What a stream's readers can use next.
typedef struct freshwire_demand {
    size_t size;
    // The virtual time that they have skipped to. Earlier frames are not worth making.
    uint64_t wanted_from;
    // The most bytes that the path can carry in time.
    size_t budget_bytes;
    // Whether the next frame should be independent, as a reader can use no other.
    uint32_t needs_independent;
    // Whether the stream has ended.
    uint32_t has_ended;
} freshwire_demand;

// A run of frames that the reader will never get. This struct never grows.
typedef struct freshwire_gap {
    // The virtual times of the first and the last.
    uint64_t first;
    uint64_t last;
    uint64_t frames;
    // A FRESHWIRE_GAP_ constant.
    uint32_t cause;
    uint32_t reserved;
} freshwire_gap;

// A snapshot of a stream's producer.
typedef struct freshwire_writer_stats {
    size_t size;
    uint64_t frames;
    uint64_t bytes;
    // Frames taken back unread, counted once for each reader.
    uint64_t taken_back;
    size_t readers;
    // Frames that wait for the slowest reader.
    size_t waiting;
    // How many can wait, with the optional memory that the stream has now.
    size_t depth;
    size_t buffers;
    size_t free_buffers;
    size_t memory_bytes;
} freshwire_writer_stats;

// A range of bytes that becomes part of a frame. This struct never grows.
typedef struct freshwire_piece {
    size_t offset;
    size_t len;
    // Whether it lies in the frame that is forwarded, and not in the buffer.
    uint64_t forwarded;
} freshwire_piece;

// What goes with a frame.
typedef struct freshwire_frame_options {
    size_t size;
    // A format, a shape, a pose: up to FRESHWIRE_MAX_METADATA_BYTES.
    const void *metadata;
    size_t metadata_len;
    // Whether it is of no use without the frame before it. After a gap, a reader gets nothing
    // until an independent frame.
    uint64_t dependent;
    // How long ago it was captured. Its age and validity count from then.
    int64_t age_ns;
    // In place of an age: it is as old as this frame, and expires no later.
    struct freshwire_frame *inherit_age;
    // The frame consists of these ranges, in this order. Default: all the bytes.
    const struct freshwire_piece *pieces;
    size_t piece_count;
} freshwire_frame_options;

// What comes next in a stream: a frame or a gap. The other one's fields are zero.
typedef struct freshwire_item {
    size_t size;
    // Yours to free; null for a gap.
    struct freshwire_frame *frame;
    // The frame's virtual time.
    uint64_t time;
    // Its bytes, in place. Null if it has several pieces: see freshwire_frame_data.
    const void *data;
    // Its size, over all pieces.
    size_t len;
    size_t piece_count;
    const void *metadata;
    size_t metadata_len;
    // The time since the first producer in its chain made it.
    int64_t age_ns;
    // What is left of its validity, or FRESHWIRE_FOREVER.
    int64_t remaining_ns;
    // Whether it needs the frame before it. If so, that one was handed over.
    uint32_t is_dependent;
    // Whether a producer on this host has retracted it since. Its bytes are intact all the same.
    uint32_t is_retracted;
    struct freshwire_gap gap;
} freshwire_item;

// A snapshot of a stream's reader.
typedef struct freshwire_reader_stats {
    size_t size;
    // Frames handed over, and their bytes.
    uint64_t frames;
    uint64_t bytes;
    // Frames that are held now.
    size_t held;
    // Frames that became gaps, by cause.
    uint64_t expired;
    uint64_t overrun;
    uint64_t retracted;
    uint64_t skipped;
    uint64_t lost;
} freshwire_reader_stats;

// A snapshot of a memory account.
typedef struct freshwire_memory_stats {
    size_t size;
    // The most bytes that its streams may have.
    size_t limit;
    // The bytes that they have now, optional memory included.
    size_t used;
} freshwire_memory_stats;

// A position and an orientation. This struct never grows.
typedef struct freshwire_pose {
    // In any unit of length.
    float position[3];
    // A unit quaternion: x, y, z, w.
    float orientation[4];
} freshwire_pose;

// A pose and its rates of change: what dead reckoning sends. This struct never grows.
typedef struct freshwire_motion {
    struct freshwire_pose pose;
    // Units of length a second.
    float velocity[3];
    // Radians a second about each axis of the world's frame.
    float angular_velocity[3];
} freshwire_motion;

// A service that listens on some host.
typedef struct freshwire_service_info {
    size_t size;
    // Its UDP port, or 0 if it serves its own host only.
    uint32_t port;
    uint32_t reserved;
    char name[FRESHWIRE_NAME_CAPACITY];
    // Empty if it states none.
    char service_type[FRESHWIRE_NAME_CAPACITY];
} freshwire_service_info;

// Where to put an object: see freshwire_place_at, _in and _carried. This struct never grows.
typedef struct freshwire_place {
    // Unless null, at one of this room's spawn points.
    const char *room;
    float position[3];
    // With its owner's avatar, wherever that goes.
    uint32_t is_carried;
} freshwire_place;

// The choices for joining a world.
typedef struct freshwire_join_options {
    size_t size;
    // The settings of its channel. The limits on keys, state and events' bytes are set for you.
    const struct freshwire_options *options;
    // Further hubs or relays of the same world, for when those before them do not answer.
    const char *const *fallbacks;
    size_t fallback_count;
    // Where the avatar starts. Default: a spawn point of the map's first room.
    const struct freshwire_place *at;
    // The avatar's first payload.
    const void *payload;
    size_t payload_len;
    // Up to 4 KiB for the hub's application to check, such as a password.
    const void *credential;
    size_t credential_len;
    // How long the first connection may take. Later ones have no limit. Default: 10 s.
    int64_t timeout_ns;
    // Takes this FRESHWIRE_PATH_ or fails.
    uint32_t path;
    // Joins with no avatar, to watch rooms of its choice.
    uint32_t observer;
} freshwire_join_options;

// The terms of an invitation.
typedef struct freshwire_invite_options {
    size_t size;
    // Admits only this name, and lets it take over from whoever has it. Default: any name.
    const char *name;
    // Also lets its holder run a relay.
    uint64_t relay;
} freshwire_invite_options;

// A box with a name. Positions are x, y and z, where y is up.
typedef struct freshwire_room {
    size_t size;
    float min[3];
    float max[3];
    // Where things appear that are put in the room by its name: three floats each, lent until the
    // map is freed.
    const float *spawns;
    size_t spawn_count;
    char name[FRESHWIRE_NAME_CAPACITY];
} freshwire_room;

// Joins two rooms, both ways.
typedef struct freshwire_door {
    size_t size;
    // The rooms' numbers.
    size_t between[2];
    float position[3];
    uint32_t reserved;
} freshwire_door;

// An object as it was at one moment. Every member but an observer has one for itself, its avatar.
typedef struct freshwire_object {
    size_t size;
    // Unique in the world. An avatar's is "@" and its member's name.
    const char *id;
    // The member who owns it, or null for the hub.
    const char *owner;
    // Aligned to 8 bytes, and never null.
    const void *payload;
    size_t payload_len;
    // The number of its room in the map.
    size_t room;
    float position[3];
    uint32_t is_avatar;
    // The time since its owner set this position and payload, as of the call.
    int64_t age_ns;
    // Whether it stays when its owner leaves.
    uint64_t stays;
    // The member who has left it with the hub, and who may take it back, or null.
    const char *kept_for;
} freshwire_object;

// Whom an event is for. Its sender never gets it. This struct never grows.
typedef struct freshwire_audience {
    // A FRESHWIRE_AUDIENCE_ constant.
    uint32_t kind;
    // How many `members` there are.
    uint32_t member_count;
    // The room, the group or the one member.
    const char *name;
    // Several members, if `name` is null. A received event lists even a single one here.
    const char *const *members;
} freshwire_audience;

// A file on its way to or from a member, as it was at one moment.
typedef struct freshwire_transfer {
    size_t size;
    // The same at both ends.
    uint64_t id;
    // The other member.
    const char *member;
    // The sender's name for the file. It has no path in it.
    const char *name;
    // The file's size, and how much of it its receiver has.
    uint64_t bytes;
    uint64_t received;
    // A FRESHWIRE_TRANSFER_ constant.
    uint32_t state;
    // Whether the other member sends it.
    uint32_t is_incoming;
    // Why it has failed, or null.
    const char *failure;
    // Its checksum, once it is done.
    uint8_t sha256[32];
} freshwire_transfer;

// A change in what a member sees, a message for it, or news of its connection. Fields that its
// kind lacks are zero. Its pointers and handles are lent until the member's next receive or free.
typedef struct freshwire_update {
    size_t size;
    // A FRESHWIRE_UPDATE_ constant. Ignore kinds that you do not know.
    uint32_t kind;
    freshwire_status refusal;
    const struct freshwire_object *object;
    // Who sent an event, command or stream, which cannot be forged. Null for the hub.
    const char *sender;
    const char *topic;
    // Never null. The bytes are aligned to 8, and a NUL follows them.
    const void *data;
    size_t len;
    // The time since an event or command was sent, as of the receive.
    int64_t age_ns;
    const struct freshwire_audience *audience;
    // See freshwire_keep.
    struct freshwire_command *command;
    // See freshwire_keep.
    struct freshwire_reader *reader;
    const struct freshwire_transfer *transfer;
    // Whether events between the site and the rest may have been lost while it was cut off.
    uint64_t missed_events;
} freshwire_update;

// Success.
#define FRESHWIRE_OK 0

// Nothing came, or not everything was confirmed, within the timeout.
#define FRESHWIRE_TIMED_OUT 1

// The queue had no room within the timeout. Nothing was sent.
#define FRESHWIRE_FULL 2

// The channel, listener, publisher, lane or member has ended.
#define FRESHWIRE_CLOSED 3

// There is no such service, value, subscriber, sample, member, object or room.
#define FRESHWIRE_NOT_FOUND 4

// The key's last value has expired.
#define FRESHWIRE_STALE 5

// A handle is null, freed, or of the wrong type.
#define FRESHWIRE_BAD_HANDLE 20

// Another argument or an option is null, malformed or out of range.
#define FRESHWIRE_BAD_ARGUMENT 21

// The buffer is too small. The size needed was written, and nothing is lost.
#define FRESHWIRE_SHORT_BUFFER 22

// A message, key, frame or metadata is larger than allowed.
#define FRESHWIRE_TOO_LARGE 23

// A limit on keys, state, lanes, memory, buffers or held frames is reached.
#define FRESHWIRE_LIMIT 24

// The operating system refused something.
#define FRESHWIRE_SYSTEM 25

// A bug in the library. Free the handle, and please report the error text.
#define FRESHWIRE_INTERNAL 26

// The name or the port is taken.
#define FRESHWIRE_IN_USE 40

// The ticket is malformed, or lacks what this connection needs.
#define FRESHWIRE_BAD_TICKET 41

// The service is of another type.
#define FRESHWIRE_WRONG_TYPE 42

// The listener's key or certificate is not the one expected.
#define FRESHWIRE_UNTRUSTED 43

// The listener does not let this client in, or a world refuses for a reason that has no code.
#define FRESHWIRE_REFUSED 44

// The listener has all the peers that it takes.
#define FRESHWIRE_BUSY 45

// The identity file, certificate, key or authorities cannot be used.
#define FRESHWIRE_BAD_IDENTITY 46

// The command's handler answered with an error.
#define FRESHWIRE_COMMAND_FAILED 60

// The command was not run, and never will be.
#define FRESHWIRE_COMMAND_NOT_RUN 61

// The command may have run, or may still be running.
#define FRESHWIRE_COMMAND_UNKNOWN 62

// The producer has closed the stream, and all of it has been handed over.
#define FRESHWIRE_STREAM_FINISHED 80

// The stream has ended otherwise: it was refused, its reader left, or its channel ended.
#define FRESHWIRE_STREAM_ENDED 81

// A sample holds a NaN or an infinity, is no rotation, or cannot be decoded.
#define FRESHWIRE_BAD_SAMPLE 100

// The member is between two connections. Keep receiving, and try again once it is back.
#define FRESHWIRE_DISCONNECTED 120

// The token is forged or expired, or does not allow this.
#define FRESHWIRE_BAD_TOKEN 121

// A name, id or topic is malformed.
#define FRESHWIRE_BAD_NAME 122

// A position is no number or lies in no room, or there is no such room.
#define FRESHWIRE_BAD_PLACE 123

// Another member has the name.
#define FRESHWIRE_NAME_TAKEN 124

// The same member has logged in elsewhere.
#define FRESHWIRE_REPLACED 125

// The object or the name is another's.
#define FRESHWIRE_NOT_OWNER 126

// The member's quota is used up.
#define FRESHWIRE_OVER_QUOTA 127

// The hub's application said no.
#define FRESHWIRE_DENIED 128

// It needs the hub, and the relay is cut off from that.
#define FRESHWIRE_ISOLATED 129

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The release of the library that is loaded, in the form of FRESHWIRE_VERSION.
// Threads: any.
uint32_t freshwire_version(void);

// Why this thread's last call that did not return FRESHWIRE_OK did not, in UTF-8. Never null.
// The text lasts until the thread's next call into the library.
// Threads: any; each has its own text.
const char *freshwire_last_error(void);

// Frees a handle of any type. Null is no error. What was made from it lives on: a channel stays
// open until its lanes, calls, commands and streams are freed too, and then goes on delivering
// for up to 5 s. To learn whether everything arrived, call freshwire_close first.
// Threads: any. A call that waits on the handle ends with FRESHWIRE_BAD_HANDLE, and this waits up
// to 100 ms for that. Bytes that the handle has lent go with it.
freshwire_status freshwire_free(freshwire_handle *handle);

// Makes the command or reader of a message yours to free. Otherwise the next receive frees it.
// Threads: any, before that receive begins.
freshwire_status freshwire_keep(freshwire_handle *handle);

// Ends the library's thread, before the library is unloaded. Freed channels that are still
// delivering get half a second. A later channel starts a new thread.
// Threads: any.
freshwire_status freshwire_shutdown(void);

// Connects to a service on this host by its name, or to any service by its ticket. It waits up to
// the options' timeout for the listener to appear.
// Threads: any.
freshwire_status freshwire_channel_connect(const char *target,
                                           const struct freshwire_connect_options *options,
                                           struct freshwire_channel **channel);

// Like freshwire_channel_connect, but says FRESHWIRE_NOT_FOUND at once if a service on this host
// is not listening yet. A handshake can still take up to the timeout.
// Threads: any.
freshwire_status freshwire_channel_try_connect(const char *target,
                                               const struct freshwire_connect_options *options,
                                               struct freshwire_channel **channel);

// Describes a channel.
// Threads: any, on the sending side.
freshwire_status freshwire_channel_get_info(struct freshwire_channel *channel,
                                            struct freshwire_channel_info *info);

// Gives the peer FRESHWIRE_KIND_SYNCED once it has the state as it is now, for servers that send
// a snapshot of their own. Only the first call counts.
// Threads: any, on the sending side.
freshwire_status freshwire_channel_mark_synced(struct freshwire_channel *channel);

// Starts listening: for this user on this host, and on the network if the options say so.
// Threads: any.
freshwire_status freshwire_listener_bind(const char *name,
                                         const struct freshwire_listen_options *options,
                                         struct freshwire_listener **listener);

// Waits for the next peer.
// Threads: any, on the receiving side.
freshwire_status freshwire_listener_accept(struct freshwire_listener *listener,
                                           struct freshwire_channel **channel,
                                           int64_t timeout_ns);

// Starts publishing under a name. A publisher admits subscribers by itself.
// Threads: any.
freshwire_status freshwire_publisher_bind(const char *name,
                                          const struct freshwire_listen_options *options,
                                          struct freshwire_publisher **publisher);

// Like freshwire_publisher_bind, but subscribers wait until freshwire_publisher_start, so that
// the first state can be set whole.
// Threads: any.
freshwire_status freshwire_publisher_prepare(const char *name,
                                             const struct freshwire_listen_options *options,
                                             struct freshwire_publisher **publisher);

// Begins to admit subscribers, after freshwire_publisher_prepare.
// Threads: any, on the sending side.
freshwire_status freshwire_publisher_start(struct freshwire_publisher *publisher);

// Lists the ids of its subscribers, oldest first. They count up from 1, and are never used again.
// Threads: any, on the sending side.
freshwire_status freshwire_publisher_subscribers(struct freshwire_publisher *publisher,
                                                 uint64_t *subscribers,
                                                 size_t capacity,
                                                 size_t *count);

// Sends an event to one subscriber, in its place on lane 0.
// Threads: any, on the sending side.
freshwire_status freshwire_publisher_send_to(struct freshwire_publisher *publisher,
                                             uint64_t subscriber,
                                             const void *data,
                                             size_t len,
                                             const struct freshwire_send_options *options);

// Closes one subscriber's channel behind what has been published, in the background.
// Threads: any, on the sending side.
freshwire_status freshwire_publisher_close_subscriber(struct freshwire_publisher *publisher,
                                                      uint64_t subscriber);

// Ends one subscriber's channel now, and tells it `reason` if it can be reached.
// Threads: any, on the sending side.
freshwire_status freshwire_publisher_abort_subscriber(struct freshwire_publisher *publisher,
                                                      uint64_t subscriber,
                                                      const char *reason);

// Opens a lane of a channel or a publisher, with no round trip. Order and pinning hold within a
// lane. If it is open already, this gives another handle on it, say for another thread.
// Threads: any, on the sending side.
freshwire_status freshwire_open_lane(freshwire_handle *owner,
                                     uint32_t number,
                                     uint32_t priority,
                                     struct freshwire_lane **lane);

// Sets a key's value, on a channel, publisher or lane. It replaces the key's waiting value, so it
// never waits for room.
// Threads: any, on the sending side.
freshwire_status freshwire_set(freshwire_handle *sender,
                               struct freshwire_key key,
                               const void *data,
                               size_t len,
                               const struct freshwire_send_options *options);

// Removes a key, on a channel, publisher or lane. A key that has no value is no error.
// Threads: any, on the sending side.
freshwire_status freshwire_remove(freshwire_handle *sender, struct freshwire_key key);

// Sends an event on a channel, publisher or lane. It is received exactly once, in order, and with
// the lane's state as it is now. The timeout is for room, and ends in FRESHWIRE_FULL.
// Threads: any, on the sending side.
freshwire_status freshwire_send(freshwire_handle *sender,
                                const void *data,
                                size_t len,
                                const struct freshwire_send_options *options,
                                int64_t timeout_ns);

// Like freshwire_send, for a unit of up to FRESHWIRE_MAX_LOSSY_BYTES that is never resent.
// Threads: any, on the sending side.
freshwire_status freshwire_send_lossy(freshwire_handle *sender,
                                      const void *data,
                                      size_t len,
                                      const struct freshwire_send_options *options,
                                      int64_t timeout_ns);

// Calls `sends`, and only then transmits what it has queued on network channels, in fewer packets.
// `sends` must return: no exception or longjmp may leave it.
// Threads: any; it gathers the calling thread's sends.
freshwire_status freshwire_gather(void (*sends)(void *context), void *context);

// Waits for the next message of a channel or a publisher. What had arrived is handed over before
// FRESHWIRE_CLOSED.
// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
freshwire_status freshwire_recv(freshwire_handle *receiver,
                                struct freshwire_message *message,
                                int64_t timeout_ns);

// Like freshwire_recv, but copies the data, then the key's name, to `buffer`, where the message
// then points. After FRESHWIRE_SHORT_BUFFER `message->len` is the room needed, and the message is
// still next.
// Threads: any, on the receiving side. The bytes are safe from other threads' receives and frees.
freshwire_status freshwire_recv_into(freshwire_handle *receiver,
                                     struct freshwire_message *message,
                                     void *buffer,
                                     size_t capacity,
                                     int64_t timeout_ns);

// Like freshwire_recv, and adds the messages behind the first, up to `capacity` in all. Nothing in
// a batch is replaced or expires any more, so keep it to what can be handled now.
// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
freshwire_status freshwire_recv_batch(freshwire_handle *receiver,
                                      struct freshwire_message *messages,
                                      size_t capacity,
                                      size_t *count,
                                      int64_t timeout_ns);

// Makes the channel keep each key's value as of the last message taken, by any kind of receive.
// Values that it has handed over before are not known to the mirror.
// Threads: any, on the receiving side.
freshwire_status freshwire_mirror_start(struct freshwire_channel *channel);

// A receive that takes in values, removals and stale notices, and never waits. It stops at any
// other message and gives that, so an event is seen with the state that it pins.
// FRESHWIRE_TIMED_OUT means that the mirror is up to date.
// Threads: any, on the receiving side.
freshwire_status freshwire_mirror_drain(struct freshwire_channel *channel,
                                        struct freshwire_message *message);

// Lends a key's value until the next receive, or says FRESHWIRE_NOT_FOUND or FRESHWIRE_STALE.
// Threads: any, on the receiving side.
freshwire_status freshwire_mirror_get(struct freshwire_channel *channel,
                                      uint32_t lane,
                                      struct freshwire_key key,
                                      struct freshwire_message *value);

// Lends every value that is not stale until the next receive, in no particular order.
// Threads: any, on the receiving side.
freshwire_status freshwire_mirror_values(struct freshwire_channel *channel,
                                         struct freshwire_message *values,
                                         size_t capacity,
                                         size_t *count);

// Describes a channel's mirror.
// Threads: any, on the receiving side.
freshwire_status freshwire_mirror_get_info(struct freshwire_channel *channel,
                                           struct freshwire_mirror_info *info);

// Sends a command on a channel or one of its lanes. It runs at most once, and is never handed over
// more than `timeout_ns` from now. Waiting for room counts against that, and ends in
// FRESHWIRE_FULL.
// Threads: any, on the sending side.
freshwire_status freshwire_send_command(freshwire_handle *sender,
                                        const void *data,
                                        size_t len,
                                        const struct freshwire_send_options *options,
                                        struct freshwire_call **call,
                                        int64_t timeout_ns);

// Waits for the outcome: FRESHWIRE_OK with the reply, FRESHWIRE_COMMAND_FAILED with the handler's
// error, FRESHWIRE_COMMAND_NOT_RUN or FRESHWIRE_COMMAND_UNKNOWN. Asking again gives the same.
// After FRESHWIRE_TIMED_OUT the command is still open. The bytes are lent until the call is freed;
// `data` and `len` may be null.
// Threads: any, in turn.
freshwire_status freshwire_call_wait(struct freshwire_call *call,
                                     const void **data,
                                     size_t *len,
                                     int64_t timeout_ns);

// Gives up now, and takes the call out of its wait set. freshwire_call_wait then tells at once
// what became of the command.
// Threads: any, in turn.
freshwire_status freshwire_call_cancel(struct freshwire_call *call);

// Answers a command, and frees it unless the status is FRESHWIRE_FULL or FRESHWIRE_BAD_ARGUMENT.
// The timeout is for room among earlier replies. A caller that has given up is no error.
// Threads: any, in turn.
freshwire_status freshwire_command_reply(struct freshwire_command *command,
                                         const void *data,
                                         size_t len,
                                         int64_t timeout_ns);

// Like freshwire_command_reply, but the caller gets FRESHWIRE_COMMAND_FAILED with the bytes.
// Threads: any, in turn.
freshwire_status freshwire_command_fail(struct freshwire_command *command,
                                        const void *data,
                                        size_t len,
                                        int64_t timeout_ns);

// Frees a command that was not begun, and tells the caller FRESHWIRE_COMMAND_NOT_RUN.
// Threads: any, in turn.
freshwire_status freshwire_command_decline(struct freshwire_command *command);

// Describes a command. A long task asks now and then whether it is cancelled.
// Threads: any, in turn.
freshwire_status freshwire_command_get_info(struct freshwire_command *command,
                                            struct freshwire_command_info *info);

// Waits until the peers of a channel, publisher or writer have everything sent so far. They can
// then read it whatever becomes of this side.
// Threads: any, on the sending side.
freshwire_status freshwire_flush(freshwire_handle *sender, int64_t timeout_ns);

// Ends a channel, publisher, writer, lane or member behind what was sent on it, for all its handles.
// FRESHWIRE_OK means that the peers have everything, except for a lane, which does not wait.
// What had arrived can still be received, and the handle must still be freed.
// Threads: any, on the sending side. A call that waits on it ends as soon as it has closed.
freshwire_status freshwire_close(freshwire_handle *sender,
                                 int64_t timeout_ns);

// Ends a channel or publisher now, and drops what has not been delivered. Peers are told `reason`
// if they can be reached. The handle must still be freed.
// Threads: any, on the sending side. A call that waits on it ends with FRESHWIRE_CLOSED.
freshwire_status freshwire_abort(freshwire_handle *sender, const char *reason);

// Describes the link of a channel or member, with `subscriber` 0, or of a publisher's subscriber.
// Threads: any, on the sending side.
freshwire_status freshwire_get_stats(freshwire_handle *owner,
                                     uint64_t subscriber,
                                     struct freshwire_stats *stats);

// Like freshwire_get_stats, for each lane that this side has open, by number.
// Threads: any, on the sending side.
freshwire_status freshwire_get_lane_stats(freshwire_handle *owner,
                                          uint64_t subscriber,
                                          struct freshwire_lane_stats *lanes,
                                          size_t capacity,
                                          size_t *count);

// Makes an empty wait set.
// Threads: any.
freshwire_status freshwire_wait_set_new(struct freshwire_wait_set **set);

// Adds `member`, which leaves any other set. It is reported as `token` from when it may have
// something, which it may at first, until a call on it with a timeout of 0 finds nothing. One that
// has ended is reported until it is removed or freed.
// Threads: any, also during a wait; on the member's receiving side.
freshwire_status freshwire_wait_set_insert(struct freshwire_wait_set *set,
                                           freshwire_handle *member,
                                           uint64_t token);

// Takes `member` out of its set. Freeing it does the same.
// Threads: any, also during a wait; on the member's receiving side.
freshwire_status freshwire_wait_set_remove(struct freshwire_wait_set *set,
                                           freshwire_handle *member);

// Waits until members are ready, and gives up to `capacity` of their tokens. If more are ready,
// they take turns from call to call.
// Threads: any, on the receiving side.
freshwire_status freshwire_wait_set_wait(struct freshwire_wait_set *set,
                                         uint64_t *tokens,
                                         size_t capacity,
                                         size_t *count,
                                         int64_t timeout_ns);

// Gives a file descriptor that is readable while any member is ready, for another event loop.
// Only poll it, then wait with a timeout of 0. It closes with the set.
// Threads: any, also during a wait.
freshwire_status freshwire_wait_set_descriptor(struct freshwire_wait_set *set, int *descriptor);

// Makes a driver, to name in freshwire_options.
// Threads: any.
freshwire_status freshwire_driver_new(struct freshwire_driver **driver);

// Serves the driver's channels for `duration_ns`, in place of sleeping. With 0 it does only the
// work that is due. To its peer, a channel that is not driven is silent.
// Threads: any, several at once.
freshwire_status freshwire_driver_run_for(struct freshwire_driver *driver, int64_t duration_ns);

// Describes the stream of a reader or writer.
// Threads: any, in turn.
freshwire_status freshwire_stream_get_info(freshwire_handle *stream,
                                           struct freshwire_stream_info *info);

// Tells how long it is until a reader's or writer's virtual time `time`; negative if that is past.
// Threads: any, in turn.
freshwire_status freshwire_stream_until(freshwire_handle *stream, uint64_t time, int64_t *until_ns);

// Opens a stream of frames of up to `frame_bytes` on a channel, publisher or member, and reserves
// its memory. Peers get FRESHWIRE_KIND_STREAM, and a member's subscribers FRESHWIRE_UPDATE_STREAM.
// Threads: any, on the sending side.
freshwire_status freshwire_open_stream(freshwire_handle *owner,
                                       const char *name,
                                       size_t frame_bytes,
                                       const struct freshwire_stream_options *options,
                                       struct freshwire_writer **writer);

// Tells what the next frame should be, if one comes every `interval_ns`.
// Threads: any, in turn.
freshwire_status freshwire_writer_get_demand(struct freshwire_writer *writer,
                                             int64_t interval_ns,
                                             struct freshwire_demand *demand);

// Tells readers of frames that never got to this stream, as a stage passes on a gap.
// Threads: any, in turn.
freshwire_status freshwire_writer_report_gap(struct freshwire_writer *writer,
                                             const struct freshwire_gap *gap);

// Takes back every unread frame, here and further down a chain, as a gap. `frames`, which may be
// null, gets how many waited here.
// Threads: any, in turn.
freshwire_status freshwire_writer_retract(struct freshwire_writer *writer, size_t *frames);

// Returns the stream's optional memory. `bytes`, which may be null, gets how much that was.
// Threads: any, in turn.
freshwire_status freshwire_writer_give_back_optional(struct freshwire_writer *writer,
                                                     size_t *bytes);

// Asks again for optional memory. `depth`, which may be null, gets the optional depth it now has.
// Threads: any, in turn.
freshwire_status freshwire_writer_take_optional(struct freshwire_writer *writer, size_t *depth);

// Tells what has been published, and the state of the pool.
// Threads: any, in turn.
freshwire_status freshwire_writer_get_stats(struct freshwire_writer *writer,
                                            struct freshwire_writer_stats *stats);

// Borrows a buffer of the stream's frame size, which starts on a page boundary and may still hold
// an earlier frame. `data` is valid until the buffer is published or freed; `capacity` may be null.
// Only a lossless stream waits for room, and ends in FRESHWIRE_FULL.
// Threads: any, in turn.
freshwire_status freshwire_writer_buffer(struct freshwire_writer *writer,
                                         struct freshwire_buffer **buffer,
                                         void **data,
                                         size_t *capacity,
                                         int64_t timeout_ns);

// Publishes the first `len` bytes of `buffer` as the frame of virtual time `time`, which must be
// later than the last. It never waits. Success frees the buffer; a failure leaves it yours.
// Threads: any, in turn.
freshwire_status freshwire_writer_publish(struct freshwire_writer *writer,
                                          struct freshwire_buffer *buffer,
                                          size_t len,
                                          uint64_t time,
                                          const struct freshwire_frame_options *options);

// Like freshwire_writer_publish, with `frame` behind the buffer's bytes and no copy. The stream
// must be `forwarding` from that frame's reader. The frame keeps its time, age, expiry and
// dependence, and its metadata unless the options have some. Its handle stays yours.
// Threads: any, in turn.
freshwire_status freshwire_writer_forward(struct freshwire_writer *writer,
                                          struct freshwire_buffer *buffer,
                                          size_t len,
                                          struct freshwire_frame *frame,
                                          const struct freshwire_frame_options *options);

// Borrows a buffer, copies `data` into it, and publishes it.
// Threads: any, in turn.
freshwire_status freshwire_writer_send(struct freshwire_writer *writer,
                                       const void *data,
                                       size_t len,
                                       uint64_t time,
                                       const struct freshwire_frame_options *options,
                                       int64_t timeout_ns);

// Waits for the next frame or gap. Free `item->frame` when you have done with it: holding more
// frames than the stream allows ends in FRESHWIRE_LIMIT.
// Threads: any, in turn.
freshwire_status freshwire_reader_recv(struct freshwire_reader *reader,
                                       struct freshwire_item *item,
                                       int64_t timeout_ns);

// Like freshwire_reader_recv, but skips to the newest independent frame, and never gives a gap.
// Threads: any, in turn.
freshwire_status freshwire_reader_newest(struct freshwire_reader *reader,
                                         struct freshwire_item *item,
                                         int64_t timeout_ns);

// Lists the gaps before the frame, or the end, that freshwire_reader_newest last reported.
// Threads: any, in turn.
freshwire_status freshwire_reader_passed_over(struct freshwire_reader *reader,
                                              struct freshwire_gap *gaps,
                                              size_t capacity,
                                              size_t *count);

// Makes a gap of every frame before virtual time `time`. The producer sees that.
// Threads: any, in turn.
freshwire_status freshwire_reader_skip_to(struct freshwire_reader *reader, uint64_t time);

// Asks the producer for an independent frame, as after a decoder's error. A gap asks by itself.
// Threads: any, in turn.
freshwire_status freshwire_reader_ask_for_independent(struct freshwire_reader *reader);

// Tells what has been read and missed.
// Threads: any, in turn.
freshwire_status freshwire_reader_get_stats(struct freshwire_reader *reader,
                                            struct freshwire_reader_stats *stats);

// Describes a frame again, as of now.
// Threads: any, in turn.
freshwire_status freshwire_frame_get_item(struct freshwire_frame *frame,
                                          struct freshwire_item *item);

// Lends a frame's bytes until it is freed: in place if it has one piece, and otherwise joined in
// a copy, which is made once.
// Threads: any, in turn.
freshwire_status freshwire_frame_data(struct freshwire_frame *frame,
                                      const void **data,
                                      size_t *len);

// Lends one of a frame's pieces, in place, until the frame is freed.
// Threads: any, in turn.
freshwire_status freshwire_frame_piece(struct freshwire_frame *frame,
                                       size_t index,
                                       const void **data,
                                       size_t *len);

// Makes an account of `limit` bytes, to name in freshwire_options.
// Threads: any.
freshwire_status freshwire_memory_new(size_t limit, struct freshwire_memory **memory);

// Gives a handle, yours to free, on the account of channels that name none. Its limit is half of
// what was free when it was first needed.
// Threads: any.
freshwire_status freshwire_memory_of_process(struct freshwire_memory **memory);

// Tells how much of an account is used.
// Threads: any, in turn.
freshwire_status freshwire_memory_get_stats(struct freshwire_memory *memory,
                                            struct freshwire_memory_stats *stats);

// Makes its streams give back their optional memory. `bytes`, which may be null, gets how much.
// Threads: any, in turn.
freshwire_status freshwire_memory_reclaim(struct freshwire_memory *memory, size_t *bytes);

// A monotonic clock in nanoseconds, for the filters' `now_ns`. They read no clock themselves, so
// any other that does not go back will do.
// Threads: any.
int64_t freshwire_now(void);

// Makes a deadband, interpolator, reckoner or predictor forget its samples: for a new peer, after
// a failed send, or on a stale notice.
// Threads: any, in turn.
freshwire_status freshwire_filter_reset(freshwire_handle *filter);

// Writes a vector as little-endian floats, four bytes an axis.
// Threads: any.
freshwire_status freshwire_vector_encode(const float *vector,
                                         size_t axes,
                                         void *buffer,
                                         size_t capacity);

// Reads what freshwire_vector_encode wrote. It never gives a NaN or an infinity.
// Threads: any.
freshwire_status freshwire_vector_decode(const void *data, size_t len, float *vector, size_t axes);

// Writes a motion as FRESHWIRE_MOTION_BYTES bytes.
// Threads: any.
freshwire_status freshwire_motion_encode(const struct freshwire_motion *motion,
                                         void *buffer,
                                         size_t capacity);

// Reads what freshwire_motion_encode wrote, and checks that it is fit for use.
// Threads: any.
freshwire_status freshwire_motion_decode(const void *data,
                                         size_t len,
                                         struct freshwire_motion *motion);

// Tells where a motion is after `elapsed_ns`, if it keeps its velocities.
// Threads: any.
freshwire_status freshwire_motion_predict(const struct freshwire_motion *motion,
                                          int64_t elapsed_ns,
                                          struct freshwire_pose *pose);

// Tells how far apart two poses are, and the angle between them. Either result may be null.
// Threads: any.
freshwire_status freshwire_pose_compare(const struct freshwire_pose *first,
                                        const struct freshwire_pose *second,
                                        float *distance,
                                        float *angle);

// Makes a deadband whose radius is the share `relative` of the last value sent (0.10 is about the
// least that a hand notices), and at least `floor`, which belongs just above the sensor's
// noise. It sends at least every `refresh_ns`, to keep a lifetime alive; 0 means never.
// Threads: any.
freshwire_status freshwire_deadband_new(size_t axes,
                                        float relative,
                                        float floor,
                                        int64_t refresh_ns,
                                        struct freshwire_deadband **deadband);

// Tells whether a sample should be sent, and if so takes it as sent.
// Threads: any, in turn.
freshwire_status freshwire_deadband_offer(struct freshwire_deadband *deadband,
                                          const float *sample,
                                          size_t axes,
                                          int64_t now_ns,
                                          uint32_t *should_send);

// Makes an interpolator that plays each sample when its age is `delay_ns`. For an even output,
// make that the link's longest usual delay plus one interval between samples.
// Threads: any.
freshwire_status freshwire_interpolator_new(size_t axes,
                                            int64_t delay_ns,
                                            struct freshwire_interpolator **interpolator);

// Takes the next vector, with the age that its message has at `now_ns`.
// Threads: any, in turn.
freshwire_status freshwire_interpolator_push(struct freshwire_interpolator *interpolator,
                                             const float *sample,
                                             size_t axes,
                                             int64_t age_ns,
                                             int64_t now_ns);

// Gives the vector as it was the delay before `now_ns`, or FRESHWIRE_NOT_FOUND before any sample.
// Threads: any, in turn.
freshwire_status freshwire_interpolator_at(struct freshwire_interpolator *interpolator,
                                           int64_t now_ns,
                                           float *vector,
                                           size_t axes);

// freshwire_interpolator_push for poses.
// Threads: any, in turn.
freshwire_status freshwire_interpolator_push_pose(struct freshwire_interpolator *interpolator,
                                                  const struct freshwire_pose *pose,
                                                  int64_t age_ns,
                                                  int64_t now_ns);

// freshwire_interpolator_at for poses.
// Threads: any, in turn.
freshwire_status freshwire_interpolator_pose_at(struct freshwire_interpolator *interpolator,
                                                int64_t now_ns,
                                                struct freshwire_pose *pose);

// Tells how many samples came older than the delay, and so made the output jump.
// Threads: any, in turn.
freshwire_status freshwire_interpolator_late(struct freshwire_interpolator *interpolator,
                                             uint64_t *late);

// Makes a reckoner that sends when the prediction is off by more than this distance, or this angle
// in radians, and at least every `refresh_ns`; 0 means never. It averages velocities over
// `smoothing_ns`; 0 means 8 ms.
// Threads: any.
freshwire_status freshwire_reckoner_new(float max_distance,
                                        float max_angle,
                                        int64_t refresh_ns,
                                        int64_t smoothing_ns,
                                        struct freshwire_reckoner **reckoner);

// Tells whether a motion should be sent, and if so gives it and takes it as sent. Velocities are
// estimated from the poses, so offer every sample.
// Threads: any, in turn.
freshwire_status freshwire_reckoner_offer(struct freshwire_reckoner *reckoner,
                                          const struct freshwire_pose *pose,
                                          int64_t now_ns,
                                          struct freshwire_motion *motion,
                                          uint32_t *should_send);

// Like freshwire_reckoner_offer, for a device that measures its own velocities.
// Threads: any, in turn.
freshwire_status freshwire_reckoner_offer_motion(struct freshwire_reckoner *reckoner,
                                                 const struct freshwire_motion *motion,
                                                 int64_t now_ns,
                                                 uint32_t *should_send);

// Makes a predictor that looks no further than `horizon_ns` past a motion's making. It spreads a
// correction over `easing_ns`; 0 means 20 ms, and 1 applies it at once.
// Threads: any.
freshwire_status freshwire_predictor_new(int64_t horizon_ns,
                                         int64_t easing_ns,
                                         struct freshwire_predictor **predictor);

// Takes a received motion, with the age that its message has at `now_ns`.
// Threads: any, in turn.
freshwire_status freshwire_predictor_push(struct freshwire_predictor *predictor,
                                          const struct freshwire_motion *motion,
                                          int64_t age_ns,
                                          int64_t now_ns);

// Gives the sender's likely pose at `now_ns`, or FRESHWIRE_NOT_FOUND before any motion.
// Threads: any, in turn.
freshwire_status freshwire_predictor_at(struct freshwire_predictor *predictor,
                                        int64_t now_ns,
                                        struct freshwire_pose *pose);

// Writes the ticket of a listener or publisher: all that a client needs to connect. Whoever has
// it gets in, so treat it as a password. `needed` may be null; it counts the NUL.
// Threads: any, on the sending side.
freshwire_status freshwire_ticket(freshwire_handle *server,
                                  char *buffer,
                                  size_t capacity,
                                  size_t *needed);

// Checks a ticket, and gives its service's name and the port of its first address.
// Threads: any.
freshwire_status freshwire_ticket_parse(const char *ticket, struct freshwire_service_info *service);

// Writes a ticket to a file, which appears whole, and which only this user can read. It takes the
// place of a plain file that is there.
// Threads: any.
freshwire_status freshwire_ticket_save(const char *ticket, const char *path);

// Writes a ticket's token, which is empty if it has none.
// Threads: any.
freshwire_status freshwire_ticket_token(const char *ticket,
                                        char *buffer,
                                        size_t capacity,
                                        size_t *needed);

// Writes a ticket for the same service, reached at `address` alone: through a tunnel, say.
// Threads: any.
freshwire_status freshwire_ticket_via(const char *ticket,
                                      const char *address,
                                      char *buffer,
                                      size_t capacity,
                                      size_t *needed);

// Writes a ticket with another token, for a listener that has `check_token`.
// Threads: any.
freshwire_status freshwire_ticket_with_token(const char *ticket,
                                             const char *token,
                                             char *buffer,
                                             size_t capacity,
                                             size_t *needed);

// Lists this user's services on this host if `host` is null, and otherwise asks the name server
// at "HOST" or "HOST:PORT", for up to the timeout.
// Threads: any.
freshwire_status freshwire_services(const char *host,
                                    struct freshwire_service_info *services,
                                    size_t capacity,
                                    size_t *count,
                                    int64_t timeout_ns);

// Joins a world through a ticket, or the name of a hub or relay on this host. `name` is 1 to 64
// bytes, and unique in the world.
// Threads: any.
freshwire_status freshwire_member_join(const char *world,
                                       const char *name,
                                       const struct freshwire_join_options *options,
                                       struct freshwire_member **member);

// Like freshwire_member_join, but returns at once. Receiving drives it on, and gives
// FRESHWIRE_UPDATE_CONNECTED or the failure.
// Threads: any.
freshwire_status freshwire_member_start(const char *world,
                                        const char *name,
                                        const struct freshwire_join_options *options,
                                        struct freshwire_member **member);

// Writes a ticket that admits members for `valid_for_ns`, in whole seconds, signed with a hub's or
// relay's `own` ticket. A member that is connected stays when it expires, but cannot come back.
// `needed` may be null; it counts the NUL.
// Threads: any.
freshwire_status freshwire_ticket_invite(const char *own,
                                         int64_t valid_for_ns,
                                         const struct freshwire_invite_options *options,
                                         char *buffer,
                                         size_t capacity,
                                         size_t *needed);

// Sets the rooms that an observer sees. FRESHWIRE_UPDATE_SYNCED follows their snapshot.
// Threads: any, on the sending side.
freshwire_status freshwire_member_watch(struct freshwire_member *member,
                                        const char *const *rooms,
                                        size_t count);

// Joins a group, to get its events. A group is only a name, and exists while it has members.
// Threads: any, on the sending side.
freshwire_status freshwire_member_join_group(struct freshwire_member *member, const char *group);

// Leaves a group.
// Threads: any, on the sending side.
freshwire_status freshwire_member_leave_group(struct freshwire_member *member, const char *group);

// Asks for `sender`'s frame stream. FRESHWIRE_UPDATE_STREAM comes whenever that stream is open and
// the sender's avatar is in view, and its reader ends when either is no longer so.
// Threads: any, on the sending side.
freshwire_status freshwire_member_subscribe(struct freshwire_member *member,
                                            const char *sender,
                                            const char *stream);

// No longer asks for `sender`'s frame stream.
// Threads: any, on the sending side.
freshwire_status freshwire_member_unsubscribe(struct freshwire_member *member,
                                              const char *sender,
                                              const char *stream);

// Asks for FRESHWIRE_UPDATE_SYNCED once the hub has taken all that this member has done so far,
// and the snapshot of what it sees from there has arrived.
// Threads: any, on the sending side.
freshwire_status freshwire_member_sync(struct freshwire_member *member);

// Gives the world's map, which is yours to free. FRESHWIRE_DISCONNECTED before the first login.
// Threads: any, on the sending side.
freshwire_status freshwire_member_map(struct freshwire_member *member, struct freshwire_map **map);

// Lists the rooms. A room's index here is its number everywhere. Newcomers start in the first.
// Threads: any, in turn.
freshwire_status freshwire_map_rooms(struct freshwire_map *map,
                                     struct freshwire_room *rooms,
                                     size_t capacity,
                                     size_t *count);

// Lists the doors.
// Threads: any, in turn.
freshwire_status freshwire_map_doors(struct freshwire_map *map,
                                     struct freshwire_door *doors,
                                     size_t capacity,
                                     size_t *count);

// Tells through how many doors one sees.
// Threads: any, in turn.
freshwire_status freshwire_map_reach(struct freshwire_map *map, size_t *doors);

// Gives the number of the room with this name, or FRESHWIRE_NOT_FOUND.
// Threads: any, in turn.
freshwire_status freshwire_map_room_named(struct freshwire_map *map,
                                          const char *name,
                                          size_t *room);

// Gives the number of the first room that holds this position, or FRESHWIRE_NOT_FOUND.
// Threads: any, in turn.
freshwire_status freshwire_map_room_at(struct freshwire_map *map,
                                       float x,
                                       float y,
                                       float z,
                                       size_t *room);

// The visibility rule: whether a member in the room `from` sees what is in the room `to`.
// Threads: any, in turn.
freshwire_status freshwire_map_sees(struct freshwire_map *map,
                                    size_t from,
                                    size_t to,
                                    uint32_t *sees);

// Moves the avatar, and the member's view with it. A newer value replaces one that still waits.
// Threads: any, on the sending side.
freshwire_status freshwire_member_move_to(struct freshwire_member *member,
                                          struct freshwire_place place);

// Moves the avatar and sets its payload, as one value.
// Threads: any, on the sending side.
freshwire_status freshwire_member_move_with(struct freshwire_member *member,
                                            struct freshwire_place place,
                                            const void *payload,
                                            size_t len);

// Sets the avatar's payload.
// Threads: any, on the sending side.
freshwire_status freshwire_member_set_payload(struct freshwire_member *member,
                                              const void *payload,
                                              size_t len);

// Makes an object, or changes one that the member owns. If the id is another's and out of view,
// that comes back as FRESHWIRE_UPDATE_REFUSED and FRESHWIRE_UPDATE_REVOKED.
// Threads: any, on the sending side.
freshwire_status freshwire_member_put(struct freshwire_member *member,
                                      const char *id,
                                      struct freshwire_place place,
                                      const void *payload,
                                      size_t len);

// Marks an object to stay when the member leaves, or not to. The hub then keeps it, and a member
// of the same name can take it back with freshwire_member_put.
// Threads: any, on the sending side.
freshwire_status freshwire_member_set_stays(struct freshwire_member *member,
                                            const char *id,
                                            uint32_t stays);

// Asks the hub to give an object, as it is now, to the member `to`, or if that is null to keep it.
// The answer is FRESHWIRE_UPDATE_REVOKED or FRESHWIRE_UPDATE_REFUSED.
// Threads: any, on the sending side.
freshwire_status freshwire_member_hand_over(struct freshwire_member *member,
                                            const char *id,
                                            const char *to);

// Removes an object that the member owns.
// Threads: any, on the sending side.
freshwire_status freshwire_member_remove(struct freshwire_member *member, const char *id);

// Looks up an object that the member owns, or one in view as of the last update received.
// FRESHWIRE_NOT_FOUND if there is none. Its pointers are lent until the member's next look-up.
// Threads: any, on the sending side. A look-up on any thread ends the last one's loans.
freshwire_status freshwire_member_get_object(struct freshwire_member *member,
                                             const char *id,
                                             struct freshwire_object *object);

// Lists the others' objects in view, as of the last update received. It is a look-up.
// Threads: any, on the sending side. A look-up on any thread ends the last one's loans.
freshwire_status freshwire_member_visible(struct freshwire_member *member,
                                          struct freshwire_object *objects,
                                          size_t capacity,
                                          size_t *count);

// Lists the objects that the member owns, with its avatar. It is a look-up.
// Threads: any, on the sending side. A look-up on any thread ends the last one's loans.
freshwire_status freshwire_member_owned(struct freshwire_member *member,
                                        struct freshwire_object *objects,
                                        size_t capacity,
                                        size_t *count);

// Sends an event. It is received once and in order, with the member's objects as they are now.
// The timeout is for room, and ends in FRESHWIRE_FULL.
// Threads: any, on the sending side.
freshwire_status freshwire_member_send(struct freshwire_member *member,
                                       struct freshwire_audience to,
                                       const char *topic,
                                       const void *data,
                                       size_t len,
                                       int64_t timeout_ns);

// Like freshwire_send_command, for a command to the member `to`, or if that is null to the hub's
// application. It ends as not run if there is no such member.
// Threads: any, on the sending side.
freshwire_status freshwire_member_command(struct freshwire_member *member,
                                          const char *to,
                                          const void *data,
                                          size_t len,
                                          struct freshwire_call **call,
                                          int64_t timeout_ns);

// Offers the member `to` the file at `path` under `name`. Receiving drives the transfer on at both
// ends, and tells of it in FRESHWIRE_UPDATE_FILE. `id` may be null.
// Threads: any, on the sending side.
freshwire_status freshwire_member_send_file(struct freshwire_member *member,
                                            const char *to,
                                            const char *name,
                                            const char *path,
                                            uint64_t *id);

// Accepts an offered file into a folder, or under a path of its own. It appears there when it is
// whole and its checksum is right, and never replaces a file.
// Threads: any, on the sending side.
freshwire_status freshwire_member_accept_file(struct freshwire_member *member,
                                              uint64_t id,
                                              const char *path);

// Declines an offered file, or ends a transfer in either direction.
// Threads: any, on the sending side.
freshwire_status freshwire_member_cancel_file(struct freshwire_member *member, uint64_t id);

// Waits for the next update. It fails once the member has ended: with FRESHWIRE_CLOSED after
// freshwire_close, or with the reason why it was dismissed or cannot come back. After
// freshwire_member_start, no answer in time is FRESHWIRE_NOT_FOUND.
// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
freshwire_status freshwire_member_recv(struct freshwire_member *member,
                                       struct freshwire_update *update,
                                       int64_t timeout_ns);

// Like freshwire_member_recv, and adds the updates behind the first, up to `capacity` in all.
// Look-ups then show the end of the batch, so apply it in order to see what an event pins.
// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
freshwire_status freshwire_member_recv_batch(struct freshwire_member *member,
                                             struct freshwire_update *updates,
                                             size_t capacity,
                                             size_t *count,
                                             int64_t timeout_ns);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FRESHWIRE_H */

#ifndef FRESHWIRE_INLINE_H
#define FRESHWIRE_INLINE_H

// Timeouts and lifetimes in larger units.
#define FRESHWIRE_MILLISECONDS(count) ((count) * INT64_C(1000000))
#define FRESHWIRE_SECONDS(count) ((count) * INT64_C(1000000000))

// The key of this name, which is not copied. Null makes a key that every call refuses.
static inline freshwire_key freshwire_key_name(const char *name) {
    freshwire_key key = {name, name ? strlen(name) : 1, 0};
    return key;
}

// The key of this number.
static inline freshwire_key freshwire_key_number(uint64_t number) {
    freshwire_key key = {NULL, 0, number};
    return key;
}

// Whether `key` has this name.
static inline int freshwire_key_is(freshwire_key key, const char *name) {
    return key.name && name && key.name_len == strlen(name) && !memcmp(key.name, name, key.name_len);
}

// This position, in the room that holds it.
static inline freshwire_place freshwire_place_at(float x, float y, float z) {
    freshwire_place place = {NULL, {x, y, z}, 0};
    return place;
}

// A spawn point of this room, whose name is not copied. Null makes a place that every call refuses.
static inline freshwire_place freshwire_place_in(const char *room) {
    freshwire_place place = {room ? room : "", {0, 0, 0}, 0};
    return place;
}

// With its owner's avatar, wherever that goes.
static inline freshwire_place freshwire_place_carried(void) {
    freshwire_place place = {NULL, {0, 0, 0}, 1};
    return place;
}

#endif  /* FRESHWIRE_INLINE_H */
