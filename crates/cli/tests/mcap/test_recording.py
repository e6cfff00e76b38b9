"""Reads recordings with the MCAP project's own Python package."""

import json
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, SeekingReader

HERE = Path(__file__).parent
PROGRAM = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[3] / "target")) / "debug/freshwire"
FIRST = HERE.parent / "cli/recording"


def start(folder: Path, arguments: str) -> "subprocess.Popen[bytes]":
    environment = {**os.environ, "FRESHWIRE_DIR": str(folder / "names")}
    command = [str(PROGRAM.resolve()), *arguments.split()]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, env=environment, stdin=pipe, stdout=pipe)


def record(folder: Path, sender: str, sent: bytes) -> Path:
    with start(folder, "record new.mcap --listen arm") as recorder:
        try:
            with start(folder, f"{sender} --timeout 60s") as peer:
                peer.communicate(sent)
            assert (peer.returncode, recorder.wait(60)) == (0, 0)
        finally:
            recorder.kill()
    return folder / "new.mcap"


def entries(path: Path) -> Iterator[tuple[str, Any]]:
    """Each topic and message, after all that the package and the schema can check."""
    whole = path.read_bytes()
    in_order = NonSeekingReader(BytesIO(whole), validate_crcs=True).iter_messages()
    indexed = SeekingReader(BytesIO(whole), validate_crcs=True)
    messages, summary = list(indexed.iter_messages()), indexed.get_summary()
    assert messages == list(in_order)
    assert summary and summary.statistics and summary.statistics.message_count == len(messages)
    assert indexed.get_header().profile == "freshwire"
    assert [about.metadata["version"] for about in indexed.iter_metadata()] == ["1"]
    for schema, channel, message in messages:
        if schema is None:
            yield channel.topic, message.data
            continue
        assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
        entry = json.loads(message.data)
        jsonschema.validate(entry, {**json.loads(schema.data), "additionalProperties": False})
        age_ms = (message.log_time - message.publish_time) / 1e6
        assert entry.pop("age_ms") == pytest.approx(age_ms, abs=0.002)
        yield channel.topic, entry


def test_messages_are_json_under_their_topics(tmp_path: Path) -> None:
    sent = b"""{"kind":"state","key":"pose","data":"1 2 3","lane":2,"priority":"high"}
        {"kind":"event","data_base64":"AP8=","lane":2}"""
    state, event, end = entries(record(tmp_path, "connect arm", sent))
    lane = {"lane": 2, "priority": "high"}
    pose = {"kind": "state", "key": "pose", "data": "1 2 3", "replaced": 0}
    assert state == ("/state/2/pose", pose | lane)
    assert event == ("/event/2", {"kind": "event", "data_base64": "AP8="} | lane)
    assert (end[0], end[1]["kind"]) == ("/notice", "end")


def test_frames_are_raw_bytes(tmp_path: Path) -> None:
    sent = bytes(range(256)) * 400
    sender = "stream send arm --name lidar --frame-bytes 10KiB --lossless"
    found = entries(record(tmp_path, sender, sent))
    assert b"".join(frame for topic, frame in found if topic == "/frames/lidar") == sent


def test_a_file_that_is_cut_short_gives_its_whole_chunks(tmp_path: Path) -> None:
    sent = "".join(f'{{"kind":"event","data":"{number:1000}"}}\n' for number in range(100))
    half = record(tmp_path, "connect arm", sent.encode()).read_bytes()[:60_000]
    numbers = []
    with suppress(EndOfFile, struct.error):
        for _, _, message in NonSeekingReader(BytesIO(half)).iter_messages(log_time_order=False):
            numbers.append(int(json.loads(message.data)["data"]))
    assert len(numbers) >= 30 and numbers == list(range(len(numbers)))


@pytest.mark.parametrize(
    ("name", "topics"),
    [
        ("channel-1.mcap", {"/state/0/map", "/lossy/0", "/command/0", "/stream/camera"}),
        ("world-1.mcap", {"/object/@ada", "/object/rover", "/event/chat", "/notice"}),
    ],
)
def test_the_first_release_s_recordings_open_whole(name: str, topics: set[str]) -> None:
    assert {topic for topic, _ in entries(FIRST / name)} >= topics
