"""A camera fills 1080p frames in place, and a viewer in another process reads the newest."""

import multiprocessing
import time

import numpy as np

import freshwire
from freshwire.stream import Reader

SHAPE = (1080, 1920, 3)
FRAMES = 15


def camera() -> None:
    with (
        freshwire.connect("example-viewer") as viewer,
        viewer.open_stream("camera", int(np.prod(SHAPE)), time_unit=(30, 1.0)) as writer,
    ):
        timebase = writer.info.timebase
        for number in range(FRAMES):
            time.sleep(timebase.until(number))
            buffer = writer.buffer(SHAPE, np.uint8)
            np.asarray(buffer).fill(number)
            writer.publish(buffer, number)


def view(frames: Reader) -> None:
    while True:
        with frames.newest() as frame:
            corner = np.asarray(frame)[0, 0, 0]
            print(f"frame {frame.time}: {frame.shape}, {frame.age * 1e3:.2f} ms old")
        if corner == FRAMES - 1:
            print("saw the last frame")
            return


def main() -> None:
    with freshwire.Listener("example-viewer") as listener:
        process = multiprocessing.get_context("spawn").Process(target=camera)
        process.start()
        channel = listener.accept()
        frames = next(message for message in channel if isinstance(message, Reader))
        view(frames)
        process.join()


if __name__ == "__main__":
    main()
