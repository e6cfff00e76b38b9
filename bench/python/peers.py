"""Each library, set up for two processes of one host.

A peer has two ends. `serve` runs in the other process and answers every message, and the end that
is measured is a context manager that gives one round trip as a function.
"""

import json
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import zenoh
import zmq

import freshwire
from freshwire.stream import Frame, Reader

PING = bytes(64)
SHAPE = (1080, 1920, 3)
SECONDS = struct.Struct("d")
clock = time.monotonic

Trial = Callable[[], float]
"""Does one exchange, and returns the seconds that count."""


def timed(exchange: Callable[[], object]) -> Trial:
    def trial() -> float:
        start = clock()
        exchange()
        return clock() - start

    return trial


def arrival(image: Any) -> bytes:  # noqa: ANN401
    """The moment at which a reader has an array, and has read its last pixel."""
    assert image.shape == SHAPE and image[-1, -1, -1] == 1
    return SECONDS.pack(clock())


@dataclass
class Freshwire:
    spin: float = 0

    def serve(self, folder: str) -> None:
        channel = freshwire.connect("bench", options=freshwire.Options(spin=self.spin))
        message = channel.recv()
        if isinstance(message, Reader):
            for frame in message:
                assert isinstance(frame, Frame)
                channel.send(arrival(np.asarray(frame)))
        else:
            channel.send(PING)
            for message in channel:
                channel.send(message.data)  # type: ignore[union-attr]

    def _accept(self) -> freshwire.Channel:
        with freshwire.Listener("bench", options=freshwire.Options(spin=self.spin)) as listener:
            return listener.accept()

    @contextmanager
    def round_trip(self, folder: str) -> Iterator[Trial]:
        with self._accept() as channel:
            yield timed(lambda: (channel.send(PING), channel.recv()))

    @contextmanager
    def frame(self, folder: str) -> Iterator[Trial]:
        def trial() -> float:
            start = clock()
            buffer = writer.buffer(SHAPE, "uint8")
            image = np.asarray(buffer)
            borrowing = clock() - start
            image.fill(1)
            start = clock()
            del image
            writer.publish(buffer)
            reply = channel.recv()
            assert isinstance(reply, freshwire.Event)
            return float(borrowing + SECONDS.unpack(reply.data)[0] - start)

        with (
            self._accept() as channel,
            channel.open_stream("bench", np.prod(SHAPE).item()) as writer,
        ):
            yield trial


class Pyzmq:
    """A PAIR socket over ipc. Frames go with `copy=False` on both sides."""

    def serve(self, folder: str) -> None:
        socket = zmq.Context().socket(zmq.PAIR)
        socket.connect(f"ipc://{folder}/zmq")
        if socket.recv() == b"frames":
            while True:
                socket.send(arrival(np.frombuffer(socket.recv(copy=False), "u1").reshape(SHAPE)))
        while True:
            socket.send(socket.recv())

    @contextmanager
    def _bind(self, folder: str, mode: bytes) -> Iterator[zmq.Socket[bytes]]:
        with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
            socket.bind(f"ipc://{folder}/zmq")
            socket.send(mode)
            yield socket

    @contextmanager
    def round_trip(self, folder: str) -> Iterator[Trial]:
        with self._bind(folder, b"echo") as socket:
            yield timed(lambda: (socket.send(PING), socket.recv()))

    @contextmanager
    def frame(self, folder: str) -> Iterator[Trial]:
        def trial() -> float:
            image.fill(1)
            start = clock()
            socket.send(image, copy=False)
            return float(SECONDS.unpack(socket.recv())[0] - start)

        image = np.empty(SHAPE, "u1")
        with self._bind(folder, b"frames") as socket:
            yield trial


class Zenoh:
    """Two peers on a Unix socket, with the low-latency transport and express publishers."""

    def _open(self, folder: str, role: str) -> zenoh.Session:
        config = {
            "mode": "peer",
            "listen": {"endpoints": []},
            role: {"endpoints": [f"unixsock-stream/{folder}/zenoh"]},
            "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
            "transport": {"unicast": {"lowlatency": True, "qos": {"enabled": False}}},
        }
        return zenoh.open(zenoh.Config.from_json5(json.dumps(config)))

    def _publisher(self, session: zenoh.Session, key: str) -> zenoh.Publisher:
        blocking = zenoh.CongestionControl.BLOCK
        return session.declare_publisher(key, express=True, congestion_control=blocking)

    def serve(self, folder: str) -> None:
        session = self._open(folder, "connect")
        pong = self._publisher(session, "pong")
        # Answering on the receiving thread saves a hand-over.
        echo = zenoh.handlers.Callback(lambda sample: pong.put(sample.payload), indirect=False)
        with session.declare_subscriber("ping", echo), suppress(KeyboardInterrupt):
            time.sleep(3600)

    @contextmanager
    def round_trip(self, folder: str) -> Iterator[Trial]:
        with self._open(folder, "listen") as session:
            pong, ping = session.declare_subscriber("pong"), self._publisher(session, "ping")
            while not ping.matching_status.matching:
                time.sleep(0.01)
            # The other side may not know of our subscriber yet.
            while pong.try_recv() is None:
                ping.put(PING)
                time.sleep(0.2)
            yield timed(lambda: (ping.put(PING), pong.recv().payload.to_bytes()))
