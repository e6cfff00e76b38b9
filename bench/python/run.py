"""Compares Freshwire's Python package with pyzmq and Zenoh's, and prints Markdown tables.

pip install . -r bench/python/requirements.txt
python bench/python/run.py [--quick]
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Mapping

from peers import Freshwire, Pyzmq, Zenoh

Peer = Freshwire | Pyzmq | Zenoh
SPIN = 0.02


def measure(peer: Peer, case: str, trials: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FRESHWIRE_DIR"] = folder
        server = multiprocessing.get_context("spawn").Process(target=peer.serve, args=[folder])
        server.start()
        try:
            with getattr(peer, case)(folder) as trial:
                warm_up = max(trials // 10, 20)
                return [trial() for _ in range(warm_up + trials)][warm_up:]
        finally:
            server.kill()
            server.join()


def compare(title: str, case: str, peers: Mapping[str, Peer], trials: int, rounds: int) -> None:
    """The peers take turns, so that a disturbance meets them all. The first is the baseline."""
    samples: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(rounds):
        for name, peer in peers.items():
            samples[name] += measure(peer, case, trials)
    baseline = statistics.median(next(iter(samples.values())))
    print(f"\n| {title} | median | p99 | median, against Freshwire |\n|---|--:|--:|--:|")
    for name, times in samples.items():
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        print(
            f"| {name} | {median * 1e6:.1f} µs | {p99 * 1e6:.1f} µs | {median / baseline:.2f} x |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare Freshwire with pyzmq and Zenoh.")
    parser.add_argument("--quick", action="store_true", help="take one short round")
    scale, rounds = (1, 1) if parser.parse_args().quick else (3, 3)
    peers: dict[str, Peer] = {
        "Freshwire": Freshwire(),
        "Freshwire, spinning": Freshwire(spin=SPIN),
        "pyzmq": Pyzmq(),
    }
    compare("Round trip, 64 bytes", "round_trip", {**peers, "Zenoh": Zenoh()}, 5000 * scale, rounds)
    compare("Handing over a 1080p frame", "frame", peers, 100 * scale, rounds)


if __name__ == "__main__":
    main()
