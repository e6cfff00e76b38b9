import gc
import io
import time

import numpy as np
import pytest

import freshwire as fw
from freshwire.stream import Gap, Memory, Writer


def open_stream(pair, frame_bytes=4096, **settings):
    return pair[0].open_stream("camera", frame_bytes, **settings), pair[1].recv()


def address(buffer):
    return np.asarray(buffer).__array_interface__["data"][0]


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", "f4", "c16", "?"])
def test_shape_dtype_and_metadata_travel_with_a_frame(pair, dtype):
    writer, reader = open_stream(pair)
    image = np.arange(24).astype(dtype).reshape(2, 3, 4).transpose(2, 0, 1)
    writer.send(image, 7, metadata=b"mine\n")
    frame = reader.recv()
    assert (frame.time, frame.metadata, frame.dtype) == (7, b"mine\n", image.dtype.str)
    np.testing.assert_array_equal(np.asarray(frame), image, strict=True)


def test_frames_are_read_only_and_never_copied(pair):
    writer, reader = open_stream(pair)
    writer.send(np.ones((4, 4), "u2"))
    frame = reader.newest()
    views = np.asarray(frame), np.frombuffer(frame, "u1"), frame.pieces()[0]
    assert len({address(view) for view in views}) == 1
    assert not views[0].flags.writeable
    assert memoryview(frame)[3, 3] == 1
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"overwrite").readinto(frame)


def test_a_buffer_is_published_only_once_its_views_are_gone(pair):
    writer, reader = open_stream(pair)
    buffer = writer.buffer((2, 3), np.float32)
    row = np.asarray(buffer)[1]
    row[:] = 5
    for refused in (lambda: writer.publish(buffer), buffer.release):
        with pytest.raises(fw.ViewError):
            refused()
    del row
    writer.publish(buffer)
    with pytest.raises(fw.InvalidError, match="published"):
        memoryview(buffer)
    assert np.asarray(reader.recv())[1].tolist() == [5, 5, 5]


def test_a_refused_buffer_keeps_what_was_written(pair):
    writer, reader = open_stream(pair)
    writer.send(b"first", 5)
    buffer = writer.buffer()
    memoryview(buffer)[:4] = b"kept"
    with pytest.raises(fw.InvalidError, match="not after 5"):
        writer.publish(buffer, 5)
    with pytest.raises(fw.LimitError, match="metadata"):
        writer.publish(buffer, 6, metadata=bytes(513))
    writer.publish(buffer, 6, nbytes=4)
    assert [bytes(reader.recv()) for _ in range(2)] == [b"first", b"kept"]


def test_bad_shapes_and_settings_are_refused(pair):
    writer, _reader = open_stream(pair)
    for shape, dtype in [((), None), (-1, None), ((2**62, 2**62), None), (4097, None), (1, "U3")]:
        with pytest.raises((fw.InvalidError, fw.LimitError)):
            writer.buffer(shape, dtype)
    with pytest.raises(fw.InvalidError, match="depth"):
        pair[0].open_stream("bad", 1, depth=0)
    sized = pair[0].open_stream("sized", 1, validity=0.1, frames_per_second=30, jitter=0.005)
    assert sized.info.depth == 4


def test_a_setting_that_would_do_nothing_is_refused(pair):
    _writer, reader = open_stream(pair)
    for settings in [
        {"jitter": 0.1},
        {"validity": 1, "frames_per_second": 30, "depth": 2},
        {"timebase": reader.info.timebase, "starts_at": 5},
        {"forwarding": reader, "time_unit": (30, 1)},
    ]:
        with pytest.raises(fw.InvalidError, match=f"`{list(settings)[-1]}`"):
            pair[0].open_stream("idle", 1, **settings)


def test_metadata_that_looks_like_a_shape_is_left_alone(pair):
    writer, reader = open_stream(pair)
    writer.send(b"abcd", metadata=b"fwarray1 <f4 1\n")
    frame = reader.recv()
    assert (frame.shape, frame.metadata) == ((4,), b"fwarray1 <f4 1\n")


def test_a_view_stays_intact_past_expiry_and_close_while_the_producer_runs_on(pair):
    writer, reader = open_stream(pair, validity=0.2, depth=1)
    frame = None
    while frame is None:
        writer.send(np.full((64, 64), 7, "u1"))
        frame = reader.try_newest()
    view = np.asarray(frame)
    time.sleep(frame.remaining)
    frame.release()
    for _ in range(50):
        writer.send(bytes(4096))
    assert reader.stats().held == 1
    reader.close(), pair[0].abort("done"), pair[1].abort("done")
    del writer, reader, frame
    gc.collect()
    assert (view == 7).all()


def test_overrun_frames_become_a_gap_and_views_count_as_held(pair):
    writer, reader = open_stream(pair, depth=2, holds=1)
    with writer:
        for moment in range(5):
            writer.send(b"x", moment)
    items = []
    while len(items) == 0 or isinstance(items[-1], Gap):
        items.append(reader.recv())
    assert (items[0].first, sum(gap.frames for gap in items[:-1])) == (0, items[-1].time)
    with items.pop() as frame:
        view = memoryview(frame)
    with pytest.raises(fw.LimitError, match="held"):
        reader.recv()
    view.release()
    assert reader.newest().time == 4
    assert list(reader) == []


def test_a_stage_forwards_frames_and_gaps(open_pair):
    source, stage_in = open_stream(open_pair(), holds=16)
    stage_out, sink = open_stream(open_pair(), 8, forwarding=stage_in)
    source.send(np.eye(2, dtype="f4"), 1, metadata="pose"), source.send(b"abcdef", 2)
    stage_out.forward(stage_out.buffer(0), stage_in.recv())
    with sink.recv() as whole:
        assert (np.asarray(whole).tolist(), whole.metadata) == ([[1, 0], [0, 1]], b"pose")
    header = stage_out.buffer(1)
    memoryview(header)[:] = b">"
    stage_out.forward(header, stage_in.recv(), ranges=[(4, 6), (0, 1)])
    parts = sink.recv()
    assert bytes(parts) == b"".join(parts.pieces()) == b">efa"
    stage_out.report_gap(Gap(3, 4, 2, "lost"))
    assert sink.recv() == Gap(3, 4, 2, "lost")


def test_an_offered_stream_lasts_until_it_is_withdrawn(pair):
    writer = Writer("shared", 8)
    offer, reader = writer.offer(pair[0]), pair[1].recv()
    writer.send(b"frame")
    assert bytes(reader.newest()) == b"frame"
    offer.withdraw()
    assert list(reader) == []


def test_a_stream_reserves_from_the_account_that_it_is_given():
    memory = Memory(1 << 20)
    with fw.Publisher(fw.Listener("tight", options=fw.Options(stream_memory=memory))) as publisher:
        with pytest.raises(fw.LimitError, match="available"):
            publisher.open_stream("large", 1 << 20)
        with publisher.open_stream("small", 4096):
            assert memory.used > 0
