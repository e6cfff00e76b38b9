#include "check.hpp"

namespace world = fw::world;
using world::Audience;

template <class Kind>
static Kind until(world::Member& member) {
    for (;;) {
        auto update = member.try_recv(patience).value();
        if (auto* found = std::get_if<Kind>(&update)) return std::move(*found);
    }
}

static world::Member enter(const std::string& name, fw::Path path,
                           world::JoinOptions options = {}) {
    options.path = path;
    options.timeout = patience;
    const auto ticket = path == fw::Path::local ? hub : world::invite(hub, 1h, {name});
    auto member = world::Member::join(ticket, name, options);
    until<world::Synced>(member);
    CHECK(member.stats().path == path);
    return member;
}

TEST(a_member_can_start_to_join_without_waiting) {
    world::JoinOptions options;
    options.path = path;
    options.timeout = patience;
    auto eve = world::Member::start(hub, "eve", options);
    until<world::Connected>(eve);
    eve.close(patience);
}

TEST(members_see_each_other_and_hand_objects_over) {
    auto ada = enter("ada", path), bob = enter("bob", path);
    const auto map = ada.map();
    const auto studio = map.room_named("studio").value();
    CHECK(map.room_at(map.rooms().at(studio).spawns.at(0)) == studio && !map.room_named("attic"));
    CHECK(map.sees(0, map.doors().at(0).between[1]) && !map.sees(0, studio) && map.reach() == 2);

    ada.put("torch", world::Place::carried(), "lit");
    ada.move_with({20, 1, 30}, fw::Bytes::of(7));
    ada.send(Audience::room("lobby"), "chat", "here");
    const auto event = until<world::Event>(bob);
    CHECK(event.sender == "ada" && event.data.text() == "here" &&
          event.audience.names.at(0) == "lobby");
    CHECK(bob.object("@ada")->payload.as<int>() == 7 && bob.visible().size() == 2);
    CHECK(bob.object("torch")->position == world::Position{20, 1, 30});
    CHECK_THROWS(not_owner, bob.remove("torch"));
    CHECK_THROWS(bad_place, ada.move_to("attic"));

    ada.hand_over("torch", "nobody");
    CHECK(until<world::Refused>(ada).status == fw::Status::not_found);
    ada.hand_over("torch", "bob");
    CHECK(until<world::Granted>(bob).id == "torch" && bob.owned().size() == 2);

    auto call = ada.command("bob", "ping", patience);
    auto command = until<world::Command>(bob);
    CHECK(command.sender == "ada" && command.data.text() == "ping");
    command.reply("pong");
    CHECK(call.wait().text() == "pong");

    ada.close(patience);
    CHECK(until<world::Left>(bob).id == "@ada");
    bob.close(patience);
    for ([[maybe_unused]] auto& update : bob) {}
    CHECK_THROWS(closed, bob.recv());
}

TEST(an_observer_takes_batches_and_is_offered_files_and_streams) {
    world::JoinOptions watching, in_studio;
    watching.observer = true;
    in_studio.at = "studio";
    auto eve = enter("eve", path, watching), artist = enter("artist", path, in_studio);
    fw::WaitSet set;
    set.insert(5, eve);
    eve.watch({"studio"});
    std::vector<world::Update> batch;
    while (!eve.object("@artist")) {
        CHECK(set.try_wait(patience).at(0) == 5);
        eve.try_recv_batch(batch, 4);
    }
    CHECK(std::any_of(batch.begin(), batch.end(),
                      [](auto& it) { return std::holds_alternative<world::Entered>(it); }));

    const auto id = artist.send_file("eve", "source", __FILE__);
    const auto offer = until<world::Transfer>(eve);
    CHECK(offer.id == id && offer.is_incoming && offer.state == world::Transfer::State::offered);
    eve.cancel_file(id);
    CHECK(!until<world::Transfer>(artist).failure.empty());

    const auto voice = artist.open_stream("voice", 64);
    eve.subscribe("artist", "voice");
    const auto stream = until<world::Stream>(eve);
    CHECK(stream.sender == "artist" && stream.name == "voice" && stream.reader);
    eve.close(patience);
    artist.close(patience);
}

// This comes last, since what it leaves stays in the hub.
TEST(an_object_that_stays_is_kept_for_its_owner) {
    world::JoinOptions options;
    options.at = "studio";
    auto potter = enter("potter", path, options), guest = enter("guest", path, options);
    const std::string vase = path == fw::Path::local ? "near-vase" : "far-vase";
    potter.put(vase, "studio");
    potter.set_stays(vase);
    potter.close(patience);
    while (!guest.object(vase) || guest.object(vase)->owner) CHECK(guest.try_recv(patience));
    CHECK(guest.object(vase)->kept_for == "potter");
    guest.close(patience);
}
