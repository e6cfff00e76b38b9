"""Rust, C and Python talk to each other, on both paths and in both roles.

Each language has a peer in `peers/`. With no arguments it listens and prints its ticket, and given
a ticket and a path it dials. Then both ends do the same:

1. Print the path.
2. For each round, set the key "x" ten times and the key 7 once, then send an event.
3. Set "x" once more, remove 7, publish a frame, send a command, flush, and print "sent".
4. Wait for a line of input, so that all of this has been waiting unread.
5. Print what was received, answer the command, and print the answer to its own.
"""

import sys
from itertools import product
from pathlib import Path

import pytest
from programs import BUILT, Word, compile_program, started

LANGUAGES = ["rust", "c", "python"]
PEERS = Path(__file__).parent / "peers"
ROUNDS = 50
FRAME_BYTES = 100_000


@pytest.fixture(scope="module")
def peers(prefix: Path) -> dict[str, list[Word]]:
    return {
        "rust": [BUILT / "freshwire-peer"],
        "c": [compile_program(prefix, prefix.parent / "peer", [PEERS / "peer.c"])],
        "python": [sys.executable, "-u", PEERS / "peer.py"],
    }


def check_transcript(lines: list[str], sender: str) -> None:
    state: dict[str, str] = {}
    pinned, values, others = [], 0, []
    for line in lines:
        match line.split():
            case ["state", key, value]:
                state[key] = value
                values += 1
            case ["removed", key]:
                del state[key]
            case ["event" | "command", *_]:
                pinned.append((line, dict(state)))
            case _:
                others.append(line)

    events = [(f"event {n}", {"x": f"{n}.9", "7": f"{n}"}) for n in range(ROUNDS)]
    assert pinned == [*events, (f"command ping from {sender}", {"x": "last"})]
    assert values == 2 * ROUNDS + 1, "every value that no event pinned is replaced"
    total = sum(index % 251 for index in range(FRAME_BYTES))
    assert others == [f"frame 42 ramp {FRAME_BYTES} {total}", f"reply pong from {sender}"]


@pytest.mark.parametrize("path", ["local", "network"])
@pytest.mark.parametrize(("listens", "dials"), list(product(LANGUAGES, repeat=2)))
def test_pair(peers: dict[str, list[Word]], listens: str, dials: str, path: str) -> None:
    with (
        started(peers[listens]) as server,
        started([*peers[dials], server.read_line(), path]) as client,
    ):
        for peer in (server, client):
            assert (peer.read_line(), peer.read_line()) == (f"path {path}", "sent")
        for peer in (server, client):
            peer.write_line("read")
        check_transcript(client.finish(), listens)
        check_transcript(server.finish(), dials)
