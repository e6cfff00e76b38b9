"""The examples run. Each checks its own result, and fails by its exit status."""

import sys
from pathlib import Path

import pytest
from programs import ROOT, started

EXAMPLES = ROOT / "bindings/examples"


def test_python_camera_feeds_cpp_consumer(examples: Path) -> None:
    with (
        started([sys.executable, EXAMPLES / "camera.py"]) as camera,
        started([examples / "consumer"]) as consumer,
    ):
        assert "480 x 640" in consumer.finish()[0]
        assert "found the ball" in camera.finish()[-1]


@pytest.mark.parametrize("program", ["arm", "arm_static"])
def test_python_operator_drives_c_arm(examples: Path, program: str) -> None:
    with (
        started([examples / program]) as arm,
        started([sys.executable, EXAMPLES / "drive_arm.py"]) as operator,
    ):
        assert "stopped by itself" in operator.finish()[-1]
        assert "braking" in arm.finish()[-1]
