#include "check.hpp"

static_assert(!std::is_copy_constructible_v<fw::Frame> && !std::is_copy_assignable_v<fw::Frame>);
static_assert(std::is_nothrow_move_assignable_v<fw::Frame>);

TEST(a_frame_outlives_its_stream_and_channel) {
    std::optional<fw::Frame> frame;
    {
        auto [client, server] = connected(path);
        fw::StreamOptions options;
        options.validity = patience;
        options.time_unit = {30, 1s};
        auto writer = client.open_stream("camera", 4096, options);
        auto buffer = writer.buffer();
        CHECK_THROWS(too_large, buffer.resize(4097));
        std::memcpy(buffer.data(), "pixels", 6);
        buffer.resize(6);
        CHECK_THROWS(too_large, writer.publish(std::move(buffer), 5, {std::string(513, 'x')}));
        writer.publish(std::move(buffer), 5, {"gray"});
        CHECK(!buffer && !buffer.data());

        auto reader = next<fw::Reader>(server);
        const auto info = reader.info();
        CHECK(info.name == "camera" && info.frame_bytes == 4096 && info.validity == patience);
        CHECK(reader.until(writer.now() + 30 * 3600) > 59min);
        frame = std::get<fw::Frame>(reader.recv());
    }
    CHECK(frame->time() == 5 && frame->bytes().text() == "pixels");
    CHECK(frame->metadata().text() == "gray" && frame->remaining() < 61s);
    const fw::Frame moved = std::move(*frame);
    CHECK_THROWS(bad_handle, frame->bytes());
}

TEST(a_loop_sees_each_frame_or_its_gap) {
    auto [client, server] = connected(path);
    fw::StreamOptions options;
    options.depth = 2;
    options.holds = 1;
    auto writer = client.open_stream("camera", 16, options);
    for (std::uint64_t time = 0; time < 5; ++time) writer.send(fw::Bytes::of(time), time);
    CHECK(writer.stats().frames == 5);
    writer.close(patience);

    std::uint64_t expected = 0, frames = 0;
    for (auto& item : next<fw::Reader>(server)) {
        if (auto* frame = std::get_if<fw::Frame>(&item)) {
            CHECK(frame->bytes().as<std::uint64_t>() == expected++);
            ++frames;
        } else {
            CHECK(std::get<fw::Gap>(item).first == expected);
            expected = std::get<fw::Gap>(item).last + 1;
        }
    }
    CHECK(expected == 5 && frames == 2);
}

TEST(newest_passes_over_the_rest) {
    fw::Memory memory(64 << 20);
    fw::Options options;
    options.stream_memory = &memory;
    auto [client, server] = connected(path, options);
    auto writer = client.open_stream("camera", 16);
    CHECK(memory.limit() == 64 << 20 && memory.used() > 0);
    CHECK(fw::Memory::of_process().limit() != memory.limit());
    auto reader = next<fw::Reader>(server);
    CHECK(!reader.try_newest() && !reader.try_recv());
    for (std::uint64_t time = 1; time <= 3; ++time) writer.send("x", time);
    writer.flush(patience);
    CHECK(reader.newest().time() == 3 && reader.passed_over().back().last == 2);
    CHECK(reader.stats().frames == 1 && reader.stats().held == 0);
    CHECK(reader.stats().missed.total() == 2);
}

TEST(a_stage_forwards_with_a_header) {
    auto [source, stage_in] = connected(fw::Path::local);
    auto [stage_out, sink] = connected(path);
    fw::StreamOptions first, second;
    first.holds = 80;
    auto camera = source.open_stream("raw", 16, first);
    auto from = next<fw::Reader>(stage_in);
    second.forwarding = &from;
    auto to = stage_out.open_stream("framed", 4, second);
    camera.send("body", 1);

    auto header = to.buffer();
    std::memcpy(header.data(), "HEAD", 4);
    to.forward(std::move(header), from.newest());
    auto end = next<fw::Reader>(sink);
    const auto frame = end.newest();
    CHECK(frame.bytes().text() == "HEADbody");
    CHECK(frame.pieces().size() == (path == fw::Path::local ? 2 : 1));

    to.report_gap({2, 4, 3, fw::GapCause::lost});
    CHECK(std::get<fw::Gap>(end.recv()).frames == 3);
}

TEST(an_array_is_checked_before_it_is_viewed) {
    auto [client, server] = connected(path);
    auto writer = client.open_stream("depth", 64);
    auto reader = next<fw::Reader>(server);
    const std::uint16_t depth[6] = {1, 2, 3, 4, 5, 6};
    std::uint64_t time = 0;
    CHECK(fw::array_metadata<std::uint16_t>({2, 3}, "mm") == "fwarray1 <u2 2x3\nmm");
    writer.send(depth, time, {"fwarray1 <u2 2x3\nmm"});
    const auto frame = reader.newest();
    const fw::ArrayView<std::uint16_t> array(frame);
    CHECK(array.shape().at(1) == 3 && array[5] == 6 && array.metadata().text() == "mm");
    CHECK_THROWS(bad_argument, fw::ArrayView<std::int16_t>(frame));

    for (const std::string shape :
         {"6", "\n", "7\n", "6x\n", "2,3\n", "-6\n", "2x9223372036854775811\n"}) {
        writer.send(depth, ++time, {"fwarray1 <u2 " + shape});
        const auto bad = reader.newest();
        CHECK_THROWS(bad_argument, fw::ArrayView<std::uint16_t>(bad));
    }
}
