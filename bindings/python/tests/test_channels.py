import array
import pickle
import select
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import freshwire as fw


def test_an_event_pins_the_state_that_was_set_before_it(pair, path):
    operator, arm = pair
    for x in range(100):
        operator.set("x", bytes([x]))
    operator.send("grip")
    operator.set("x", b"later")
    operator.close()
    messages = list(arm)
    at = next(index for index, message in enumerate(messages) if isinstance(message, fw.Event))
    assert [message.data for message in messages[at - 1 :]] == [bytes([99]), b"grip", b"later"]
    assert sum(1 + message.replaced for message in messages[:at]) == 100
    assert (arm.path, arm.closed.reason) == (path, "by_peer")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("é", b"\xc3\xa9"),
        (bytearray(), b""),
        (memoryview(b"abcdef")[::2], b"ace"),
        (array.array("B", [1, 2]), b"\1\2"),
        (np.arange(4, dtype="u1").reshape(2, 2).T, b"\0\2\1\3"),
    ],
)
def test_any_buffer_goes_in(pair, data, expected):
    pair[0].send(data)
    assert pair[1].recv().data == expected


def test_bad_arguments_say_what_is_wrong_and_send_nothing(pair):
    a, b = pair
    for error, words, call in [
        (TypeError, "bytes-like", lambda: a.send(7)),
        (TypeError, "addresses", lambda: a.send(np.array([None]))),
        (TypeError, "a key is", lambda: a.set(1.5, b"")),
        (ValueError, "a key is", lambda: a.set(-1, b"")),
        (ValueError, "zero or more", lambda: a.recv(float("nan"))),
        (ValueError, "urgent", lambda: a.lane(1, "asap")),
        (fw.LimitError, "1024", lambda: a.send_lossy(bytes(1025))),
        (TypeError, "redail", lambda: fw.connect("x", redail=True)),
        (fw.InvalidError, "max_keys", lambda: fw.Listener("x", options=fw.Options(max_keys=-1))),
        (fw.InvalidError, "dscp", lambda: fw.connect("x", options=fw.Options(dscp=64))),
    ]:
        with pytest.raises(error, match=words):
            call()
    a.close()
    assert list(b) == []


def test_a_timeout_is_the_built_in_one_and_loses_nothing(pair):
    a, b = pair
    assert b.try_recv() is None
    with pytest.raises(TimeoutError):
        b.recv(timeout=0.03)
    a.send_lossy("late", age=5)
    message = b.recv(timeout=float("inf"))
    assert isinstance(message, fw.Lossy)
    assert message.age > 4


def test_a_full_queue_holds_up_events_but_not_state(open_pair):
    a, b = open_pair(max_events=2)
    a.send("0"), a.send("1")
    with pytest.raises(fw.FullError):
        a.send("refused", timeout=0.01)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(a.send, "2")
        a.set("x", "set meanwhile")
        assert len([b.recv() for _ in range(2)]) == 2
        waiting.result()
    a.close()
    assert {message.data for message in b} == {b"2", b"set meanwhile"}


def test_lanes_keys_and_batches(pair):
    a, b = pair
    with a.lane(3, "urgent") as lane:
        lane.set(7, "integer"), lane.set("7", "name"), lane.send("pin"), lane.remove(7)
        assert [(it.number, it.priority) for it in a.stats().lanes][1] == (3, "urgent")
    with pytest.raises(fw.ClosedError, match="lane is closed"):
        lane.send("more")
    a.flush()
    batch = b.recv_batch(2) + b.try_recv_batch(10)
    assert [type(it) for it in batch] == [fw.State, fw.State, fw.Event, fw.Removed, fw.LaneClosed]
    assert {batch[0].key, batch[1].key} == {7, "7"}
    assert {(it.lane, it.priority) for it in batch} == {(3, "urgent")}
    assert b.try_recv_batch(10) == []


def test_iteration_raises_unless_the_ending_is_clean(pair):
    a, b = pair
    a.abort("overheated")
    with pytest.raises(fw.ClosedError, match="overheated") as caught:
        list(b)
    assert pickle.loads(pickle.dumps(caught.value)).reason == "aborted"


def test_closing_ends_the_waits_of_other_threads(pair):
    with ThreadPoolExecutor() as pool, fw.Listener("unvisited") as listener, pair[0] as channel:
        waits = [pool.submit(list, channel), pool.submit(list, listener)]
        assert channel.try_recv() is None
    assert [wait.result() for wait in waits] == [[], []]


def test_each_command_ends_in_its_own_outcome(pair):
    a, b = pair
    calls = [a.command(name, 60) for name in ["reply", "fail", "drop", "cancel"]]
    replied, failed, dropped, cancelled = (b.recv() for _ in calls)
    with pytest.raises(fw.TimeoutError, match="still open"):
        calls[0].wait(0)
    failed.fail("no"), replied.reply("yes"), calls[3].cancel()
    del dropped
    assert calls[0].wait() == calls[0].try_wait() == b"yes"
    with pytest.raises(fw.CommandFailedError) as failure:
        calls[1].wait()
    assert failure.value.data == b"no"
    for call, cause in [(calls[2], "dropped"), (calls[3], "cancelled")]:
        with pytest.raises(fw.CommandUnknownError) as unknown:
            call.wait()
        assert unknown.value.cause == cause
    with pytest.raises(fw.InvalidError, match="already"):
        replied.reply()
    a.close()
    assert list(b) == []
    assert cancelled.is_cancelled


def test_a_declined_command_is_safe_to_send_again(pair):
    call = pair[0].command("not now", 60)
    pair[1].recv().decline()
    with pytest.raises(fw.CommandNotRunError) as caught:
        call.wait()
    assert caught.value.cause == "declined"


def test_the_mirror_is_a_mapping_that_drops_what_is_stale(pair):
    a, b = pair
    mirror, other = fw.Mirror(b), fw.Mirror(b, lane=1)
    a.set("x", "1"), a.send("look"), a.set("x", "2"), a.lane(1).set("y", "3")
    a.flush()
    assert [mirror["x"].data for _ in mirror.drain()] == [b"1"]
    assert isinstance(mirror, Mapping)
    assert {key: state.data for key, state in mirror.items()} == {"x": b"2"}
    assert (list(other), len(mirror), mirror.get("y"), None in mirror) == (["y"], 1, None, False)
    a.set("x", "brief", lifetime=0.02)
    assert next(it for it in b if isinstance(it, fw.Stale)).key == "x"
    assert mirror.is_stale("x")
    with pytest.raises(KeyError):
        mirror["x"]


def test_a_wait_set_reports_the_members_that_have_something(pair):
    a, b = pair
    with fw.Listener("waited") as listener:
        members = fw.WaitSet(b, listener)
        assert set(members.wait()) == {b, listener}
        assert (b.try_recv(), listener.try_accept()) == (None, None)
        a.send("news")
        assert select.select([members], [], [])[0]
        assert members.wait() == [b]
        members.remove(b)
        assert (members.try_wait(), len(members)) == ([], 1)


def test_a_member_that_has_moved_belongs_to_its_new_wait_set_alone(pair):
    a, b = pair
    old = fw.WaitSet(b)
    new = fw.WaitSet(b)
    assert (len(old), len(new)) == (0, 1)
    old.remove(b)
    a.send("news")
    assert new.wait(timeout=30) == [b]


def test_a_wait_set_reports_a_call_that_was_cancelled(pair):
    a, _ = pair
    call = a.command("move", timeout=30)
    call.cancel()
    assert fw.WaitSet(call).try_wait() == [call]


def test_only_the_right_ticket_gets_in():
    with fw.Listener("door", network="127.0.0.1:0", tokens=["sesame"], service_type="t") as door:
        good, bad = door.ticket.with_token("sesame"), door.ticket.with_token("barley")
        assert fw.Ticket(str(good)) == pickle.loads(pickle.dumps(good)) == good
        assert good.token == "sesame" not in repr(good)
        assert fw.ServiceInfo(name="door", service_type="t", port=good.port) in fw.services()
        assert fw.connect(good, path="network").stats().packets_sent > 0
        with pytest.raises(fw.AccessError):
            fw.connect(bad, path="network")
        with pytest.raises(fw.BindError, match="in use"):
            fw.Listener("door")
    with pytest.raises(fw.NotFoundError):
        fw.connect("door", timeout=0)


def test_a_redialling_channel_resets_and_sends_its_state_again():
    with fw.Listener("again") as listener:
        client = fw.connect("again", redial=True)
        client.set("x", "kept"), client.send("unread")
        listener.accept().abort("restart")
        reset = client.recv()
        assert [event.data for event in reset.unacknowledged] == [b"unread"]
        assert reset.cause.reason == "aborted"
        server = listener.accept()
        assert server.recv().data == b"kept"
        assert client.recv() == fw.Reachable()
        with pytest.raises(fw.ClosedError, match="may not have everything"):
            client.close()


def test_a_late_subscriber_gets_the_state_and_can_talk_back(path):
    with fw.Publisher.prepare(fw.Listener("tracker", network="127.0.0.1:0")) as tracker:
        tracker.set("head", "here"), tracker.lane(1).set("hand", "unwanted"), tracker.start()
        viewer = fw.connect(tracker.ticket, path=path, lanes=[0])
        assert (viewer.recv().data, viewer.recv()) == (b"here", fw.Synced())
        viewer.send("hello")
        joined, received = tracker.recv(), tracker.recv()
        assert tracker.subscribers() == [joined.subscriber] == [received.subscriber]
        assert (received.message.data, tracker.path(joined.subscriber)) == (b"hello", path)
        tracker.send_to(joined.subscriber, "yours"), tracker.send("all"), tracker.flush()
    assert [message.data for message in viewer] == [b"yours", b"all"]
    assert [left.cause.is_clean for left in tracker] == [True]


def test_a_channel_aborted_as_lagged_says_so_at_both_ends(pair):
    client, server = pair
    server.abort_lagged()
    with pytest.raises(fw.ClosedError) as caught:
        list(client)
    assert (caught.value.reason, caught.value.is_clean) == ("lagged", False)
    assert server.closed.reason == "lagged"
