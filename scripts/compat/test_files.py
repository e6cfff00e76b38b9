"""What one build has stored, the other opens."""

import json
from pathlib import Path

import pytest
from builds import NEW, OLD, OLD_TREE, SERVE, Line, as_input, as_sent, dial, feed
from programs import started

LINES: list[Line] = [
    {"kind": "state", "key": "pose", "data": "1 2 3"},
    {"kind": "event", "data": "grip"},
    {"kind": "remove", "key": "pose"},
    {"kind": "event", "data": "release"},
]


def test_an_identity_file_keeps_its_ticket(pair: tuple[Path, Path], path: str) -> None:
    for program, ticket in zip(pair, ["first", "second"], strict=True):
        files = ["--identity-file", "identity", "--ticket-file", ticket]
        with started([program, "listen", "arm", *SERVE, *files]) as server:
            feed(as_input(LINES), pair[1], "connect", *dial("@first", path))
            assert [as_sent(line) for line in server.finish()] == LINES
    assert Path("first").read_text() == Path("second").read_text()


def test_a_map_and_an_invitation_outlive_their_hub(pair: tuple[Path, Path]) -> None:
    writer, reader = pair
    Path("map.toml").write_text(feed(b"", writer, "hub", "--print-map"))
    hub = ["hub", "map.toml", "--identity-file", "identity"]
    with started([writer, *hub]) as first:
        ticket = first.read_line()
    invitation = feed(b"", writer, "invite", ticket).strip()
    with started([reader, *hub]) as second:
        assert second.read_line() == ticket
        feed(b"", reader, "bots", *dial(invitation, "network"), "--count", "2", "--duration", "1s")


def test_an_old_recording_plays_whole() -> None:
    with started([OLD, "record", "moves.mcap", "--listen", "arm"]) as recorder:
        feed(as_input(LINES), OLD, "connect", *dial("arm", "local"))
        recorder.finish()
    with started([NEW, "listen", "again"]) as server:
        feed(b"", NEW, "replay", "moves.mcap", *dial("again", "local"))
        assert [as_sent(line) for line in server.finish()] == LINES


@pytest.mark.parametrize("file", sorted(OLD_TREE.glob("crates/**/*.mcap")), ids=lambda it: it.name)
def test_the_old_commits_recordings_hold_what_they_held(file: Path) -> None:
    old, new = (json.loads(feed(b"", it, "replay", file, "--check", "--json")) for it in (OLD, NEW))
    assert old.items() <= new.items()
