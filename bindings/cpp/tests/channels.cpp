#include "check.hpp"

static_assert(!std::is_copy_constructible_v<fw::Channel>);
static_assert(std::is_nothrow_move_constructible_v<fw::Message>);

TEST(an_event_pins_state_and_messages_own_their_bytes) {
    auto [client, server] = connected(path);
    for (int x = 0; x <= 100; ++x) client.set("x", fw::Bytes::of(x));
    client.send("grip");
    client.set("x", fw::Bytes::of(-1));
    client.flush(patience);

    const auto pinned = next<fw::State>(server);
    CHECK(next<fw::Event>(server).data.text() == "grip");
    CHECK(next<fw::State>(server).data.as<int>() == -1);
    CHECK(pinned.key == "x" && pinned.data.as<int>() == 100 && pinned.replaced == 100);
    CHECK(pinned.remaining == fw::forever);
    CHECK_THROWS(bad_argument, pinned.data.as<double>());
    CHECK(!server.try_recv(1ms));
    CHECK(server.path() == path && client.stats().path == path);
}

TEST(keys_and_bytes_take_many_forms) {
    const fw::Key zero(0), empty{std::string_view()}, name("0");
    CHECK(zero == 0 && zero != name && zero != empty && empty == "" && zero < empty &&
          empty < name);
    CHECK(zero.to_string() == "0" && name.name() == "0" && !name.number());
    CHECK(std::hash<fw::Key>{}(name) == std::hash<fw::Key>{}(fw::Key(std::string("0"))));

    const float axes[3] = {};
    CHECK(fw::Bytes(axes).size() == 12 && fw::Bytes("abc").size() == 3);
    CHECK(fw::Bytes(std::vector<std::uint16_t>(5)).size() == 10);
    CHECK(fw::Bytes(std::string("a\0b", 3)).size() == 3);
}

TEST(lanes_carry_every_kind) {
    auto [client, server] = connected(path);
    auto lane = client.lane(3, fw::Priority::urgent);
    CHECK(client.lane_stats().at(1).priority == fw::Priority::urgent);
    lane.set(7, {});
    const auto state = next<fw::State>(server);
    CHECK(state.key == 7 && state.priority == fw::Priority::urgent);
    lane.remove(7);
    CHECK(next<fw::Removed>(server).lane == 3);
    lane.send("old", {std::nullopt, 5s});
    CHECK(next<fw::Event>(server).age > 4s);
    lane.send_lossy("unit");
    CHECK(next<fw::Lossy>(server).data.text() == "unit");
    lane.close();
    CHECK(next<fw::LaneClosed>(server).lane == 3);
    CHECK_THROWS(closed, lane.send("late"));
    client.mark_synced();
    next<fw::Synced>(server);
}

TEST(a_lifetime_of_zero_is_over_at_once) {
    auto [client, server] = connected(path);
    client.set("speed", "5", fw::lifetime(0s));
    auto message = server.try_recv(patience).value();
    // The two clocks agree only to within a bound, so over a network the value may come first.
    if (std::holds_alternative<fw::State>(message)) message = server.try_recv(patience).value();
    CHECK(std::get<fw::Stale>(message).key == "speed");
}

TEST(limits_refuse_and_batches_keep_the_order) {
    fw::Options small;
    small.max_events = 4;
    small.max_message_bytes = 4096;
    auto [client, server] = connected(path, small);
    CHECK(client.limits().max_events == 4);
    CHECK_THROWS(too_large, client.send(std::string(4097, 'x')));
    std::size_t sent = 0;
    while (client.try_send(fw::Bytes::of(sent), 1ms)) ++sent;
    CHECK(sent >= 4 && sent <= 8);

    std::vector<fw::Message> batch;
    while (batch.size() < sent) CHECK(server.recv_batch(batch, 3) <= 3);
    for (std::size_t index = 0; index < sent; ++index) {
        CHECK(std::get<fw::Event>(batch[index]).data.as<std::size_t>() == index);
    }
    CHECK(server.try_recv_batch(batch, 3) == 0);
}

TEST(a_command_has_one_outcome) {
    auto [client, server] = connected(path);
    auto replied = client.command("home", patience), failed = client.command("fly", patience);
    auto dropped = client.command("sing", patience);
    auto home = next<fw::Command>(server), fly = next<fw::Command>(server);
    next<fw::Command>(server);
    CHECK(!replied.try_wait() && home.data.text() == "home" && home.id() != fly.id());
    CHECK(!home.is_cancelled() && home.remaining() > 0s);

    fly.fail("no wings");
    home.reply("done");
    CHECK_THROWS(bad_handle, home.reply("again"));
    CHECK(replied.wait().text() == "done");
    CHECK_THROWS(command_unknown, dropped.wait());
    try {
        failed.wait();
        CHECK(false);
    } catch (const fw::CommandError& error) {
        CHECK(error.status() == fw::Status::command_failed && error.data().text() == "no wings");
    }

    auto cancelled = client.command("dance", patience);
    const auto dance = next<fw::Command>(server);
    auto declined = client.command("juggle", patience);
    next<fw::Command>(server).decline();
    CHECK_THROWS(command_not_run, declined.wait());
    cancelled.cancel();
    CHECK_THROWS(command_unknown, cancelled.wait());
}

TEST(destruction_ends_a_channel_and_its_loop) {
    auto [client, server] = connected(path);
    client.send("a");
    client.send("b");
    CHECK(!server.close_reason());
    { const fw::Channel moved = std::move(client); }
    CHECK_THROWS(bad_handle, client.send("c"));

    std::string events;
    for (auto& message : server) events += std::get<fw::Event>(message).data.text();
    CHECK(events == "ab" && server.close_reason() == fw::CloseReason::by_peer);
    CHECK_THROWS(closed, server.recv());
}

TEST(a_mirror_stops_at_an_event) {
    auto [client, server] = connected(path);
    fw::Mirror mirror(std::move(server));
    for (int key = 0; key < 40; ++key) client.set(key, "before");
    client.set("speed", "5", {1ms, 1s});
    client.send("look");
    client.set(0, "after");
    client.flush(patience);

    CHECK(std::holds_alternative<fw::Event>(mirror.drain().value()));
    CHECK(mirror.get(0)->data.text() == "before" && !mirror.get(0, 1));
    CHECK(!mirror.drain() && mirror.get(0)->data.text() == "after");
    while (!mirror.is_stale("speed")) CHECK(mirror.try_recv(patience) || mirror.is_stale("speed"));
    CHECK(!mirror.get("speed") && !mirror.is_stale("other") && mirror.values().size() == 40);
    CHECK(mirror.is_reachable() && !mirror.is_synced());
}

TEST(gather_passes_an_exception_on) {
    auto pair = connected(path);
    CHECK_THROWS(too_large, fw::gather([&] {
                     pair.client.send("first");
                     pair.client.send_lossy(std::string(2000, 'x'));
                 }));
    CHECK(next<fw::Event>(pair.server).data.text() == "first");
}
