"""The old `freshwire` program and today's talk to each other, in both roles and on both paths."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from builds import SERVE, Line, as_input, as_sent, dial, feed
from programs import started

TICKET = ["--ticket-file", "ticket"]
# Events pin the values, so all of these arrive, and in this order.
LINES: list[Line] = [
    {"kind": "state", "key": "pose", "data": "1 2 3"},
    {"kind": "event", "data": "grip"},
    {"kind": "state", "key": 7, "data": "larger than a packet " * 500},
    {"kind": "event", "data": "larger than a slot " * 50},
    {"kind": "remove", "key": "pose"},
    *({"kind": "event", "data": str(number)} for number in range(300)),
]


def test_listen_and_connect(pair: tuple[Path, Path], path: str) -> None:
    with (
        started([pair[0], "listen", "arm", *SERVE, *TICKET]) as server,
        started([pair[1], "connect", *dial("@ticket", path)]) as client,
    ):
        for sender, receiver in [(client, server), (server, client)]:
            for line in LINES:
                sender.write_line(json.dumps({**line, "lane": 3, "priority": "high"}))
            assert [as_sent(receiver.read_line()) for _ in LINES] == LINES

            sender.write_line('{"kind":"command","id":"go","data":"home","lifetime_ms":60000}')
            command = json.loads(receiver.read_line())
            receiver.write_line(json.dumps({"kind": "reply", "id": command["id"], "data": "homed"}))
            assert as_sent(sender.read_line()) == {"kind": "reply", "data": "homed"}

            sender.write_line('{"kind":"state","key":"speed","data":"1","lifetime_ms":50}')
            while as_sent(receiver.read_line()) != {"kind": "stale", "key": "speed"}:
                pass


def test_publish(pair: tuple[Path, Path], path: str) -> None:
    with (
        started([pair[0], "publish", "tracker", *SERVE, *TICKET]) as publisher,
        started([pair[1], "connect", "--receive-only", *dial("@ticket", path)]) as subscriber,
    ):
        assert as_sent(subscriber.read_line()) == {"kind": "synced"}
        for line in LINES:
            publisher.write_line(json.dumps(line))
        assert [as_sent(subscriber.read_line()) for _ in LINES] == LINES
        assert json.loads(feed(b"", pair[1], "ls", "--json"))["name"] == "tracker"


def test_a_clean_end(pair: tuple[Path, Path], path: str) -> None:
    with started([pair[0], "listen", "arm", *SERVE, *TICKET]) as server:
        feed(as_input(LINES), pair[1], "connect", *dial("@ticket", path))
        assert [as_sent(line) for line in server.finish()] == LINES


def test_stream(pair: tuple[Path, Path], path: str) -> None:
    frames = random.Random(1).randbytes(20 * 25_000).hex()
    with ThreadPoolExecutor() as pool:
        received = pool.submit(feed, b"", pair[0], "stream", "recv", "camera", *SERVE, *TICKET)
        send = ["stream", "send", "--lossless", "--frame-bytes", "50000", *dial("@ticket", path)]
        feed(frames.encode(), pair[1], *send)
        assert received.result() == frames


def test_world(pair: tuple[Path, Path], path: str) -> None:
    """Each build's bots stand on the other's server, and check their views and events."""
    with (
        started([pair[0], "hub", "--ticket-file", "hub"]),
        started([pair[1], "relay", *dial("@hub", path), "--ticket-file", "relay"]),
    ):
        for program in pair:
            crowd = ["--count", "8", "--duration", "1s", "--one-room", "--patience", "60s"]
            feed(b"", program, "bots", "@hub", *dial("@relay", path), *crowd)
