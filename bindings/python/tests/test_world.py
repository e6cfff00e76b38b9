"""Members of a world, with real hubs and relays."""

import asyncio
import hashlib
import math
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import freshwire as fw
from freshwire import world
from freshwire.world import Audience

PATIENCE = 60


def until(member, kind, /, **fields):
    while True:
        update = member.recv(PATIENCE)
        if isinstance(update, kind) and all(getattr(update, k) == v for k, v in fields.items()):
            return update


def enter(server, name, **choices):
    member = world.join(server.ticket, name, timeout=PATIENCE, **{"path": "network", **choices})
    until(member, world.Synced)
    return member


def settle(member):
    member.sync()
    until(member, world.Synced)


def refusal(action, *arguments, **keywords):
    with pytest.raises(world.RefusedError) as caught:
        action(*arguments, **keywords)
    return caught.value.kind


@pytest.fixture
def hub(serve):
    return serve("hub")


@pytest.fixture
def ada(hub):
    return enter(hub, "ada")


@pytest.fixture
def bob(hub):
    return enter(hub, "bob", path="local")


def test_the_map_says_who_sees_whom(ada):
    plan = ada.map
    studio = plan.room_named("studio")
    assert (plan.rooms[0].name, plan.reach, plan is ada.map) == ("lobby", 2, True)
    assert plan.room_at(plan.rooms[studio].spawns[0]) == studio
    assert plan.room_at((0, -99, 0)) is plan.room_named("attic") is None
    assert all(plan.sees(*door.between) for door in plan.doors)
    assert not plan.sees(0, studio)


def test_objects_come_into_view_move_and_leave(ada, bob):
    ada.put("torch", world.CARRIED, "lit")
    for x in range(10, 21):
        ada.move_to(np.array([x, 1.5, 30]), bytes([x]))
    ada.send(Audience.EVERYONE, "chat", "here")
    ada.set_payload("later")
    match until(bob, world.Event):
        case world.Event("chat", b"here", "ada") as event:
            assert (event.audience, event.age < PATIENCE) == (Audience.EVERYONE, True)
        case other:
            pytest.fail(repr(other))
    assert sorted(map(repr, bob.visible())) == [
        r"Object(id='@ada', position=(20.0, 1.5, 30.0), payload=b'\x14')",
        "Object(id='torch', position=(20.0, 1.5, 30.0), payload=b'lit')",
    ]
    seen = until(bob, world.Changed).object
    assert (seen.payload, seen.owner, seen.is_avatar, seen.room) == (b"later", "ada", True, 0)

    ada.remove("torch")
    assert until(bob, world.Left).object.id == "torch"
    ada.move_to("studio")
    assert until(bob, world.Left).object.id == "@ada"
    assert bob.object("@ada") is None
    ada.move_to("lobby")
    assert until(bob, world.Entered).object.id == "@ada"


def test_an_object_changes_hands_and_outstays_its_owner(ada, bob):
    ada.put("robot", "lobby")
    ada.hand_over("robot", "nobody")
    assert until(ada, world.Refused).refusal.kind == "not_found"
    ada.hand_over("robot", "bob")
    assert until(ada, world.Revoked).object.id == until(bob, world.Granted).object.id == "robot"
    assert sorted(it.id for it in bob.owned()) == ["@bob", "robot"]
    bob.set_stays("robot")
    settle(bob)
    settle(ada)
    assert refusal(ada.put, "robot", "lobby") == "not_owner"
    bob.close(PATIENCE)
    while (robot := ada.object("robot")).owner:
        ada.recv(PATIENCE)
    assert (robot.stays, robot.kept_for) == (True, "bob")


def test_events_reach_their_audience_alone(hub, ada):
    eve = enter(hub, "eve", observer=True)
    painter = enter(hub, "artist", at="studio", payload="hi", credential="unchecked")
    eve.watch("studio", "cafe")
    eve.join_group("red")
    eve.join_group("blue")
    eve.leave_group("blue")
    until(eve, world.Synced)
    assert eve.object(f"@{painter.name}").payload == b"hi"
    settle(eve)
    heard = [Audience.room("cafe"), Audience.group("red"), Audience.members("eve")]
    for to in [Audience.HUB, Audience.room("lobby"), Audience.group("blue"), "artist", *heard]:
        ada.send(to, "news")
    assert [until(eve, world.Event).audience for _ in heard] == heard
    assert (heard[0].kind, heard[0].names, len({*heard, *heard})) == ("room", ("cafe",), 3)
    assert repr(heard[1]) == "Audience.group('red')"


def test_a_command_is_answered_or_not_run(ada, bob):
    call = ada.command("bob", "ping", PATIENCE)
    until(bob, world.Command, sender="ada", data=b"ping").reply("pong")
    assert call.wait() == b"pong"
    with pytest.raises(fw.CommandNotRunError):
        ada.command("nobody", "ping", PATIENCE).wait()


def test_a_file_arrives_with_its_checksum_or_is_declined(ada, bob, tmp_path):
    content, source = bytes(range(256)) * 2000, tmp_path / "source"
    source.write_bytes(content)
    assert refusal(ada.send_file, "bob", "../notes", source) == "bad_name"
    with pytest.raises(OSError, match="absent"):
        ada.send_file("bob", "notes", tmp_path / "absent")
    ada.send_file("bob", "unwanted", source)
    bob.cancel_file(until(bob, world.Transfer).id)
    assert "cancelled" in until(ada, world.Transfer, state="failed").failure

    sent = ada.send_file("bob", "notes", source)
    until(bob, world.Transfer, id=sent, state="offered", member="ada", size=len(content))
    bob.accept_file(sent, tmp_path)
    with ThreadPoolExecutor() as pool:
        ends = list(pool.map(lambda it: until(it, world.Transfer, state="done"), [ada, bob]))
    assert [end.sha256 for end in ends] == [hashlib.sha256(content).digest()] * 2
    assert [end.is_incoming for end in ends] == [False, True]
    assert (tmp_path / "notes").read_bytes() == content


def test_a_stream_reaches_a_subscriber(ada, bob):
    camera = ada.open_stream("camera", 64)
    bob.subscribe("ada", "camera")
    frames = until(bob, world.Stream, sender="ada", name="camera").reader
    while (frame := frames.try_newest()) is None:
        camera.send(np.eye(2, dtype="uint8"))
        settle(ada)
        settle(bob)
    assert np.asarray(frame).tolist() == [[1, 0], [0, 1]]
    del frame
    bob.unsubscribe("ada", "camera")
    with pytest.raises(fw.StreamEndedError):
        while True:
            frames.recv(PATIENCE)


def test_mistakes_are_refused_and_change_nothing(hub, ada):
    before = ada.object("@ada").position
    assert refusal(ada.move_to, (math.nan, 0, 0)) == refusal(ada.move_to, "attic") == "bad_place"
    assert refusal(ada.watch, "lobby") == "bad_place"
    assert refusal(ada.put, "@bob", "lobby") == refusal(world.join, hub.ticket, "") == "bad_name"
    assert refusal(ada.send, "bob", "large", bytes(1 << 20)) == "over_quota"
    for error, mistake in [
        (TypeError, lambda: ada.move_to((1, 2))),
        (TypeError, lambda: ada.send(None, "topic")),
        (TypeError, lambda: world.join(7, "eve")),
        (TypeError, lambda: world.join(hub.ticket, "eve", colour="red")),
        (fw.InvalidError, lambda: world.join(hub.ticket, "eve", fallbacks="one")),
        (fw.InvalidError, lambda: world.join(hub.ticket, "eve", observer=True, at="lobby")),
        (fw.AccessError, lambda: world.join(hub.ticket.with_token("x"), "eve", path="network")),
    ]:
        with pytest.raises(error):
            mistake()
    assert ada.object("@ada").position == before


def test_an_invitation_admits_its_name_until_it_expires(hub):
    guest = hub._replace(ticket=world.invite(hub.ticket, 3600, name="guest"))
    expired = hub._replace(ticket=world.invite(str(hub.ticket), 0))
    assert refusal(enter, guest, "other") == refusal(enter, expired, "late") == "bad_token"
    assert refusal(world.invite, guest.ticket, 60) == "bad_token"
    with enter(guest, "guest") as first, enter(guest, "guest"):
        assert refusal(list, first) == "replaced"


def test_a_member_hears_of_each_outage_and_falls_back(serve, tmp_path):
    start_hub = ("hub", "--identity-file", tmp_path / "identity")
    hub = serve(*start_hub)
    relay = serve("relay", world.invite(hub.ticket, 3600, relay=True), "--path", "network")
    ada = enter(relay, "ada", fallbacks=[hub.ticket], options=fw.Options(unreachable_after=60))
    ada.put("flag", "lobby")
    hub.stop()
    until(ada, world.Isolated)
    hub = serve(*start_hub)
    assert isinstance(until(ada, world.Rejoined).missed_events, bool)
    relay.stop()
    until(ada, world.Disconnected)
    assert ada.stats() is None
    with pytest.raises(world.DisconnectedError):
        ada.send(Audience.EVERYONE, "lost")
    until(ada, world.Connected)
    assert ada.stats().packets_sent > 0
    settle(ada)
    assert enter(hub, "bob").object("flag").owner == "ada"


def test_a_silent_hub_is_unreachable_until_it_is_heard_again(hub):
    ada = enter(hub, "ada", options=fw.Options(unreachable_after=0.3))
    hub.process.send_signal(signal.SIGSTOP)
    until(ada, world.Unreachable)
    hub.process.send_signal(signal.SIGCONT)
    until(ada, world.Reachable)


def test_a_descriptor_wakes_a_loop_of_batches(ada, bob):
    members, heard = fw.WaitSet(bob), []
    while select.select([members], [], [], 0)[0]:
        bob.try_recv_batch(2)
    for number in range(5):
        ada.send("bob", "count", bytes([number]))
    while len(heard) < 5:
        assert select.select([members], [], [], PATIENCE)[0]
        assert members.try_wait() == members.try_wait() == [bob]
        heard += [it.data[0] for it in bob.try_recv_batch(2) if isinstance(it, world.Event)]
    assert heard == list(range(5))


def test_a_with_block_logs_out_and_ends_another_threads_iteration(hub, ada):
    with ThreadPoolExecutor() as pool:
        with enter(hub, "polite") as polite:
            updates = pool.submit(list, polite)
            polite.send("ada", "goodbye")
        assert isinstance(updates.result(PATIENCE), list)
    until(ada, world.Event, topic="goodbye")
    assert until(ada, world.Left).object.id == "@polite"
    polite.close()

    with pytest.raises(KeyError), enter(hub, "hasty") as hasty:
        raise KeyError
    assert until(ada, world.Left).object.id == "@hasty"
    for member in (polite, hasty):
        with pytest.raises(fw.ClosedError):
            member.move_to("cafe")


def test_asyncio_loses_nothing_to_cancellation(hub, ada):
    async def main():
        async with await world.join_async(hub.ticket, "bob", timeout=PATIENCE) as bob:
            heard = []
            for number in range(50):
                await ada.send_async("bob", "count", bytes([number]))
                waiting = asyncio.ensure_future(bob.recv_batch_async(3))
                await asyncio.sleep(number % 3 / 1000)
                if not waiting.cancel():
                    heard += waiting.result()
            call = await ada.command_async("bob", "done?", PATIENCE)
            async for update in bob:
                heard.append(update)
                if isinstance(update, world.Command):
                    await update.reply_async("yes")
                    assert await call == b"yes"
                    await bob.close_async(PATIENCE)
        return [it.data[0] for it in heard if isinstance(it, world.Event)]

    assert asyncio.run(main()) == list(range(50))


def test_ctrl_c_and_a_fork_leave_a_member_unharmed(start, hub, ada):
    source = """
        import os, signal, sys, threading, warnings, freshwire as fw
        warnings.simplefilter("ignore", DeprecationWarning)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        join = lambda name: fw.world.join(sys.argv[1], name, path="network", timeout=60)
        parent = join("parent")
        for blocks in (lambda: list(parent), lambda: fw.world.join("absent", "x", timeout=600)):
            try:
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                blocks()
            except KeyboardInterrupt:
                print("interrupted")
        if os.fork() == 0:
            for old in (parent.recv, parent.close, parent.visible):
                try:
                    old()
                    sys.exit("an inherited member worked")
                except fw.ForkError:
                    pass
            with join("child") as child:
                child.send("ada", "forked")
            del parent, old
            sys.exit()
        assert os.wait()[1] == 0
        parent.send("ada", "still")
    """
    assert start(source, hub.ticket).communicate(timeout=PATIENCE) == ("interrupted\n" * 2, "")
    events = [until(ada, world.Event) for _ in range(2)]
    assert {(it.sender, it.topic) for it in events} == {
        ("child", "forked"),
        ("parent", "still"),
    }
