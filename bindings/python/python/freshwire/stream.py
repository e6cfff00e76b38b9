"""Frame streams: large buffers that are handed over with no copy, and are valid for a while.

One side calls `open_stream(name, frame_bytes, **settings)` on a channel or a publisher, and gets a
`Writer`. The other receives a `Reader` as a message. The settings are:

- `depth`: how many frames can wait. One more takes the place of the oldest. Default: 4.
- `optional_depth`: how many more can wait while there is memory to spare. Default: 0.
- `holds`: how many frames the reader may hold at once, views included. Default: 2.
- `borrows`: how many buffers the producer may have borrowed at once. Default: 1.
- `validity`: a frame that is more seconds old is never handed over. Default: no expiry.
- `frames_per_second`, `jitter`: in place of `depth`, the least that overruns no valid frame.
- `lossless`: make the producer wait for the reader, in place of dropping frames.
- `priority`: its priority on a network, beside the lanes. Default: "bulk".
- `time_unit`: `(ticks, seconds)`, the unit of virtual time. Default: nanoseconds.
- `starts_at`: the virtual time at the moment when the stream opens. Default: 0.
- `timebase`: in place of those two, the unit and the mapping of another stream.
- `forwarding`: the `Reader` whose frames this stream may `forward`, on that one's timebase.
"""

from ._native import Buffer, Frame, Memory, Offer, Reader, Timebase, Writer
from ._records import Gap, Info, Missed, ReaderStats, WriterStats

__all__ = [
    "Buffer",
    "Frame",
    "Gap",
    "Info",
    "Memory",
    "Missed",
    "Offer",
    "Reader",
    "ReaderStats",
    "Timebase",
    "Writer",
    "WriterStats",
]
