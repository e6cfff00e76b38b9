"""An operator drives `arm.c`, then freezes. The arm must stop without being told.

Give the arm's ticket as the argument if it is on another host.
"""

import struct
import sys
import time

import freshwire

SPEED = 0.5  # metres a second
GOAL = 0.1  # metres
LIFETIME = 0.2  # seconds
PERIOD = 0.01  # seconds


def ask(arm: freshwire.Channel) -> tuple[float, float]:
    """The arm's position and velocity. A command pins state, so it has seen all that we set."""
    position, velocity = struct.unpack("<ff", arm.command("status", timeout=30).wait())
    return position, velocity


def main() -> None:
    target = sys.argv[1] if len(sys.argv) > 1 else "example-arm"
    with freshwire.connect(target, service_type="arm/1", timeout=30) as arm:
        while ask(arm)[0] < GOAL:
            arm.set("velocity", struct.pack("<f", SPEED), lifetime=LIFETIME)
            time.sleep(PERIOD)

        # The channel stays open, and the last word was "go on".
        frozen = time.monotonic()
        while ask(arm)[1] != 0:
            assert time.monotonic() - frozen < 30, "the arm has run away"
            time.sleep(PERIOD)

        position, _ = ask(arm)
        time.sleep(10 * PERIOD)
        assert ask(arm) == (position, 0)
        print(f"the arm stopped by itself at {position:.3f} m")


if __name__ == "__main__":
    main()
