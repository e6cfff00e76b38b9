"""A Python member and a C member share a world, behind a relay.

Each takes ten steps a round and then sends an event, and reads only once it has done all its
rounds. At each event, the other's avatar must be exactly where it was when that was sent.
"""

from pathlib import Path

import pytest
from programs import BUILT, compile_program, started

from freshwire import world

ROUNDS = 50
STEPS = 10
PATIENCE = 60


@pytest.fixture(scope="module")
def c_member(prefix: Path) -> Path:
    source = Path(__file__).parent / "peers/member.c"
    return compile_program(prefix, prefix.parent / "member", [source])


def walk(member: world.Member) -> None:
    for lap in range(ROUNDS):
        for step in range(STEPS):
            member.move_to((10 + step, 1, 30), bytes([lap, step]))
        member.send(world.Audience.EVERYONE, "round", bytes([lap]))
    member.set_payload("on")


def next_event(member: world.Member) -> str:
    while not isinstance(event := member.recv(PATIENCE), world.Event):
        pass
    avatar = member.object(f"@{event.sender}")
    assert avatar
    lap, step = avatar.payload
    return f"{event.sender} {event.data[0]}: {lap}.{step} at {avatar.position[0]:g}"


def pinned(sender: str) -> list[str]:
    return [f"{sender} {lap}: {lap}.9 at 19" for lap in range(ROUNDS)]


@pytest.mark.parametrize("python_at", ["relay", "hub"])
def test_events_pin_positions_across_languages(hub: str, c_member: Path, python_at: str) -> None:
    with started([BUILT / "freshwire", "relay", hub, "--path", "network"]) as relay:
        site = relay.read_line()
        ticket = site if python_at == "relay" else hub
        with world.join(ticket, "python", path="network", timeout=PATIENCE) as member:
            while not isinstance(member.recv(PATIENCE), world.Synced):
                pass
            with started([c_member, site]) as other:
                assert other.read_line() == "sent"
                walk(member)
                other.write_line("read")
                assert [next_event(member) for _ in range(ROUNDS)] == pinned("c")
                assert other.finish() == pinned("python")
