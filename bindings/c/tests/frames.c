// Frame streams: buffers, gaps, pieces, forwarding and memory.

#include "check.h"

typedef struct {
    freshwire_writer* writer;
    freshwire_reader* reader;
} stream;

static stream open_stream(pair ends, freshwire_stream_options options) {
    stream both;
    options.size = sizeof options;
    OK(freshwire_open_stream(ends.client, "camera", 4096, &options, &both.writer));
    both.reader = NEXT(ends.server, STREAM, "camera").reader;
    OK(freshwire_keep(both.reader));
    return both;
}

static void free_stream(stream both) {
    OK(freshwire_free(both.writer));
    OK(freshwire_free(both.reader));
}

static freshwire_buffer* fill(stream both, const char* text) {
    freshwire_buffer* buffer;
    void* data;
    size_t capacity;
    OK(freshwire_writer_buffer(both.writer, &buffer, &data, &capacity, PATIENCE));
    CHECK(capacity == 4096);
    memcpy(data, text, strlen(text));
    return buffer;
}

static freshwire_item next_item(stream both) {
    freshwire_item item = {.size = sizeof item};
    OK(freshwire_reader_recv(both.reader, &item, PATIENCE));
    return item;
}

static void a_frame_outlives_its_stream(pair ends) {
    stream both = open_stream(
        ends, (freshwire_stream_options){.ticks = 30, .per_ns = FRESHWIRE_SECONDS(1), .holds = 1});
    freshwire_stream_info info = {.size = sizeof info};
    OK(freshwire_stream_get_info(both.reader, &info));
    CHECK(!strcmp(info.name, "camera") && info.ticks == 30 && info.frame_bytes == 4096);
    int64_t until_ns;
    OK(freshwire_stream_until(both.writer, 30 * 1000, &until_ns));
    CHECK(until_ns > FRESHWIRE_SECONDS(900) && until_ns <= FRESHWIRE_SECONDS(1000));

    freshwire_frame_options label = {.size = sizeof label, .metadata = "rgb", .metadata_len = 3};
    freshwire_buffer* buffer = fill(both, "pixels");
    EXPECT(TOO_LARGE, freshwire_writer_publish(both.writer, buffer, 4097, 5, &label));
    OK(freshwire_writer_publish(both.writer, buffer, 6, 5, &label));
    EXPECT(BAD_HANDLE, freshwire_free(buffer));
    buffer = fill(both, "second");
    EXPECT(BAD_ARGUMENT, freshwire_writer_publish(both.writer, buffer, 6, 5, NULL));
    OK(freshwire_writer_publish(both.writer, buffer, 6, 6, NULL));
    OK(freshwire_close(both.writer, PATIENCE));

    freshwire_item item = next_item(both), more = item;
    CHECK(item.time == 5 && holds_text(item.data, item.len, "pixels"));
    CHECK(holds_text(item.metadata, item.metadata_len, "rgb"));
    EXPECT(LIMIT, freshwire_reader_recv(both.reader, &more, PATIENCE));
    OK(freshwire_free(item.frame));
    item = next_item(both);
    free_stream(both);
    CHECK(holds_text(item.data, item.len, "second"));
    OK(freshwire_frame_get_item(item.frame, &more));
    CHECK(more.time == 6 && more.age_ns >= item.age_ns);
    OK(freshwire_free(item.frame));
}

static void missed_frames_become_gaps(pair ends) {
    stream both = open_stream(ends, (freshwire_stream_options){.depth = 2});
    for (uint64_t time = 1; time <= 5; time++) {
        OK(freshwire_writer_send(both.writer, "f", 1, time, NULL, 0));
    }
    freshwire_item item = next_item(both);
    CHECK(!item.frame && item.gap.first == 1 && item.gap.last == 3 && item.gap.frames == 3);
    CHECK(item.gap.cause == FRESHWIRE_GAP_OVERRUN);
    OK(freshwire_reader_newest(both.reader, &item, 0));
    CHECK(item.time == 5);
    OK(freshwire_free(item.frame));
    freshwire_gap gap;
    size_t count;
    OK(freshwire_reader_passed_over(both.reader, &gap, 1, &count));
    CHECK(count == 1 && gap.first == 4 && gap.cause == FRESHWIRE_GAP_SKIPPED);

    OK(freshwire_writer_send(both.writer, "f", 1, 6, NULL, 0));
    OK(freshwire_writer_retract(both.writer, &count));
    CHECK(count == 1 && next_item(both).gap.cause == FRESHWIRE_GAP_RETRACTED);
    gap = (freshwire_gap){.first = 7, .last = 8, .frames = 2, .cause = FRESHWIRE_GAP_LOST};
    OK(freshwire_writer_report_gap(both.writer, &gap));
    CHECK(next_item(both).gap.last == 8);

    freshwire_demand demand = {.size = sizeof demand};
    OK(freshwire_reader_skip_to(both.reader, 100));
    OK(freshwire_reader_ask_for_independent(both.reader));
    OK(freshwire_writer_get_demand(both.writer, FRESHWIRE_MILLISECONDS(33), &demand));
    CHECK(demand.wanted_from == 100 && demand.needs_independent && demand.budget_bytes == 4096);
    freshwire_reader_stats read = {.size = sizeof read};
    freshwire_writer_stats written = {.size = sizeof written};
    OK(freshwire_reader_get_stats(both.reader, &read));
    OK(freshwire_writer_get_stats(both.writer, &written));
    CHECK(read.frames == 1 && read.overrun == 3 && read.lost == 2 && written.frames == 6);
    OK(freshwire_close(both.writer, PATIENCE));
    EXPECT(STREAM_FINISHED, freshwire_reader_recv(both.reader, &item, PATIENCE));
    free_stream(both);
}

static void a_stage_forwards_with_a_header(pair ends) {
    stream source = open_stream(ends, (freshwire_stream_options){.holds = 8});
    stream stage = open_stream(ends, (freshwire_stream_options){.forwarding = source.reader});
    freshwire_piece pieces[] = {{.offset = 2, .len = 4}};
    freshwire_frame_options cut = {.size = sizeof cut, .pieces = pieces, .piece_count = 1};
    OK(freshwire_writer_send(source.writer, "..body..", 8, 9, &cut, 0));
    freshwire_item item = next_item(source);
    OK(freshwire_writer_forward(stage.writer, fill(stage, "head "), 5, item.frame, NULL));
    OK(freshwire_free(item.frame));

    const void* data;
    size_t len;
    item = next_item(stage);
    CHECK(item.time == 9 && item.piece_count == 2 && !item.data);
    OK(freshwire_frame_piece(item.frame, 1, &data, &len));
    CHECK(holds_text(data, len, "body"));
    EXPECT(BAD_ARGUMENT, freshwire_frame_piece(item.frame, 2, &data, &len));
    OK(freshwire_frame_data(item.frame, &data, &len));
    CHECK(holds_text(data, len, "head body"));
    OK(freshwire_free(item.frame));
    free_stream(stage);
    free_stream(source);
}

static void a_lossless_stream_pushes_back(pair ends) {
    stream both = open_stream(ends, (freshwire_stream_options){.depth = 1, .lossless = 1});
    OK(freshwire_writer_send(both.writer, "1", 1, 1, NULL, 0));
    EXPECT(FULL, freshwire_writer_send(both.writer, "2", 1, 2, NULL, FRESHWIRE_MILLISECONDS(5)));
    OK(freshwire_free(next_item(both).frame));
    OK(freshwire_writer_send(both.writer, "2", 1, 2, NULL, 0));
    free_stream(both);
}

static void memory_is_accounted(pair ends, freshwire_memory* memory) {
    stream both = open_stream(ends, (freshwire_stream_options){.optional_depth = 4});
    freshwire_memory_stats before = {.size = sizeof before}, after = before;
    size_t bytes, again, depth;
    OK(freshwire_memory_get_stats(memory, &before));
    OK(freshwire_writer_give_back_optional(both.writer, &bytes));
    OK(freshwire_memory_get_stats(memory, &after));
    CHECK(bytes > 0 && after.used == before.used - bytes);
    OK(freshwire_writer_take_optional(both.writer, &depth));
    OK(freshwire_memory_reclaim(memory, &again));
    CHECK(depth == 4 && again == bytes);
    freshwire_writer* large;
    EXPECT(LIMIT, freshwire_open_stream(ends.client, "large", before.limit, NULL, &large));
    free_stream(both);

    freshwire_memory* common;
    OK(freshwire_memory_of_process(&common));
    OK(freshwire_memory_get_stats(common, &after));
    CHECK(after.limit > before.limit);
    OK(freshwire_free(common));
}

static void an_option_that_would_do_nothing_is_refused(pair ends) {
    stream both = open_stream(ends, (freshwire_stream_options){0});
    freshwire_stream_options idle[] = {{.jitter_ns = 1},
                                       {.timebase_of = both.writer, .starts_at = 1},
                                       {.timebase_of = both.writer, .forwarding = both.reader}};
    const char* named[] = {"jitter_ns", "timebase_of", "forwarding"};
    for (size_t index = 0; index < 3; index++) {
        freshwire_writer* writer;
        idle[index].size = sizeof idle[index];
        EXPECT(BAD_ARGUMENT, freshwire_open_stream(ends.client, "idle", 1, &idle[index], &writer));
        SAYS(named[index]);
    }
    free_stream(both);
}

int main(void) {
    on_both_paths(a_frame_outlives_its_stream);
    freshwire_options options = {.size = sizeof options};
    OK(freshwire_memory_new(1 << 20, &options.stream_memory));
    pair ends = join(FRESHWIRE_PATH_LOCAL, &options);
    missed_frames_become_gaps(ends);
    a_stage_forwards_with_a_header(ends);
    a_lossless_stream_pushes_back(ends);
    an_option_that_would_do_nothing_is_refused(ends);
    memory_is_accounted(ends, options.stream_memory);
    part(ends);
    OK(freshwire_free(options.stream_memory));
    OK(freshwire_shutdown());
}
