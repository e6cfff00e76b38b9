#include "check.hpp"

#include <poll.h>

TEST(a_service_is_found_and_guarded) {
    auto options = on_loopback();
    options.service_type = "arm/2";
    fw::Listener listener("guarded", options);
    CHECK(!listener.try_accept() && fw::version() == FRESHWIRE_VERSION);
    CHECK(fw::services().at(0).service_type == "arm/2");
    CHECK(fw::ticket_parse(listener.ticket()).port == fw::services().at(0).port);
    CHECK(fw::ticket_parse(fw::ticket_via(listener.ticket(), "127.0.0.1:9")).port == 9);
    CHECK_THROWS(bad_ticket, fw::ticket_parse("freshwire://"));
    CHECK_THROWS(system, fw::ticket_save(listener.ticket(), "absent/ticket"));
    CHECK(fw::Channel::try_connect("guarded", by(fw::Path::local)) &&
          !fw::Channel::try_connect("absent"));
    CHECK_THROWS(in_use, fw::Listener("guarded"));
    CHECK_THROWS(bad_argument, fw::Listener(std::string("a\0b", 3)));

    auto other = by(path);
    other.service_type = "leg/1";
    CHECK_THROWS(wrong_type, fw::Channel::connect(listener.ticket(), other));
}

TEST(a_token_check_moves_with_its_listener) {
    auto options = on_loopback();
    options.check_token = [](std::string_view token) {
        if (token != "sesame") throw std::runtime_error("unknown token");
        return true;
    };
    fw::Listener listener("before", options);
    listener = fw::Listener("after", options);
    options = {};

    const auto network = by(fw::Path::network);
    CHECK_THROWS(refused,
                 fw::Channel::connect(fw::ticket_with_token(listener.ticket(), "barley"), network));
    const auto client =
        fw::Channel::connect(fw::ticket_with_token(listener.ticket(), "sesame"), network);
    CHECK(listener.try_accept(patience));
    CHECK(fw::ticket_token(fw::ticket_with_token(listener.ticket(), "rye")) == "rye");
}

TEST(a_publisher_serves_what_was_asked_for) {
    auto publisher = fw::Publisher::prepare("tracker", on_loopback());
    publisher.set("head", "0");
    publisher.lane(2).set("hand", "2");
    publisher.start();

    auto choice = by(path);
    choice.lanes = {{2}};
    choice.streams.emplace();
    auto viewer = fw::Channel::connect(publisher.ticket(), choice);
    CHECK(next<fw::State>(viewer).key == "hand");
    next<fw::Synced>(viewer);
    const auto id = std::get<fw::Joined>(publisher.recv()).subscriber;
    CHECK(publisher.subscribers().at(0) == id);
    CHECK(publisher.stats(id).path == path && !publisher.lane_stats(id).empty());

    const auto unwanted = publisher.open_stream("camera", 16);
    publisher.send_to(id, "welcome");
    CHECK(next<fw::Event>(viewer).data.text() == "welcome");
    auto call = viewer.command("zoom", patience);
    auto received = std::get<fw::Received>(publisher.recv());
    CHECK(received.subscriber == id);
    std::get<fw::Command>(received.message).reply("zoomed");
    CHECK(call.wait().text() == "zoomed");

    viewer.close(patience);
    const auto left = std::get<fw::Left>(publisher.recv());
    CHECK(left.subscriber == id && left.reason == fw::CloseReason::by_peer);
}

TEST(a_redialling_channel_says_reset) {
    fw::Listener listener("flaky", on_loopback());
    auto options = by(path);
    options.redial = true;
    auto client = fw::Channel::connect(listener.ticket(), options);
    listener.accept().abort("rebooting");
    const auto reset = next<fw::Reset>(client);
    CHECK(reset.reason == fw::CloseReason::aborted &&
          reset.text.find("rebooting") != reset.text.npos);
}

TEST(a_wait_set_follows_a_member_that_moves) {
    auto [client, server] = connected(path);
    fw::WaitSet set;
    set.insert(9, server);
    fw::Channel moved = std::move(server);
    pollfd ready{set.descriptor(), POLLIN, 0};
    CHECK(!moved.try_recv());

    client.send("wake");
    CHECK(poll(&ready, 1, 60'000) == 1 && set.wait().at(0) == 9);
    set.remove(moved);
    CHECK(set.try_wait().empty());
}

TEST(a_driver_runs_a_channel_on_this_thread) {
    fw::Driver driver;
    fw::Listener listener("driven", on_loopback());
    auto options = by(path);
    options.driver = &driver;
    auto client = fw::Channel::connect(listener.ticket(), options);
    auto server = listener.accept();
    client.send("tick");
    while (!server.try_recv()) driver.run_for(1ms);

    const fw::Driver moved = std::move(driver);
    CHECK_THROWS(bad_handle, fw::Channel::connect(listener.ticket(), options));
}
