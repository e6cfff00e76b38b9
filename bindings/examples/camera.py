"""A depth camera that watches a ball. `consumer.cpp` finds the ball, and the camera checks it."""

import time

import numpy as np

import freshwire

FRAMES = 30
SHAPE = (480, 640)
WALL_MM, BALL_MM = 4000, 900


def ball_at(frame: int) -> tuple[int, int]:
    return 100 + 3 * frame, 20 * frame


def film(camera: freshwire.stream.Writer) -> None:
    for frame in range(FRAMES):
        # The picture is drawn in the very memory that the consumer reads.
        buffer = camera.buffer(shape=SHAPE, dtype="uint16")
        depth = np.asarray(buffer)
        depth[:] = WALL_MM
        depth[ball_at(frame)] = BALL_MM
        del depth  # a buffer cannot be published while it can still be written
        camera.publish(buffer, frame)
        time.sleep(1 / 100)


def main() -> None:
    with freshwire.Listener("example-camera") as listener, listener.accept() as consumer:
        with consumer.open_stream("depth", 2 * SHAPE[0] * SHAPE[1]) as camera:
            film(camera)

        # A consumer that falls behind misses frames, but never the last.
        sightings = []
        for message in consumer:
            if isinstance(message, freshwire.Event):
                frame, row, column, distance = map(int, message.data.split())
                assert ((row, column), distance) == (ball_at(frame), BALL_MM)
                sightings.append(frame)
        assert sightings[-1] == FRAMES - 1
        print(f"the consumer found the ball in {len(sightings)} of {FRAMES} frames")


if __name__ == "__main__":
    main()
